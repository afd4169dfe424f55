# The double of cuBLASLt. It has another name, so that PyTorch still finds the real one beside the
# simulated driver. REPRISE_CUBLASLT leads Reprise to it.
add_custom_command(OUTPUT cublas_kernels_ptx.h
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -arch=compute_75 ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o kernels.ptx
  COMMAND ${CUDAToolkit_BIN_DIR}/bin2c --const --static --padd 0 --name cublas_kernels_ptx kernels.ptx
    > cublas_kernels_ptx.h
  DEPENDS kernels.cu kernels.h)

add_library(reprise_sim_cublas MODULE cublas.cpp cublas_kernels_ptx.h)
target_include_directories(reprise_sim_cublas PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(reprise_sim_cublas PRIVATE reprise_sim)
set_target_properties(reprise_sim_cublas PROPERTIES
  OUTPUT_NAME cublasLt_double
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim)
