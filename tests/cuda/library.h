// Functions for calls, which behave as libraries do. Their buffers hold i32.
#pragma once

#include <atomic>

#include <reprise/call.hpp>

#include "cuda/fixture.h"

namespace rp::test::library {

// As a BLAS does, it changes the number of its kernels with the width: these are the limits.
inline constexpr int64_t kMostForOnePass = 16;
inline constexpr int64_t kMostForTwoPasses = 40;
inline constexpr int kTopologies = 3;
// Factors at which it gives RP_ERROR_DATA, or throws, after it has enqueued some work.
inline constexpr int kRefusedFactor = 13;
inline constexpr int kThrowingFactor = 14;

// factor * x.
Buffer times(Stream& on, const Buffer& x, Size factor);
// y += x, `passes` times over, each with a kernel.
void add_to(Stream& on, const Buffer& y, const Buffer& x, Size passes = 1);
// y += x, on two streams, which end side by side.
void add_in_halves(Stream& on, const Buffer& y, const Buffer& x);
// y += x, in clusters of that many blocks.
void add_in_clusters(Stream& on, const Buffer& y, const Buffer& x, Size blocks);
// Gives y the elements of x, which is contiguous, by memory of its own. That is of `type`.
void hand_over(Stream& on, const Buffer& y, const Buffer& x, rp_type type = RP_I32);
// x backwards, by way of the host. Unless it is `declared` to run each time, it breaks a capture.
Buffer reversed(Stream& on, const Buffer& x, bool declared);

struct Counts {
  std::atomic<int> runs;
  // Of hand_over's memory.
  std::atomic<int> blocks_given;
  std::atomic<int> blocks_released;
};
inline constinit Counts counts{};

}  // namespace rp::test::library
