// With AVX2 a gather instruction is slower than a load for each lane on most processors: on AMD's,
// and on Intel's from Skylake to Ice Lake, whose microcode makes each one take some 25 cycles.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// After all optimisation, which would undo it: gathers by loads whenever all lanes run.
void replace_full_gathers(llvm::Function& function);

}  // namespace reprise::cpu
