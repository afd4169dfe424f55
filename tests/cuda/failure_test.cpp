// Failures of the driver, passing and lasting.
#include <gmock/gmock.h>
#include <reprise/control.hpp>
#include <reprise/file.hpp>

#include "cuda/library.h"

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

TEST_F(Failures, IdleMemoryIsGivenBackForLocalVariablesToo) {
  const Kernel& f = kernel("void f(int& x) { volatile int a[1024]; a[x] = 7; x = a[x]; }", "f");
  const Buffer x = ints({1});
  check(rp_clear_caches());
  stream.create(RP_U8, 32 << 20);
  SIM(set_memory_limit)(SIM(live)().allocated_bytes);
  EXPECT_NO_THROW(stream.launch(f, {x}));
  SIM(set_memory_limit)(0);
  EXPECT_EQ(read(x), Ints{7});
}

enum class Outage { kOneCall, kOneAllocation, kAllMemory, kWholeDevice };
constexpr const char* kOutageNames[] = {"OneCall", "OneAllocation", "AllMemory", "WholeDevice"};

// Starts an outage at the first driver call of a scenario, then at the second, and so on.
class EachCall : public SimulatedTest, public testing::WithParamInterface<Outage> {
 protected:
  using Scenario = std::function<void(Stream&)>;

  // Has host data, a constant, a fused kernel, scratch and a count.
  Recording record_on(Stream& on, const Kernel& add) const {
    on.freeze_start({{"x", x}});
    on.freeze_constant(limit);
    const Buffer sum = on.launch(add, {x, on.from_host(Ints{1, 2})})[0];
    const Buffer where = on.compress(on.launch(kernel("above"), {sum, limit})[0]);
    return on.freeze_stop({{"out", on.prefix_reduce(RP_ADD, where)}});
  }

  void expect_replays(Stream& on, const Recording& recording) const {
    Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
    const Buffer first = on.replay(recording, {x})[0];
    const Buffer second = plain.replay(recording, {x})[0];
    on.wait_event(plain.record_event());
    EXPECT_EQ(on.read<uint32_t>(first), std::vector<uint32_t>{1});
    EXPECT_EQ(plain.read<uint32_t>(second), std::vector<uint32_t>{1});
  }

  void fail_each_call(const Scenario& scenario) {
    scenario(stream);
    stream.wait();
    check(rp_clear_caches());
    const rpsim_live_counts before = SIM(live)();
    const rp_stats held = stats();

    int failed = 0;
    for (uint64_t nth = 1; true; ++nth) {
      SCOPED_TRACE(testing::Message() << "call " << nth);
      begin_outage(nth);
      const bool has_failed = survive(scenario);
      const bool was_last = !has_failed && SIM(failure_pending)() != 0;
      failed += has_failed ? 1 : 0;
      SIM(fail_call)(nullptr, 0, 0);
      SIM(reset_error)();

      ASSERT_EQ(SIM(violation_count)(), 0);
      ASSERT_EQ(current_context(), nullptr);
      ASSERT_EQ(stats().live_bytes, held.live_bytes);
      ASSERT_EQ(stats().live_kernels, held.live_kernels);
      // A broken context refuses to destroy anything.
      if (GetParam() != Outage::kWholeDevice) {
        const rpsim_live_counts after = SIM(live)();
        ASSERT_EQ(after.streams + after.graphs + after.execs + after.modules,
                  before.streams + before.graphs + before.execs + before.modules);
        ASSERT_LE(after.allocations, before.allocations);
      }
      if (was_last) break;
    }
    if (GetParam() == Outage::kOneAllocation) return;
    EXPECT_GT(failed, GetParam() == Outage::kAllMemory ? 20 : 50);
  }

  const Buffer x = ints({0, 4});
  const Buffer limit = ints({2});

 private:
  static void begin_outage(uint64_t nth) {
    switch (GetParam()) {
      case Outage::kOneCall: return SIM(fail_call)(nullptr, nth, CUDA_ERROR_UNKNOWN);
      case Outage::kOneAllocation: return SIM(fail_call)(nullptr, nth, CUDA_ERROR_OUT_OF_MEMORY);
      case Outage::kAllMemory: return SIM(fail_from_call)(nth, CUDA_ERROR_OUT_OF_MEMORY);
      case Outage::kWholeDevice: return SIM(fail_from_call)(nth, CUDA_ERROR_LAUNCH_FAILED);
    }
  }

