find_package(TBB REQUIRED)

add_executable(primitives_test
  cancel_test.cpp index_test.cpp memory_test.cpp parallel_test.cpp reduce_test.cpp)
target_sources(primitives_test PRIVATE columns_test.cpp level_test.cpp sort_test.cpp)
target_link_libraries(primitives_test PRIVATE reprise_cpu_primitives GTest::gtest_main TBB::tbb)

add_test(NAME primitives COMMAND primitives_test --gtest_filter=-*Threads*)
add_test(NAME primitives_threads COMMAND primitives_test --gtest_filter=*Threads*)
set_tests_properties(primitives_threads PROPERTIES LABELS threads)
