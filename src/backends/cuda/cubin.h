// What a cubin's tables say.
#pragma once

#include <string>

#include "backends/cuda/symbols.h"

namespace reprise::cuda {

// The driver is told no length, and reads as far as those tables say. So this throws unless it is
// whole.
Symbols read_cubin(const std::string& code);

}  // namespace reprise::cuda
