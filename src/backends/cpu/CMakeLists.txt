add_subdirectory(jit)
add_subdirectory(primitives)

target_sources(reprise_core PRIVATE
  callbacks.cpp cpu_backend.cpp cpu_compiler.cpp cpu_queue.cpp entry_source.cpp executable.cpp
  flow_code.cpp launch.cpp object_loader.cpp ops.cpp processor.cpp shaped_launch.cpp strided.cpp)
target_sources(reprise_core PRIVATE calls/built_in.cpp calls/call_runner.cpp)
target_sources(reprise_core PRIVATE calls/gemm.cpp calls/tiled_product.cpp)
target_sources(reprise_core PRIVATE calls/object_call.cpp)
if(REPRISE_SANITIZE)
  # This check looks for a tag in front of each function called, which kernels lack.
  target_compile_options(reprise_core PRIVATE -fno-sanitize=function)
endif()
target_link_libraries(reprise_core PUBLIC reprise_cpu_primitives ${CMAKE_DL_LIBS})
