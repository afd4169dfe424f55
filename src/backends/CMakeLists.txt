include(${PROJECT_SOURCE_DIR}/cmake/Prelude.cmake)
reprise_embed_prelude(${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp)

target_sources(reprise_core PRIVATE
  cache/binary_cache.cpp cache/disk_cache.cpp code_cache.cpp code_history.cpp
  kernel_source.cpp pipeline.cpp registry.cpp ${CMAKE_CURRENT_BINARY_DIR}/prelude.cpp)

add_subdirectory(cpu)
add_subdirectory(cuda)
