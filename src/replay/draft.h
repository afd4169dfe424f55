// A recording while the passes rework it.
#pragma once

#include <span>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "backends/backend.h"
#include "graph/recording.h"

namespace reprise {

struct Node {
  // Its place in Recording::ops.
  uint32_t op;
  // A part of Draft::operands.
  std::span<Operand> operands;
};

// Nodes that become one step: a single op, or launches that may end in a reduction.
struct Group {
  absl::InlinedVector<Node, 2> nodes;
  // What the launches run over, or kNone.
  ExprId width = kNone;
  AxesId shape = kFlat;
  // Why the first op was not fused into the step that follows from it, or null.
  const char* unfused = nullptr;
};

struct Draft {
  explicit Draft(const Recording& recording);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  const Op& op(const Node& node) const { return recording.ops[node.op]; }
  const Slot& slot(const Operand& buffer) const { return recording.slots[buffer.slot]; }
  bool is_whole(const Operand& buffer) const { return reprise::is_whole(buffer, slot(buffer)); }
  // For each slot, whether only the recording's own ops can see it.
  std::vector<bool> private_slots() const;

  // A failed replay leaves the caller's buffers as the direct run would, which stops at the op that
  // fails. These say which ops must therefore keep their order.

  // On data: by itself, or by a guard on the count that it makes.
  bool can_fail(const Node& node) const { return op(node).can_fault || op(node).count != kNone; }
  bool writes_input(const Node& node) const;
  bool writes_only_temporaries(const Node& node) const;
  // It must not run if an earlier op fails: it writes an input, or indexes memory with no check.
  bool needs_success(const Node& node) const { return op(node).is_unchecked || writes_input(node); }

  const Recording& recording;
  std::vector<Operand> operands;
  std::vector<Node> nodes;
  std::vector<Operand> outputs;
  // By slot.
  std::vector<bool> is_temporary;
};

// Where the nodes mention a slot, by their positions.
struct Mentions {
  uint32_t first = kNone;
  uint32_t last = 0;
  uint32_t last_write = kNone;
};
std::vector<Mentions> find_mentions(const Draft& draft);

}  // namespace reprise
