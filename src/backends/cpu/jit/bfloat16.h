#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// Replaces the conversions and the arithmetic of LLVM's bfloat with integer and float instructions,
// which round as rp::bfloat16 does. LLVM's own code calls a library or flushes subnormal numbers.
void expand_bfloat16(llvm::Function& function);

}  // namespace reprise::cpu
