// What the GPU benchmark's parts share: one stream, timing and the table of results.
#pragma once

#include <functional>
#include <string>

#include <cuda.h>
#include <reprise/reprise.hpp>

namespace gpu_bench {

void check(CUresult result);

struct Options {
  int64_t elements = int64_t{256} << 20;
  int replays = 200;
  int rounds = 7;
  bool cub = true;
};

// Reprise and every baseline issue their work on the same stream of cuda:0.
class Harness {
 public:
  explicit Harness(Options options);

  rp::Stream open_stream(bool plain_launches = false) const;
  CUdeviceptr address(const rp::Buffer& buffer);

  // The least wall time, in seconds for each call, over rounds of `calls` calls and one wait.
  double time(int calls, const std::function<void(int)>& call);

  void heading(const std::string& text) const;
  // A time beside its baseline's. `target` is the least speed ratio that is aimed for, or 0.
  void row(const std::string& name, double seconds, const std::string& baseline,
           double baseline_seconds, double target = 0);
  void require(bool is_right, const std::string& name) const;
  void summarise() const;

  const Options options;
  const rp::Device device{"cuda:0"};
  CUstream native = nullptr;
  rp::Stream stream{nullptr};

 private:
  int targets_ = 0;
  int targets_met_ = 0;
};

void time_launches(Harness& harness);
void time_primitives(Harness& harness);

}  // namespace gpu_bench
