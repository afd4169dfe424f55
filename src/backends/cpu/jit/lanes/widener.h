// Turns the function of one element into one of a vector of elements.
#pragma once

#include "backends/cpu/jit/host.h"
#include "backends/cpu/jit/lanes/analysis.h"

namespace reprise::cpu {

// The new function runs as many elements as it has lanes, from its first argument on. If it is
// masked, it takes a vector of i1 last, which is not all false.
llvm::Function& widen_function(const LaneAnalysis& body, unsigned lanes, bool is_masked,
                               const Host& host);

}  // namespace reprise::cpu
