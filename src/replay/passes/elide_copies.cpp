#include <numeric>

#include "replay/passes/passes.h"

namespace reprise {

void elide_copies(Draft& draft) {
  std::vector<Mentions> mentions = find_mentions(draft);
  std::vector<bool> is_private = draft.private_slots();
  std::vector<SlotId> renamed(mentions.size());
  std::iota(renamed.begin(), renamed.end(), 0);

  for (uint32_t i = 0; i < draft.nodes.size(); ++i) {
    Node& node = draft.nodes[i];
    for (Operand& operand : node.operands) {
      if (operand.is_buffer()) operand.slot = renamed[operand.slot];
    }
    if (!std::holds_alternative<Copy>(draft.op(node).kind)) continue;

    const Operand& out = node.operands[Copy::kOut];
    const Operand& in = node.operands[Copy::kIn];
    const Mentions& to = mentions[out.slot];
    Mentions& from = mentions[in.slot];
    const bool starts_slot = draft.slot(out).origin == Slot::Origin::kTemporary && to.first == i &&
                             draft.is_whole(out) && out.slot != in.slot && in.offset == kZero &&
                             !in.is_strided() && !draft.slot(out).read_as_struct &&
                             draft.slot(out).alignment == 1 &&
                             draft.slot(in).origin != Slot::Origin::kCarried;
    const bool neither_changes = is_private[out.slot] && to.last_write == i &&
                                 (from.last_write == kNone || from.last_write < i);
    const bool source_ends =
        is_private[in.slot] && from.last == i && draft.slot(in).width == draft.slot(out).width;
    if (!starts_slot || !(neither_changes || source_ends)) continue;

    renamed[out.slot] = in.slot;
    from.last = std::max(from.last, to.last);
    if (to.last_write != i) from.last_write = to.last_write;
    if (!is_private[out.slot]) is_private[in.slot] = false;
    node.op = kNone;
  }
  for (Operand& output : draft.outputs) output.slot = renamed[output.slot];
  std::erase_if(draft.nodes, [](const Node& node) { return node.op == kNone; });
}

}  // namespace reprise
