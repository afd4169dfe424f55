# The function that tests/golden/calls.rpr names, as a library of calls.
add_library(window_calls MODULE window_calls.c)
target_include_directories(window_calls PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_executable(format_test loader_test.cpp path_test.cpp regions_test.cpp round_trip_test.cpp
  foreign_samples.cpp samples.cpp samples_2.cpp window_calls.c)
target_compile_definitions(format_test PRIVATE GOLDEN_DIR="${PROJECT_SOURCE_DIR}/tests/golden")
target_link_libraries(format_test PRIVATE xxhash)
reprise_add_suite(format)

add_test(NAME format_threads COMMAND format_test --gtest_brief=1 --gtest_filter=*ManyThreads*)
set_tests_properties(format_threads PROPERTIES LABELS threads)

add_executable(golden_test golden_test.cpp)
target_compile_definitions(golden_test PRIVATE GOLDEN_DIR="${PROJECT_SOURCE_DIR}/tests/golden")
target_link_libraries(golden_test PRIVATE reprise_core GTest::gtest_main)
add_test(NAME golden COMMAND golden_test --gtest_brief=1)
