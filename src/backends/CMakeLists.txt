include(${PROJECT_SOURCE_DIR}/cmake/Prelude.cmake)
reprise_embed_prelude(${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp)

target_sources(reprise_core PRIVATE
  aten_call.cpp bound_call.cpp call_registry.cpp
  cache/binary_cache.cpp cache/disk_cache.cpp code_cache.cpp code_history.cpp compile_errors.cpp
  cuda_inputs.cpp foreign_code.cpp kernel_source.cpp library_paths.cpp pipeline.cpp product.cpp
  registry.cpp ${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp)

# These differ between builds. Kept apart, they let ccache serve the rest to the wheel's build.
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp cuda/no_toolkit.cpp
  TARGET_DIRECTORY reprise_core PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

add_subdirectory(cpu)
add_subdirectory(cuda)
