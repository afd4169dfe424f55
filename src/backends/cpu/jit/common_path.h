// Keeps what seldom happens from slowing the rest of a kernel.
#pragma once

#include <llvm/IR/Module.h>

namespace reprise::cpu {

// After all optimisation. A failed check no longer costs the loop around it its registers, and a
// likely conjunction becomes a branch for each part.
void shorten_common_path(llvm::Module& module);

}  // namespace reprise::cpu
