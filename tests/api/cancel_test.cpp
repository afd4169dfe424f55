// Stopping a call on the CPU. Left alone, each of these calls would take minutes or more.
#include <sys/time.h>

#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>

#include <reprise/control.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* kLongKernels = R"(
void churn(int64_t trips, uint64_t& x) {
  for (int64_t i = 0; i < trips; ++i) x = x * x + 3;
}
void wave(rp::Index i, rp::Span<float> found) {
  if (sin(float(i)) > 2) found[0] = 1;
}
void add_all(rp::Span<const int> x, int& sum) {
  for (int64_t k = 0; k < x.size(); ++k) sum += x[k];
}
void produce(rp::Index i, rp::Out<float> out) { out = sin(float(i)); }
)";

class Cancel : public Fixture {
 protected:
  void SetUp() override {
    if (!on_cpu()) GTEST_SKIP() << "only the CPU runs work inside the call";
  }

  static const Kernel& slow(const char* name) { return kernel(kLongKernels, name); }

  // Cancels until the call ends, since a request that comes before it has no effect.
  void expect_stops(const std::function<void()>& call) {
    std::atomic<bool> is_over = false;
    std::thread canceller([&] {
      for (; !is_over; stream.cancel()) std::this_thread::sleep_for(20ms);
    });
    EXPECT_REFUSED(RP_ERROR_CANCELLED, "cancelled", call());
    is_over = true;
    canceller.join();
    EXPECT_EQ(read(run("add", {ints({1, 2}), 3})), (Ints{4, 5}));
  }
};

TEST_F(Cancel, WithNoCallInProgressDoesNothing) {
  stream.cancel();
  EXPECT_EQ(read(stream.reduce(RP_ADD, ints({1, 2}))), Ints{3});
  EXPECT_EQ(rp_stream_cancel(nullptr), RP_ERROR_ARGUMENT);
  EXPECT_STREQ(rp_status_name(RP_ERROR_CANCELLED), "RP_ERROR_CANCELLED");
}

TEST_F(Cancel, StopsAKernelInsideOneElement) {
  for (const int64_t width : {1, 16, 100'000}) {
    const Buffer x = stream.fill(stream.create(RP_U64, width), 1);
    expect_stops([&] { stream.launch(slow("churn"), {INT64_MAX, x}); });
  }
}

TEST_F(Cancel, StopsBetweenElementsWhoseOwnLoopIsVectorised) {
  const Buffer x = stream.fill(stream.create(RP_I32, 1 << 24), 1);
  const Buffer sums = stream.fill(stream.create(RP_I32, 1 << 20), 0);
  expect_stops([&] { stream.launch(slow("add_all"), {x, sums}); });
}

TEST_F(Cancel, StopsAWideLaunch) {
  const Buffer found = stream.from_host(std::vector{0.F});
  for (const int threads : {1, 0}) {
    const ThreadCount count(threads);
    expect_stops([&] { stream.launch(slow("wave"), {found}, Size(int64_t{1} << 46)); });
  }
}

TEST_F(Cancel, StopsAFusedReductionWhichReplaysAfterwards) {
  const auto inputs = stream.freeze_start({{"n", Size(4)}});
  const Buffer ramp = stream.launch(slow("produce"), {}, stream.size(inputs[0]))[0];
  const Recording f = stream.freeze_stop({{"top", stream.reduce(RP_MAX, ramp)}});
  expect_stops([&] { stream.replay(f, {Size(int64_t{1} << 36)}); });
  EXPECT_FLOAT_EQ(stream.read<float>(stream.replay(f, {Size(2)})[0])[0], std::sin(1.F));
}

TEST_F(Cancel, StopsALoopDirectlyWhileRecordingAndInAReplay) {
  const auto count_to = [&](Size n) {
    repeat(stream, n, [](Size i) { return i + 1; }, std::tuple(Size(0)));
  };
  const auto record_count = [&](int64_t n) {
    count_to(stream.size(stream.freeze_start({{"n", Size(n)}})[0]));
    return stream.freeze_stop({});
  };
  expect_stops([&] { count_to(INT64_MAX); });
  expect_stops([&] { record_count(INT64_MAX); });
  const Recording f = record_count(1);
  expect_stops([&] { stream.replay(f, {Size(INT64_MAX)}); });
}

TEST_F(Cancel, StopsBetweenShortSteps) {
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] {
    for (int i = 0; i < 20'000; ++i) stream.prefix_reduce(RP_MAX, x, {}, x);
    return Buffer(x);
  });
  const Buffer wide = stream.fill(stream.create(RP_I32, 1 << 23), 7);
  expect_stops([&] { stream.replay(f, {wide}); });
}

TEST_F(Cancel, DropsTheRecordingInProgress) {
  const Buffer x = stream.fill(stream.create(RP_U64, 1), 1);
  stream.freeze_start({{"x", x}});
  expect_stops([&] { stream.launch(slow("churn"), {INT64_MAX, x}); });
  EXPECT_REFUSED(RP_ERROR_CANCELLED, "dropped", stream.freeze_stop({}));
}

TEST_F(Cancel, WorksFromASignalHandler) {
#if __has_feature(thread_sanitizer)
  GTEST_SKIP() << "ThreadSanitizer holds a signal back until the thread calls the C library";
#endif
  static rp_stream* target = nullptr;
  target = stream.get();
  const Buffer x = stream.fill(stream.create(RP_U64, 1), 1);
  const auto before = std::signal(SIGALRM, [](int) { rp_stream_cancel(target); });
  itimerval timer{{0, 20'000}, {0, 20'000}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  EXPECT_REFUSED(RP_ERROR_CANCELLED, "cancelled", stream.launch(slow("churn"), {INT64_MAX, x}));
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
  std::signal(SIGALRM, before);
}

TEST_F(Cancel, LeavesOtherStreamsAlone) {
  std::thread other([] {
    Stream own = new_stream();
    const Buffer x = own.fill(own.create(RP_I32, 1 << 20), 1);
    for (int i = 0; i < 100; ++i)
      EXPECT_EQ(own.read<int32_t>(own.reduce(RP_ADD, x)), Ints{1 << 20});
  });
  const Buffer x = stream.fill(stream.create(RP_U64, 100'000), 1);
  expect_stops([&] { stream.launch(slow("churn"), {INT64_MAX, x}); });
  other.join();
}

}  // namespace
}  // namespace rp::test
