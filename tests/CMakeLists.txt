find_package(GTest REQUIRED)

# Tests spend their time in the library, so they are compiled for a quick build.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

add_subdirectory(support)
add_subdirectory(api)
add_subdirectory(planner)
add_subdirectory(random)
add_subdirectory(primitives)
if(CUDAToolkit_FOUND)
  add_subdirectory(sim)
endif()
