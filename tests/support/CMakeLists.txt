find_package(absl REQUIRED)

add_library(reprise_test_support STATIC
  array.cpp environment.cpp fixture.cpp kernels.cpp reference.cpp)
target_include_directories(reprise_test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(reprise_test_support PUBLIC reprise GTest::gtest_main PRIVATE absl::strings)
# It loops over every element that is checked.
target_compile_options(reprise_test_support PRIVATE -O1)

# Links the program NAME_test to the fixture, and adds it as a test with any further properties.
function(reprise_add_suite name)
  target_link_libraries(${name}_test PRIVATE reprise_test_support)
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
  set(environment REPRISE_CACHE_DIR=)
  if(REPRISE_SANITIZE)
    list(APPEND environment REPRISE_TEST_SMALL=1 ASAN_OPTIONS=allocator_may_return_null=1)
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" ${ARGN})
endfunction()
