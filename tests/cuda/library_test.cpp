// Calls of registered functions, as nodes of a replay's graph and where they cannot be.
#include "cuda/library.h"

#include <thread>

#include <absl/cleanup/cleanup.h>
#include <gmock/gmock.h>
#include <reprise/control.hpp>
#include <reprise/file.hpp>
#include <reprise/foreign.hpp>
#include <reprise/profile.hpp>
#include <reprise/shapes.hpp>

#include "cuda/foreign_code.h"

namespace rp::test {
namespace {

using library::add_to;
using library::times;
using Inputs = std::vector<Value>;

Ints scaled(Ints values, int factor, int offset = 0) {
  for (int32_t& value : values) value = value * factor + offset;
  return values;
}

// What has happened since it was made.
class Since {
 public:
  uint64_t captures() const { return stats().captures - stats_.captures; }
  uint64_t instantiations() const { return stats().instantiations - stats_.instantiations; }
  int runs() const { return library::counts.runs - runs_; }
  int blocks_given() const { return library::counts.blocks_given - given_; }
  int blocks_held() const { return blocks_given() - (library::counts.blocks_released - released_); }

 private:
  rp_stats stats_ = stats();
  int runs_ = library::counts.runs;
  int given_ = library::counts.blocks_given;
  int released_ = library::counts.blocks_released;
};

class Library : public CudaTest {
 public:
  // k * (x + 1) + 1, with the call between temporaries.
  Recording record_times() {
    const Buffer x = ints({1});
    return record({{"x", x}, {"k", Size(2)}}, [&](const Inputs& in) {
      return run("add", {times(stream, run("add", {x, 1}), stream.size(in[1])), 1});
    });
  }

  // y += table[at].
  Recording record_lookup() {
    const Buffer at = ints({0});
    Buffer y = ints({0});
    const Buffer table = ints({5, 6});
    return record({{"table", table}, {"at", at}, {"y", y}}, [&] {
      add_to(stream, y, run("gather", {table, at}));
      return y;
    });
  }

  // y += x on each of n trips that is odd.
  Recording record_odd_trips() {
    const Buffer x = ints({1});
    return record({{"x", x}, {"n", Size(2)}}, [&](const Inputs& in) {
      Buffer y = stream.fill(stream.create(RP_I32, stream.width(x)), 0);
      const auto add = [&] {
        add_to(stream, y, x);
        return y;
      };
      const auto step = [&](Size i) {
        cond(stream, i % 2, add, [&] { return y; });
        return i + 1;
      };
      repeat(stream, stream.size(in[1]), step, std::tuple(Size(0)));
      return y;
    });
  }

