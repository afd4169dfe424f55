find_package(benchmark REQUIRED)
find_package(TBB REQUIRED)

include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_executable(bench_floors floors.cpp bare_chain.cpp native_loop.cpp)
target_link_libraries(bench_floors PRIVATE reprise_core benchmark::benchmark TBB::tbb)
add_dependencies(bench_floors reprise_llvm)
set_source_files_properties(native_loop.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-march=native;-ffp-contract=fast")

add_executable(bench_reprise sides/reprise.cpp)
target_link_libraries(bench_reprise PRIVATE examples)
if(TARGET reprise_python)
  add_dependencies(bench_reprise reprise_python)
endif()

add_executable(bench_probe probe.cpp)
target_link_libraries(bench_probe PRIVATE pathtracer)

set(REPRISE_DRJIT_DIR "" CACHE PATH "The folder of the drjit Python package; bench/run sets it")
if(EXISTS "${REPRISE_DRJIT_DIR}/libdrjit-core.so")
  add_executable(bench_drjit EXCLUDE_FROM_ALL sides/drjit.cpp)
  target_include_directories(bench_drjit SYSTEM PRIVATE ${REPRISE_DRJIT_DIR}/include)
  target_link_libraries(bench_drjit PRIVATE ${REPRISE_DRJIT_DIR}/libdrjit-core.so)
endif()

if(CUDAToolkit_FOUND)
  add_subdirectory(gpu)
endif()
