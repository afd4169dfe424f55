// What a replay asks of the driver.
#include "cuda/fixture.h"

namespace rp::test {
namespace {

class Calls : public SimulatedTest {
 public:
  // Every call but the polls, whose number depends on how far the device has come.
  static uint64_t calls() { return count(nullptr) - count("cuEventQuery"); }
  static uint64_t count(const char* function) { return SIM(call_count)(function); }
};

TEST_F(Calls, AThousandReplaysRebuildNothingAndNeverWait) {
  constexpr int kReplays = 1000;
  const Recording recording = record_selection();
  const Ints data = count_up(400, -20);
  const Buffer all = ints(data);
  Context context = recording.create_context();
  stream.replay(recording, {all}, {&context});

  const char* const kSlow[] = {
      "cuGraphInstantiateWithFlags", "cuGraphExecUpdate", "cuGraphCreate",
      "cuModuleLoadDataEx",          "cuLaunchKernel",    "cuMemcpyHtoDAsync",
      "cuMemcpyDtoDAsync",           "cuMemFree"};
  std::vector<uint64_t> before;
  for (const char* function : kSlow) before.push_back(count(function));
  const uint64_t waits = SIM(host_waits)();
  const uint64_t updates = count("cuGraphExecKernelNodeSetParams");
  const uint64_t launches = count("cuGraphLaunch");
  const uint64_t polls = count("cuEventQuery");
  const uint64_t compiles = stats().compiles;

  const auto offset = [](int i) { return i % 97; };
  const auto width = [](int i) { return i * 7 % 301; };
  std::vector<Buffer> outputs;
  outputs.reserve(kReplays);
  for (int i = 0; i < kReplays; ++i) {
    outputs.push_back(
        stream.replay(recording, {stream.view(all, offset(i), width(i))}, {&context})[0]);
  }

  for (size_t i = 0; i < before.size(); ++i) EXPECT_EQ(count(kSlow[i]), before[i]) << kSlow[i];
  EXPECT_EQ(SIM(host_waits)(), waits);
  EXPECT_EQ(count("cuGraphExecKernelNodeSetParams"), updates + kReplays);
  EXPECT_EQ(count("cuGraphLaunch"), launches + kReplays);
  EXPECT_LE(count("cuEventQuery"), polls + 2 * kReplays + 1);
  EXPECT_EQ(stats().compiles, compiles);
  for (int i = 0; i < kReplays; ++i) {
    const auto first = data.begin() + offset(i);
    ASSERT_EQ(read(outputs[i]), selection({first, first + width(i)})) << "replay " << i;
  }
}

TEST_F(Calls, DoNotGrowWithTheNumberOfOps) {
  const auto calls_for = [&](int repeats) {
    const Recording recording = record_selection(repeats);
    const Buffer first = ints(count_up(9));
    const Buffer second = ints(count_up(8));
    replay(recording, {first});
    replay(recording, {first});
    const uint64_t kernels = SIM(kernels_run)();
    const uint64_t before = calls();
    const Buffer out = stream.replay(recording, {second})[0];
    const uint64_t made = calls() - before;
    EXPECT_EQ(read(out), selection(count_up(8), repeats));
    EXPECT_GT(SIM(kernels_run)() - kernels, repeats);
    return made;
  };
  const uint64_t few = calls_for(1);
  EXPECT_EQ(calls_for(300), few);
  EXPECT_LE(few, 7);
}

TEST_F(Calls, AnUnchangedReplayIsOnlyLaunched) {
  Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}}, [&] {
    run("accumulate", {1, x});
    return x;
  });
  stream.replay(recording, {x});
  const uint64_t updates = count("cuGraphExecKernelNodeSetParams");
  EXPECT_EQ(replay(recording, {x}), (Ints{4, 5}));
  EXPECT_EQ(count("cuGraphExecKernelNodeSetParams"), updates);
}

TEST_F(Calls, PlainLaunchesUseNoGraph) {
  const Recording recording = record_selection();
  const Buffer x = ints({9, 0, 4});
  stream.wait();
  stream = cuda_stream(nullptr, /*plain_launches=*/true);
  const uint64_t graphs = count("cuGraphCreate");
  const uint64_t waits = SIM(host_waits)();
  const Buffer out = stream.replay(recording, {x})[0];
  EXPECT_EQ(SIM(host_waits)(), waits);
  EXPECT_EQ(count("cuGraphCreate"), graphs);
  EXPECT_EQ(read(out), (Ints{10, 15}));
}

TEST_F(Calls, ADirectLaunchIsOneKernel) {
  const Buffer x = ints({1, 2});
  const uint64_t launches = count("cuLaunchKernel");
  const Buffer out = run("add", {x, 5});
  EXPECT_EQ(count("cuLaunchKernel"), launches + 1);
  EXPECT_EQ(read(out), (Ints{6, 7}));
}

TEST_F(Calls, IndependentBranchesHaveNoEdgeBetweenThem) {
  // Whichever branch runs second finds the other's mark, through an address that Reprise cannot
  // see.
  const Kernel& mark = kernel(
      "void mark(int64_t at, int id, rp::Out<int> seen) {"
      "  seen = rp::detail::atomic_exchange((int*)at, id); }",
      "mark");
  const Buffer cell = ints({0});
  void* address = nullptr;
  check(rp_buffer_data(stream.get(), cell.get(), &address));
  stream.freeze_start({});
  const Buffer first = stream.launch(mark, {reinterpret_cast<int64_t>(address), 1}, 1)[0];
  const Buffer second = stream.launch(mark, {reinterpret_cast<int64_t>(address), 2}, 1)[0];
  const Recording recording =
      stream.freeze_stop({{"first", first}, {"second", second}}, RP_PASS_MERGE_LAUNCHES);
  int swapped = 0;
  for (int i = 0; i < 40; ++i) {
    stream.fill(cell, 0);
    swapped += replay(recording, {})[0] == 2 ? 1 : 0;
  }
  EXPECT_GT(swapped, 0);
  EXPECT_LT(swapped, 40);
}

// More cells than one kernel's parameters hold, and more exports than one report takes.
TEST_F(Calls, AVeryLargeFrameTakesAnUpdateForEachPart) {
  const Buffer x = ints(count_up(3));
  stream.freeze_start({{"x", x}});
  Size size = stream.width(x);
  for (int i = 0; i < 3000; ++i) size = max(size * 2 - stream.width(x), 0);
  const Buffer where = stream.compress(run("above", {run("iota", {}, size), 0}));
  std::vector<Output> outputs;
  outputs.reserve(70);
  for (int i = 0; i < 70; ++i) {
    outputs.push_back({std::to_string(i), stream.view(where, 0, min(stream.width(where), i))});
  }
  const Recording recording = stream.freeze_stop(outputs);
  replay(recording, {x});
  const uint64_t updates = count("cuGraphExecKernelNodeSetParams");
  const std::vector<Buffer> results = stream.replay(recording, {ints(count_up(60))});
  EXPECT_EQ(count("cuGraphExecKernelNodeSetParams"), updates + 3);
  for (int i = 0; i < 70; ++i) EXPECT_EQ(read(results[i]), count_up(std::min(i, 59), 1));
}

}  // namespace
}  // namespace rp::test
