// What works for CUDA on a machine with no GPU. Recordings are made on the CPU.
#include <dlfcn.h>

#include <reprise/file.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

class OnTheCpu : public testing::Test {
 public:
  // The sum of the squares, and the indices of the entries above 2.
  Recording record() {
    constexpr const char* kSource =
        "void f(int x, rp::Out<int> square, rp::Out<bool> above) { square = x * x; above = x > 2; "
        "}";
    const Buffer x = cpu.from_host(Ints{1, 3});
    cpu.freeze_start({{"x", x}});
    const std::vector<Buffer> results = cpu.launch(Kernel(Device(), kSource, "f"), {x});
    const Buffer sum = cpu.reduce(RP_ADD, results[0]);
    return cpu.freeze_stop({{"sum", sum}, {"where", cpu.compress(results[1])}});
  }

  Stream cpu;
};

using NoGpu = OnTheCpu;
using NoToolkit = OnTheCpu;
using Sm90 = OnTheCpu;

TEST_F(NoGpu, TheDeviceIsUnavailableAndSaysWhy) {
  const char* reason = std::getenv("REPRISE_TEST_REASON");
  EXPECT_REFUSED(RP_ERROR_UNAVAILABLE,
                 std::string("cuda:0 is unavailable: ") + (reason != nullptr ? reason : ""),
                 Device("cuda:0"));
}

TEST_F(NoGpu, ADryRunStillWorks) {
  const DryRun dry = record().dry_run({width(1'000'000)}, "cuda:0");
  EXPECT_EQ(dry.output_widths, (std::vector<int64_t>{1, 1'000'000}));
  EXPECT_GE(dry.report.scratch_bytes, 1'000'000);
  EXPECT_LE(dry.report.scratch_bytes, 5'100'000);
}

TEST_F(NoGpu, AnUnknownTargetIsShownKnownOnes) {
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "sm90...not a known target...cpu...sm_90",
                 save_memory(record(), {"sm90"}));
}

TEST_F(NoToolkit, NothingCompiles) {
  EXPECT_REFUSED(RP_ERROR_UNAVAILABLE, "without the CUDA toolkit",
                 save_memory(record(), {"sm_90"}));
}

// Runs where the simulated device is an sm_90, which is not touched until the file is made.
TEST_F(Sm90, AFileCompiledAheadReplaysWithNoCompile) {
  EXPECT_REFUSED(RP_ERROR_UNAVAILABLE, "cannot compile for sm_20, only for...sm_90",
                 save_memory(record(), {"sm_20"}));
  const std::string file = save_memory(record(), {"sm_90"});
  EXPECT_EQ(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), nullptr);
  check(rp_clear_caches());

  const uint64_t compiles = stats().compiles;
  Stream gpu(Device("cuda:0"));
  const std::vector<Buffer> outputs = gpu.replay(load_memory(file), {gpu.from_host(Ints{3, 2, 4})});
  EXPECT_EQ(gpu.read<int32_t>(outputs[0]), Ints{29});
  EXPECT_EQ(gpu.read<uint32_t>(outputs[1]), (std::vector<uint32_t>{0, 2}));
  EXPECT_EQ(stats().compiles, compiles);
}

}  // namespace
}  // namespace rp::test
