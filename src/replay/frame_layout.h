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
  // Of the element at `offset` from the address in `base`.
  Cell address(Cell base, ExprId offset, Type type);

  // What can be computed once `count` is known. Call it after the last address().
  std::vector<Instruction> take_after(ExprId count) {
    return std::move(staged_[sizes_[count].stage - 1]);
  }

 private:
  const Sizes& sizes_;
  Plan& plan_;
  Program& program_;
  std::vector<Cell> cells_;
  std::vector<std::vector<Instruction>> staged_;
  HashMap<std::tuple<Cell, ExprId, int64_t>, Cell> addresses_;
};

}  // namespace reprise
