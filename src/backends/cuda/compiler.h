// NVRTC.
#pragma once

#include "backends/backend.h"

namespace reprise::cuda {

// For a GPU that NVRTC does not know, the compiler of the newest older one, whose PTX it can run.
Compiler& nearest_compiler(int architecture);

}  // namespace reprise::cuda
