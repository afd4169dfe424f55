#include "replay/plan.h"

#include <algorithm>

#include "alloc/scratch_planner.h"
#include "graph/hash_map.h"
#include "replay/adoptions.h"
#include "replay/flow_lowering.h"
#include "replay/frame_layout.h"
#include "replay/passes/passes.h"
#include "replay/strided_inputs.h"
#include "replay/wiring.h"

namespace reprise {
namespace {

// Compiling literals in makes fused kernels faster but distinct. A recording with more fused steps
// than this is likely to repeat itself, and shares code instead.
constexpr ptrdiff_t kMaxSpecialisedSteps = 16;

// For each slot, what the ops do to the contents that it starts with.
std::vector<Effect> effects_on_slots(const Recording& recording) {
  std::vector<Effect> effects(recording.slots.size());
  for (const Op& op : recording.ops) {
    // An op reads before it writes.
    for (const Operand& operand : op.operands) {
      if (reads(operand.access) && effects[operand.slot] == Effect::kNone) {
        effects[operand.slot] = Effect::kRead;
      }
    }
    for (const Operand& operand : op.operands) {
      if (!writes(operand.access) || effects[operand.slot] == Effect::kOverwrite) continue;
      // What lies past the op's own count is no part of its result.
      const bool covers = is_whole(operand, recording.slots[operand.slot]) ||
                          (operand.offset == kZero && operand.size == op.count);
      Effect& effect = effects[operand.slot];
      effect = effect == Effect::kNone && covers ? Effect::kOverwrite : Effect::kUpdate;
    }
  }
  return effects;
}

// As Plan::Input::sharing_op, by slot. The plan orders no two ops by memory that distinct inputs
// share, so there may be only one.
HashMap<SlotId, uint32_t> find_sharing_ops(const Recording& recording) {
  HashMap<SlotId, uint32_t> sharing;
  const auto for_each_use = [&](auto visit) {
    for (uint32_t i = 0; i < recording.ops.size(); ++i) {
      for (const Operand& operand : recording.ops[i].operands) {
        if (operand.is_buffer() && !(operand.is_implied && recording.ops[i].is_control))
          visit(i, operand);
      }
    }
  };
  for_each_use([&](uint32_t op, const Operand& buffer) {
    if (buffer.may_overlap) sharing.try_emplace(buffer.slot, op);
  });
  if (sharing.empty()) return sharing;
  for_each_use([&](uint32_t op, const Operand& buffer) {
    const auto found = sharing.find(buffer.slot);
    if (found != sharing.end() && (found->second != op || !buffer.may_overlap))
      sharing.erase(found);
  });
  return sharing;
}

int64_t alignment_for(const Slot& slot) {
  return std::max<int64_t>(slot.alignment, slot.read_as_struct ? kStructAlignment : 1);
}

// Lowers groups to steps, then places their buffers and orders them.
class Lowering {
 public:
  Lowering(const Draft& draft, const Backend& backend, PlanOptions options)
      : draft_(draft),
        recording_(draft.recording),
        options_(options),
        is_private_(draft.private_slots()),
        program_(std::make_shared<Program>()),
        plan_{&backend, program_},
        layout_(recording_.sizes, plan_, *program_),
        bases_(recording_.slots.size(), kNone) {}

  Plan run(const std::vector<Group>& groups, ScratchPolicy policy) && {
    add_steps(groups);
    bind_inputs();
    ReducedValues reduced = find_reduced_values(recording_);
    plan_.widthless_launches = std::move(reduced.launches);
    bind_outputs(reduced);
    place_scratch(policy);
    FlowLowering flows(draft_, bases_, layout_, *program_);
    if (plan_.backend->adopts_memory()) find_adoptions(draft_, groups, layout_, flows, *program_);
    for (size_t i = 0; i < groups.size(); ++i)
      assign_cells(program_->steps[i], groups[i], operands_[i], flows);
    list_adopted_views(plan_.addresses, *program_);
    flows.run(groups);
    order_steps();
    order_after_faults(groups);
    for (Step& step : program_->steps) {
      if (step.count == kNone) continue;
      const ExprId count = recording_.ops[step.ops.back()].count;
      step.then = layout_.take(recording_.sizes[count].stage);
    }
    return std::move(plan_);
  }

