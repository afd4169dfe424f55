add_executable(planner_test elision_test.cpp fusion_test.cpp lists_test.cpp scratch_test.cpp shapes_test.cpp sketch.cpp)
target_include_directories(planner_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(planner_test PRIVATE reprise_core GTest::gtest_main)
add_test(NAME planner COMMAND planner_test --gtest_brief=1)
