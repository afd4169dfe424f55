// LLVM's analysis of loops and their counters, outside any pass.
#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/Module.h>

namespace reprise::cpu {

class Evolution {
 public:
  explicit Evolution(llvm::Function& function)
      : dominators(function),
        loops(dominators),
        target_(llvm::Triple(function.getParent()->getTargetTriple())),
        library_(target_),
        assumptions_(function),
        evolution_(function, library_, assumptions_, dominators, loops) {}

  llvm::ScalarEvolution& operator*() { return evolution_; }
  llvm::ScalarEvolution* operator->() { return &evolution_; }

  llvm::DominatorTree dominators;
  llvm::LoopInfo loops;

 private:
  llvm::TargetLibraryInfoImpl target_;
  llvm::TargetLibraryInfo library_;
  llvm::AssumptionCache assumptions_;
  llvm::ScalarEvolution evolution_;
};

}  // namespace reprise::cpu
