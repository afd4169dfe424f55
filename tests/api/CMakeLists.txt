add_executable(api_test
  aggregate_test.cpp arguments_test.cpp cases_test.cpp conformance.cpp control_test.cpp
  axis_test.cpp call_test.cpp counts_test.cpp elements_test.cpp
  arithmetic_test.cpp events_test.cpp failed_replay_test.cpp footprint_test.cpp index_test.cpp
  inputs_test.cpp kernel_test.cpp launch_test.cpp layout_test.cpp lifetime_test.cpp limits_test.cpp
  math_test.cpp memory_test.cpp overflow_test.cpp recording_test.cpp reduce_test.cpp replay_test.cpp
  direct_test.cpp language_test.cpp reports_test.cpp scalars_test.cpp shapes_cpp_test.cpp
  sizes_test.cpp sort_test.cpp updates_test.cpp matmul_test.cpp)
reprise_add_suite(api)

add_executable(threads_test cancel_test.cpp threads_test.cpp)
reprise_add_suite(threads LABELS threads)

# The check reads Clang's dumps of the header.
if(CMAKE_C_COMPILER_ID STREQUAL Clang AND NOT REPRISE_SANITIZE)
  find_package(Python3 REQUIRED)
  add_test(NAME abi COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check_abi.py
    ${CMAKE_C_COMPILER} $<TARGET_FILE:reprise>)
endif()
