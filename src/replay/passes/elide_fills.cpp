#include "replay/passes/passes.h"

namespace reprise {

void elide_fills(Draft& draft) {
  // For each slot, the scalar that all its mentions could be replaced by.
  std::vector<Operand> uniform(draft.recording.slots.size());
  const std::vector<bool> is_private = draft.private_slots();
  const std::vector<Mentions> mentions = find_mentions(draft);
  const auto is_fill = [&](const Node& node) {
    return std::holds_alternative<Fill>(draft.op(node).kind);
  };

  for (uint32_t i = 0; i < draft.nodes.size(); ++i) {
    const Node& node = draft.nodes[i];
    for (const Operand& operand : node.operands) {
      if (!operand.is_buffer()) continue;
      if (is_fill(node) && mentions[operand.slot].first == i && is_private[operand.slot] &&
          draft.is_whole(operand) && !is_record(operand.type)) {
        uniform[operand.slot] = node.operands[Fill::kValue];
      } else if (!operand.per_element || operand.item_rank > 0 || operand.access != Access::kRead) {
        uniform[operand.slot] = {};
      }
    }
  }

  const auto is_uniform = [&](const Operand& operand) {
    return operand.is_buffer() && uniform[operand.slot].kind != Kind::kAbsent;
  };
  std::erase_if(draft.nodes, [&](const Node& node) {
    return is_fill(node) && is_uniform(node.operands[Fill::kOut]);
  });
  for (Node& node : draft.nodes) {
    for (Operand& operand : node.operands) {
      if (is_uniform(operand)) operand = uniform[operand.slot];
    }
  }
}

}  // namespace reprise
