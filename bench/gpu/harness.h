// What the GPU benchmark's groups share: one stream, timing, checks and the rows that they print.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <cuda.h>
#include <reprise/reprise.hpp>

namespace gpu_bench {

void check(CUresult result);

struct Options {
  // The bandwidth rows take the widest, and the solve the narrowest.
  std::vector<int64_t> widths = {4096, 64 << 10, 1 << 20, 16 << 20, 256 << 20};
  int calls = 200;
  int rounds = 7;
  bool cub = true;
};

struct Timing {
  double seconds = 0;
  bool is_right = true;
};

struct Baseline {
  std::string name;
  Timing timing;
};

// Reprise and every baseline issue their work on the same stream of cuda:0.
class Harness {
 public:
  explicit Harness(Options options);

  rp::Stream open_stream(bool plain_launches = false) const;
  CUdeviceptr address(const rp::Buffer& buffer);

  // The same u32 elements every time, each with `bits` random bits.
  rp::Buffer random(int64_t width, int bits = 32);
  // Whole f32 numbers around 0. Their sums are so small that they are exact in any order.
  rp::Buffer random_floats(int64_t width);
  // Makes an element that is then left unwritten fail its check.
  void poison(const rp::Buffer& buffer);
  // Whether the kernel sets its last parameter, an rp::Out<uint32_t>, to 1 at every index.
  bool holds(const rp::Kernel& test, const std::vector<rp::Value>& args, int64_t width);

  // The median wall time, in seconds for each call, over rounds of calls and one wait. A round has
  // fewer calls the wider they are.
  double time(int64_t width, const std::function<void(int)>& call);
  // Likewise, with that many calls in a round.
  double time_rounds(int calls, const std::function<void(int)>& call);

  // Prints a line for report.awk. `target` is the least speed ratio that is aimed for, or 0.
  void row(const std::string& name, Timing timing, const Baseline& baseline, double target = 0);
  bool all_are_right() const { return all_are_right_; }

  const Options options;
  const rp::Device device{"cuda:0"};
  CUstream native = nullptr;
  rp::Stream stream{nullptr};

 private:
  bool all_are_right_ = true;
};

// "4K" for 4096.
std::string width_name(int64_t width);

// For a baseline's kernels.
std::string compile_to_ptx(const char* source);

void time_launches(Harness& harness);
void time_loops(Harness& harness);
void time_foreign_launches(Harness& harness);
void time_bandwidth(Harness& harness);
void time_prefix_sums(Harness& harness);
void time_compress(Harness& harness);
void time_mkperm(Harness& harness);
void time_sorts(Harness& harness);

}  // namespace gpu_bench
