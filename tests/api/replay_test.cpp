// Replay: its inputs, contexts and supplied outputs, and the dry run.
#include "support/array.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

class Replay : public Fixture {
 protected:
  // Outputs: the prefix sums of x + k, and the indices at which they are above 5.
  Recording record_scan() {
    const Buffer x = ints({1});
    const Value k = stream.freeze_start({{"x", x}, {"k", 0}})[1];
    const Buffer sums = stream.prefix_reduce(RP_ADD, run("add", {x, k}));
    return stream.freeze_stop({{"sums", sums}, {"big", stream.compress(run("above", {sums, 5}))}});
  }

  static void* address(Stream& on, const Buffer& buffer) {
    void* data = nullptr;
    check(rp_buffer_data(on.get(), buffer.get(), &data));
    return data;
  }

  const Recording scan = record_scan();
};

TEST_F(Replay, NewWidthsAddressesAndScalarsCompileNothing) {
  const uint64_t compiles = stats().compiles;
  for (const int64_t width : edge_widths()) {
    EXPECT_TRUE(replay(scan, {ints(Ints(width, 3)), -2}) == count_up(width, 1));
  }
  EXPECT_EQ(stats().compiles, compiles);
}

TEST_F(Replay, RefusesInputsThatDoNotMatch) {
  const Buffer x = ints({1});
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "2 inputs...1", stream.replay(scan, {x}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "2 inputs...3", stream.replay(scan, {x, 1, 1}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "x holds u32...i32",
                 stream.replay(scan, {stream.from_host<uint32_t>({1}), 1}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "x must be a buffer", stream.replay(scan, {1, 1}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "x must be a buffer", stream.replay(scan, {width(1), 1}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "k must be a scalar", stream.replay(scan, {x, x}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "k must be a scalar", stream.replay(scan, {x, Size(1)}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "k is f32...i32", stream.replay(scan, {x, 1.0f}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "x is a null", stream.replay(scan, {Buffer(), 1}));
}

TEST_F(Replay, ChecksEveryGuardBeforeItWritesAnything) {
  const Buffer x = ints({1});
  const Buffer y = ints({1});
  const Recording f = record({{"x", x}, {"y", y}}, [&] {
    run("accumulate", {1, x});
    return stream.copy(x, y);
  });
  const Buffer z = ints({5, 6});
  EXPECT_REFUSED(RP_ERROR_GUARD, "op 1 (memcpy): y has width 1", stream.replay(f, {z, y}));
  EXPECT_EQ(read(z), (Ints{5, 6}));
}

TEST_F(Replay, RunsOnAnotherStreamAfterTheFirstIsGone) {
  stream = new_stream();
  EXPECT_EQ(replay(scan, {ints({1, 2}), 1}), (Ints{2, 5}));
}

TEST_F(Replay, QueuedReplaysEachKeepTheirOwnArguments) {
  std::vector<std::vector<Buffer>> results;
  results.reserve(40);
  for (int i = 0; i < 40; ++i) results.push_back(stream.replay(scan, {ints(Ints(i % 9)), i}));
  for (int i = 0; i < 40; ++i) {
    Ints sums;
    Ints big;
    for (int j = 0; j < i % 9; ++j) {
      sums.push_back(i * (j + 1));
      if (sums.back() > 5) big.push_back(j);
    }
    EXPECT_EQ(read(results[i][0]), sums);
    EXPECT_EQ(read(results[i][1]), big);
  }
}

TEST_F(Replay, AContextServesAnyWidthAndStream) {
  Context context = scan.create_context();
  Stream other = new_stream();
  for (const int64_t width : {int64_t{3}, large_width(), int64_t{0}, int64_t{70}}) {
    for (Stream* on : {&stream, &other}) {
      const Buffer x = on->from_host(Ints(width));
      const Buffer sums = on->replay(scan, {x, 1}, {.context = &context})[0];
      EXPECT_TRUE(on->read<int32_t>(sums) == count_up(width, 1));
    }
  }
}

TEST_F(Replay, AContextSurvivesErrorsAndBelongsToOneRecording) {
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] { return run("gather", {x, stream.copy(x)}); });
  Context context = f.create_context();
  const ReplayOptions options{.context = &context};
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "context", stream.replay(scan, {x, 1}, options));
  EXPECT_REFUSED(RP_ERROR_TYPE, "", stream.replay(f, {1}, options));
  EXPECT_DATA_ERROR("out of range", stream.replay(f, {ints({1})}, options));
  EXPECT_EQ(read(stream.replay(f, {ints({1, 0})}, options)[0]), (Ints{0, 1}));
}

TEST_F(Replay, ADataErrorIsReportedOnce) {
  EXPECT_DATA_ERROR("", run("gather", {ints({1}), 1}, 1));
  stream.wait();
  EXPECT_EQ(replay(scan, {ints({1}), 1}), Ints{2});
}

TEST_F(Replay, WritesSuppliedOutputs) {
  const Buffer sums = ints({0, 0, 0});
  const Buffer big = stream.from_host<uint32_t>({9, 9, 9, 9});
  const std::vector<Buffer> out = stream.replay(scan, {ints({1, 2, 3}), 1}, {.into = {sums, big}});
  EXPECT_EQ(read(sums), (Ints{2, 5, 9}));
  EXPECT_EQ(read(out[1]), Ints{2});
  EXPECT_EQ(read(big)[3], 9);
  EXPECT_EQ(address(stream, out[0]), address(stream, sums));
  EXPECT_EQ(address(stream, out[1]), address(stream, big));
  EXPECT_EQ(read(stream.replay(scan, {ints({6, 0, 0}), 0}, {.into = {{}, big}})[0]), Ints(3, 6));
  EXPECT_EQ(read(sums), (Ints{2, 5, 9}));
}

TEST_F(Replay, CopiesToSuppliedOutputsThatAreInputsViewsOrRepeats) {
  const Buffer x = ints({1, 2});
  stream.freeze_start({{"x", x}});
  const Buffer y = run("add", {x, 10});
  const Buffer big = stream.compress(run("above", {x, 1}));
  const Recording f = stream.freeze_stop({{"x", x},
                                          {"y", y},
                                          {"again", y},
                                          {"head", stream.view(y, 0, 1)},
                                          {"some", stream.view(y, 0, stream.width(big))}});
  const std::vector<Buffer> into = {ints(Ints(3)), ints(Ints(3)), ints(Ints(3)), ints(Ints(1)),
                                    ints(Ints(3))};
  const std::vector<Buffer> out = stream.replay(f, {ints({1, 2, 3})}, {.into = into});
  const std::vector<Ints> expected = {{1, 2, 3}, {11, 12, 13}, {11, 12, 13}, {11}, {11, 12}};
  for (size_t i = 0; i < out.size(); ++i) {
    EXPECT_EQ(read(out[i]), expected[i]);
    EXPECT_EQ(address(stream, out[i]), address(stream, into[i]));
  }
}

TEST_F(Replay, RefusesUnfitSuppliedOutputs) {
  const Buffer x = ints({1, 2});
  const auto into = [&](const Buffer& sums, const Buffer& big) {
    stream.replay(scan, {x, 0}, {.into = {sums, big}});
  };
  EXPECT_REFUSED(RP_ERROR_GUARD, "sums has width 3 but must have 2", into(ints(Ints(3)), {}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "big has width 1...at least 2",
                 into({}, stream.create(RP_U32, 1)));
  EXPECT_REFUSED(RP_ERROR_TYPE, "big holds i32", into({}, ints(Ints(2))));
  EXPECT_REFUSED(RP_ERROR_GUARD, "sums is written but overlaps x", into(x, {}));
  EXPECT_EQ(read(x), (Ints{1, 2}));

  stream.freeze_start({{"x", x}});
  const Recording two = stream.freeze_stop({{"a", stream.copy(x)}, {"b", stream.copy(x)}});
  const Buffer room = ints(Ints(3));
  EXPECT_REFUSED(
      RP_ERROR_GUARD, "overlaps",
      stream.replay(two, {x}, {.into = {stream.view(room, 0, 2), stream.view(room, 1, 2)}}));

  // The outputs would overwrite the list of supplied buffers before it has been used.
  rp_buffer* both[2] = {};
  const rp_value input = rp_value_buffer(x.get());
  const rp_replay_options options{.struct_size = sizeof(options), .into = both};
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "different arrays",
                 check(rp_freeze_replay(stream.get(), two.get(), &input, 1, both, 2, &options)));
}

TEST_F(Replay, ADryRunReportsWidthsAndBytesWithoutDoingAnything) {
  const rp_stats before = settled_stats();
  const int64_t n = 1'000'000'000;
  const DryRun dry = scan.dry_run({width(n), 1});
  EXPECT_EQ(dry.output_widths, (std::vector{n, n}));
  EXPECT_EQ(dry.report.input_bytes, 4u * n);
  EXPECT_EQ(dry.report.output_bytes, 8u * n);
  EXPECT_EQ(dry.report.constant_bytes, 0u);
  EXPECT_GE(dry.report.scratch_bytes, 4u * n);
  EXPECT_LE(dry.report.scratch_bytes, 6u * n);
  EXPECT_EQ(stats().allocations, before.allocations);
  EXPECT_EQ(stats().compiles, before.compiles);
  EXPECT_EQ(scan.dry_run({ints({1, 2}), 1}).output_widths, (std::vector<int64_t>{2, 2}));
}

TEST_F(Replay, ADryRunRefusesWhatAReplayWould) {
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "x...negative", scan.dry_run({width(-1), 1}));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "", scan.dry_run({width(INT64_MAX), 1}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "compress...4294967296", scan.dry_run({width(1LL << 32), 1}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "k", scan.dry_run({width(1), width(1)}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "tpu", scan.dry_run({width(1), 1}, "tpu"));
  EXPECT_EQ(scan.dry_run({width(4), 1}, "cpu").output_widths[0], 4);
  const rp_value inputs[] = {rp_value_width(1), rp_value_i32(1)};
  EXPECT_EQ(rp_freeze_dry_run(scan.get(), inputs, 2, nullptr, 0, nullptr, nullptr), RP_OK);
}

}  // namespace
}  // namespace rp::test
