#include <atomic>
#include <chrono>
#include <map>
#include <thread>

#include <nlohmann/json.hpp>
#include <reprise/profile.hpp>

#include "cache/scratch_directory.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

constexpr const char* kSource = R"(
  void twice(int x, rp::Out<int> y) { y = 2 * x; }
  void odd(int x, rp::Out<bool> y) { y = x % 2 != 0; }
  void pick(unsigned i, rp::Span<const int> x, rp::Out<int> y) { y = x[i]; }
  void spin(int rounds, unsigned& x) { while (rounds-- > 0) x = (x ^ x >> 7) * 2654435761u; }
)";

using Labels = std::vector<std::string>;

Labels labels_of(const Profile& profile) {
  Labels labels;
  for (const rp_profile_step_info& step : profile.steps()) labels.emplace_back(step.label);
  return labels;
}

class Profiling : public Fixture {
 protected:
  Buffer call(const char* name, const std::vector<Value>& args) {
    return stream.launch(kernel(kSource, name), args)[0];
  }

  // The running sum of 4 * x.
  Recording record_chain() {
    const Buffer x = ints({1, 2});
    return record({{"x", x}}, [&] {
      stream.label("unused").copy(x);
      const Buffer doubled = call("twice", {x});
      stream.label("again");
      return stream.prefix_reduce(RP_ADD, call("twice", {doubled}));
    });
  }

  nlohmann::json trace_of(const Profile& profile) {
    profile.save_trace(scratch / "trace.json");
    return nlohmann::json::parse(contents_of(scratch / "trace.json"));
  }

  ScratchDirectory scratch;
};

TEST_F(Profiling, CountsTheCallsAndBytesOfEachStep) {
  const Recording chain = record_chain();
  const Buffer narrow = ints({1, 2, 3});
  const Buffer wide = ints(count_up(100));
  const Profile result = profile([&] {
    EXPECT_EQ(replay(chain, {narrow}), (Ints{4, 12, 24}));
    EXPECT_EQ(replay(chain, {wide}).back(), 4 * 4950);
  });
  replay(chain, {wide});

  ASSERT_EQ(labels_of(result), (Labels{"launch twice + launch again", "prefix reduce"}));
  const std::vector<rp_profile_step_info> steps = result.steps();
  for (const rp_profile_step_info& step : steps) {
    EXPECT_EQ(step.device, device().name());
    EXPECT_EQ(step.recording, 1);
    EXPECT_EQ(step.calls, 2);
    EXPECT_LE(step.min_ns, step.max_ns);
    EXPECT_EQ(step.total_ns, step.min_ns + step.max_ns);
    EXPECT_EQ(step.bytes_read, 103 * 4);
    EXPECT_EQ(step.bytes_written, 103 * 4);
  }
  const rp_profile_step_info& fused = steps[0];
  EXPECT_EQ(std::vector(fused.ops, fused.ops + fused.op_count), (std::vector<uint32_t>{1, 2}));
  EXPECT_EQ(Labels(fused.op_labels, fused.op_labels + 2), (Labels{"launch twice", "launch again"}));
  EXPECT_NE(fused.unfused, nullptr);
  EXPECT_EQ(steps[1].kernel, -1);

  ASSERT_EQ(result.kernels().size(), 1);
  const rp_profile_kernel_info code = result.kernels().at(fused.kernel);
  EXPECT_STREQ(code.name, "twice x2");
  EXPECT_TRUE(code.preloaded);
  EXPECT_EQ(code.calls, 2);
  EXPECT_EQ(code.total_ns, fused.total_ns);
}

