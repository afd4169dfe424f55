# Compiler settings and optional dependencies that every folder shares.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Most of a file's compile time goes to headers that all files share, so each target is compiled as
# one unit. Names in anonymous namespaces must therefore differ within a target.
option(CMAKE_UNITY_BUILD "Compile each target as one unit; OFF makes small edits quicker" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Contraction would let the compiler change the bits of a float result.
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>")

if(REPRISE_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${REPRISE_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  add_link_options(-fsanitize=${REPRISE_SANITIZE})
endif()

if(REPRISE_WITH_CUDA)
  find_package(CUDAToolkit 13 QUIET)
  if(NOT CUDAToolkit_FOUND)
    message(STATUS "No CUDA 13 toolkit: skipping the CUDA back end, its tests and its benchmark")
  endif()
endif()
