target_sources(reprise_core PRIVATE
  boundary.cpp
  buffers.cpp
  cache.cpp
  call.cpp
  control.cpp
  devices.cpp
  elements.cpp
  events.cpp
  file.cpp
  foreign.cpp
  freeze.cpp
  kernels.cpp
  matmul.cpp
  ops.cpp
  profile.cpp
  replay.cpp
  shapes.cpp
  sizes.cpp
  system.cpp
  values.cpp)
target_compile_definitions(reprise_core PRIVATE REPRISE_VERSION="${PROJECT_VERSION}")

# libreprise is all of the core, with only the C API exported.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int reprise_no_code;\n")
add_library(reprise SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
add_library(reprise::reprise ALIAS reprise)
target_link_libraries(reprise PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,reprise_core>)
target_include_directories(reprise INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# It stays loaded, as its worker threads and thread-local data outlive any dlclose.
target_link_options(reprise PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:-Bsymbolic-functions,--as-needed,-z,nodelete)
set_target_properties(reprise PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 1)
add_dependencies(reprise reprise_llvm)