 private:
  // The operands that a step's args and ports stand for, and the resource that is its workspace.
  struct StepOperands {
    std::span<Operand> args;
    std::span<Operand> ports;
    uint32_t workspace = kNone;
  };

  std::span<Operand> keep(std::span<const Operand> operands) {
    return {kept_operands_.insert(kept_operands_.end(), operands.begin(), operands.end()),
            operands.size()};
  }

  void add_steps(const std::vector<Group>& groups) {
    std::vector<uint32_t> last_group(recording_.slots.size());
    for (uint32_t i = 0; i < groups.size(); ++i) {
      for (const Node& node : groups[i].nodes) {
        for (const Operand& operand : node.operands) {
          if (operand.is_buffer()) last_group[operand.slot] = i;
        }
      }
    }
    const bool specialise = std::ranges::count_if(groups, [](const Group& group) {
                              return group.nodes.size() > 1;
                            }) <= kMaxSpecialisedSteps;

    program_->steps.reserve(groups.size());
    operands_.reserve(groups.size());
    kept_operands_.reserve(draft_.operands.size());
    plan_.unfused.reserve(groups.size());
    Wiring wiring;
    touches_.reserve(groups.size());
    for (uint32_t i = 0; i < groups.size(); ++i) {
      const Group& group = groups[i];
      const Op& last = draft_.op(group.nodes.back());
      Step& step = program_->steps.emplace_back(Step{last.kind, last});
      StepOperands& operands = operands_.emplace_back();
      step.first_failure = static_cast<uint32_t>(program_->failures.size());
      for (const Node& node : group.nodes) {
        step.ops.push_back(node.op);
        step.writes_only_own_memory &= draft_.writes_only_temporaries(node);
      }
      step.flow = last.region;
      if (last.count != kNone) step.count = layout_.cell(last.count);
      if (last.fusion != Traits::Fusion::kElements && !last.is_control)
        add_primitive(group, step, operands);
      if (draft_.op(group.nodes[0]).fusion == Traits::Fusion::kElements) {
        const auto needed_later = [&](SlotId slot) {
          return !is_private_[slot] || last_group[slot] > i;
        };
        wire(draft_, group, needed_later, specialise, wiring);
        add_pipeline(wiring, step, operands);
      }
      if (group.width != kNone) step.width = layout_.cell(group.width);
      if (last.failure != nullptr) {
        step.op_failure = static_cast<uint32_t>(program_->failures.size());
        program_->failures.push_back(*last.failure);
      }
      touches_.push_back(touches_of(group, step, operands));
      plan_.unfused.push_back(group.unfused);
    }
  }

  void add_primitive(const Group& group, Step& step, StepOperands& operands) {
    const Node& node = group.nodes.back();
    const size_t passed = std::min<size_t>(draft_.op(node).first_unpassed, node.operands.size());
    operands.args = keep(node.operands.first(passed));
    step.args.reserve(passed);
    if (passed > 0) step.type = node.operands[0].type;
    for (const Operand& operand : operands.args) {
      const Cell size = layout_.cell(operand.size);
      step.args.push_back(operand.is_buffer() ? Arg{0, size} : Arg{size, 0});
      if (operand.is_buffer()) step.width = size;
    }
    // A fused reduction's input has a width but no memory.
    if (group.nodes.size() > 1) operands.args[Reduce::kIn] = {};
    const Placement placement{node.operands, recording_.slots, recording_.sizes,
                              draft_.op(node).title, options_.inputs_overlap};
    std::visit(
        [&](auto& op) {
          if constexpr (requires { op.settle(placement); }) op.settle(placement);
        },
        step.op);
    if (plan_.backend->needs_workspace(step)) {
      operands.workspace = static_cast<uint32_t>(bases_.size());
      bases_.push_back(kNone);
    }
  }