  static std::string plan_of(const Recording& recording) {
    return describe(recording, {.plan = true});
  }
};

TEST_F(Library, AThousandReplaysOverFiftyLengthsNeverWaitAndHaveAGraphForEachTopology) {
  constexpr int kReplays = 1000;
  constexpr int kLengths = 50;
  const Recording recording = record_times();
  const Buffer all = ints(count_up(kLengths));
  const auto length = [](int i) { return 1 + i * 37 % kLengths; };
  const auto launches = [] { return is_simulated() ? SIM(call_count)("cuGraphLaunch") : 0; };
  Context context = recording.create_context();
  std::vector<Buffer> outputs{stream.replay(recording, {all, Size(1)})[0]};
  outputs.clear();

  const Since since;
  const uint64_t launched = launches();
  const NoHostWait no_wait;
  for (int i = 0; i < kReplays; ++i) {
    outputs.push_back(
        stream.replay(recording, {stream.view(all, 0, length(i)), Size(3)}, {&context})[0]);
  }
  no_wait.check();
  EXPECT_EQ(since.instantiations(), library::kTopologies);
  EXPECT_EQ(since.captures(), kLengths);
  EXPECT_EQ(since.runs(), kLengths);
  EXPECT_EQ(launches() - launched, is_simulated() ? kReplays : 0);
  for (int i = 0; i < kReplays; ++i) {
    ASSERT_EQ(read(outputs[i]), scaled(count_up(length(i)), 3, 4)) << i;
  }
}

TEST_F(Library, ANewAddressOrNumberCapturesThatCallAlone) {
  const Buffer x = ints({1, 2});
  const Buffer other = ints({3, 4});
  const Recording recording = record({{"x", x}, {"k", Size(1)}}, [&](const Inputs& in) {
    const Buffer y = times(stream, times(stream, times(stream, x, 2), 3), stream.size(in[1]));
    return run("add", {y, 0});
  });
  const auto captures_for = [&](const Buffer& input, int k) {
    const Since since;
    EXPECT_EQ(replay(recording, {input, Size(k)}), scaled(read(input), 6 * k));
    return since.captures();
  };
  EXPECT_EQ(captures_for(x, 1), 3);
  const Since since;
  EXPECT_EQ(captures_for(other, 1), 1);
  EXPECT_EQ(captures_for(other, 5), 1);
  EXPECT_EQ(captures_for(x, 1), 0);
  EXPECT_EQ(since.instantiations(), 0);
  EXPECT_EQ(replay(recording, {ints({}), Size(1)}), Ints{});
}

// As in a decoder, whose products keep their sizes while its cache grows.
TEST_F(Library, ACallKeepsItsCaptureWhileOtherTemporariesGrow) {
  const Buffer all = ints(Ints(6000, 1));
  const Buffer cache = ints({1});
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"cache", cache}, {"x", x}}, [&] {
    const Buffer sums = stream.prefix_reduce(RP_MAX, cache);
    const Buffer y = times(stream, run("add", {x, stream.reduce(RP_MAX, sums)}), 2);
    return run("add", {y, stream.reduce(RP_MIN, sums)});
  });
  const Since since;
  for (int length = 1; length < 6000; length += 500) {
    EXPECT_EQ(replay(recording, {stream.view(all, 0, length), x}), (Ints{5, 7}));
  }
  EXPECT_EQ(since.captures(), 1);
}

TEST_F(Library, AWarmReplayCallsTheDriverOnceForEachKernelThatChanges) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const Kernel axpy = foreign_kernel(device(), kPtx, "axpy", kAxpyParams);
  const auto calls = [] { return SIM(call_count)(nullptr) - SIM(call_count)("cuEventQuery"); };
  const Buffer all = ints(count_up(9));
  const auto calls_for = [&](int layers) {
    const Recording recording = record({{"x", all}}, [&] {
      const Buffer y = stream.fill(stream.create(RP_I32, stream.width(all)), 0);
      for (int i = 0; i < layers; ++i) {
        add_to(stream, y, all);
        stream.launch(axpy, {int16_t{2}, all, y});
      }
      return run("add", {y, 0});
    });
    for (const int width : {9, 8, 9}) replay(recording, {stream.view(all, 0, width)});
    const uint64_t before = calls();
    const Buffer out = stream.replay(recording, {stream.view(all, 0, 8)})[0];
    const uint64_t made = calls() - before;
    EXPECT_EQ(read(out), scaled(count_up(8), 3 * layers));
    return made;
  };
  const int updates_in_layer = has_mechanism("device_updates") ? 1 : 2;
  EXPECT_EQ(calls_for(41) - calls_for(1), 40 * updates_in_layer);
}

