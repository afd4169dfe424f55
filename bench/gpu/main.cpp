// Times the CUDA back end beside hand-written driver calls and CUB. docs/gpu-bundle.md has the
// method.
#include <cstdio>
#include <map>

#include <CLI/CLI.hpp>

#include "harness.h"

namespace gpu_bench {
namespace {

void print_device(Harness&) {
  const auto attribute = [](CUdevice_attribute which) {
    int value = 0;
    check(cuDeviceGetAttribute(&value, which, 0));
    return value;
  };
  char name[256] = {};
  int version = 0;
  check(cuDeviceGetName(name, sizeof(name), 0));
  check(cuDriverGetVersion(&version));
  std::printf("%s, sm_%d%d, %d multiprocessors, CUDA %d.%d\n", name,
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
              attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
              attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), version / 1000,
              version % 1000 / 10);
}

}  // namespace
}  // namespace gpu_bench

int main(int argc, char** argv) try {
  using namespace gpu_bench;
  const std::map<std::string, void (*)(Harness&)> groups = {
      {"bandwidth", time_bandwidth}, {"compress", time_compress},
      {"device", print_device},      {"foreign", time_foreign_launches},
      {"launches", time_launches},   {"loops", time_loops},
      {"mkperm", time_mkperm},       {"scan", time_prefix_sums},
      {"sort", time_sorts},
  };
  std::string group;
  Options options;
  CLI::App app("Times the CUDA back end beside hand-written driver calls and CUB.");
  app.option_defaults()->always_capture_default();
  app.add_option("group", group, "The rows to time; \"device\" only names the card")
      ->required()
      ->check(CLI::IsMember(groups));
  app.add_option("--widths", options.widths,
                 "Of the primitives; bandwidth takes the widest, loops the narrowest")
      ->delimiter(',')
      ->check(CLI::Range(int64_t{1}, int64_t{INT32_MAX}));
  app.add_option("--calls", options.calls, "The most calls in a round")
      ->check(CLI::Range(1, INT32_MAX));
  app.add_option("--rounds", options.rounds, "Each figure is the median of this many")
      ->check(CLI::Range(1, 1000));
  app.add_flag("!--no-cub", options.cub, "Leave out CUB, which the simulated driver cannot run");
  CLI11_PARSE(app, argc, argv);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);

  Harness harness(options);
  groups.at(group)(harness);
  return harness.all_are_right() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpu_bench: %s\n", error.what());
  return 1;
}
