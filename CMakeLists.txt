cmake_minimum_required(VERSION 3.25)
project(reprise VERSION 0.2.0 LANGUAGES C CXX)

option(REPRISE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(REPRISE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(REPRISE_BUILD_BENCH "Build the benchmarks" OFF)
option(REPRISE_WITH_CUDA "Build the CUDA back end if the toolkit is found" ON)
set(REPRISE_SANITIZE "" CACHE STRING "The value of -fsanitize=, if any")

include(cmake/Packages.cmake)
include(cmake/Settings.cmake)

enable_testing()
# Every test inherits this from CTest, and so stays out of the user's kernel cache.
file(CONFIGURE OUTPUT test_environment.cmake
  CONTENT [[set(ENV{REPRISE_CACHE_DIR} "@PROJECT_BINARY_DIR@/kernel-cache")]] @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${PROJECT_BINARY_DIR}/test_environment.cmake)

add_subdirectory(src)
add_subdirectory(tools)
include(cmake/Install.cmake)
if(Python3_EXECUTABLE AND NOT REPRISE_SANITIZE)
  add_subdirectory(python)
endif()
if(REPRISE_BUILD_TESTS)
  add_subdirectory(tests)
endif()
if(REPRISE_BUILD_EXAMPLES OR REPRISE_BUILD_BENCH)
  add_subdirectory(examples)
endif()
if(REPRISE_BUILD_BENCH)
  add_subdirectory(bench)
endif()
