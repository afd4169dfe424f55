// Binds the prelude's rp_math_* functions to SLEEF.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/StringSaver.h>

#include "backends/cpu/jit/host.h"

namespace reprise::cpu {

// Renames each to SLEEF's scalar function, and tells the vectoriser of its vector forms. `library`
// refers to names that `names` holds.
void bind_math(llvm::Module& module, const Host& host, llvm::StringSaver& names,
               llvm::TargetLibraryInfoImpl& library);

// The form of a bound function for that many lanes, which fill a register of the host's.
llvm::Function& vector_math_function(llvm::Function& scalar, unsigned lanes, const Host& host);

// After vectorisation. SLEEF gives up early at the ends of some functions' ranges. This has each
// such lane computed again by the C library.
void extend_math_ranges(llvm::Module& module);

inline bool is_math_function(const llvm::Function* function) {
  return function != nullptr && function->getName().starts_with("Sleef_");
}

}  // namespace reprise::cpu
