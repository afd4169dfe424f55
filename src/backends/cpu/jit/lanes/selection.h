// LLVM selects instructions one block at a time, and so loses what it knew of a value from another.
#pragma once

#include <llvm/IR/Function.h>

#include "backends/cpu/jit/host.h"

namespace reprise::cpu {

// After all optimisation. Puts each gather's address beside it, so that narrow indices stay narrow.
// Without mask registers, it also keeps masks in lanes of that many bits, where LLVM would
// pack and unpack them.
void prepare_for_selection(llvm::Function& function, unsigned lane_bits, const Host& host);

}  // namespace reprise::cpu
