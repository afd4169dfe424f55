// All that is known of an element's function before it is widened.
#pragma once

#include "backends/cpu/jit/evolution.h"
#include "backends/cpu/jit/lanes/access_groups.h"

namespace reprise::cpu {

// It adds blocks to the function, which must not change afterwards.
struct LaneAnalysis {
  explicit LaneAnalysis(llvm::Function& function) : function(function) {}

  llvm::Function& function;
  const Structure structure{function};
  const Variance variance{function, structure};
  const AccessGroups groups{function, variance, *Evolution(function)};
};

}  // namespace reprise::cpu
