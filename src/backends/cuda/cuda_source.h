// Compiles ordinary CUDA C++, as it was written for nvcc.
#pragma once

#include "backends/backend.h"
#include "backends/cuda/embedded.h"

namespace reprise::cuda {

// NVRTC has none of the host's headers. These give what device code uses of them, from libcu++.
std::span<const EmbeddedFile> standard_headers();

// As Compiler::compile_cuda, for a target such as "compute_90" unless the options name one.
std::string compile_to_ptx(const CudaSource& source, const std::string& target);

}  // namespace reprise::cuda