  void add_pipeline(Wiring& wiring, Step& step, StepOperands& operands) {
    const auto* reduce = std::get_if<Reduce>(&step.op);
    const auto [entry, is_new] = pipelines_.try_emplace(
        {wiring.pipeline.digest(), reduce != nullptr ? reduce->reducer.code() : -1},
        program_->pipelines.size());
    if (is_new) program_->pipelines.push_back(wiring.pipeline);
    step.pipeline = entry->second;
    operands.ports = keep(wiring.bindings);
    std::ranges::move(wiring.failures, std::back_inserter(program_->failures));
  }

  // Every slot whose memory the step needs, once.
  Touches touches_of(const Group& group, const Step& step, const StepOperands& operands) const {
    absl::InlinedVector<Touch, 16> touches;
    const auto touch = [&](const Operand& operand, bool written) {
      if (!operand.is_buffer()) return;
      const bool elementwise =
          operand.per_element && step.traits.fusion == Traits::Fusion::kElements &&
          draft_.is_whole(operand) && operand.size == group.width && operand.item_rank == 0;
      touches.push_back({operand.slot, written, elementwise});
    };
    for (const Operand& operand : operands.args) touch(operand, writes(operand.access));
    for (size_t k = 0; k < operands.ports.size(); ++k) {
      touch(operands.ports[k], program_->pipelines[step.pipeline].ports[k].store);
    }
    for (const Node& node : group.nodes) {
      for (const Operand& operand : node.operands) {
        if (!operand.per_element) touch(operand, writes(operand.access));
      }
    }
    if (operands.workspace != kNone) touches.push_back({operands.workspace, true});

    std::ranges::sort(touches, {}, &Touch::resource);
    size_t kept = 0;
    for (const Touch& next : touches) {
      if (kept > 0 && touches[kept - 1].resource == next.resource) {
        touches[kept - 1].writes |= next.writes;
        touches[kept - 1].elementwise &= next.elementwise;
      } else {
        touches[kept++] = next;
      }
    }
    return {touches.begin(), touches.begin() + kept};
  }

  void bind_inputs() {
    const std::vector<bool> used = used_slots(recording_);
    const std::vector<Effect> effects = effects_on_slots(recording_);
    const std::vector<Strides> accepted = find_accepted_strides(draft_);
    const HashMap<SlotId, uint32_t> sharing = find_sharing_ops(recording_);
    plan_.inputs.reserve(recording_.inputs.size());
    for (const Input& input : recording_.inputs) {
      const Operand& value = input.value;
      Plan::Input bound{.kind = value.kind, .type = value.type, .same_as = input.same_as};
      bound.cells = {layout_.cell(value.size), 0};
      if (value.is_buffer()) {
        const Slot& slot = draft_.slot(value);
        if (input.same_as == kNone) {
          bases_[value.slot] = layout_.new_cell();
          sources_[value.slot] = static_cast<uint32_t>(plan_.inputs.size());
          bound.used = used[value.slot] && !options_.inputs_overlap;
          bound.effect = effects[value.slot];
        }
        bound.cells = {bases_[value.slot], layout_.cell(value.size)};
        bound.rank = input.rank;
        bind_axes(value, value.is_strided() ? Strides::kAny : accepted[value.slot], bound);
        bound.written = slot.written;
        bound.read_as_struct = slot.read_as_struct;
        bound.alignment_mask = slot.alignment - 1;
        if (sharing.contains(value.slot)) bound.sharing_op = sharing.at(value.slot);
        plan_.writes_inputs |= slot.written;
      }
      plan_.inputs.push_back(std::move(bound));
    }
  }

