// LLVM's optimisations, set up for kernels.
#pragma once

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/StringSaver.h>

#include "backends/cpu/jit/host.h"

namespace reprise::cpu {

class Passes {
 public:
  Passes(const Host& host, llvm::TargetMachine& machine);

  // Comes first. It gives all arithmetic its value, and binds the math functions and the checks.
  void prepare(llvm::Module& module, bool is_foreign);
  // The first half of -O2, which inlines, and the second, which vectorises inner loops and may
  // pack a block's like instructions into vectors.
  void simplify(llvm::Module& module);
  void finish(llvm::Module& module, bool packs_scalars = true);
  // Takes vectors apart.
  void scalarise(llvm::Function& function);
  // In the syntax of `opt -passes`.
  void run(llvm::Function& function, const char* pipeline);

 private:
  template <class Unit>
  void run_built(Unit& unit, auto build, bool packs_scalars = false);

  const Host& host_;
  llvm::TargetMachine& machine_;
  llvm::BumpPtrAllocator arena_;
  llvm::StringSaver names_{arena_};
  llvm::TargetLibraryInfoImpl library_;
};

}  // namespace reprise::cpu
