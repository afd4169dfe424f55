// Compares what a foreign function does with what is declared about it.
#pragma once

#include <llvm/IR/Function.h>

#include "graph/foreign.h"

namespace reprise::cpu {

// Throws where the code shows that a declaration is wrong. Adds `rp_findings` to the module: a
// Finding for each parameter.
void check_foreign_function(llvm::Function& function, const ForeignSource& source);

}  // namespace reprise::cpu