TEST_F(Library, AContextKeepsBoundedNumbersOfCapturesAndGraphs) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const Buffer all = ints(Ints(1100, 1));
  const Buffer x = ints({1});
  Buffer y = ints({0});
  const Recording recording =
      record({{"x", x}, {"y", y}, {"a", Size(1)}, {"b", Size(1)}}, [&](const Inputs& in) {
        add_to(stream, y, x, stream.size(in[2]));
        add_to(stream, y, x, stream.size(in[3]));
        return y;
      });
  stream.wait();
  const rpsim_live_counts before = SIM(live)();
  for (int i = 0; i < 1100; ++i) {
    stream.replay(recording, {stream.view(all, i, 1), y, Size(1), Size(0)});
  }
  int sum = 2 + 1100;
  stream.wait();
  EXPECT_EQ(SIM(live)().graphs - before.graphs, 2 * 1024 + 1);
  for (int i = 0; i < 144; ++i) {
    stream.replay(recording, {x, y, Size(i % 12), Size(i / 12)});
    sum += i % 12 + i / 12;
  }
  EXPECT_EQ(read(y), Ints{sum});
  EXPECT_EQ(SIM(live)().execs - before.execs, 128);
}

TEST_F(Library, AContextCapturesOnTheStreamOfOneThatIsGone) {
  static std::vector<void*> seen;
  seen.clear();
  rp_call_definition definition{sizeof(definition), "test.note_stream", 0, "cuda"};
  definition.run = [](void*, const rp_call_frame* frame) -> rp_status {
    seen.push_back(frame->native_stream);
    return RP_OK;
  };
  check(rp_call_register(&definition));
  Buffer x = ints({1});
  const Recording recording = record({{"x", x}}, [&] {
    call(stream, definition.name, {update(x)});
    return x;
  });
  const auto replay_in_new_context = [&] {
    Context context = recording.create_context();
    stream.replay(recording, {x}, {&context});
    stream.wait();
    return context;
  };

  replay_in_new_context();
  {
    const CallerContext current;
    ASSERT_CUDA(cuStreamQuery(static_cast<CUstream>(seen.back())));
  }
  const Context second = replay_in_new_context();
  replay_in_new_context();
  ASSERT_EQ(seen.size(), 4);
  EXPECT_EQ(seen[2], seen[1]);
  EXPECT_NE(seen[3], seen[2]);
}

TEST_F(Library, AFunctionMayForkItsStream) {
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}}, [&] {
    const Buffer y = run("add", {x, 1});
    library::add_in_halves(stream, y, x);
    return run("add", {y, 1});
  });
  const Since since;
  for (const int width : {70, 3}) {
    EXPECT_EQ(replay(recording, {ints(count_up(width))}), scaled(count_up(width), 2, 2));
  }
  EXPECT_EQ(since.instantiations(), 1);
}

TEST_F(Library, AnotherSizeOfClusterIsAnotherTopology) {
  int major = 0;
  ASSERT_CUDA(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
  if (major < 9) GTEST_SKIP() << "needs clusters";
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}, {"blocks", Size(0)}}, [&](const Inputs& in) {
    const Buffer y = run("add", {x, 1});
    library::add_in_clusters(stream, y, x, stream.size(in[1]));
    return y;
  });
  const Since since;
  for (const int blocks : {0, 2, 4, 2, 0}) {
    EXPECT_EQ(replay(recording, {x, Size(blocks)}), (Ints{3, 5}));
  }
  EXPECT_EQ(since.instantiations(), 3);
}

TEST_F(Library, DirectCallsAndPlainLaunchesRunTheFunctionAndDoNotWait) {
  const Recording recording = record_times();
  const Buffer x = ints({1, 2});
  Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
  plain.replay(recording, {x, Size(1)});
  const Since since;
  const NoHostWait no_wait;
  const Buffer direct = times(stream, x, 5);
  const Buffer replayed = plain.replay(recording, {direct, Size(2)})[0];
  no_wait.check();
  EXPECT_EQ(read(replayed), (Ints{13, 23}));
  EXPECT_EQ(since.runs(), 2);
  EXPECT_EQ(since.captures(), 0);
}

TEST_F(Library, ALoadedFileReplaysAndIsProfiled) {
  const Recording loaded = load_memory(save_memory(record_times()));
  const Buffer x = ints({1, 2});
  EXPECT_EQ(replay(loaded, {x, Size(2)}), (Ints{5, 7}));
  const rp::Profile seen = profile([&] { EXPECT_EQ(replay(loaded, {x, Size(3)}), (Ints{7, 10})); });
  EXPECT_EQ(seen.steps().size(), 3);
}

