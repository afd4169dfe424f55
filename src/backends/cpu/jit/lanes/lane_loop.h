// The loop over a launch's elements, a vector at a time.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// The widened functions that it calls.
struct LaneLoop {
  // For any elements.
  llvm::Function* masked;
  unsigned masked_lanes;
  // For the whole vectors of a run. It may be null.
  llvm::Function* whole = nullptr;
  unsigned whole_lanes = 0;
  // Null if all elements make one run.
  llvm::Function* run_length;
};

void define_lane_loop(llvm::Function& function, const LaneLoop& loop);

}  // namespace reprise::cpu
