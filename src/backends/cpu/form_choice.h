// Learns whether a kernel that has both forms is faster in vector lanes or as scalar code.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "backends/cpu/jit/jit.h"

namespace reprise::cpu {

// The first few launches at each scale of widths time both forms on their first elements, and vote.
// After that nothing is written, so threads share no cache line that changes. Thread-safe.
class FormChoice {
 public:
  // A trial runs this many chunks, each form in turn.
  static constexpr int kChunks = 4;

  explicit FormChoice(const Cost& cost)
      : least_lanes_width_(cost.least_lanes_width),
        least_chunk_(std::max<int64_t>(cost.lanes, kLeastChunk)) {}

  // Up to this width the scalar form runs, untimed.
  int64_t scalar_width() const { return std::min(least_lanes_width_, kChunks * least_chunk_) - 1; }

  // A few long elements gain more from many threads than from the lanes of a few.
  bool takes_lanes(int64_t width, int threads) const {
    if (width < std::min(least_lanes_width_, least_chunk_) * (threads / 2)) return false;
    const Votes votes = votes_[scale_of(width)].load(std::memory_order_relaxed);
    return votes.for_lanes != votes.for_scalar ? votes.for_lanes > votes.for_scalar
                                               : width >= least_lanes_width_;
  }

  // The width of a chunk if such a launch is to have a trial, and otherwise 0.
  int64_t chunk_for(int64_t width) const {
    const Votes votes = votes_[scale_of(width)].load(std::memory_order_relaxed);
    if (width < kChunks * least_chunk_ ||
        std::max(votes.for_lanes, votes.for_scalar) >= kVotesToWin)
      return 0;
    return least_chunk_ *
           std::clamp<int64_t>(width / (4 * kChunks * least_chunk_), 1, kMostChunk / least_chunk_);
  }

  // One of two at once may be lost.
  void vote(int64_t width, bool is_for_lanes) {
    Votes votes = votes_[scale_of(width)].load(std::memory_order_relaxed);
    ++(is_for_lanes ? votes.for_lanes : votes.for_scalar);
    votes_[scale_of(width)].store(votes, std::memory_order_relaxed);
  }

 private:
  struct alignas(2) Votes {
    uint8_t for_lanes;
    uint8_t for_scalar;
  };

  static constexpr int64_t kLeastChunk = 32;
  static constexpr int64_t kMostChunk = 4096;
  static constexpr uint8_t kVotesToWin = 3;

  // Each is four times the last.
  static size_t scale_of(int64_t width) { return std::bit_width(static_cast<uint64_t>(width)) / 2; }

  const int64_t least_lanes_width_;
  const int64_t least_chunk_;
  std::array<std::atomic<Votes>, 32> votes_{};
};

}  // namespace reprise::cpu