TEST_F(Library, ScratchForgetsASizeThatWasRefusedOrIsLongPast) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  constexpr int64_t kMiB = 1 << 20;
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}, {"n", Size(2)}}, [&](const Inputs& in) {
    const Buffer start = stream.view(stream.create(RP_I32, stream.size(in[1])), 0, 2);
    add_to(stream, stream.fill(start, 1), x);
    return run("add", {start, 1});
  });
  EXPECT_REFUSED(RP_ERROR_OUT_OF_MEMORY, "", stream.replay(recording, {x, Size(1024 * kMiB)}));
  EXPECT_EQ(replay(recording, {x, Size(2)}), (Ints{3, 4}));
  const uint64_t small = settled_stats().live_bytes;
  EXPECT_EQ(replay(recording, {x, Size(2 * kMiB)}), (Ints{3, 4}));
  EXPECT_GT(settled_stats().live_bytes, small + 8 * kMiB);
  for (int i = 0; i < 520; ++i) stream.replay(recording, {x, Size(2)});
  EXPECT_EQ(settled_stats().live_bytes, small);
}

TEST_F(Library, AFailureIsTheReplaysErrorAndLeavesAllUsable) {
  const Recording recording = record_times();
  const Buffer x = ints({1, 2});
  for (int round = 0; round < 2; ++round) {
    EXPECT_REFUSED(RP_ERROR_DATA, "library.times...the factor is unlucky",
                   stream.replay(recording, {x, Size(library::kRefusedFactor)}));
    EXPECT_REFUSED(RP_ERROR_CALL, "library.times...the factor is too large",
                   stream.replay(recording, {x, Size(library::kThrowingFactor)}));
    const Since since;
    EXPECT_EQ(replay(recording, {x, Size(2 + round)}), scaled({2, 3}, 2 + round, 1));
    EXPECT_EQ(since.captures(), 1);
  }
  EXPECT_REFUSED(RP_ERROR_DATA, "unlucky", times(stream, x, library::kRefusedFactor));
  EXPECT_EQ(read(times(stream, x, 2)), (Ints{2, 4}));
  EXPECT_EQ(current_context(), nullptr);
}

TEST_F(Library, AFailureInABranchThatIsNotTakenIsNoError) {
  Buffer x = ints({1, 2});
  const Recording recording =
      record({{"x", x}, {"k", Size(2)}, {"runs", Size(1)}}, [&](const Inputs& in) {
        const Size k = stream.size(in[1]);
        return cond(
            stream, stream.size(in[2]), [&] { return times(stream, x, k); }, [&] { return x; });
      });
  const Size unlucky = library::kRefusedFactor;
  EXPECT_EQ(replay(recording, {x, unlucky, Size(0)}), (Ints{1, 2}));
  EXPECT_REFUSED(RP_ERROR_DATA, "unlucky", stream.replay(recording, {x, unlucky, Size(1)}));
  EXPECT_EQ(replay(recording, {x, Size(3), Size(1)}), (Ints{3, 6}));
}

