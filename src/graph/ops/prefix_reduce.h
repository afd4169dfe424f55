#pragma once

#include "graph/ops/reducer.h"

namespace reprise {

// The output is the input's own range, or apart from it.
struct PrefixReduce {
  static constexpr const char* kName = "prefix reduce";
  static constexpr uint8_t kTag = 37;
  static constexpr Role kRoles[] = {
      {"the destination", Role::kDestination}, {"the input"}, {"the block size", Role::kOptional}};
  // Arguments and operands. Reducer has the other operands.
  enum { kOut, kIn, kBlock };

  Reducer reducer;
  bool exclusive;
  bool reverse;

  static void attributes(auto& io, auto& op) {
    Reducer::attributes(io, op.reducer);
    io.flag("exclusive", op.exclusive);
    io.flag("reverse", op.reverse);
  }

  void declare(Declaration& op) const { reducer.declare_scan(op); }
  void settle(const Placement& at) { reducer.settle(at); }
};

}  // namespace reprise
