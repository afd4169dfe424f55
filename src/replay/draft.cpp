#include "replay/draft.h"

#include <algorithm>

namespace reprise {

Draft::Draft(const Recording& recording) : recording(recording) {
  size_t count = 0;
  for (const Op& op : recording.ops) count += op.operands.size();
  operands.reserve(count);
  nodes.reserve(recording.ops.size());
  for (const Op& op : recording.ops) {
    const auto first = operands.insert(operands.end(), op.operands.begin(), op.operands.end());
    nodes.push_back({static_cast<uint32_t>(nodes.size()), {first, operands.end()}});
  }
  for (const Output& output : recording.outputs) outputs.push_back(output.value);
  is_temporary.reserve(recording.slots.size());
  for (const Slot& slot : recording.slots) {
    is_temporary.push_back(slot.origin == Slot::Origin::kTemporary);
  }
}

std::vector<bool> Draft::private_slots() const {
  std::vector<bool> is_private = is_temporary;
  for (const Operand& output : outputs) is_private[output.slot] = false;
  return is_private;
}

bool Draft::writes_input(const Node& node) const {
  return std::ranges::any_of(node.operands, [&](const Operand& operand) {
    return writes(operand.access) && slot(operand).origin == Slot::Origin::kInput;
  });
}

bool Draft::writes_only_temporaries(const Node& node) const {
  return std::ranges::all_of(node.operands, [&](const Operand& operand) {
    // A struct's references may lead anywhere.
    return !operand.is_buffer() || (!slot(operand).read_as_struct &&
                                    (!writes(operand.access) || is_temporary[operand.slot]));
  });
}

std::vector<Mentions> find_mentions(const Draft& draft) {
  std::vector<Mentions> all(draft.recording.slots.size());
  for (uint32_t i = 0; i < draft.nodes.size(); ++i) {
    for (const Operand& operand : draft.nodes[i].operands) {
      if (!operand.is_buffer()) continue;
      Mentions& mentions = all[operand.slot];
      mentions.first = std::min(mentions.first, i);
      mentions.last = i;
      if (writes(operand.access)) mentions.last_write = i;
    }
  }
  return all;
}

}  // namespace reprise