TEST_F(Profiling, BytesFollowARunTimeCount) {
  const Buffer x = ints({1, 2});
  const Recording odd_ones =
      record({{"x", x}}, [&] { return call("pick", {stream.compress(call("odd", {x})), x}); });
  const Buffer other = ints({2, 7, 4, 6, 9});
  const Profile result = profile([&] { EXPECT_EQ(replay(odd_ones, {other}), (Ints{7, 9})); });
  ASSERT_EQ(labels_of(result), (Labels{"launch odd", "compress", "launch pick"}));
  const std::vector<rp_profile_step_info> steps = result.steps();
  EXPECT_EQ(steps[1].bytes_read, 5);
  EXPECT_EQ(steps[1].bytes_written, 2 * 4);
  EXPECT_EQ(steps[2].bytes_read, 2 * 4 + 5 * 4);
  EXPECT_EQ(steps[2].bytes_written, 2 * 4);
}

TEST_F(Profiling, AFusedReductionsInputIsNoTraffic) {
  const Buffer x = ints({1, 2, 3});
  const Recording sum =
      record({{"x", x}}, [&] { return stream.reduce(RP_ADD, call("twice", {x})); });
  const Profile result = profile([&] { EXPECT_EQ(replay(sum, {x}), Ints{12}); });
  ASSERT_EQ(labels_of(result), Labels{"launch twice + reduce"});
  EXPECT_EQ(result.steps()[0].bytes_read, 3 * 4);
  EXPECT_EQ(result.steps()[0].bytes_written, 4);
}

TEST_F(Profiling, DirectOpsShareAStepByLabel) {
  const Buffer x = ints({1, 2, 3});
  const Profile result = profile([&] {
    for (const char* label : {"a", "b", "a"}) stream.label(label).copy(x);
    stream.copy(x);
  });
  ASSERT_EQ(labels_of(result), (Labels{"memcpy a", "memcpy b", "memcpy"}));
  EXPECT_EQ(result.steps()[0].recording, 0);
  EXPECT_EQ(result.steps()[0].calls, 2);
  EXPECT_EQ(result.steps()[0].bytes_written, 2 * 3 * 4);
}

TEST_F(Profiling, ARecordingIsNotMistakenForOneThatWasDestroyed) {
  const Buffer x = ints({1, 2, 3});
  const Profile result = profile([&] {
    for (int i = 0; i < 3; ++i) replay(record({{"x", x}}, [&] { return stream.copy(x); }), {x});
  });
  std::map<uint32_t, uint64_t> calls;
  for (const rp_profile_step_info& step : result.steps()) calls[step.recording] += step.calls;
  EXPECT_EQ(calls, (std::map<uint32_t, uint64_t>{{0, 3}, {1, 1}, {2, 1}, {3, 1}}));
}

TEST_F(Profiling, TimesFitWithinTheCallersClock) {
  const rp_cache_options no_disk{.struct_size = sizeof(no_disk), .directory = ""};
  check(rp_cache_configure(&no_disk));
  const Buffer x = stream.from_host(std::vector<uint32_t>{1});
  const int32_t rounds = on_cpu() ? 1'000'000 : 1000;
  const auto begin = std::chrono::steady_clock::now();
  const Profile result =
      profile([&] { stream.launch(Kernel(device(), kSource, "spin"), {rounds, x}); });
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - begin;
  check(rp_cache_configure(nullptr));

  uint64_t sum = 0;
  ASSERT_EQ(result.kernels().size(), 2);
  for (const rp_profile_kernel_info& code : result.kernels()) {
    EXPECT_STREQ(code.name, "spin");
    EXPECT_FALSE(code.preloaded);
    EXPECT_STREQ(rp_cache_result_name(code.cache), "miss: the disk cache is off");
    EXPECT_GT(code.generate_ns, 0);
    EXPECT_GT(code.compile_ns, 0);
    EXPECT_EQ(code.calls, code.signature ? 0 : 1);
    sum += code.generate_ns + code.compile_ns + code.load_ns + code.total_ns;
  }
  EXPECT_LE(sum, elapsed.count());
  // No processor does a round of three dependent instructions in a tenth of a nanosecond.
  if (on_cpu()) {
    EXPECT_GT(result.kernels()[1].total_ns, rounds / 10);
  }
}

