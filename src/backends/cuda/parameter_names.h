// What a kernel's parameters are called. NVRTC says so only when it compiles for debugging, which a
// plain declaration is not worth.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/kernel.h"

namespace reprise::cuda {

// Nothing if the tokens leave a doubt.
std::optional<std::vector<std::string>> declared_parameter_names(const KernelSource& source);

// To follow the result of signature_source().
inline constexpr const char* kNameQuestion =
    "extern \"C\" { __device__ auto rp_kernel_address = rp_kernel(0); }\n";

// Takes the debugging PTX of a source that asked the question. Empty if the kernel is no function.
std::vector<std::string> read_parameter_names(const std::string& ptx);

}  // namespace reprise::cuda
