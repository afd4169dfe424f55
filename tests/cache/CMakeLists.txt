add_executable(cache_client client.cpp)
target_link_libraries(cache_client PRIVATE reprise)

add_executable(cache_test cache_test.cpp)
target_link_libraries(cache_test PRIVATE reprise_test_support)
target_compile_definitions(cache_test PRIVATE CACHE_CLIENT="$<TARGET_FILE:cache_client>")
add_dependencies(cache_test cache_client)
add_test(NAME cache COMMAND cache_test)

add_executable(cache_internals_test disk_cache_test.cpp object_loader_test.cpp)
target_link_libraries(cache_internals_test PRIVATE reprise_core GTest::gtest_main)
add_dependencies(cache_internals_test reprise_llvm)
add_test(NAME cache_internals COMMAND cache_internals_test)
