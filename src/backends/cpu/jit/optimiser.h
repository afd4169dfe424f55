// LLVM IR to an object file.
#pragma once

#include <memory>
#include <string>

#include <llvm/IR/Module.h>

#include "backends/cpu/jit/host.h"

namespace reprise::cpu {

// Named metadata that marks a foreign kernel's module, whose symbols are checked elsewhere.
inline constexpr const char* kForeignMark = "reprise.foreign";

// Drops all that the function `root` does not reach, and refuses a module that then needs a
// definition it lacks.
void keep_reachable(llvm::Module& module, llvm::StringRef root);

// The object exports rp_cost, rp_remark, and the entries that the cost calls for. The module is
// replaced with the optimised one.
std::string build_object(std::unique_ptr<llvm::Module>& module, bool fast_math, const Host& host);

}  // namespace reprise::cpu