TEST_F(Profiling, AFailedCallIsReportedAndLeftOut) {
  const Buffer x = ints({1, 2});
  const Buffer past_the_end = stream.from_host(std::vector<uint32_t>{2});
  const Profile result =
      profile([&] { EXPECT_DATA_ERROR("out of range", call("pick", {past_the_end, x})); });
  EXPECT_EQ(labels_of(result), Labels{});
}

TEST_F(Profiling, TheTraceNestsStepsInReplaysAndKeepsLabelsAsText) {
  const Recording chain = record_chain();
  const Buffer x = ints({1, 2, 3});
  const nlohmann::json trace = trace_of(profile([&] {
    replay(chain, {x});
    stream.label("\"}\\\n\xff").copy(x);
  }));
  std::map<std::string, std::pair<double, double>> spans;
  for (const nlohmann::json& event : trace["traceEvents"]) {
    if (event["ph"] != "X") continue;
    spans[event["name"]] = {event["ts"], event["ts"].get<double>() + event["dur"].get<double>()};
  }
  ASSERT_EQ(spans.size(), 4);
  EXPECT_TRUE(spans.contains("memcpy \"}\\\n\uFFFD"));
  const double edges[] = {spans.at("recording 1").first,
                          spans.at("launch twice + launch again").first,
                          spans.at("prefix reduce").first, spans.at("prefix reduce").second - 1e-6,
                          spans.at("recording 1").second};
  if (on_cpu()) {
    EXPECT_TRUE(std::ranges::is_sorted(edges));
  }
}

TEST_F(Profiling, AFullTraceStillCounts) {
  const Buffer x = ints({1});
  const rp_profile_options options{sizeof(options), 4};
  const Profile result = profile(
      [&] {
        for (int i = 0; i < 10; ++i) stream.copy(x);
      },
      &options);
  EXPECT_EQ(result.steps().at(0).calls, 10);
  EXPECT_EQ(trace_of(result)["otherData"]["dropped_events"], 6);
}

TEST_F(Profiling, CoversEveryThreadAndCanStopWhileTheyRun) {
  const Recording chain = record_chain();
  const Buffer x = ints({1, 2, 3});
  stream.wait();
  const auto work = [&] {
    Stream own = new_stream();
    for (int i = 0; i < 50; ++i) {
      ASSERT_EQ(own.read<int32_t>(own.replay(chain, {x})[0]), (Ints{4, 12, 24}));
    }
  };
  const Profile result = profile([&] { const std::jthread a(work), b(work), c(work); });
  ASSERT_EQ(result.steps().size(), 2);
  EXPECT_EQ(result.steps()[0].calls, 150);

  std::atomic<bool> done = false;
  const std::jthread worker([&] {
    for (int i = 0; i < scaled(20, 1); ++i) work();
    done = true;
  });
  while (!done) EXPECT_LE(profile([] { std::this_thread::yield(); }).steps().size(), 2);
}

TEST_F(Profiling, MisuseIsRefused) {
  rp_profile* handle = nullptr;
  EXPECT_EQ(rp_profile_stop(&handle), RP_ERROR_STATE);
  const Profile empty = profile([] {
    EXPECT_EQ(rp_profile_start(nullptr), RP_ERROR_STATE);
    EXPECT_EQ(rp_profile_stop(nullptr), RP_ERROR_ARGUMENT);
  });
  rp_profile_step_info step = RP_INIT(rp_profile_step_info);
  rp_profile_kernel_info code = RP_INIT(rp_profile_kernel_info);
  EXPECT_EQ(rp_profile_step(empty.get(), 0, &step), RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_profile_kernel(empty.get(), 0, &code), RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_profile_step(nullptr, 0, &step), RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_profile_step_count(nullptr), 0);
  EXPECT_REFUSED(RP_ERROR_FILE, "missing/trace.json: No such file",
                 empty.save_trace(scratch / "missing/trace.json"));
}

}  // namespace
}  // namespace rp::test
