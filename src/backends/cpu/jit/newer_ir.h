// Front ends such as Numba bring their own LLVM, often a newer one than this was built with. What
// the newer IR adds to ordinary code is hints, which can be dropped, and respelt intrinsics.
#pragma once

#include <string>
#include <string_view>

#include <llvm/IR/Module.h>

namespace reprise::cpu {

// Blanks out the hints that this LLVM cannot parse. Lines and columns keep their numbers.
std::string without_newer_hints(std::string_view text);

// For a module that was parsed but not yet verified.
void respell_newer_intrinsics(llvm::Module& module);

}  // namespace reprise::cpu
