// How a launch takes its arguments: kinds, types, widths, overlap and bounds.
#include "api/conformance.h"

namespace rp::test {
namespace {

class Launch : public Fixture {
 protected:
  Random random;
};

TEST_F(Launch, TakesEveryKindOfParameterInEveryType) {
  constexpr const char* kSource = R"(
    template <class T>
    void shuffle(rp::Index i, T x, T scalar, T& kept, rp::Out<T> out, rp::Span<const T> from,
                 rp::Span<T> to) {
      to[to.size() - 1 - i] = kept;
      kept = i % 2 == 0 ? x : scalar;
      out = from[i / 2];
    })";
  for (const rp_type type : kAllTypes) {
    SCOPED_TRACE(rp_type_name(type));
    const Kernel& shuffle = kernel(kSource, std::string("shuffle<") + spelling(type) + ">");
    const Bits scalar = from_integer(type, -7);
    const auto inputs = [&](int64_t width) {
      return Arrays{random_array(type, width, random), random_array(type, width, random)};
    };
    Conformance launch(stream, inputs(5), [&](const Buffers& in, Size) {
      const Buffer to = stream.create(type, stream.width(in[0]));
      const Buffers out =
          stream.launch(shuffle, {in[0], rp_value_scalar(type, &scalar), in[1], in[0], to});
      return Buffers{in[1], out[0], to};
    });
    for (const int64_t width : edge_widths()) {
      const Arrays in = inputs(width);
      Arrays expected(3, in[0]);
      for (int64_t i = 0; i < width; ++i) {
        if (i % 2 != 0) expected[0].elements[i] = scalar;
        expected[1].elements[i] = in[0].elements[i / 2];
        expected[2].elements[width - 1 - i] = in[1].elements[i];
      }
      launch.expect(in, expected);
    }
  }
}

TEST_F(Launch, BroadcastsEitherOperandAtEveryWidth) {
  const auto array = [&](int64_t width) { return random_array(RP_U32, width, random); };
  const Kernel& blend =
      kernel("void blend(uint32_t a, uint32_t b, rp::Out<uint32_t> c) { c = 3 * a - b; }", "blend");
  Conformance launch(stream, {array(1), array(1)},
                     [&](const Buffers& in, Size) { return stream.launch(blend, {in[0], in[1]}); });
  for (const int64_t width : edge_widths()) {
    for (const int single : {0, 1}) {
      const Arrays in = {array(single == 0 ? 1 : width), array(single == 1 ? 1 : width)};
      Array out{RP_U32};
      for (int64_t i = 0; i < width; ++i) {
        out.elements.push_back(static_cast<uint32_t>(3 * in[0].elements[single == 0 ? 0 : i] -
                                                     in[1].elements[single == 1 ? 0 : i]));
      }
      launch.expect(in, {out});
    }
  }
}

TEST_F(Launch, DescribesItsParameters) {
  const Kernel& all = kernel(R"(
    struct S { float x; };
    void all(const double& a, rp::Index, uint8_t& b, rp::Out<bool> c, rp::Span<const rp::half> d,
             rp::Span<long long> e, const S& s, char f, size_t g) {})",
                             "all");
  const std::vector<std::pair<rp_param_kind, rp_type>> expected = {
      {RP_PARAM_VALUE, RP_F64}, {RP_PARAM_IN_OUT, RP_U8},        {RP_PARAM_OUT, RP_BOOL},
      {RP_PARAM_SPAN, RP_F16},  {RP_PARAM_MUTABLE_SPAN, RP_I64}, {RP_PARAM_STRUCT, RP_U8},
      {RP_PARAM_VALUE, RP_I8},  {RP_PARAM_VALUE, RP_U64}};
  ASSERT_EQ(rp_kernel_param_count(all.get()), expected.size());
  rp_param_info info = RP_INIT(rp_param_info);
  for (size_t i = 0; i < expected.size(); ++i) {
    check(rp_kernel_param(all.get(), i, &info));
    EXPECT_EQ(std::pair(info.kind, info.type), expected[i]) << i;
  }
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "", check(rp_kernel_param(all.get(), expected.size(), &info)));

  const Buffers out =
      stream.launch(all, {1.0, upload(stream, {RP_U8, {1, 2}}), upload(stream, {RP_F16}),
                          upload(stream, {RP_I64}), stream.aggregate(4, {}), int8_t{1}, Size(1)});
  EXPECT_EQ(stream.read<bool>(out[0]), (std::vector{false, false}));
}

