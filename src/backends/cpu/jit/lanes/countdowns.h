// A loop that unwinds a stack starts at another place in each lane, and ends at the same. If the
// lanes wait so that they finish together, its counter is the same in all, and needs no gather.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// Makes the lanes of such loops finish together. Nothing may optimise the function after this.
void align_countdowns(llvm::Function& function);

}  // namespace reprise::cpu
