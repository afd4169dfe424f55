add_executable(cuda_offline_test offline_test.cpp)
target_link_libraries(cuda_offline_test PRIVATE reprise_test_support ${CMAKE_DL_LIBS})
add_test(NAME cuda_no_gpu COMMAND cuda_offline_test
  --gtest_filter=NoGpu.*$<$<NOT:$<BOOL:${CUDAToolkit_FOUND}>>::NoToolkit.*>)
set_tests_properties(cuda_no_gpu PROPERTIES
  LABELS cuda ENVIRONMENT "CUDA_VISIBLE_DEVICES=;REPRISE_CACHE_DIR=")
if(NOT CUDAToolkit_FOUND)
  return()
endif()

# foreign.cu as nvcc's PTX and cubin, in headers so that the test program stands alone.
foreach(form ptx cubin)
  set(architecture $<IF:$<STREQUAL:${form},ptx>,compute_75,sm_90>)
  add_custom_command(OUTPUT foreign_${form}.h
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -${form} -arch=${architecture}
      ${CMAKE_CURRENT_SOURCE_DIR}/foreign.cu -o foreign.${form}
    COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --const --static --name foreign_${form} foreign.${form}
      > foreign_${form}.h
    DEPENDS foreign.cu)
endforeach()

# The same for the single-pass kernels, which single_pass_test.cpp launches itself.
set(single_pass_headers)
foreach(name single_pass_compress single_pass_reset single_pass_Sum_float)
  set(ptx ${PROJECT_BINARY_DIR}/src/backends/cuda/${name}.ptx)
  add_custom_command(OUTPUT ${name}.h
    COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --const --static --padd 0 --name ${name} ${ptx} > ${name}.h
    DEPENDS reprise_cuda ${ptx})
  list(APPEND single_pass_headers ${name}.h)
endforeach()

add_executable(cuda_test
  calls_test.cpp compiler_test.cpp failure_test.cpp fixture.cpp foreign_test.cpp shapes_test.cpp
  streams_test.cpp foreign_cubin.h foreign_ptx.h)
target_sources(cuda_test PRIVATE
  cancel_test.cpp capture_test.cpp control_test.cpp errors_test.cpp footprint_test.cpp
  grids_test.cpp library.cpp library_test.cpp ordering_test.cpp process_test.cpp)
