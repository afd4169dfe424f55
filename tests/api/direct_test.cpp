// Direct calls of one form share a plan, which must not show.
#include "support/fixture.h"

namespace rp::test {
namespace {

class Direct : public Fixture {};

TEST_F(Direct, NumbersAndWidthsChangeFromCallToCall) {
  for (int32_t k = 0; k < 5; ++k) {
    EXPECT_EQ(read(run("add", {ints(count_up(k)), k})), count_up(k, k));
    EXPECT_EQ(read(run("iota", {}, k)), count_up(k));
    EXPECT_EQ(read(stream.fill(stream.create(RP_I32, 3), Size(k))), Ints(3, k));
  }
}

TEST_F(Direct, TypesAndAttributesTellCallsApart) {
  const Buffer x = ints({2, 3, 4});
  const Buffer y = stream.from_host(std::vector<double>{0.5, 8});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(read(stream.reduce(RP_ADD, x)), Ints{9});
    EXPECT_EQ(read(stream.reduce(RP_MUL, x)), Ints{24});
    EXPECT_EQ(stream.read<double>(stream.reduce(RP_MUL, y)), std::vector<double>{4});
    EXPECT_EQ(read(stream.fill(stream.create(RP_I32, 1), -1)), Ints{-1});
    EXPECT_REFUSED(RP_ERROR_OVERFLOW, "fill: the value is 4294967295, which does not fit in i32",
                   stream.fill(stream.create(RP_I32, 1), UINT32_MAX));
  }
}

TEST_F(Direct, EachCallIsCheckedForOverlap) {
  const Buffer x = ints({1, 2, 3, 4});
  const Buffer low = stream.view(x, 0, 2);
  for (int round = 0; round < 2; ++round) {
    run("accumulate", {low, stream.view(x, 2, 2)});
    EXPECT_REFUSED(RP_ERROR_GUARD, "launch accumulate: parameter x is written but overlaps",
                   run("accumulate", {low, stream.view(x, 1, 2)}));
    run("accumulate", {low, stream.view(x, 0, 2)});
  }
  EXPECT_EQ(read(x), (Ints{4, 8, 6, 10}));
}

TEST_F(Direct, ARefusalShowsTheCallsOwnNumbers) {
  run("iota", {}, 2);
  EXPECT_REFUSED(RP_ERROR_GUARD, "launch iota: the width is -3 but cannot be negative",
                 run("iota", {}, -3));
}

TEST_F(Direct, AFaultHasTheCallsOwnLabel) {
  const Buffer x = ints({1, 2});
  const Buffer at = ints({2});
  for (const std::string label : {"first", "second", "first"}) {
    EXPECT_DATA_ERROR("launch " + label + ": an index into parameter x is out of range",
                      stream.label(label).launch(kernel("gather"), {x, at}));
  }
}

TEST_F(Direct, AFaultWhileRecordingNamesItsOwnOp) {
  const Buffer x = ints({0, 1});
  const auto gather_twice = [&] {
    const Buffer y = run("gather", {x, x});
    const Buffer at = run("add", {y, 1});
    return run("gather", {y, at});
  };
  EXPECT_REFUSED(RP_ERROR_DATA,
                 "op 2 (launch gather): an index into the result of op 0 (launch gather) is out of",
                 record({{"x", x}}, gather_twice));
}

TEST_F(Direct, ACallThatFaultsRunsOnce) {
  const Kernel bump(device(), "void f(rp::Span<const int> x, int& n) { n += 1; n += 0 * x[n]; }",
                    "f");
  const Buffer n = ints({0});
  EXPECT_DATA_ERROR("out of range", stream.launch(bump, {ints({7}), n}));
  EXPECT_LE(read(n)[0], 1);
}

TEST_F(Direct, NoStreamKeepsADestroyedKernelsCodeOrAnyMemory) {
  const Buffer x = ints(count_up(10'000));
  Stream other = new_stream();
  const rp_stats before = settled_stats();
  Kernel own(device(), "void own(int x, rp::Out<int> y) { y = 11 * x; }", "own");
  for (Stream* each : {&stream, &other}) {
    each->prefix_reduce(RP_MAX, each->launch(own, {x})[0]);
    each->wait();
  }
  EXPECT_GT(stats().live_kernels, before.live_kernels);
  own = {};
  EXPECT_EQ(stats().live_kernels, before.live_kernels);
  EXPECT_EQ(stats().live_bytes, before.live_bytes);
}

TEST_F(Direct, MoreFormsThanAStreamKeeps) {
  const Buffer x = ints({0});
  for (int32_t k = 0; k < 1200; ++k)
    stream.label(std::to_string(k % 600)).launch(kernel("accumulate"), {k, x});
  EXPECT_EQ(read(x), Ints{1199 * 600});
}

class ByName : public Fixture {
 protected:
  Buffer issue(const char* op, const std::vector<int64_t>& attributes,
               const std::vector<rp_value>& args) {
    rp_buffer* result = nullptr;
    check(rp_issue(stream.get(), op, attributes.data(), attributes.size(), args.data(), args.size(),
                   &result));
    return Buffer(result);
  }

  const Buffer x = ints({1, 2, 3, 4});
  const rp_value in = rp_value_buffer(x.get());
  rp_buffer* made = nullptr;
  const rp_value out = rp_value_new(&made);
};

TEST_F(ByName, AttributesComeInTheirDeclaredOrder) {
  EXPECT_EQ(issue("reduce", {RP_MUL, 0, 0}, {out, in, {}}).get(), nullptr);
  EXPECT_EQ(read(Buffer(made)), Ints{24});
  issue("prefix reduce", {RP_ADD, 0, 1, RP_I64, 1, 0}, {out, in, rp_value_size(Size(3).get())});
  EXPECT_EQ(stream.read<int64_t>(Buffer(made)), (std::vector<int64_t>{0, 1, 3, 0}));
}

TEST_F(ByName, AResultOfTheOpsOwn) {
  const Buffer mask = run("above", {x, 2});
  EXPECT_EQ(read(issue("compress", {}, {rp_value_buffer(mask.get())})), (Ints{2, 3}));
}

TEST_F(ByName, OtherOpsAreRefused) {
  for (const char* op : {"", "sum", "launch", "aggregate", "memcpy from host", "size from element",
                         "begin loop", "test", "end loop", "if", "else", "end if"}) {
    EXPECT_REFUSED(RP_ERROR_ARGUMENT, "no op that can be issued by name", issue(op, {}, {in}));
  }
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "op is null", issue(nullptr, {}, {}));
}

TEST_F(ByName, BadAttributesAndArgumentsAreRefused) {
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "reduce: the attribute type is missing",
                 issue("reduce", {RP_ADD, 0, 1}, {out, in, {}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "operator is 6 but must be from 0 to 5",
                 issue("reduce", {6, 0, 0}, {out, in, {}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "too many attributes", issue("memcpy", {0}, {out, in}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "takes 2 arguments but was given 3",
                 issue("memcpy", {}, {out, in, in}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "takes 2 arguments but was given 1",
                 issue("memcpy", {}, {out}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "the source is not a buffer", issue("memcpy", {}, {out, {}}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "the source is not a buffer", issue("memcpy", {}, {in, out}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "the source must be a buffer but is a scalar",
                 issue("memcpy", {}, {out, rp_value_i32(1)}));
  EXPECT_EQ(made, nullptr);
}

}  // namespace
}  // namespace rp::test
