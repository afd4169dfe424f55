// Times the CUDA back end beside hand-written driver calls and CUB. docs/cuda.md has the method.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include <CLI/CLI.hpp>

#include "harness.h"

namespace gpu_bench {

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  cuGetErrorName(result, &name);
  throw std::runtime_error(name != nullptr ? name : "an unknown CUDA error");
}

Harness::Harness(Options options) : options(options) {
  CUcontext context = nullptr;
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&native, CU_STREAM_NON_BLOCKING));
  stream = open_stream();
  char name[256] = {};
  check(cuDeviceGetName(name, sizeof(name), 0));
  std::printf("Device: %s\n", name);
}

rp::Stream Harness::open_stream(bool plain_launches) const {
  const rp_stream_options wrap{
      .struct_size = sizeof(wrap), .native = native, .plain_launches = plain_launches};
  return rp::Stream(device, &wrap);
}

CUdeviceptr Harness::address(const rp::Buffer& buffer) {
  void* data = nullptr;
  rp::check(rp_buffer_data(stream.get(), buffer.get(), &data));
  return reinterpret_cast<CUdeviceptr>(data);
}

double Harness::time(int calls, const std::function<void(int)>& call) {
  using Clock = std::chrono::steady_clock;
  double least = INFINITY;
  // Round 0 warms up.
  for (int round = 0; round <= options.rounds; ++round) {
    stream.wait();
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) call(i);
    check(cuStreamSynchronize(native));
    const std::chrono::duration<double> elapsed = Clock::now() - start;
    if (round > 0) least = std::min(least, elapsed.count() / calls);
  }
  return least;
}

void Harness::heading(const std::string& text) const {
  std::printf("\n%-36s %10s   %-30s %10s %7s\n", text.c_str(), "us", "Baseline", "us", "Speed");
}

void Harness::row(const std::string& name, double seconds, const std::string& baseline,
                  double baseline_seconds, double target) {
  const double speed = baseline_seconds / seconds;
  std::printf("%-36s %10.1f   %-30s %10.1f %6.2fx", name.c_str(), seconds * 1e6, baseline.c_str(),
              baseline_seconds * 1e6, speed);
  if (target > 0) {
    ++targets_;
    targets_met_ += speed >= target ? 1 : 0;
    std::printf("  target %.2fx %s", target, speed >= target ? "met" : "MISSED");
  }
  std::printf("\n");
}

void Harness::require(bool is_right, const std::string& name) const {
  if (!is_right) throw std::runtime_error(name + " gave a wrong result");
}

void Harness::summarise() const { std::printf("\n%d of %d targets met\n", targets_met_, targets_); }

}  // namespace gpu_bench

int main(int argc, char** argv) try {
  gpu_bench::Options options;
  CLI::App app("Times the CUDA back end beside hand-written driver calls and CUB.");
  app.option_defaults()->always_capture_default();
  app.add_option("--elements", options.elements, "Width of the bandwidth rows")
      ->check(CLI::Range(int64_t{1}, int64_t{INT32_MAX}));
  app.add_option("--replays", options.replays, "Replays in each round of the launch rows")
      ->check(CLI::PositiveNumber);
  app.add_option("--rounds", options.rounds, "Each figure is the best of this many")
      ->check(CLI::PositiveNumber);
  app.add_flag("!--no-cub", options.cub, "Leave out CUB, which the simulated driver cannot run");
  CLI11_PARSE(app, argc, argv);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);

  gpu_bench::Harness harness(options);
  gpu_bench::time_launches(harness);
  gpu_bench::time_primitives(harness);
  harness.summarise();
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_bench: %s\n", error.what());
  return 1;
}