target_include_directories(cuda_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_sources(cuda_test PRIVATE constants_test.cpp)
target_sources(cuda_test PRIVATE scans_test.cpp single_pass_test.cpp ${single_pass_headers})
target_include_directories(cuda_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(cuda_test PRIVATE reprise_test_support reprise_sim GTest::gmock ${CMAKE_DL_LIBS})

# Runs COMMAND on the simulated driver. NVRTC takes most of the time, so these share a kernel cache.
function(reprise_add_simulated name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;ENVIRONMENT;LABELS")
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set_property(TEST ${name} PROPERTY LABELS cuda ${test_LABELS})
  set_property(TEST ${name} PROPERTY ENVIRONMENT
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:reprise_sim>
    REPRISE_CUBLASLT=$<TARGET_FILE:reprise_sim_cublas>
    REPRISE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache
    REPRISE_TEST_DEVICE=cuda:0
    REPRISE_TEST_SMALL=1
    ASAN_OPTIONS=allocator_may_return_null=1
    ${test_ENVIRONMENT})
endfunction()

reprise_add_simulated(cuda COMMAND cuda_test --gtest_brief=1 --gtest_filter=-Threads*:Wide.*)
reprise_add_simulated(cuda_many_multiprocessors COMMAND cuda_test --gtest_brief=1
  --gtest_filter=Grids.*:Foreign.*:Steered.*:Library.*Cluster* ENVIRONMENT REPRISE_SIM_SMS=40 REPRISE_SIM_COMPUTE=90)
reprise_add_simulated(cuda_own_threads COMMAND cuda_test --gtest_filter=Threads* LABELS threads)
reprise_add_simulated(cuda_threads COMMAND threads_test --gtest_brief=1 LABELS threads)
reprise_add_simulated(cuda_no_device COMMAND cuda_offline_test --gtest_filter=NoGpu.TheDevice*
  ENVIRONMENT REPRISE_SIM_DEVICES=0 "REPRISE_TEST_REASON=cuInit failed: no device")
reprise_add_simulated(cuda_saved COMMAND cuda_offline_test --gtest_filter=Sm90.*
  ENVIRONMENT REPRISE_CACHE_DIR= REPRISE_SIM_COMPUTE=90)

# The rest mostly tests device code, which sanitizers do not see.
if(REPRISE_SANITIZE)
  return()
endif()

reprise_add_simulated(cuda_format COMMAND format_test --gtest_brief=1
  --gtest_filter=EachSample.*:Loader.Signature*:Loader.CodeFor* ENVIRONMENT REPRISE_CACHE_DIR=)
reprise_add_simulated(cuda_declarations COMMAND foreign_test --gtest_brief=1 --gtest_filter=Declarations.*
  ENVIRONMENT REPRISE_SIM_COMPUTE=120)
reprise_add_simulated(cuda_layouts_sm_120 COMMAND api_test --gtest_brief=1 --gtest_filter=StructLayout.Follows*
  ENVIRONMENT REPRISE_SIM_COMPUTE=120)
reprise_add_simulated(cuda_library_unsteered COMMAND cuda_test --gtest_brief=1
  --gtest_filter=Library.*Kernel* ENVIRONMENT REPRISE_CUDA_DISABLE=device_updates)
reprise_add_simulated(cuda_unsteered COMMAND cuda_test --gtest_brief=1
  --gtest_filter=ForeignConstants.* ENVIRONMENT REPRISE_CUDA_DISABLE=device_updates)
reprise_add_simulated(cuda_wide COMMAND cuda_test --gtest_filter=Wide.*)
reprise_add_simulated(cuda_three_pass COMMAND cuda_test --gtest_brief=1
  --gtest_filter=Scans.*:Shapes.*:Wide.* ENVIRONMENT REPRISE_CUDA_DISABLE=single_pass)
reprise_add_simulated(cuda_api_three_pass COMMAND api_test --gtest_brief=1
  --gtest_filter=*Prefix*:*Compress*:Reductions.*:Overflow.* ENVIRONMENT REPRISE_CUDA_DISABLE=single_pass)
foreach(multiprocessors 1 7)
  reprise_add_simulated(cuda_scans_on_${multiprocessors} COMMAND cuda_test --gtest_brief=1
    --gtest_filter=Scans.*:SinglePass.*
    ENVIRONMENT REPRISE_SIM_SMS=${multiprocessors} REPRISE_SIM_SEED=1${multiprocessors})
endforeach()
foreach(suite api random)
  reprise_add_simulated(cuda_${suite} COMMAND ${suite}_test --gtest_brief=1)
  reprise_add_simulated(cuda_${suite}_plain COMMAND ${suite}_test --gtest_brief=1
    ENVIRONMENT REPRISE_TEST_PLAIN=1 REPRISE_SIM_SEED=2 REPRISE_SIM_SMS=3)
  set_tests_properties(cuda_${suite}_plain PROPERTIES DEPENDS cuda_${suite})
endforeach()

if(REPRISE_BUILD_EXAMPLES)
  reprise_add_simulated(cuda_demo
    COMMAND demo --device cuda:0 --small --output ${CMAKE_CURRENT_BINARY_DIR}/demo.png)
endif()
reprise_add_simulated(cuda_sm_90 COMMAND cuda_test --gtest_brief=1 --gtest_filter=Shapes.*
  ENVIRONMENT REPRISE_SIM_COMPUTE=90 REPRISE_SIM_SEED=90)
# From sm_100 on NVRTC has another optimiser, which also writes its PTX differently.
reprise_add_simulated(cuda_sm_120 COMMAND cuda_test --gtest_brief=1
  --gtest_filter=Compiled.*:Shapes.Tiles* ENVIRONMENT REPRISE_SIM_COMPUTE=120)

# NVRTC assembles the generated kernels as the tests above run.
get_target_property(modules reprise_cuda PTX_MODULES)
foreach(architecture sm_75 sm_90)
  add_test(NAME cuda_assemble_${architecture}
    COMMAND ${CMAKE_COMMAND} -DPTXAS=${CUDAToolkit_BIN_DIR}/ptxas -DARCHITECTURE=${architecture}
      "-DMODULES=${modules}" -P ${CMAKE_CURRENT_SOURCE_DIR}/assemble.cmake)
  set_tests_properties(cuda_assemble_${architecture} PROPERTIES LABELS cuda)
endforeach()