TEST_F(Library, ACallIsSkippedAfterAFaultOfItsOwnReplayOrAnEarlierOne) {
  const Recording lookup = record_lookup();
  const Buffer table = ints({5, 6});
  const Buffer good = ints({1, 0});
  const Buffer bad = ints({1, 7});
  Buffer y = ints({0, 0});
  const Recording alone = record({{"x", good}, {"y", y}}, [&] {
    add_to(stream, y, good, 0);
    add_to(stream, y, good);
    return y;
  });
  Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
  for (Stream* on : {&stream, &plain}) {
    on->fill(y, 0);
    on->replay(lookup, {table, good, y});
    EXPECT_REFUSED(RP_ERROR_DATA, "index is 7", on->replay(lookup, {table, bad, y}); on->wait());
    const Buffer spoiled = on->launch(kernel("gather"), {table, bad})[0];
    EXPECT_REFUSED(RP_ERROR_DATA, "index is 7", on->replay(alone, {spoiled, y}); on->wait());
    EXPECT_REFUSED(RP_ERROR_DATA, "index is 7", add_to(*on, y, spoiled); on->wait());
    on->replay(lookup, {table, good, y});
    EXPECT_EQ(on->read<int32_t>(y), (Ints{12, 10}));
  }
  const NoHostWait no_wait;
  stream.replay(lookup, {table, good, y});
  stream.replay(alone, {y, good});
  no_wait.check();
  EXPECT_EQ(read(good), (Ints{19, 15}));
}

TEST_F(Library, CallsAndSteeredKernelsShareAGraphThatMayFault) {
  const Kernel axpy = foreign_kernel(device(), kPtx, "axpy", kAxpyParams);
  const Buffer table = ints({5, 6});
  const Buffer at = ints({0});
  const Recording recording = record({{"table", table}, {"at", at}}, [&] {
    const Buffer found = run("gather", {table, at});
    const Buffer y = times(stream, found, 2);
    stream.launch(axpy, {int16_t{1}, found, y});
    return times(stream, y, 2);
  });
  for (const int width : {1, 30, 2}) {
    EXPECT_EQ(replay(recording, {table, ints(Ints(width, 1))}), Ints(width, 36));
    EXPECT_DATA_ERROR("index is 2", stream.replay(recording, {table, ints(Ints(width, 2))}));
  }
}

TEST_F(Library, ACallThatALoopDoesNotChangeIsInItsBody) {
  const Recording recording = record_odd_trips();
  EXPECT_THAT(plan_of(recording), testing::Not(testing::HasSubstr("host_waits")));
  const Buffer all = ints(count_up(40));
  replay(recording, {all, Size(1)});
  const Since since;
  const NoHostWait no_wait;
  const Buffer first = stream.replay(recording, {stream.view(all, 0, 5), Size(6)})[0];
  const Buffer second = stream.replay(recording, {stream.view(all, 3, 33), Size(9)})[0];
  no_wait.check();
  EXPECT_EQ(read(first), scaled(count_up(5), 3));
  EXPECT_EQ(read(second), scaled(count_up(33, 3), 4));
  EXPECT_EQ(since.runs(), 2);
}

TEST_F(Library, ACallInAPredicateRunsBeforeEachTest) {
  const Buffer x = ints({4});
  const Recording recording = record({{"x", x}}, [&] {
    Buffer y = stream.fill(stream.create(RP_I32, stream.width(x)), 0);
    const auto is_low = [&](Size) {
      add_to(stream, y, x);
      return run("above", {10, stream.reduce(RP_MAX, y)});
    };
    while_loop(stream, is_low, [](Size i) { return i + 1; }, std::tuple(Size(0)));
    return y;
  });
  EXPECT_EQ(replay(recording, {ints({1, 3})}), (Ints{4, 12}));
  EXPECT_EQ(replay(recording, {ints({6, 1, 2})}), (Ints{12, 2, 4}));
}

TEST_F(Library, TheHostRunsALoopThatChangesACallAndSaysSo) {
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}, {"n", Size(1)}}, [&](const Inputs& in) {
    const auto step = [&](const Buffer& y, Size k) {
      return std::tuple(times(stream, y, k), k + 4);
    };
    return std::get<0>(repeat(stream, stream.size(in[1]), step, std::tuple(x, Size(1))));
  });
  EXPECT_THAT(plan_of(recording), testing::HasSubstr(R"("host_waits":"a loop or a branch)"));
  EXPECT_EQ(replay(recording, {x, Size(3)}), (Ints{45, 90}));
  EXPECT_REFUSED(RP_ERROR_DATA, "unlucky...trip 3", stream.replay(recording, {x, Size(4)}));
}

