#include "replay/frame_layout.h"

namespace reprise {

FrameLayout::FrameLayout(const Sizes& sizes, Plan& plan, Program& program)
    : sizes_(sizes), plan_(plan), program_(program), cells_(sizes.size()), staged_(sizes.stages()) {
  program.initial_frame.reserve(2 * sizes.size() + 8);
  for (ExprId id = 0; id < sizes.size(); ++id) {
    if (!sizes.is_constant(id)) continue;
    cells_[id] = new_cell();
    program.initial_frame.back() = sizes[id].constant;
  }
  program.constant_cells = static_cast<Cell>(program.initial_frame.size());

  // Guards have no value, and evaluate() leaves their result alone.
  const auto needs_cell = [&](ExprId id) {
    return !sizes.is_constant(id) && !is_guard(sizes[id].typed.op) &&
           sizes[id].role != Expr::Role::kDeferred;
  };
  for (ExprId id = 0; id < sizes.size(); ++id) {
    if (needs_cell(id) && sizes[id].stage == 0) cells_[id] = new_cell();
  }
  program.first_counted_cell = static_cast<Cell>(program.initial_frame.size());
  for (ExprId id = 0; id < sizes.size(); ++id) {
    if (needs_cell(id) && sizes[id].stage > 0) cells_[id] = new_cell();
  }

  for (ExprId id = 0; id < sizes.size(); ++id) {
    const Expr& expr = sizes[id];
    Instruction instruction{expr.typed, cells_[id], cells_[expr.a], cells_[expr.b], kNone};
    if (needs_cell(id) && expr.stage > 0) plan.bounds.push_back(instruction);
    if (expr.typed.op >= SizeOp::kConstant) continue;
    if (expr.note != kNone) {
      instruction.failure = static_cast<uint32_t>(program.failures.size());
      program.failures.push_back(sizes.failure(id));
      program.failures.back().locate(cells_);
      failure_scopes_.push_back(expr.scope);
    }
    if (expr.role == Expr::Role::kDeferred) {
      defer(instruction, expr.scope);
    } else {
      (expr.stage == 0 ? plan.checks : staged_[expr.stage - 1]).push_back(instruction);
    }
  }
}

void FrameLayout::defer(Instruction check, uint32_t scope) {
  const auto [fault, is_new] = faults_.try_emplace(scope);
  if (is_new) {
    fault->second = new_cell();
    const Cell a = new_cell();
    const Cell b = new_cell();
    std::vector<Instruction>& start = staged_[scope - 1];
    start.insert(start.begin(), {{SizeOp::kRaise}, fault->second, a, b, check.failure});
  }
  check.result = fault->second;
  plan_.deferred.push_back(check);
}

Cell FrameLayout::new_cell() {
  program_.initial_frame.push_back(0);
  return static_cast<Cell>(program_.initial_frame.size() - 1);
}

Cell FrameLayout::copy_of_address(Cell base) {
  plan_.addresses.push_back({{SizeOp::kAddress, Type::kU8}, new_cell(), base, kZeroCell, kNone});
  return plan_.addresses.back().result;
}

Cell FrameLayout::address(Cell base, ExprId offset, Type type, uint32_t stage) {
  if (offset == kZero) return base;
  const auto [entry, is_new] = addresses_.try_emplace({base, offset, size_of(type)});
  if (is_new) {
    entry->second = new_cell();
    stage = std::max(stage, sizes_[offset].stage);
    (stage == 0 ? plan_.addresses : staged_[stage - 1])
        .push_back({{SizeOp::kAddress, type}, entry->second, base, cells_[offset], kNone});
  }
  return entry->second;
}

}  // namespace reprise
