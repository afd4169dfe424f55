#include "replay/adoptions.h"

namespace reprise {

void find_adoptions(const Draft& draft, const std::vector<Group>& groups, FrameLayout& layout,
                    FlowLowering& flows, Program& program) {
  // With counts or regions, addresses are also computed at other points of a run.
  if (draft.recording.sizes.stages() > 0) return;
  const auto is_call = [](const Step& step) { return std::holds_alternative<Call>(step.op); };
  if (std::ranges::none_of(program.steps, is_call)) return;

  struct Uses {
    uint32_t first_step = kNone;
    uint32_t in_first_step = 0;
    uint32_t last_step = 0;
  };
  std::vector<Uses> all(draft.recording.slots.size());
  for (uint32_t step = 0; step < groups.size(); ++step) {
    for (const Node& node : groups[step].nodes) {
      for (const Operand& operand : node.operands) {
        if (!operand.is_buffer()) continue;
        Uses& uses = all[operand.slot];
        uses.first_step = std::min(uses.first_step, step);
        uses.in_first_step += uses.first_step == step ? 1 : 0;
        uses.last_step = step;
      }
    }
  }

  const std::vector<bool> is_private = draft.private_slots();
  for (uint32_t step = 0; step < groups.size(); ++step) {
    const auto* call = std::get_if<Call>(&program.steps[step].op);
    for (uint32_t arg = 0; call != nullptr && arg < call->arg_count(); ++arg) {
      if (call->site->access(arg) != RP_ACCESS_RETURN) continue;
      const Operand& result = groups[step].nodes[0].operands[arg];
      const Uses& uses = all[result.slot];
      if (!is_private[result.slot] || uses.first_step != step || uses.in_first_step > 1) continue;
      if (draft.slot(result).alignment > 1) continue;
      program.adoptions[step].push_back({arg,
                                         flows.detach(result.slot),
                                         layout.cell(draft.slot(result).width),
                                         {},
                                         uses.last_step});
    }
  }
}

void list_adopted_views(std::span<const Instruction> addresses, Program& program) {
  if (program.adoptions.empty()) return;
  HashMap<Cell, Adoption*> by_address;
  for (auto& [step, adoptions] : program.adoptions) {
    for (Adoption& adoption : adoptions) by_address[adoption.address] = &adoption;
  }
  for (const Instruction& view : addresses) {
    const auto found = by_address.find(view.a);
    if (found != by_address.end()) found->second->views.push_back(view);
  }
}

}  // namespace reprise
