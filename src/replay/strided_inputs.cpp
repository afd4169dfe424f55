#include "replay/strided_inputs.h"

namespace reprise {

std::vector<Strides> find_accepted_strides(const Draft& draft) {
  const Recording& recording = draft.recording;
  std::vector<Strides> accepted(recording.slots.size(), Strides::kContiguous);
  HashMap<SlotId, Operand> wholes;
  for (const Input& input : recording.inputs) {
    const Operand& value = input.value;
    if (value.axes == kFlat || value.is_strided() || draft.slot(value).is_reshaped) continue;
    accepted[value.slot] = Strides::kAny;
    wholes[value.slot] = value;
  }
  if (wholes.empty()) return accepted;

  const auto limit = [&](const Operand& operand, Strides most) {
    if (!operand.is_buffer() || accepted[operand.slot] == Strides::kContiguous) return;
    // A view that has strides of its own takes the input to be contiguous, even if it is all of it.
    const bool is_whole = !operand.is_strided() && operand.same_range(wholes.at(operand.slot));
    accepted[operand.slot] =
        is_whole ? std::min(accepted[operand.slot], most) : Strides::kContiguous;
  };
  for (const Node& node : draft.nodes) {
    const Op& op = draft.op(node);
    const bool is_launch = std::holds_alternative<Launch>(op.kind) && op.rivals.empty();
    const bool is_call = std::holds_alternative<Call>(op.kind) && op.rivals.empty();
    for (const Operand& operand : node.operands) {
      if (op.is_control && operand.is_implied) continue;
      if (is_call && operand.takes_strides) {
        limit(operand, Strides::kAny);
        continue;
      }
      // How many of the last axes the kernel takes as contiguous.
      const int whole_axes = operand.item_rank + (operand.per_element ? 0 : 1);
      if (!is_launch || !operand.takes_strides || whole_axes > 1) {
        limit(operand, Strides::kContiguous);
      } else if (!operand.per_element) {
        limit(operand, Strides::kUnitLast);
      } else {
        limit(operand, op.shape == kFlat ? Strides::kContiguous
                       : whole_axes > 0  ? Strides::kUnitLast
                                         : Strides::kAny);
      }
    }
  }
  for (const Operand& output : draft.outputs) limit(output, Strides::kAny);
  return accepted;
}

}  // namespace reprise
