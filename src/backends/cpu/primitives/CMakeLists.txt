find_package(TBB REQUIRED)

add_library(reprise_cpu_primitives STATIC
  chain.cpp columns.cpp compress.cpp convert.cpp kernels.cpp memory.cpp mkperm.cpp overflow.cpp
  parallel.cpp prefix_reduce.cpp quicksort.cpp reduce.cpp sort.cpp)
target_link_libraries(reprise_cpu_primitives PUBLIC reprise_internal PRIVATE TBB::tbb)

# simd/table.cpp is compiled once for each instruction set, into a namespace of that name.
function(reprise_add_isa isa)
  add_library(reprise_simd_${isa} OBJECT simd/table.cpp)
  target_link_libraries(reprise_simd_${isa} PRIVATE reprise_internal)
  target_compile_definitions(reprise_simd_${isa} PRIVATE REPRISE_ISA=${isa})
  target_compile_options(reprise_simd_${isa} PRIVATE ${ARGN})
  target_sources(reprise_cpu_primitives PRIVATE $<TARGET_OBJECTS:reprise_simd_${isa}>)
endfunction()

reprise_add_isa(portable)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  reprise_add_isa(avx2 -mavx2 -mf16c -mbmi -mpopcnt)
  reprise_add_isa(avx512
    -mavx512f -mavx512bw -mavx512dq -mavx512vl -mf16c -mbmi -mbmi2 -mpopcnt)
endif()

# ThreadSanitizer cannot see the synchronisation inside libtbb, so parallel.cpp states it instead.
# -O2 inlines its std::atomic calls, of which the linker would otherwise pick instrumented copies.
if(REPRISE_SANITIZE STREQUAL "thread")
  set_source_files_properties(parallel.cpp PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=thread;-O2" COMPILE_DEFINITIONS REPRISE_TSAN)
endif()
