#include "replay/steady_layout.h"

#include <algorithm>

namespace reprise {
namespace {

// A block that can grow gets half as much again as it needs, within these limits.
constexpr int64_t kLeastRoom = 1 << 20;
constexpr int64_t kLeastRoomOfAll = 16 << 20;
constexpr int64_t kMostSpareRoom = 16 << 20;
// Libraries choose kernels by alignment, up to this.
constexpr int64_t kRoomAlignment = 256;
constexpr int kSmallRunsToReset = 256;

}  // namespace

bool SteadyLayout::suits(const Plan& plan) {
  const auto is_call = [](const Step& step) { return std::holds_alternative<Call>(step.op); };
  return plan.backend->captures_calls() && !plan.blocks.empty() &&
         std::ranges::any_of(plan.program->steps, is_call);
}

SteadyLayout::SteadyLayout(const Plan& plan)
    : least_room_(std::min(kLeastRoom, kLeastRoomOfAll / std::ssize(plan.blocks))) {
  const auto varies = [&](const Plan::Extent& extent) {
    return extent.width >= plan.program->constant_cells;
  };
  blocks_.reserve(plan.blocks.size());
  for (const Plan::Block& block : plan.blocks) {
    blocks_.push_back(
        {block.address, !block.workspaces.empty() || std::ranges::any_of(block.extents, varies)});
  }
}

int64_t SteadyLayout::room_for(const Block& block, int64_t bytes) const {
  if (block.can_grow) bytes = std::max(bytes + std::min(bytes / 2, kMostSpareRoom), least_room_);
  return (bytes + kRoomAlignment - 1) & -kRoomAlignment;
}

// When one block outgrows its room all get more, since those after it have to move anyway.
int64_t SteadyLayout::spread(int64_t* frame, int64_t bytes) {
  bool fits = total_ > 0;
  int64_t wanted = 0;
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    const int64_t needed = bytes - frame[block->address];
    bytes -= needed;
    fits &= needed <= block->room;
    wanted += block->wanted = room_for(*block, needed);
  }
  small_runs_ = wanted < total_ / 4 ? small_runs_ + 1 : 0;
  if (small_runs_ == kSmallRunsToReset) {
    reset();
    fits = false;
  }
  total_ = 0;
  for (Block& block : blocks_) {
    if (!fits) block.room = std::max(block.room, block.wanted);
    frame[block.address] = total_;
    total_ += block.room;
  }
  return total_;
}

void SteadyLayout::reset() {
  for (Block& block : blocks_) block.room = 0;
  total_ = small_runs_ = 0;
}

}  // namespace reprise
