# In a folder of its own, as only a process without the real PyTorch may find it.
add_library(reprise_sim_torch SHARED libtorch.cpp)
target_link_libraries(reprise_sim_torch PRIVATE reprise_sim)
set_target_properties(reprise_sim_torch PROPERTIES
  OUTPUT_NAME torch_cuda
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/sim/torch)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/sim/torch)
file(CREATE_LINK libtorch_cuda.so ${PROJECT_BINARY_DIR}/sim/torch/libtorch_cpu.so SYMBOLIC)
