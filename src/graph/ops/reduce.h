#pragma once

#include "graph/ops/reducer.h"

namespace reprise {

struct Reduce {
  static constexpr const char* kName = "reduce";
  static constexpr uint8_t kTag = 36;
  static constexpr Role kRoles[] = {
      {"the destination", Role::kDestination}, {"the input"}, {"the block size", Role::kOptional}};
  // Arguments and operands. Reducer has the other operands.
  enum { kOut, kIn, kBlock };

  Reducer reducer;

  static void attributes(auto& io, auto& op) { Reducer::attributes(io, op.reducer); }

  void declare(Declaration& op) const { reducer.declare_reduction(op); }
  void settle(const Placement& at) { reducer.settle(at); }
};

}  // namespace reprise