  // Returns whether it failed. The stream must then work again as soon as the outage is over.
  static bool survive(const Scenario& scenario) {
    const bool lasts = GetParam() == Outage::kAllMemory || GetParam() == Outage::kWholeDevice;
    const rp_status status = GetParam() == Outage::kOneCall || GetParam() == Outage::kWholeDevice
                                 ? RP_ERROR_DEVICE
                                 : RP_ERROR_OUT_OF_MEMORY;
    std::optional<Stream> fresh;
    try {
      scenario(fresh.emplace(cuda_stream()));
      return false;
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), status) << error.what();
      if (GetParam() == Outage::kOneAllocation) {
        EXPECT_THAT(error.what(), testing::HasSubstr("cuEventQuery"));
      }
      if (!fresh) {
        EXPECT_THAT(error.what(), testing::HasSubstr("cuStreamCreate failed"));
        return true;
      }
    }
    fresh->freeze_abort();
    if (lasts) {
      EXPECT_REFUSED(status, "", scenario(*fresh));
      fresh->freeze_abort();
    }
    if (GetParam() == Outage::kWholeDevice) return true;
    SIM(fail_call)(nullptr, 0, 0);
    EXPECT_NO_THROW(scenario(*fresh));
    return true;
  }
};

INSTANTIATE_TEST_SUITE_P(Failures, EachCall,
                         testing::Values(Outage::kOneCall, Outage::kOneAllocation,
                                         Outage::kAllMemory, Outage::kWholeDevice),
                         [](const auto& info) { return kOutageNames[info.index]; });

TEST_P(EachCall, OfRecordingAndReplayingMayFail) {
  // Keeps the fused kernel loaded, so that no attempt compiles.
  const Recording keeper = record_on(stream, kernel("add"));
  fail_each_call([&](Stream& on) { expect_replays(on, record_on(on, kernel("add"))); });
}

TEST_P(EachCall, OfALoopMayFail) {
  fail_each_call([&](Stream& on) {
    const Size n = on.size(on.freeze_start({{"x", x}, {"n", Size(1)}})[1]);
    const auto step = [&](const Buffer& y, Size i) {
      const auto twice = [&] { return on.launch(kernel("add"), {y, y})[0]; };
      return std::tuple(cond(on, i, twice, [&] { return y; }), i + 1);
    };
    const auto [y, trips] = repeat(on, n, step, std::tuple(x, Size(0)));
    const Recording recording = on.freeze_stop({{"y", y}});
    Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
    for (Stream* each : {&on, &plain}) {
      EXPECT_EQ(each->read<int32_t>(each->replay(recording, {x, Size(3)})[0]), (Ints{0, 16}));
    }
  });
}

TEST_P(EachCall, OfALibraryCallMayFail) {
  const Buffer at = ints({1, 0});
  fail_each_call([&](Stream& on) {
    const Size k = on.size(on.freeze_start({{"x", x}, {"k", Size(1)}, {"at", at}})[1]);
    const Buffer y = library::times(on, on.launch(kernel("gather"), {x, at})[0], k);
    const Recording recording = on.freeze_stop({{"y", y}});
    for (const int factor : {2, 3}) {
      const Buffer out = on.replay(recording, {x, Size(factor), at})[0];
      EXPECT_EQ(on.read<int32_t>(out), (Ints{4 * factor, 0}));
    }
    Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
    EXPECT_EQ(plain.read<int32_t>(plain.replay(recording, {x, Size(5), at})[0]), (Ints{20, 0}));
  });
}

// Nothing keeps this kernel loaded, so each attempt loads its module from the file.
TEST_P(EachCall, OfLoadingAFileAndReplayingMayFail) {
  const std::string file = save_memory(record_on(
      stream,
      Kernel(device(), "void saved(int a, int b, rp::Out<int> c) { c = a + b; }", "saved")));
  stream.wait();
  const uint64_t compiles = stats().compiles;
  const uint64_t loads = SIM(call_count)("cuModuleLoadDataEx");
  fail_each_call([&](Stream& on) { expect_replays(on, load_memory(file)); });
  EXPECT_EQ(stats().compiles, compiles);
  EXPECT_GT(SIM(call_count)("cuModuleLoadDataEx"), loads + 20);
}

TEST_F(Failures, EachRefusalOfACubinFallsBackOnItsPtx) {
  const Buffer x = ints({0});
  for (const CUresult refusal :
       {CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_SOURCE}) {
    SIM(fail_call)("cuModuleLoadDataEx", 1, refusal);
    stream.launch(Kernel(device(), "void unfit(int& x) { ++x; }", "unfit"), {x});
    stream.wait();
    EXPECT_EQ(SIM(failure_pending)(), 0);
  }
  EXPECT_EQ(read(x), Ints{3});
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
