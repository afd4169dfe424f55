// Guesses how many lanes suit a function, and what it costs in them.
#pragma once

#include "backends/cpu/jit/host.h"
#include "backends/cpu/jit/lanes/analysis.h"

namespace reprise::cpu {

// For a whole vector, in the unit of weight_of().
float weight_in_lanes(const LaneAnalysis& body, const llvm::Instruction& instruction,
                      unsigned lanes, const Host& host);

struct LaneCost {
  // They fill a register with the widest type that matters.
  unsigned lanes;
  // How many such vectors hide each other's latency.
  unsigned interleave;
  bool has_loops;
  // For one element, with one trip of each loop.
  float weight;
  // The time in lanes over the time without.
  float ratio;
  const llvm::Instruction* costliest;
};

LaneCost estimate_lanes(const LaneAnalysis& body, const Host& host);

}  // namespace reprise::cpu
