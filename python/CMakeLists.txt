# The extension. In a build tree, python/ then holds a package that can be imported as it is.
set(Python_EXECUTABLE ${Python3_EXECUTABLE})
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT nanobind_ROOT AND NOT SKBUILD)
  message(WARNING "${Python_EXECUTABLE} has no nanobind: skipping the Python package and its tests")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)
find_package(absl REQUIRED)

nanobind_add_module(reprise_python NOMINSIZE NB_SUPPRESS_WARNINGS
  src/array.cpp src/call.cpp src/dispatcher.cpp src/export.cpp src/flatten.cpp src/gil.cpp
  src/import.cpp src/kernel.cpp src/module.cpp src/numbers.cpp src/ops.cpp src/profile.cpp
  src/recording.cpp src/stream.cpp src/watch.cpp)
target_link_libraries(reprise_python PRIVATE reprise::reprise absl::inlined_vector)
target_link_options(reprise_python PRIVATE LINKER:--as-needed)

set(package ${CMAKE_CURRENT_BINARY_DIR}/reprise)
set_target_properties(reprise_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

if(SKBUILD)
  install(TARGETS reprise_python LIBRARY DESTINATION .)
else()
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS reprise/*.py)
  foreach(path ${modules} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
endif()