TEST_F(Library, TheHostWaitsForACountThatACallUsesAndSaysSo) {
  const Buffer x = ints({1, 3});
  const auto record_after_count = [&](bool uses_it) {
    return record({{"x", x}}, [&] {
      const Buffer where = run("to_int", {stream.compress(run("above", {x, 2}))});
      return uses_it ? times(stream, where, 2)
                     : times(stream, run("add", {x, stream.reduce(RP_MAX, where)}), 2);
    });
  };
  const Recording uses = record_after_count(true);
  EXPECT_THAT(plan_of(uses), testing::HasSubstr("depend on a run-time count"));
  EXPECT_EQ(replay(uses, {ints({5, 0, 7, 9})}), (Ints{0, 4, 6}));
  EXPECT_EQ(replay(uses, {ints({0})}), Ints{});

  const Recording follows = record_after_count(false);
  EXPECT_THAT(plan_of(follows), testing::Not(testing::HasSubstr("host_waits")));
  const Since since;
  EXPECT_EQ(replay(follows, {ints({5, 0, 7})}), (Ints{14, 4, 18}));
  EXPECT_EQ(since.instantiations(), 1);
}

TEST_F(Library, ADriverMayLackConditionalNodesOrRefuseUpdates) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const Buffer table = ints({5, 6});
  for (const unsigned feature : {RPSIM_CONDITIONAL_NODES, RPSIM_HOST_UPDATES_IN_BODIES}) {
    const absl::Cleanup restore = [before = SIM(withhold)(feature)] { SIM(withhold)(before); };
    const Recording lookup = record_lookup();
    const Recording loop = record_odd_trips();
    for (const int width : {1, 40, 2}) {
      const Buffer y = ints(Ints(width, 1));
      EXPECT_DATA_ERROR("index is 2", stream.replay(lookup, {table, ints(Ints(width, 2)), y}));
      EXPECT_EQ(replay(lookup, {table, ints(Ints(width, 1)), y}), Ints(width, 7));
      EXPECT_EQ(replay(loop, {y, Size(4)}), Ints(width, 14));
    }
  }
  const Recording recording = record_times();
  replay(recording, {table, Size(1)});
  SIM(fail_call)("cuGraphExecKernelNodeSetParams", 2, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(replay(recording, {table, Size(2)}), (Ints{13, 15}));
  EXPECT_EQ(SIM(failure_pending)(), 0);
}

TEST_F(Library, AFunctionThatCannotBeCapturedRunsInEachReplay) {
  for (const bool declared : {true, false}) {
    const Buffer x = ints({1});
    const Recording recording =
        record({{"x", x}}, [&] { return library::reversed(stream, run("add", {x, 1}), declared); });
    constexpr int kReplays = 30;
    const Since since;
    for (int i = 0; i < kReplays; ++i) {
      EXPECT_EQ(replay(recording, {ints({i, 0})}), (Ints{1, i + 1}));
    }
    const int attempts = since.runs() - kReplays;
    EXPECT_EQ(attempts, declared ? 0 : 7);
    if (!is_simulated()) continue;
    EXPECT_EQ(SIM(violation_count)(), attempts);
    SIM(clear_violations)();
  }
}

TEST_F(Library, ACallJoinsTheCallersCaptureOrIsRefused) {
  const CallerStream callers;
  const Buffer x = ints({1, 0});
  const Recording plain = record_times();
  const Recording lookup = record_lookup();
  const Recording each_time =
      record({{"x", x}}, [&] { return library::reversed(stream, x, true); });
  Stream on = cuda_stream(callers.get());
  const Buffer y = ints({0, 0});
  const Since since;
  {
    const CallerGraph graph(callers.get(), [&] {
      EXPECT_REFUSED(RP_ERROR_STATE, "conditional node", on.replay(lookup, {x, x, y}));
      EXPECT_REFUSED(RP_ERROR_STATE, "library.reversed...each replay", on.replay(each_time, {x}));
      library::hand_over(on, y, on.replay(plain, {x, Size(3)})[0]);
    });
    for (const int value : {2, 5}) {
      on.fill(x, value);
      graph.launch();
      EXPECT_EQ(on.read<int32_t>(y), Ints(2, 3 * value + 4));
    }
    EXPECT_EQ(since.blocks_held(), 1);
  }
  EXPECT_TRUE(eventually([&] { return on.wait(), since.blocks_held() == 0; }));
}