TEST_F(Launch, TakesItsWidthFromTheOptionsOrTheBuffers) {
  EXPECT_EQ(read(run("add", {1, 2}, 3)), (Ints{3, 3, 3}));
  EXPECT_EQ(read(run("add", {ints({1}), 2}, 2)), (Ints{3, 3}));
  EXPECT_EQ(read(run("add", {ints({1}), 2}, 0)), Ints{});
  const Buffer out = ints({0, 0});
  run("add", {ints({1}), 2, out});
  EXPECT_EQ(read(out), (Ints{3, 3}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "launch add...width", run("add", {1, 2}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "-1", run("add", {1, 2}, -1));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 2...width 3", run("add", {out, 2}, 3));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "", run("add", {1, 2}, INT64_MAX));
}

TEST_F(Launch, AWrittenBufferDoesNotBroadcast) {
  const Buffer one = ints({5});
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 2...width 1", run("accumulate", {ints({1, 2}), one}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 1...width 2", run("add", {1, 2, one}, 2));
  EXPECT_EQ(read(one), Ints{5});
}

TEST_F(Launch, RefusesArgumentsOfTheWrongKindOrType) {
  const Buffer x = ints({1});
  const Buffer floats = stream.from_host<float>({1});
  rp_buffer* made = nullptr;
  EXPECT_REFUSED(RP_ERROR_TYPE, "launch add...parameter b...i32...f32", run("add", {x, floats}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter b...i32...f64", run("add", {x, 0.5}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter x...buffer", run("accumulate", {x, 1}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter x...buffer", run("gather", {1, x}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter x", run("accumulate", {x, rp_value_new(&made)}));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "parameter b...2147483648...i32",
                 run("add", {x, Size(int64_t{1} << 31)}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "takes 2 arguments but was given 1", run("accumulate", {x}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "takes 2 arguments but was given 3",
                 run("accumulate", {1, x, 1}));
  EXPECT_EQ(made, nullptr);
}

TEST_F(Launch, AWrongCountOfArgumentsIsTheCallersOwn) {
  const Kernel& two =
      kernel("void two(int a, rp::Out<int> y, rp::Out<int> z) { y = a; z = a; }", "two");
  const Buffer x = ints({1});
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "takes 3 arguments but was given 2",
                 stream.launch(two, {x, x}));
}

TEST_F(Launch, WritesInPlaceOverTheVerySameRange) {
  const Buffer x = ints(count_up(large_width()));
  run("add", {x, stream.view(x, 0, large_width()), x});
  run("accumulate", {x, x});
  Ints expected = count_up(large_width());
  for (int32_t& value : expected) value *= 4;
  EXPECT_TRUE(read(x) == expected);
}

TEST_F(Launch, RefusesAnyOtherOverlapWithWhatItWrites) {
  const Buffer x = ints({1, 2, 3, 4});
  const auto part = [&](int64_t offset, int64_t width) { return stream.view(x, offset, width); };
  const Kernel& both = kernel("void both(int& a, int& b) { a = 1; b = 2; }", "both");
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", run("accumulate", {part(0, 3), part(1, 3)}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", run("accumulate", {part(0, 1), x}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", run("rotate", {x, x}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", run("scatter", {x, 0, part(3, 1)}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", stream.launch(both, {x, x}));
  run("accumulate", {part(0, 2), part(2, 2)});
  run("rotate", {part(2, 2), part(0, 2)});
  EXPECT_EQ(read(x), (Ints{6, 4, 4, 6}));
}

TEST_F(Launch, SeesOverlapBetweenWrappedBuffers) {
  const Buffer owner = ints({1, 2, 3});
  void* data = nullptr;
  check(rp_buffer_data(stream.get(), owner.get(), &data));
  const auto wrap = [&](int offset) {
    return Buffer::wrap(device(), static_cast<int32_t*>(data) + offset, 2);
  };
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", run("accumulate", {wrap(0), wrap(1)}));
  run("accumulate", {wrap(1), wrap(1)});
  stream.copy(wrap(0), wrap(1));
  EXPECT_EQ(read(owner), (Ints{1, 1, 4}));
}

TEST_F(Launch, ABadIndexFailsAndTouchesNothing) {
  const Buffer room = ints({1, 2, 3, 4});
  const Buffer x = stream.view(room, 1, 2);
  for (const int32_t bad : {-1, 2, INT32_MAX, INT32_MIN}) {
    Ints at(bad == 2 ? large_width() : 40);
    at[at.size() - 3] = bad;
    EXPECT_DATA_ERROR("launch gather...out of range", run("gather", {x, ints(at)}));
    EXPECT_DATA_ERROR("launch scatter...out of range", run("scatter", {x, bad, 9}, 40));
    EXPECT_DATA_ERROR("out of range", run("scatter_add", {x, bad, 9}, 40));
  }
  EXPECT_DATA_ERROR("out of range", run("gather", {ints({}), 0}, 1));
  EXPECT_EQ(read(room), (Ints{1, 2, 3, 4}));
}

TEST_F(Launch, ABadIndexNamesTheOpAndTheBufferEvenWhenFusedOrUnused) {
  const Buffer a = ints({0, 1});
  const Buffer b = ints({0, 1});
  const Recording f = record({{"a", a}, {"b", b}}, [&] {
    const Buffer at = run("iota", {}, 2);
    const Buffer first = stream.label("first").launch(kernel("gather"), {a, at})[0];
    stream.label("second").launch(kernel("gather"), {b, first});
    return first;
  });
  EXPECT_DATA_ERROR("op 1 (launch first): an index into a", stream.replay(f, {ints({0}), b}));
  EXPECT_DATA_ERROR("op 2 (launch second): an index into b", stream.replay(f, {ints({0, 2}), b}));
  EXPECT_EQ(replay(f, {ints({1, 0}), b}), (Ints{1, 0}));
}

TEST_F(Launch, UncheckedKernelsGiveTheSameResults) {
  const Kernel unchecked(device(), "void f(rp::Span<const int> x, int i, int& y) { y = x[i]; }",
                         "f", {.unchecked = true});
  const Buffer y = ints({0, 0});
  stream.launch(unchecked, {ints({5, 6, 7}), ints({2, 0}), y});
  EXPECT_EQ(read(y), (Ints{7, 5}));
}

TEST_F(Launch, AReducedScalarGivesAnIndexedKernelNoWidth) {
  const Kernel& share = kernel(
      "void f(rp::Index i, rp::Span<const int> x, int total, rp::Out<int> y) { y = total - x[i]; }",
      "f");
  const Buffer x = ints({1, 2, 3});
  const Buffer total = stream.reduce(RP_ADD, x);
  const Recording doubled =
      record({{"x", x}}, [&] { return run("mul", {stream.reduce(RP_ADD, x), 2}); });
  for (const Buffer& scalar : {total, run("add", {total, total}), stream.replay(doubled, {x})[0]}) {
    EXPECT_REFUSED(RP_ERROR_ARGUMENT, "launch f...rp::Index...reduced scalar...width=",
                   stream.launch(share, {x, scalar}));
  }
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "width must be given", record({{"x", x}}, [&] {
                   return stream.launch(share, {x, stream.reduce(RP_ADD, x)})[0];
                 }));
  stream = new_stream();

  // A view has a width of its own, also beside the value that it views.
  const Kernel& number = kernel("void g(rp::Index i, int x, rp::Out<int> y) { y = x + i; }", "g");
  const Buffer sum = stream.reduce(RP_ADD, x);
  stream.launch(number, {sum, stream.view(sum, 0, 1)});
  EXPECT_EQ(read(sum), Ints{6});

  // A replay agrees with the direct run, whatever it was recorded on.
  const Buffer array = ints({6, 6, 6});
  const Recording halved = record({{"n", array}}, [&] { return run("quotient", {array, 2}); });
  const Recording shared = record({{"x", x}, {"n", array}}, [&] {
    return stream.launch(share, {x, run("add", {array, 0})})[0];
  });
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "op 1 (launch f)...width must be given",
                 stream.replay(shared, {x, stream.replay(halved, {total})[0]}));
  EXPECT_EQ(replay(shared, {x, stream.replay(halved, {ints({6})})[0]}), Ints{2});

  EXPECT_EQ(read(stream.launch(share, {x, total}, 3)[0]), (Ints{5, 4, 3}));
  EXPECT_EQ(read(stream.launch(share, {x, total}, 1)[0]), Ints{5});
  const Buffer y = ints({0, 0});
  stream.launch(share, {x, total, y});
  EXPECT_EQ(read(y), (Ints{5, 4}));
  // These are arrays that happen to have one element.
  EXPECT_EQ(read(stream.launch(share, {x, ints({6})})[0]), Ints{5});
  EXPECT_EQ(read(stream.launch(share, {x, run("add", {total, ints({1})})})[0]), Ints{6});
  EXPECT_EQ(read(stream.launch(share, {x, stream.reduce(RP_ADD, x, 3)})[0]), Ints{5});
}

TEST_F(Launch, TakesManyParameters) {
  std::string parameters;
  std::string sum;
  std::vector<Value> args;
  const Buffer x = ints({1, 2});
  for (int i = 0; i < 127; ++i) {
    parameters += "int p" + std::to_string(i) + ", ";
    sum += "+p" + std::to_string(i);
    args.push_back(i % 8 == 0 ? Value(x) : Value(1));
  }
  const auto source = [&](const std::string& extra) {
    return "void f(" + parameters + extra + "rp::Out<int> out) { out = " + sum + "; }";
  };
  EXPECT_EQ(read(stream.launch(Kernel(device(), source(""), "f"), args)[0]), (Ints{127, 143}));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "128 parameters", Kernel(device(), source("int, "), "f"));
}

}  // namespace
}  // namespace rp::test
