find_package(absl REQUIRED)

# What every part of the library compiles against.
add_library(reprise_internal INTERFACE)
target_include_directories(reprise_internal INTERFACE ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(reprise_internal INTERFACE
  absl::flat_hash_map absl::function_ref absl::inlined_vector absl::strings)

add_subdirectory(backends/cpu/primitives)
