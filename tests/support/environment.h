// Where and how hard the tests run, as the environment chooses:
//   REPRISE_TEST_DEVICE   the device; "cpu" by default
//   REPRISE_TEST_PLAIN=1  streams replay as plain launches
//   REPRISE_TEST_SMALL=1  small widths and few repeats, for sanitizers and the simulated driver
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp::test {

Device device();
bool on_cpu();
bool is_small();
Stream new_stream(uint64_t pool_bytes = 0);

inline int64_t scaled(int64_t normal, int64_t small) { return is_small() ? small : normal; }

// Odd, and wide enough to be split between threads or blocks.
int64_t large_width();
// 0, 1, either side of vector, warp and tile edges, and large_width().
std::vector<int64_t> edge_widths();

// Compiled on first use and kept until the tests end. Thread-safe.
const Kernel& kernel(const std::string& source, const std::string& name);
// One of the i32 kernels in kernels.cpp.
const Kernel& kernel(const std::string& name);

// Sets the CPU's thread count until the end of the scope.
struct ThreadCount {
  explicit ThreadCount(int count) { check(rp_set_thread_count(count)); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { rp_set_thread_count(0); }
};

}  // namespace rp::test
