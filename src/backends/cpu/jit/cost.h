// Rough figures, for deciding whether threads or lanes pay.
#pragma once

#include <llvm/IR/Function.h>

#include "backends/cpu/jit/jit.h"

namespace reprise::cpu {

inline constexpr float kNanosecondsPerWeight = 0.15F;

// An addition has weight 1.
unsigned weight_of(const llvm::Instruction& instruction);

// Of an optimised entry that has an element loop.
Cost estimate_cost(llvm::Function& entry);

// Whether these, which come in order, are bound by latency unless several vectors are in flight,
// and are few enough to be copied for that.
bool is_long_chain(llvm::ArrayRef<llvm::BasicBlock*> blocks);

}  // namespace reprise::cpu
