#include "replay/flow_lowering.h"

#include <algorithm>

namespace reprise {
namespace {

void append(std::vector<Instruction>& list, const std::vector<Instruction>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

Instruction move_instruction(Cell to, Cell from) {
  return {{SizeOp::kMove}, to, from, kZeroCell, kNone};
}

}  // namespace

// The memory that a turn leaves in a spare is held by some entry. So once it has been through as
// many spares as there are holders, the slot has memory that none holds.
FlowLowering::FlowLowering(const Draft& draft, std::span<const Cell> bases, FrameLayout& layout,
                           Program& program)
    : draft_(draft),
      recording_(draft.recording),
      layout_(layout),
      program_(program),
      bases_(bases) {
  for (const Ring& ring : recording_.rings) {
    const auto start = [&](SlotId slot) {
      const Cell cell = pointers_[slot] = layout_.new_cell();
      ring_starts_[ring.outermost_loop].push_back(move_instruction(cell, bases_[slot]));
      return cell;
    };
    const Cell current = start(ring.slot);
    for (const SlotId slot : ring.spares) {
      const Cell spare = start(slot);
      for (const SlotId holder : ring.holders) {
        ring_turns_[ring.innermost_loop].push_back(
            {{SizeOp::kSwapIfSame}, current, bases_[holder], spare, kNone});
      }
    }
  }
}

Cell FlowLowering::pointer(SlotId slot) const {
  const auto found = pointers_.empty() ? pointers_.end() : pointers_.find(slot);
  return found != pointers_.end() ? found->second : bases_[slot];
}

Arg FlowLowering::arg_for(const Operand& operand) {
  if (!operand.is_buffer()) return {layout_.cell(operand.size), 0};
  return {layout_.address(pointer(operand.slot), operand.offset, operand.type,
                          draft_.slot(operand).stage),
          layout_.cell(operand.size)};
}

// As Declaration::require_apart, on addresses.
void FlowLowering::check_rivals(const Node& node) {
  const Op& op = draft_.op(node);
  const auto add = [&](TypedOp typed, Cell a, Cell b) {
    const Cell result = layout_.new_cell();
    layout_.append(op.stage, {typed, result, a, b, kNone});
    return result;
  };
  // A pass may have given the operand another slot.
  const auto range = [&](const Operand& rival, std::pair<ExprId, ExprId> hull) {
    const auto original = std::ranges::find_if(op.operands, [&](const Operand& each) {
      return each.is_buffer() && each.same_range(rival);
    });
    Operand placed = node.operands[original - op.operands.begin()];
    std::tie(placed.offset, placed.size) = hull;
    const Arg arg = arg_for(placed);
    return std::pair(arg.value, add({SizeOp::kAddress, rival.type}, arg.value, arg.width));
  };
  for (const Rivals& rivals : op.rivals) {
    const auto [a, a_end] = range(rivals.a, rivals.hulls[0]);
    const auto [b, b_end] = range(rivals.b, rivals.hulls[1]);
    const Cell start = add({SizeOp::kMax}, a, b);
    Cell shared = add({SizeOp::kSub}, add({SizeOp::kMin}, a_end, b_end), start);
    if (rivals.difference) {
      const Cell first = add({SizeOp::kMin}, a, b);
      const Cell hull = add({SizeOp::kSub}, add({SizeOp::kMax}, a_end, b_end), first);
      Cell unlike = add({SizeOp::kSub}, hull, shared);
      if (*rivals.difference != kZero) {
        unlike = add({SizeOp::kMax}, unlike, layout_.cell(*rivals.difference));
      }
      shared = add({SizeOp::kMin}, shared, unlike);
    }
    const auto failure = static_cast<uint32_t>(program_.failures.size());
    program_.failures.emplace_back(RP_ERROR_DATA, op.title, ": ",
                                   name_of(rivals.a, recording_.slots), " is written but overlaps ",
                                   name_of(rivals.b, recording_.slots));
    program_.failure_flows.push_back(op.region);
    layout_.append(op.stage, {{SizeOp::kRequireLe}, kZeroCell, shared, kZeroCell, failure});
  }
}

Cell FlowLowering::condition_of(const Operand& condition, Step& branch) {
  const Cell value = arg_for(condition).value;
  if (!condition.is_buffer()) return value;
  const Cell truth = layout_.new_cell();
  branch.then.push_back({{SizeOp::kLoadTruth, condition.type}, truth, value, kZeroCell, kNone});
  return truth;
}

// They all read their cells before any writes one.
void FlowLowering::add_moves(std::vector<Move> moves, List& list) {
  std::erase_if(moves, [](const Move& move) { return move.to == move.from; });
  HashSet<Cell> written;
  for (Move& move : moves) {
    if (written.contains(move.from)) {
      const Cell kept = layout_.new_cell();
      list.push_back(move_instruction(kept, std::exchange(move.from, kept)));
    }
    written.insert(move.to);
  }
  for (const Move& move : moves) list.push_back(move_instruction(move.to, move.from));
}

void FlowLowering::assign(const Region& region, std::span<const Operand> to,
                          std::span<const Operand> from, List& list) {
  const Sizes& sizes = recording_.sizes;
  std::vector<Move> moves;
  const auto move_if_varies = [&](ExprId part, ExprId value) {
    if (part < region.first_size || sizes[part].typed.op <= SizeOp::kInput) return;
    moves.push_back({layout_.cell(part), layout_.cell(value)});
  };
  for (size_t i = 0; i < to.size(); ++i) {
    moves.push_back({layout_.cell(to[i].size), layout_.cell(from[i].size)});
    if (!to[i].is_buffer()) continue;
    moves.push_back({layout_.cell(to[i].offset), layout_.cell(from[i].offset)});
    const Axes given = axes_of(from[i], sizes);
    for (size_t k = 0; to[i].axes != kFlat && k < given.size(); ++k) {
      const Axis& axis = sizes.axes(to[i].axes)[k];
      if (given.size() > 1) move_if_varies(axis.extent, given[k].extent);
      if (to[i].is_strided()) move_if_varies(axis.stride, given[k].stride);
    }
    if (draft_.slot(to[i]).origin != Slot::Origin::kCarried) continue;
    moves.push_back({pointer(to[i].slot), pointer(from[i].slot)});
  }
  add_moves(std::move(moves), list);
}

void FlowLowering::lower_loop(uint32_t index, const std::array<const Node*, 3>& nodes) {
  const Region& region = recording_.regions[index];
  Flow& flow = program_.flows[index];
  const Cell trip = layout_.cell(region.trip);
  List head = std::move(ring_turns_[index]);
  append(head, take_stage(*nodes[Region::kBegin]));

  List& enter = program_.steps[flow.begin].then = std::move(ring_starts_[index]);
  assign(region, region.state, nodes[Region::kBegin]->operands, enter);
  enter.push_back(move_instruction(trip, kZeroCell));
  append(enter, head);
  List& again = program_.steps[flow.end].then;
  assign(region, region.state, nodes[Region::kEnd]->operands, again);
  again.push_back({{SizeOp::kAdd}, trip, trip, layout_.cell(kOne), kNone});
  append(again, head);

  flow.if_true = take_stage(*nodes[Region::kMiddle]);
  assign(region, region.results, region.state, flow.if_false);
  append(flow.if_false, take_stage(*nodes[Region::kEnd]));
  flow.trip_export = static_cast<uint32_t>(program_.exports.size());
  program_.exports.push_back(trip);
}

void FlowLowering::lower_branches(uint32_t index, const std::array<const Node*, 3>& nodes) {
  Flow& flow = program_.flows[index];
  flow.if_true = take_stage(*nodes[Region::kBegin]);
  flow.if_false = take_stage(*nodes[Region::kMiddle]);
  const List after = take_stage(*nodes[Region::kEnd]);
  for (const int part : {Region::kMiddle, Region::kEnd}) {
    List& leave = program_.steps[part == Region::kMiddle ? flow.middle : flow.end].then;
    assign(recording_.regions[index], recording_.regions[index].results, nodes[part]->operands,
           leave);
    append(leave, after);
  }
}

// Those of sizes come first, and then those of each step.
void FlowLowering::place_failures() {
  HashMap<uint32_t, uint32_t> by_scope = {{0, kNone}};
  for (const Op& op : recording_.ops) {
    if (op.is_control) by_scope[op.stage + 1] = op.region;
  }
  std::vector<uint32_t>& flows = program_.failure_flows;
  for (const uint32_t scope : layout_.failure_scopes()) flows.push_back(by_scope.at(scope));
  const std::vector<Step>& steps = program_.steps;
  for (size_t i = 0; i < steps.size(); ++i) {
    flows.resize(i + 1 < steps.size() ? steps[i + 1].first_failure : program_.failures.size(),
                 steps[i].flow);
  }
}

void FlowLowering::run(const std::vector<Group>& groups) {
  if (recording_.regions.empty()) return;
  place_failures();
  std::vector<std::array<const Node*, 3>> nodes(recording_.regions.size());
  std::vector<uint32_t> step_of(recording_.ops.size());
  for (uint32_t i = 0; i < groups.size(); ++i) {
    for (const Node& node : groups[i].nodes) {
      step_of[node.op] = i;
      check_rivals(node);
    }
  }
  // A condition may need an address, so all come before the first stage is taken.
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Region& region = recording_.regions[index];
    const auto [begin, middle, end] = region.ops;
    Flow& flow = program_.flows.emplace_back(
        Flow{region.is_loop, step_of[begin], step_of[middle], step_of[end]});
    flow.parent = region.parent;
    flow.title = recording_.ops[begin].title;
    nodes[index] = {groups[flow.begin].nodes.data(), groups[flow.middle].nodes.data(),
                    groups[flow.end].nodes.data()};
    flow.condition =
        condition_of(groups[flow.branch()].nodes[0].operands[0], program_.steps[flow.branch()]);
  }
  for (uint32_t index = 0; index < nodes.size(); ++index) {
    program_.flows[index].is_loop ? lower_loop(index, nodes[index])
                                  : lower_branches(index, nodes[index]);
  }
}

}  // namespace reprise