  void bind_axes(const Operand& value, Strides accepted, Plan::Input& bound) {
    if (value.axes == kFlat) return;
    bound.accepted = accepted;
    for (const auto [extent, stride] : recording_.sizes.axes(value.axes)) {
      Cell cell = kNone;
      if (value.is_strided() && stride != kOne) cell = layout_.cell(stride);
      if (!value.is_strided() && accepted != Strides::kContiguous && bound.same_as == kNone) {
        cell = layout_.new_cell();
      }
      bound.axes.push_back({cell, layout_.cell(extent)});
    }
  }

  // For each, the cells of its stride and its extent.
  absl::InlinedVector<Arg, 4> axis_cells(const Operand& buffer) const {
    absl::InlinedVector<Arg, 4> cells;
    for (const auto [extent, stride] : axes_of(buffer, recording_.sizes)) {
      cells.push_back({layout_.cell(stride), layout_.cell(extent)});
    }
    if (buffer.slot != kNone && draft_.slot(buffer).origin == Slot::Origin::kInput &&
        !buffer.is_strided()) {
      const Plan::Input& input = plan_.inputs[sources_.at(buffer.slot)];
      if (input.accepted != Strides::kContiguous)
        cells.assign(input.axes.begin(), input.axes.end());
    }
    return cells;
  }

  // In the order that Pipeline gives.
  void add_axis_cells(Step& step, const Group& group, std::span<const Operand> ports) const {
    const Pipeline& pipeline = program_->pipelines[step.pipeline];
    const auto add = [&](const Operand& buffer, size_t rank) {
      if (rank == 0) return;
      auto cells = axis_cells(buffer);
      cells.resize(cells.size() - buffer.item_rank);
      step.ports.insert(step.ports.end(), rank - std::min(rank, cells.size()),
                        {kZeroCell, layout_.cell(kOne)});
      step.ports.insert(step.ports.end(), cells.end() - std::min(rank, cells.size()), cells.end());
    };
    for (size_t k = 0; k < ports.size(); ++k) add(ports[k], pipeline.ports[k].rank);
    add({.size = group.width, .axes = group.shape}, pipeline.rank);
    for (size_t k = 0; k < ports.size(); ++k) {
      if (pipeline.ports[k].is_in_memory()) add(ports[k], pipeline.rank);
    }
  }

  void bind_outputs(const ReducedValues& reduced) {
    const Sizes& sizes = recording_.sizes;
    for (const Operand& value : draft_.outputs) {
      const Slot& slot = draft_.slot(value);
      if (bases_[value.slot] == kNone) {
        bases_[value.slot] = layout_.new_cell();
        sources_[value.slot] = static_cast<uint32_t>(plan_.allocations.size());
        plan_.allocations.push_back({bases_[value.slot],
                                     {layout_.cell(slot.width), slot.type},
                                     kNone,
                                     alignment_for(slot),
                                     slot.packing,
                                     reduced.slots[value.slot]});
      }
      Plan::Output output{slot.origin == Slot::Origin::kInput,
                          sources_[value.slot],
                          draft_.is_whole(value),
                          layout_.cell(value.offset),
                          {layout_.cell(value.size), value.type},
                          sizes[value.size].stage > 0};
      output.is_flat = value.axes == kFlat;
      output.is_strided = value.is_strided();
      if (!output.is_flat) {
        const auto cells = axis_cells(value);
        output.axes.assign(cells.begin(), cells.end());
        output.shape_is_bound = std::ranges::any_of(
            extents_of(value, sizes), [&](ExprId extent) { return sizes[extent].stage > 0; });
      }
      // A guard on a count may be all that keeps a view within its slot.
      const bool is_late = depends_on_data(value, sizes);
      if (is_late || (!output.whole && sizes.stages() > 0)) {
        output.first_export = static_cast<uint32_t>(program_->exports.size());
        program_->exports.insert(program_->exports.end(), {output.offset, output.extent.width});
        for (const Arg& axis : output.axes) {
          program_->exports.insert(program_->exports.end(), {axis.width, axis.value});
        }
        output.is_range_known = !is_late && !output.is_strided && sizes[value.offset].stage == 0;
      }
      if (output.whole && !output.from_input) {
        uint32_t& whole_output = plan_.allocations[output.source].whole_output;
        whole_output = std::min(whole_output, static_cast<uint32_t>(plan_.outputs.size()));
      }
      if (!output.from_input) ++plan_.allocations[output.source].output_count;
      plan_.outputs.push_back(std::move(output));
    }
    for (size_t i = 0; i < plan_.outputs.size(); ++i) {
      Plan::Output& output = plan_.outputs[i];
      const AxesId axes = draft_.outputs[i].axes;
      const auto is_source = [&] {
        if (output.from_input) return recording_.inputs[output.source].value.axes == axes;
        const Plan::Allocation& allocation = plan_.allocations[output.source];
        return draft_.outputs[allocation.whole_output].axes == axes;
      };
      output.is_source = output.whole && is_source();
      if (output.is_source && !output.from_input && !output.is_flat &&
          output.first_export == kNone) {
        plan_.allocations[output.source].is_shaped = true;
      }
    }
  }

