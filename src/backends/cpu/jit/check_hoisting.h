// Takes checks out of a kernel's own loops.
#pragma once

#include <vector>

#include "backends/cpu/jit/passes.h"

namespace reprise::cpu {

// Where it can tell before a loop that all its trips would pass a check, it gives the loop a copy
// without that check. Returns the conditions under which such copies run.
std::vector<llvm::Value*> hoist_checks(llvm::Function& function, Passes& passes);

}  // namespace reprise::cpu
