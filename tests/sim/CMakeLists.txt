# The simulated CUDA driver, <build>/sim/libcuda.so.1. It is a test double and is never installed.

set(interpreter_sources
  ptx/access.cpp
  ptx/bitwise_ops.cpp
  ptx/collective_ops.cpp
  ptx/compare_ops.cpp
  ptx/convert_ops.cpp
  ptx/executor.cpp
  ptx/float_ops.cpp
  ptx/half_ops.cpp
  ptx/integer_ops.cpp
  ptx/lexer.cpp
  ptx/matrix_ops.cpp
  ptx/memory_ops.cpp
  ptx/parser.cpp
  ptx/statement.cpp
  ptx/symbols.cpp
  ptx/system_calls.cpp
  ptx/warp.cpp)
add_library(reprise_sim_interpreter OBJECT ${interpreter_sources})
target_include_directories(reprise_sim_interpreter PRIVATE .)
target_include_directories(reprise_sim_interpreter SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# It checks each access itself, and is where sanitizer runs would spend their time.
target_compile_options(reprise_sim_interpreter PRIVATE -O2 -fno-sanitize=all)

add_library(reprise_sim SHARED
  base/address_space.cpp
  base/error.cpp
  base/footprint.cpp
  driver/capture.cpp
  driver/capture_api.cpp
  driver/condition_values.cpp
  driver/conditional.cpp
  driver/context_api.cpp
  driver/control.cpp
  driver/copy_api.cpp
  driver/device_api.cpp
  driver/device_nodes.cpp
  driver/driver.cpp
  driver/exec_api.cpp
  driver/graph.cpp
  driver/graph_api.cpp
  driver/graph_run.cpp
  driver/memory_api.cpp
  driver/module_api.cpp
  driver/node_api.cpp
  driver/operation.cpp
  driver/queue.cpp
  driver/stream_api.cpp
  driver/topology.cpp
  driver/user_object.cpp
  driver/user_object_api.cpp
  driver/wait.cpp
  $<TARGET_OBJECTS:reprise_sim_interpreter>)
target_include_directories(reprise_sim PRIVATE .)
target_include_directories(reprise_sim SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_include_directories(reprise_sim INTERFACE ..)
target_compile_options(reprise_sim PRIVATE -O1)
target_link_libraries(reprise_sim PRIVATE ${CMAKE_DL_LIBS})
# It stays loaded after dlclose, so that violations are judged when the process ends.
target_link_options(reprise_sim PRIVATE
  LINKER:-z,nodelete LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(reprise_sim PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)

add_subdirectory(cublas)
add_subdirectory(tests)
add_subdirectory(torch)
