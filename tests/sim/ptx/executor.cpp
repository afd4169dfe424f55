#include "ptx/executor.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace reprise::sim {
namespace {

// Grids take these in turn, since ones that a GPU might run together must not share a place.
constexpr uint32_t kMultiprocessorIds = 256;

}  // namespace

void Executor::run(const Program& program, const Grid& grid, int device, Footprint* footprint) {
  Block block{.program = program,
              .root = {grid.kernel},
              .memory = memory_,
              .device = device,
              .multiprocessor = grids_++ % kMultiprocessorIds,
              .footprint = footprint,
              .grid = grid.blocks,
              .shape = grid.threads,
              .parameters = grid.parameters};
  block.shared.resize(program.shared_sizes.size());
  for (uint32_t index : grid.kernel->shared_variables) {
    block.shared[index].resize(program.shared_sizes[index]);
  }
  block.shared[kDynamicShared].resize(grid.dynamic_shared_bytes);

  // A stride that is coprime to the count visits every block once, without a table.
  const uint64_t count = uint64_t{grid.blocks[0]} * grid.blocks[1] * grid.blocks[2];
  uint64_t stride = random_() % count;
  while (std::gcd(stride, count) != 1) ++stride;
  uint64_t position = random_() % count;
  for (uint64_t i = 0; i < count; ++i, position = (position + stride) % count) {
    const uint64_t row = position / grid.blocks[0];
    block.index = {static_cast<uint32_t>(position % grid.blocks[0]),
                   static_cast<uint32_t>(row % grid.blocks[1]),
                   static_cast<uint32_t>(row / grid.blocks[1])};
    block.clock = steps_;
    block.steps = 0;
    run_block(block);
    steps_ += block.steps;
  }
}

std::unique_ptr<Warp> Executor::take_idle_warp() {
  if (idle_.empty()) return std::make_unique<Warp>();
  std::unique_ptr<Warp> warp = std::move(idle_.back());
  idle_.pop_back();
  return warp;
}

void Executor::run_block(Block& block) {
  for (std::vector<std::byte>& variable : block.shared) {
    std::fill(variable.begin(), variable.end(), std::byte{kPoisonByte});
  }
  const uint32_t threads = block.shape[0] * block.shape[1] * block.shape[2];
  std::vector<std::unique_ptr<Warp>> warps((threads + kWarpSize - 1) / kWarpSize);
  std::vector<uint32_t> runnable(warps.size());
  std::iota(runnable.begin(), runnable.end(), 0);
  std::vector<uint32_t> waiting;

  while (!runnable.empty()) {
    std::swap(runnable[random_() % runnable.size()], runnable.back());
    std::unique_ptr<Warp>& warp = warps[runnable.back()];
    if (!warp) {
      warp = take_idle_warp();
      warp->start(block, runnable.back());
    }
    const Warp::State state = warp->run(random_);
    if (block.steps > step_limit) {
      violate(CUDA_ERROR_LAUNCH_TIMEOUT, "a block does not finish; does it wait for another?");
    }
    if (state == Warp::State::kRunnable) continue;
    if (state == Warp::State::kFinished) idle_.push_back(std::move(warp));
    if (state == Warp::State::kAtBarrier) waiting.push_back(runnable.back());
    runnable.pop_back();
    if (!runnable.empty() || waiting.empty()) continue;

    block.barrier_arrivals = block.barrier_votes = 0;
    const uint64_t barrier = warps[waiting[0]]->arrive_at_barrier();
    for (size_t i = 1; i < waiting.size(); ++i) {
      if (warps[waiting[i]]->arrive_at_barrier() != barrier) {
        violate(CUDA_ERROR_LAUNCH_FAILED, "deadlock: warps wait at different barriers");
      }
    }
    for (uint32_t index : waiting) warps[index]->leave_barrier();
    runnable.swap(waiting);
  }
}

}  // namespace reprise::sim
