// Failures of the driver, one call at a time.
#include <gmock/gmock.h>

#include "cuda/fixture.h"

namespace rp::test {
namespace {

using Failures = SimulatedTest;

TEST_F(Failures, IdleMemoryIsGivenBackWhenTheDeviceIsFull) {
  constexpr int64_t kMiB = 1 << 20;
  check(rp_clear_caches());
  SIM(set_memory_limit)(SIM(live)().allocated_bytes + 10 * kMiB);
  Stream other = cuda_stream();
  other.fill(other.view(other.create(RP_U8, 4 * kMiB), 0, 8), 1);
  // Only this stream's queued work holds on to the second buffer.
  stream.fill(stream.view(other.create(RP_U8, 5 * kMiB), 0, 8), 1);
  EXPECT_NO_THROW(stream.create(RP_U8, 8 * kMiB));
  EXPECT_REFUSED(RP_ERROR_OUT_OF_MEMORY, "cannot allocate", stream.create(RP_U8, 12 * kMiB));
  EXPECT_EQ(replay(record_selection(), {ints({4})}), Ints{5});
  SIM(set_memory_limit)(0);
}

TEST_F(Failures, AnyCallMayFailWithoutALeakOrAWrongResult) {
  const Buffer x = ints({0, 4});
  const auto record_and_replay = [&](Stream& on) {
    on.freeze_start({{"x", x}});
    const Buffer sum = on.launch(kernel("add"), {x, on.from_host(Ints{1, 2})})[0];
    const Recording recording =
        on.freeze_stop({{"out", on.compress(on.launch(kernel("above"), {sum, 2})[0])}});
    Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
    const Buffer first = on.replay(recording, {x})[0];
    const Buffer second = plain.replay(recording, {x})[0];
    EXPECT_EQ(on.read<uint32_t>(first), std::vector<uint32_t>{1});
    EXPECT_EQ(plain.read<uint32_t>(second), std::vector<uint32_t>{1});
  };
  // Keeps the fused kernel loaded, so that no attempt compiles.
  stream.freeze_start({{"x", x}});
  const Buffer mask = run("above", {run("add", {x, ints({1, 2})}), 2});
  const Recording keeper = stream.freeze_stop({{"out", stream.compress(mask)}});
  record_and_replay(stream);
  stream.wait();
  const rpsim_live_counts before = SIM(live)();

  int failed = 0;
  for (uint64_t nth = 1; true; ++nth) {
    SIM(fail_call)(nullptr, nth, nth % 2 == 0 ? CUDA_ERROR_UNKNOWN : CUDA_ERROR_OUT_OF_MEMORY);
    try {
      Stream fresh = cuda_stream();
      try {
        record_and_replay(fresh);
      } catch (const Error& error) {
        EXPECT_THAT(error.status(), testing::AnyOf(RP_ERROR_DEVICE, RP_ERROR_OUT_OF_MEMORY));
        ++failed;
        fresh.freeze_abort();
        record_and_replay(fresh);
      }
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::HasSubstr("cuStreamCreate failed")) << "call " << nth;
    }
    const rpsim_live_counts after = SIM(live)();
    ASSERT_EQ(SIM(violation_count)(), 0) << "call " << nth;
    ASSERT_EQ(after.streams + after.graphs + after.execs + after.modules,
              before.streams + before.graphs + before.execs + before.modules);
    ASSERT_LE(after.allocations, before.allocations) << "call " << nth;
    if (SIM(failure_pending)() != 0) break;
  }
  SIM(fail_call)(nullptr, 0, 0);
  EXPECT_GT(failed, 50);
  EXPECT_EQ(current_context(), nullptr);
}

TEST_F(Failures, AModuleThatFailsToLoadIsTriedAgain) {
  const Buffer x = stream.from_host(std::vector<double>{2, 3});
  const Kernel own(device(), "void f(double& x) { x += 1; }", "f");
  for (const char* function :
       {"cuModuleGetFunction", "cuOccupancyMaxActiveBlocksPerMultiprocessor"}) {
    SIM(fail_call)(function, 1, CUDA_ERROR_UNKNOWN);
    EXPECT_REFUSED(RP_ERROR_DEVICE, function, stream.launch(own, {x}));
  }
  stream.launch(own, {x});
  EXPECT_EQ(stream.read<double>(x), (std::vector<double>{3, 4}));
}

}  // namespace
}  // namespace rp::test
