// Decides whether a kernel runs in vector lanes, one element at a time or either way, and builds
// that.
#pragma once

#include <memory>

#include "backends/cpu/jit/jit.h"
#include "backends/cpu/jit/passes.h"

namespace reprise::cpu {

struct Forms {
  // It has the entries that the cost calls for, ready for the code generator.
  std::unique_ptr<llvm::Module> module;
  Cost cost;
  // Why the scalar form runs, if it does.
  std::string remark;
};

// Of a module that was made from entry_source().
Forms build_forms(std::unique_ptr<llvm::Module> module, bool fast_math, const Host& host,
                  Passes& passes);
// LLVM's own vectoriser takes a foreign kernel's loop.
Forms build_foreign_form(std::unique_ptr<llvm::Module> module, const Host& host, Passes& passes);

}  // namespace reprise::cpu
