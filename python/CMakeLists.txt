# The extension. In a build tree, python/ then holds a package that can be imported as it is.
set(REPRISE_STABLE_ABI_HEADERS "" CACHE PATH
  "The include folder of CPython 3.12 or later, which adds the target reprise_python_stable")

set(Python_EXECUTABLE ${Python3_EXECUTABLE})
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT nanobind_ROOT AND NOT SKBUILD)
  message(WARNING "${Python_EXECUTABLE} has no nanobind: skipping the Python package and its tests")
  return()
endif()
find_package(nanobind CONFIG REQUIRED)
find_package(absl REQUIRED)

# Builds the extension into the folder `package`. The other arguments go to nanobind.
function(reprise_add_extension target package)
  nanobind_add_module(${target} NOMINSIZE NB_SUPPRESS_WARNINGS ${ARGN}
    src/array.cpp src/call.cpp src/control.cpp src/dispatcher.cpp src/event.cpp src/export.cpp
    src/elements.cpp src/functions.cpp src/gil.cpp
    src/import.cpp src/interrupt.cpp src/kernel.cpp src/module.cpp src/numbers.cpp src/ops.cpp
    src/probe.cpp src/profile.cpp src/recording.cpp src/stream.cpp src/tensors.cpp src/views.cpp)
  target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/third_party/dlpack/include)
  target_link_libraries(${target} PRIVATE reprise::reprise absl::inlined_vector)
  # A warm frozen call is mostly short calls into Python and the library.
  target_compile_options(${target} PRIVATE -fno-plt)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
  if(SKBUILD)
    return()
  endif()
  file(MAKE_DIRECTORY ${package})
  file(GLOB modules CONFIGURE_DEPENDS reprise/*.py)
  file(GLOB subpackages CONFIGURE_DEPENDS reprise/*/__init__.py)
  list(TRANSFORM subpackages REPLACE "/__init__.py$" "")
  foreach(path ${modules} ${subpackages} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()
  # PyTorch finds back ends by the entry points that pyproject.toml gives an installed package.
  set(metadata ${package}_build_tree.dist-info)
  file(WRITE ${metadata}/METADATA
    "Metadata-Version: 2.1\nName: reprise-build-tree\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${metadata}/entry_points.txt
    "[torch_dynamo_backends]\nreprise = reprise.torch:backend\n")
endfunction()

if(SKBUILD_SABI_COMPONENT)
  set(abi STABLE_ABI)
endif()
reprise_add_extension(reprise_python ${CMAKE_CURRENT_BINARY_DIR}/reprise ${abi})
if(SKBUILD)
  install(TARGETS reprise_python LIBRARY DESTINATION .)
elseif(EXISTS "${REPRISE_STABLE_ABI_HEADERS}/Python.h")
  # python-stable/ holds the package for every CPython from 3.12 on. FindPython describes only one
  # interpreter, so these stand in for its results. On Linux an extension needs only the headers.
  set(Python_VERSION 3.12)
  set(Python_INCLUDE_DIRS ${REPRISE_STABLE_ABI_HEADERS})
  add_library(Python::SABIModule INTERFACE IMPORTED)
  reprise_add_extension(reprise_python_stable ${PROJECT_BINARY_DIR}/python-stable/reprise STABLE_ABI)
  set_property(TARGET reprise_python_stable PROPERTY EXCLUDE_FROM_ALL ON)
endif()
