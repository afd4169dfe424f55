find_package(CLI11 REQUIRED)

# The examples' headers, which the benchmarks use too.
add_library(examples INTERFACE)
target_include_directories(examples INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(examples INTERFACE reprise)

add_library(pathtracer STATIC pathtracer/tracer.cpp)
target_link_libraries(pathtracer PUBLIC examples)

add_executable(demo pathtracer/main.cpp)
target_link_libraries(demo PRIVATE pathtracer CLI11::CLI11 stb)
add_dependencies(demo reprise_tool)
add_test(NAME demo COMMAND demo --small --output ${CMAKE_CURRENT_BINARY_DIR}/demo.png)

foreach(name quickstart replay_model)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE reprise)
  if(REPRISE_SANITIZE)
    # The instrumented library needs the sanitizers' C++ runtime.
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endforeach()
add_test(NAME quickstart COMMAND quickstart)
set_tests_properties(quickstart PROPERTIES PASS_REGULAR_EXPRESSION "^1 3 6 10 15\n$")

foreach(name adjoint hessian resample sampler)
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE examples)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
