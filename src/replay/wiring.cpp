#include "replay/wiring.h"

#include <algorithm>

#include "replay/kernel_failures.h"

namespace reprise {
namespace {

Port::Mode mode_of(const Param& param, const Operand& operand) {
  if (!operand.is_buffer()) return Port::Mode::kValue;
  if (operand.per_element) return Port::Mode::kElement;
  return param.kind == ParamKind::kStruct ? Port::Mode::kStruct : Port::Mode::kSpan;
}

// Keeps in registers what no later step needs.
void trim_memory_traffic(const Draft& draft, const Group& group,
                         absl::FunctionRef<bool(SlotId)> needed_later, Wiring& wiring) {
  const Node& last = group.nodes.back();
  const bool reduces = draft.op(last).fusion == Traits::Fusion::kReduction;
  for (size_t k = 0; k < wiring.bindings.size(); ++k) {
    Port& port = wiring.pipeline.ports[k];
    Operand& binding = wiring.bindings[k];
    if (port.mode != Port::Mode::kElement) continue;
    port.feeds_reduction =
        reduces && binding.item_rank == 0 && binding.same_range(last.operands[Reduce::kIn]);
    port.store = port.store && needed_later(binding.slot);
    port.may_broadcast =
        port.load && !port.store && (binding.size != group.width || binding.item_rank > 0);
    if (!port.load && !port.store) binding = {};
  }
}

}  // namespace

void wire(const Draft& draft, const Group& group, absl::FunctionRef<bool(SlotId)> needed_later,
          bool compile_literals, Wiring& wiring) {
  // A lone launch is wired without regard to its surroundings, so that it shares its code with the
  // direct call that recorded it.
  const bool fused = group.nodes.size() > 1;
  const Sizes& sizes = draft.recording.sizes;
  wiring.pipeline.stages.clear();
  wiring.pipeline.ports.clear();
  const size_t rank = rank_of({.axes = group.shape}, sizes);
  wiring.pipeline.rank = static_cast<uint8_t>(rank > 1 ? rank : 0);
  wiring.bindings.clear();
  wiring.failures.clear();
  std::vector<Port>& ports = wiring.pipeline.ports;
  // For each port of a fused kernel, whose size is bounded, what its operands have in common.
  absl::InlinedVector<std::tuple<SlotId, ExprId, ExprId, AxesId, Port::Mode, Item, uint8_t>, 16>
      shared;

  for (const Node& node : group.nodes) {
    const Op& op = draft.op(node);
    const auto* launch = std::get_if<Launch>(&op.kind);
    if (launch == nullptr) continue;
    const std::vector<Param>& params = launch->kernel->arguments();
    Stage stage{launch->kernel};
    stage.ports.reserve(params.size());
    for (size_t arg = 0; arg < params.size(); ++arg) {
      const Operand& operand = node.operands[arg];
      Port port{mode_of(params[arg], operand), operand.type, params[arg].rank, operand.item_rank};
      if (operand.item_rank > 0) port.item_extent = launch->kernel->element(arg).item.extent;
      if (rank == 1 && operand.per_element && operand.is_strided()) wiring.pipeline.rank = 1;
      auto k = static_cast<uint32_t>(ports.size());
      if (fused) {
        const std::tuple key{operand.slot, operand.size, operand.offset, operand.axes,
                             port.mode,    port.item(),  port.rank};
        k = static_cast<uint32_t>(std::ranges::find(shared, key) - shared.begin());
        if (k == shared.size()) shared.push_back(key);
      }
      stage.ports.push_back(k);
      if (k < ports.size()) continue;
      if (fused && compile_literals && !operand.is_buffer() && sizes.is_constant(operand.size)) {
        port.mode = Port::Mode::kLiteral;
        port.literal = sizes[operand.size].constant;
      }
      ports.push_back(port);
      wiring.bindings.push_back(port.mode == Port::Mode::kLiteral ? Operand{} : operand);
    }

    // A stage reads all its arguments before it writes any.
    for (size_t arg = 0; arg < params.size(); ++arg) {
      Port& port = ports[stage.ports[arg]];
      if (node.operands[arg].per_element && reads(node.operands[arg].access) && !port.store) {
        port.load = true;
      }
    }
    for (size_t arg = 0; arg < params.size(); ++arg) {
      Port& port = ports[stage.ports[arg]];
      port.store |= node.operands[arg].per_element && writes(node.operands[arg].access);
      port.may_broadcast = port.load && !port.store;
    }
    add_kernel_failures(op, *launch->kernel, draft.recording.slots, wiring.failures);
    wiring.pipeline.stages.push_back(std::move(stage));
  }
  if (fused) trim_memory_traffic(draft, group, needed_later, wiring);
}

}  // namespace reprise
