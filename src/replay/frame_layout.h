// Gives every size and address of a plan its cell, and writes the instructions that compute them.
#pragma once

#include "graph/hash_map.h"
#include "replay/plan.h"

namespace reprise {

class FrameLayout {
 public:
  FrameLayout(const Sizes& sizes, Plan& plan, Program& program);

  Cell cell(ExprId id) const { return cells_[id]; }
  Cell new_cell();
  // Of the element at `offset` from the address in `base`, which is set at the start of `stage`.
  Cell address(Cell base, ExprId offset, Type type, uint32_t stage);
  // A new cell, which is set to the address in `base` before a run.
  Cell copy_of_address(Cell base);
  // Adds to what is computed at the start of a stage after the first.
  void append(uint32_t stage, const Instruction& instruction) {
    staged_[stage - 1].push_back(instruction);
  }
  // All of that. Call it after the last address().
  std::vector<Instruction> take(uint32_t stage) { return std::move(staged_[stage - 1]); }
  // For each of the program's first failures, the scope that checks it.
  const std::vector<uint32_t>& failure_scopes() const { return failure_scopes_; }

 private:
  void defer(Instruction check, uint32_t scope);

  const Sizes& sizes_;
  Plan& plan_;
  Program& program_;
  std::vector<Cell> cells_;
  std::vector<std::vector<Instruction>> staged_;
  std::vector<uint32_t> failure_scopes_;
  // By scope, the first cell of its deferred fault.
  HashMap<uint32_t, Cell> faults_;
  HashMap<std::tuple<Cell, ExprId, int64_t>, Cell> addresses_;
};

}  // namespace reprise