  void place_scratch(ScratchPolicy policy) {
    // Workspaces, which follow the slots, all have one shape of their own.
    std::vector<std::optional<Shape>> shapes(bases_.size(), Shape{kNone, 1});
    for (SlotId id = 0; id < recording_.slots.size(); ++id) {
      const Slot& slot = recording_.slots[id];
      shapes[id] = Shape{slot.width, size_of(slot.type)};
      if (!is_private_[id]) shapes[id].reset();
      if (slot.origin == Slot::Origin::kConstant) {
        bases_[id] = layout_.new_cell();
        plan_.constants.push_back({bases_[id], slot.type, slot.bytes});
      }
      if (slot.origin == Slot::Origin::kCarried) bases_[id] = layout_.new_cell();
    }

    const ScratchLayout scratch = plan_scratch(touches_, shapes, policy);
    for (uint32_t i = 0; i < scratch.block_count; ++i) plan_.blocks.push_back({layout_.new_cell()});
    for (uint32_t id = 0; id < bases_.size(); ++id) {
      if (scratch.block_of[id] == kNone) continue;
      Plan::Block& block = plan_.blocks[scratch.block_of[id]];
      bases_[id] = block.address;
      if (id < recording_.slots.size()) {
        block.extents.push_back({layout_.cell(shapes[id]->width), recording_.slots[id].type});
      }
    }
    for (Plan::Block& block : plan_.blocks) {
      const auto key = [](const Plan::Extent& e) { return std::pair(e.width, size_of(e.type)); };
      std::ranges::sort(block.extents, {}, key);
      block.extents.erase(std::ranges::unique(block.extents, {}, key).begin(), block.extents.end());
    }
    for (uint32_t i = 0; i < operands_.size(); ++i) {
      if (operands_[i].workspace == kNone) continue;
      plan_.blocks[scratch.block_of[operands_[i].workspace]].workspaces.push_back(i);
    }
  }

  void assign_cells(Step& step, const Group& group, const StepOperands& operands,
                    FlowLowering& flows) {
    for (size_t i = 0; i < operands.args.size(); ++i) {
      if (operands.args[i].is_buffer()) step.args[i] = flows.arg_for(operands.args[i]);
    }
    step.ports.reserve(operands.ports.size());
    for (const Operand& operand : operands.ports) step.ports.push_back(flows.arg_for(operand));
    if (step.pipeline != kNone) add_axis_cells(step, group, operands.ports);
    if (const auto* call = std::get_if<Call>(&step.op)) {
      for (const Operand& operand : operands.args.first(call->arg_count())) {
        if (operand.is_buffer())
          std::ranges::copy(axis_cells(operand), std::back_inserter(step.ports));
      }
    }
    if (operands.workspace != kNone) step.workspace = bases_[operands.workspace];
  }

