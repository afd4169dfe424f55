#include <algorithm>

#include "replay/passes/passes.h"

namespace reprise {

void remove_dead_ops(Draft& draft) {
  // Whether a slot's present contents go unread, walking back from the end.
  std::vector<bool> unread = draft.private_slots();
  for (auto node = draft.nodes.rbegin(); node != draft.nodes.rend(); ++node) {
    const Op& op = draft.op(*node);
    const bool has_reader = std::ranges::any_of(node->operands, [&](const Operand& operand) {
      return writes(operand.access) && !unread[operand.slot];
    });
    if (!has_reader && !op.can_fault && op.count == kNone) {
      node->op = kNone;
      continue;
    }
    for (const Operand& operand : node->operands) {
      if (operand.access == Access::kWrite && draft.is_whole(operand)) unread[operand.slot] = true;
    }
    for (const Operand& operand : node->operands) {
      if (reads(operand.access)) unread[operand.slot] = false;
    }
  }
  std::erase_if(draft.nodes, [](const Node& node) { return node.op == kNone; });
}

}  // namespace reprise
