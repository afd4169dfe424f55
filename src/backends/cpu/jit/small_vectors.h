// Clang passes two floats of a struct as a vector, which has no form in lanes.
#pragma once

#include "backends/cpu/jit/passes.h"

namespace reprise::cpu {

// After inlining: leaves only their elements.
void split_small_vectors(llvm::Function& function, Passes& passes);

}  // namespace reprise::cpu
