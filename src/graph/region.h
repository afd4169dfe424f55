// What is derived of a loop or a pair of branches.
#pragma once

#include <array>
#include <vector>

#include "graph/operand.h"

namespace reprise {

// Its three ops are barriers. Each has as implied operands every buffer from outside that the
// region uses, so a pass that knows nothing of regions keeps those alive and in order.
struct Region {
  // They index `statements` and `ops`.
  enum { kBegin, kMiddle, kEnd };

  bool holds(SlotId slot) const { return slot >= first_slot && slot < end_slot; }

  bool is_loop;
  uint32_t parent;
  std::array<uint32_t, 3> statements{kNone, kNone, kNone};
  std::array<uint32_t, 3> ops{kNone, kNone, kNone};
  // Those that were made inside it, with a loop's state.
  SlotId first_slot = 0;
  SlotId end_slot = kNone;
  // Likewise the first size. Those before it are not the region's to assign.
  ExprId first_size = 0;
  // Of a loop. The first operands of its first and last op are assigned to these.
  std::vector<Operand> state;
  // For each entry of the state, or kNone.
  std::vector<ExprId> bounds;
  // Likewise of the first extent, for an entry that has several axes.
  std::vector<ExprId> row_bounds;
  // The number of the trip, from 0.
  ExprId trip = kNone;
  ExprId trip_limit = kNone;
  std::vector<Operand> results;
};

// A temporary of a loop's body that the state may carry into later trips. In place of a copy, each
// trip writes it to whichever of `slot` and `spares` no entry holds.
struct Ring {
  SlotId slot;
  // The entries that may hold it, and as many spares.
  std::vector<SlotId> holders;
  std::vector<SlotId> spares;
  // Of the loops around it: the one whose trips choose its memory, and the outermost that holds it.
  uint32_t innermost_loop;
  uint32_t outermost_loop;
};

}  // namespace reprise
