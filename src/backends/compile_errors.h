// Rewords what a compiler says about the code around a kernel's source.
#pragma once

#include <string>

#include "graph/kernel.h"

namespace reprise {

// `message` is why signature_source(source) did not compile, in Clang's words or NVRTC's.
std::string in_terms_of_source(const std::string& message, const KernelSource& source);

}  // namespace reprise
