// Lays out a context's scratch so that its blocks stay where they are while sizes change. A
// captured call holds addresses, and would otherwise be captured again whenever any earlier block
// grew.
#pragma once

#include "replay/plan.h"

namespace reprise {

class SteadyLayout {
 public:
  static bool suits(const Plan& plan);

  explicit SteadyLayout(const Plan& plan);

  // `frame` has the blocks' offsets, with no gaps, in `bytes`. Moves them, and returns the new
  // total.
  int64_t spread(int64_t* frame, int64_t bytes);
  // The next layout owes nothing to earlier ones.
  void reset();

 private:
  struct Block {
    Cell address;
    bool can_grow;
    int64_t room = 0;
    // What a new layout would give it for the latest run.
    int64_t wanted = 0;
  };

  int64_t room_for(const Block& block, int64_t bytes) const;

  std::vector<Block> blocks_;
  const int64_t least_room_;
  int64_t total_ = 0;
  int small_runs_ = 0;
};

}  // namespace reprise
