// Turns a recording's regions into a program's flows: the instructions that carry their state.
#pragma once

#include "replay/draft.h"
#include "replay/frame_layout.h"

namespace reprise {

class FlowLowering {
 public:
  // `bases` has the cell with the address of each slot's memory.
  FlowLowering(const Draft& draft, std::span<const Cell> bases, FrameLayout& layout,
               Program& program);

  // Of an operand, wherever its slot points at the time.
  Arg arg_for(const Operand& operand);

  // Gives the slot a cell of its own, which starts each run with its address.
  Cell detach(SlotId slot) { return pointers_[slot] = layout_.copy_of_address(bases_[slot]); }

  // The program has a step for each group, whose own cells are assigned.
  void run(const std::vector<Group>& groups);

 private:
  struct Move {
    Cell to;
    Cell from;
  };

  using List = std::vector<Instruction>;

  void check_rivals(const Node& node);
  Cell condition_of(const Operand& condition, Step& branch);
  void assign(const Region& region, std::span<const Operand> to, std::span<const Operand> from,
              List& list);
  void add_moves(std::vector<Move> moves, List& list);
  Cell pointer(SlotId slot) const;
  void lower_loop(uint32_t index, const std::array<const Node*, 3>& nodes);
  void lower_branches(uint32_t index, const std::array<const Node*, 3>& nodes);
  void place_failures();
  List take_stage(const Node& control) { return layout_.take(draft_.op(control).stage + 1); }

  const Draft& draft_;
  const Recording& recording_;
  FrameLayout& layout_;
  Program& program_;
  std::span<const Cell> bases_;
  // The slots of a ring have cells of their own, as they swap memory.
  HashMap<SlotId, Cell> pointers_;
  // By loop: what sets up its rings, and what turns them at the start of a trip.
  HashMap<uint32_t, List> ring_starts_;
  HashMap<uint32_t, List> ring_turns_;
};

}  // namespace reprise