  // Slots that share a block share its cell, so ordering by cell also orders their lifetimes.
  void order_steps() {
    if (program_->steps.size() < 2) return;
    // A guard on a count may protect any later step, so all of them read this stand-in.
    const auto counts = static_cast<uint32_t>(program_->initial_frame.size());
    // And this one, which the steps that control flows write.
    const uint32_t control = counts + 1;
    const uint32_t standard_output = control + 1;
    const uint32_t constants = standard_output + 1;
    Hazards hazards(constants + 1);
    uint32_t barrier = 0;
    std::vector<Touch> touches;
    for (uint32_t i = 0; i < touches_.size(); ++i) {
      Step& step = program_->steps[i];
      touches.clear();
      for (const Touch& touch : touches_[i])
        touches.push_back({bases_[touch.resource], touch.writes});
      const bool makes_count = step.count != kNone;
      if (makes_count) hazards.forget_readers(counts);
      touches.push_back({counts, makes_count});
      if (!program_->flows.empty()) touches.push_back({control, step.traits.is_control});
      if (step.traits.prints) touches.push_back({standard_output, true});
      if (step.traits.sets_constants) touches.push_back({constants, true});
      step.after = hazards.add(touches);
      step.after.erase(step.after.begin(), std::ranges::lower_bound(step.after, barrier));
      if (step.traits.is_control) barrier = i;
    }
  }

  // Makes each step that needs success follow the earlier ones that can fault. To keep the edges
  // few, the first such step then stands for all those.
  void order_after_faults(const std::vector<Group>& groups) {
    std::vector<uint32_t> awaited;
    bool has_new_fault = false;
    for (uint32_t i = 0; i < groups.size(); ++i) {
      if (program_->steps[i].traits.is_control) {
        awaited.clear();
        continue;
      }
      const auto any = [&](auto test) { return std::ranges::any_of(groups[i].nodes, test); };
      bool& needs_success = program_->steps[i].needs_success;
      needs_success = any([&](const Node& node) { return draft_.needs_success(node); });
      if (!awaited.empty() && needs_success) {
        Numbers& after = program_->steps[i].after;
        std::ranges::set_union(std::exchange(after, {}), awaited, std::back_inserter(after));
        if (std::exchange(has_new_fault, false)) awaited = {i};
      }
      if (any([&](const Node& node) { return draft_.op(node).can_fault; })) {
        if (awaited.empty() || awaited.back() != i) awaited.push_back(i);
        has_new_fault = true;
      }
    }
  }

  const Draft& draft_;
  const Recording& recording_;
  const PlanOptions options_;
  const std::vector<bool> is_private_;
  const std::shared_ptr<Program> program_;
  Plan plan_;
  FrameLayout layout_;
  // For each slot and then each workspace, the cell with its address.
  std::vector<Cell> bases_;
  // For a slot that an output can refer to, its input or allocation.
  HashMap<SlotId, uint32_t> sources_;
  std::vector<StepOperands> operands_;
  // What those refer to. Steps have no more operands than the draft, so it never moves.
  std::vector<Operand> kept_operands_;
  std::vector<Touches> touches_;
  HashMap<std::pair<Digest, int>, uint32_t> pipelines_;
};

}  // namespace

Plan make_plan(const Recording& recording, const Backend& backend, PlanOptions options) {
  const auto enabled = [&](uint32_t pass) { return (options.disabled_passes & pass) == 0; };
  Draft draft(recording);
  if (enabled(RP_PASS_DEAD_OPS)) remove_dead_ops(draft);
  if (enabled(RP_PASS_ELIDE_COPIES)) elide_copies(draft);
  if (enabled(RP_PASS_ELIDE_FILLS)) elide_fills(draft);
  const std::vector<Group> groups =
      group_nodes(draft,
                  {enabled(RP_PASS_FUSE_CHAINS), enabled(RP_PASS_FUSE_REDUCTIONS),
                   enabled(RP_PASS_MERGE_LAUNCHES)},
                  backend);
  return Lowering(draft, backend, options)
      .run(groups, {enabled(RP_PASS_REUSE_SCRATCH), enabled(RP_PASS_IN_PLACE),
                    backend.blocks_for_overlap()});
}

}  // namespace reprise
