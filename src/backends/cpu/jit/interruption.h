// Lets a kernel be cancelled inside its own loops, where one element may take any time.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// After optimisation, which this would hinder: makes each scalar loop of the entry that may be long
// return once the `Cancellation` that is its last parameter has been requested.
void make_interruptible(llvm::Function& entry);

}  // namespace reprise::cpu