TEST_F(Library, ReturnedMemoryLastsAsLongAsItsCaptureAndTheWorkThatUsesIt) {
  const Buffer all = ints(count_up(9));
  const Since since;
  std::vector<Buffer> outputs;
  {
    const Recording recording = record({{"x", all}}, [&] {
      const Buffer y = stream.create(RP_I32, stream.width(all));
      library::hand_over(stream, y, all);
      return run("add", {y, 1});
    });
    stream.wait();
    EXPECT_EQ(since.blocks_held(), 0);
    for (const int width : {9, 4, 9, 4}) {
      outputs.push_back(stream.replay(recording, {stream.view(all, 0, width)})[0]);
    }
    EXPECT_EQ(since.blocks_held(), 2);
  }
  EXPECT_EQ(read(outputs[2]), count_up(9, 1));
  EXPECT_EQ(read(outputs[3]), count_up(4, 1));
  check(rp_clear_caches());
  EXPECT_EQ(since.blocks_held(), 0);
}

TEST_F(Library, ReturnedMemoryIsCheckedAndReleasedAllTheSame) {
  const Buffer x = ints({1, 2});
  const Since since;
  EXPECT_REFUSED(RP_ERROR_CALL, "it returns u32",
                 library::hand_over(stream, ints({0, 0}), x, RP_U32));
  EXPECT_EQ(since.blocks_given(), 1);
  EXPECT_EQ(since.blocks_held(), 0);
}

TEST_F(Library, ReturnedMemoryMayHaveGapsAndCapturesKeepABoundedAmount) {
  // Two blocks are past the bound.
  constexpr int64_t kStride = 33 << 20;
  const Buffer all = ints({1, 2, 3});
  const Buffer x = ints({0, 0});
  Buffer wide = stream.create(RP_I32, kStride + 1);
  stream.fill(stream.view(wide, 1, 1), 9);
  const Recording recording = record({{"x", x}, {"wide", wide}}, [&] {
    library::hand_over(stream, as_strided(stream, wide, {2}, {kStride}), x);
    return wide;
  });
  stream.wait();
  const Since since;
  for (const int first : {0, 1}) {
    stream.replay(recording, {stream.view(all, first, 2), wide});
    EXPECT_EQ(read(stream.view(wide, 0, 2)), (Ints{first + 1, 9}));
    EXPECT_EQ(read(stream.view(wide, kStride, 1)), Ints{first + 2});
    EXPECT_EQ(since.blocks_held(), 1);
  }
}

using ThreadsOfLibrary = Library;

TEST_F(ThreadsOfLibrary, ReplayOneRecordingOnTheirOwnStreams) {
  const Recording recording = record_times();
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (int id = 0; id < 6; ++id) {
    threads.emplace_back([&, id] {
      Stream on = cuda_stream(nullptr, id == 5);
      std::vector<Buffer> outputs;
      for (int i = 0; i < 12; ++i) {
        outputs.push_back(on.replay(recording, {on.from_host(count_up(5 * i)), Size(id)})[0]);
        if (i == id) check(rp_clear_caches());
      }
      for (int i = 0; i < 12; ++i) {
        EXPECT_EQ(on.read<int32_t>(outputs[i]), scaled(count_up(5 * i), id, id + 1));
      }
    });
  }
}

}  // namespace
}  // namespace rp::test
