// reduce and prefix reduce.
#include <algorithm>
#include <cmath>

#include "api/conformance.h"

namespace rp::test {
namespace {

struct BlockShape {
  int64_t width;
  int64_t block;
};

std::vector<BlockShape> block_shapes() {
  const int64_t large = scaled(70'001, 2'051);
  return {{0, 3},           {1, 1},
          {40, 1},          {100, 7},
          {64, 16},         {700, 33},
          {300, 300},       {300, 301},
          {300, INT64_MAX}, {scaled(5000, 600), 257},
          {large, 3},       {large, large / 2 - 5}};
}

class Reduce : public Fixture, public testing::WithParamInterface<Reduction> {
 protected:
  Array input(int64_t width) { return exact_input(GetParam(), width, random); }

  // Bit 0 is exclusive, and bit 1 reverse. Small runs share the four out among the operators.
  static std::vector<int> modes() {
    if (is_small()) return {(GetParam().type + GetParam().op) % 4};
    return {0, 1, 2, 3};
  }

  const rp_operator op = GetParam().op;
  Random random;
};

TEST_P(Reduce, Whole) {
  Conformance whole(stream, {input(5)},
                    [&](const Buffers& in, Size) { return Buffers{stream.reduce(op, in[0])}; });
  for (const int64_t width : edge_widths()) {
    const Array in = input(width);
    whole.expect({in}, {reference::reduce(op, in, 0)});
  }
}

TEST_P(Reduce, InBlocks) {
  Conformance blocks(stream, {input(5)}, [&](const Buffers& in, Size block) {
    return Buffers{stream.reduce(op, in[0], block)};
  });
  for (const auto [width, block] : block_shapes()) {
    const Array in = input(width);
    blocks.expect({in}, {reference::reduce(op, in, block)}, block);
  }
}

TEST_P(Reduce, PrefixWhole) {
  for (const int mode : modes()) {
    SCOPED_TRACE(mode);
    const PrefixOptions options{(mode & 1) != 0, (mode & 2) != 0};
    Conformance scan(stream, {input(5)}, [&](const Buffers& in, Size) {
      return Buffers{stream.prefix_reduce(op, in[0], options),
                     stream.prefix_reduce(op, in[0], options, in[0])};
    });
    for (const int64_t width : edge_widths()) {
      if (width == large_width() && mode != modes()[op % modes().size()]) continue;
      const Array in = input(width);
      const Array out = reference::prefix_reduce(op, in, 0, options.exclusive, options.reverse);
      scan.expect({in}, {out, out});
    }
  }
}

TEST_P(Reduce, PrefixInBlocks) {
  for (const int mode : modes()) {
    SCOPED_TRACE(mode);
    const bool exclusive = (mode & 1) != 0;
    const bool reverse = (mode & 2) != 0;
    Conformance scan(stream, {input(5)}, [&](const Buffers& in, Size block) {
      const PrefixOptions options{exclusive, reverse, block};
      return Buffers{stream.prefix_reduce(op, in[0], options),
                     stream.prefix_reduce(op, in[0], options, in[0])};
    });
    for (const auto [width, block] : block_shapes()) {
      const Array in = input(width);
      const Array out = reference::prefix_reduce(op, in, block, exclusive, reverse);
      scan.expect({in}, {out, out}, block);
    }
  }
}

std::string name_of(const testing::TestParamInfo<Reduction>& info) {
  constexpr const char* kNames[] = {"_add", "_mul", "_min", "_max", "_and", "_or"};
  return std::string(rp_type_name(info.param.type)) + kNames[info.param.op];
}

INSTANTIATE_TEST_SUITE_P(All, Reduce, testing::ValuesIn(native_reductions()), name_of);

using Reductions = Fixture;

TEST_F(Reductions, FloatSumsAreAccurateAndDoNotDependOnThreadsOrAddresses) {
  Random random;
  for (const rp_type type : {RP_F32, RP_F64}) {
    const Array in = random_array(type, large_width(), random);
    const auto sums = [&](const Buffers& x, Size) {
      return Buffers{stream.reduce(RP_ADD, x[0]), stream.prefix_reduce(RP_ADD, x[0]),
                     stream.reduce(RP_ADD, x[0], 1000)};
    };
    Arrays first;
    for (const Buffer& out : sums({upload(stream, in)}, 0)) first.push_back(download(stream, out));

    long double sum = 0;
    long double worst = 0;
    for (int64_t i = 0; i < in.width(); ++i) {
      sum += to_real(type, in.elements[i]);
      worst = std::max(worst, std::abs(to_real(type, first[1].elements[i]) - sum));
    }
    // Each rounding is of a sum of about sqrt(width), and they add up as a random walk.
    const double tolerance = 8 * (type == RP_F32 ? 0x1p-24 : 0x1p-53) * in.width();
    EXPECT_LE(worst, tolerance);
    EXPECT_LE(std::abs(to_real(type, first[0].elements[0]) - sum), tolerance);

    Conformance again(stream, {in.slice(0, 3)}, sums);
    for (const int threads : {1, 3}) {
      const ThreadCount count(threads);
      again.expect({in}, first);
    }
  }
}

TEST_F(Reductions, FloatMinAndMaxKeepOrIgnoreNanAndOrderZeros) {
  for (const rp_type type : {RP_F32, RP_F64}) {
    Array few{type};
    for (const double x : {0.0, -0.0, 0.0, -double{NAN}, -0.0, 0.0, double{INFINITY}}) {
      few.elements.push_back(from_real(type, x));
    }
    Random random;
    Array many = random_array(type, scaled(large_width(), 1'001), random);
    many.elements[many.width() * 2 / 3] = from_real(type, NAN);
    for (const Reducer& by :
         {Reducer(RP_MIN), Reducer(RP_MAX), Reducer(RP_MIN, {}, true), Reducer(RP_MAX, {}, true)}) {
      Conformance all(stream, {few}, [&](const Buffers& in, Size) {
        return Buffers{stream.reduce(by, in[0]), stream.reduce(by, in[0], 3),
                       stream.prefix_reduce(by, in[0])};
      });
      for (const Array& in : {few, few.slice(3, 1), many}) {
        all.expect({in}, {reference::reduce(by, in, 0), reference::reduce(by, in, 3),
                          reference::prefix_reduce(by, in, 0, false, false)});
      }
    }
  }
}

TEST_F(Reductions, OneProducerMayFeedBothMeaningsOfMax) {
  const Kernel& twice = kernel("void twice(float x, rp::Out<float> y) { y = 2 * x; }", "twice");
  const Array in{RP_F32, {from_real(RP_F32, 1), from_real(RP_F32, NAN), from_real(RP_F32, 3)}};
  Conformance both(stream, {in}, [&](const Buffers& x, Size) {
    return Buffers{stream.reduce(RP_MAX, stream.launch(twice, {x[0]})[0]),
                   stream.reduce({RP_MAX, {}, true}, stream.launch(twice, {x[0]})[0])};
  });
  both.expect({in}, {in.slice(1, 1), {RP_F32, {from_real(RP_F32, 6)}}});
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "only min and max",
                 stream.reduce({RP_ADD, {}, true}, upload(stream, in)));
}

TEST_F(Reductions, WidenToEveryTypeThatHoldsTheInputsValues) {
  Random random;
  for (const rp_type from : kAllTypes) {
    const std::vector<rp_type> wider = widenings(from);
    for (const rp_type to : kAllTypes) {
      SCOPED_TRACE(testing::Message() << rp_type_name(from) << " to " << rp_type_name(to));
      if (from == to) continue;
      const Array in = random_array(from, 301, random);
      if (std::ranges::count(wider, to) == 0) {
        EXPECT_REFUSED(RP_ERROR_TYPE, "the result",
                       stream.reduce({RP_ADD, to}, upload(stream, in)));
        continue;
      }
      // The sums of floats would depend on the order, and those of a byte may not fit.
      const Reducer by(is_float(from) || to == RP_I8 || to == RP_I16 ? RP_MAX : RP_ADD, to);
      Conformance wide(stream, {in.slice(0, 2)}, [&](const Buffers& x, Size) {
        return Buffers{stream.reduce(by, x[0]), stream.reduce(by, x[0], 1),
                       stream.prefix_reduce(by, x[0], {true, true, 100})};
      });
      wide.expect({in}, {reference::reduce(by, in, 0), reference::reduce(by, in, 1),
                         reference::prefix_reduce(by, in, 100, true, true)});
    }
  }
}

TEST_F(Reductions, SmallTypesAreComputedIn32Bits) {
  Random random;
  for (const Reduction reduction : converted_reductions()) {
    const rp_operator op = reduction.op;
    SCOPED_TRACE(testing::Message() << rp_type_name(reduction.type) << ", operator " << op);
    const PrefixOptions options{op % 2 == 0, reduction.type % 2 == 0, 70};
    Conformance small(stream, {exact_input(reduction, 2, random)}, [&](const Buffers& x, Size) {
      return Buffers{stream.reduce(op, x[0]), stream.reduce(op, x[0], 3),
                     stream.prefix_reduce(op, x[0], options, x[0])};
    });
    for (const int64_t width : {int64_t{0}, int64_t{9}, scaled(20'001, 301)}) {
      const Array in = exact_input(reduction, width, random);
      small.expect({in},
                   {reference::reduce(op, in, 0), reference::reduce(op, in, 3),
                    reference::prefix_reduce(op, in, 70, options.exclusive, options.reverse)});
    }
  }
}

TEST_F(Reductions, WidenLargeAndComputedInputs) {
  Random random;
  const Reducer by(RP_ADD, RP_I64);
  Conformance wide(stream, {{RP_I32, {1}}}, [&](const Buffers& x, Size) {
    return Buffers{stream.reduce(by, run("add", {x[0], 0})), stream.prefix_reduce(by, x[0])};
  });
  for (const int64_t width : {int64_t{0}, large_width()}) {
    const Array in = random_array(RP_I32, width, random);
    wide.expect({in},
                {reference::reduce(by, in, 0), reference::prefix_reduce(by, in, 0, false, false)});
  }
}

TEST_F(Reductions, AnyByteButZeroIsTrue) {
  const Buffer mask = upload(stream, {RP_BOOL, {2, 128, 255, 0}});
  EXPECT_EQ(download(stream, stream.reduce(RP_AND, mask, 3)).elements, (std::vector<Bits>{1, 0}));
  EXPECT_EQ(download(stream, stream.prefix_reduce(RP_AND, mask)).elements,
            (std::vector<Bits>{1, 1, 1, 0}));
  EXPECT_EQ(read(stream.reduce({RP_ADD, RP_I32}, mask)), Ints{3});
  EXPECT_TRUE(same(download(stream, stream.reduce(RP_ADD, mask)), {RP_I64, {3}}));
  EXPECT_EQ(read(stream.compress(mask)), (Ints{0, 1, 2}));
}

TEST_F(Reductions, RefuseOtherTypesAndOperators) {
  for (const rp_type type : {RP_F16, RP_BF16, RP_F32, RP_F64}) {
    const Buffer x = upload(stream, {type, {0, 0}});
    for (const rp_operator op : {RP_AND, RP_OR}) {
      EXPECT_REFUSED(RP_ERROR_TYPE, rp_type_name(type), stream.reduce(op, x));
      EXPECT_REFUSED(RP_ERROR_TYPE, rp_type_name(type), stream.prefix_reduce(op, x));
    }
  }
  EXPECT_REFUSED(RP_ERROR_TYPE, "holds bool...by add",
                 stream.reduce({RP_ADD, RP_BOOL}, upload(stream, {RP_BOOL, {1}})));
}

TEST_F(Reductions, RefuseBadBlocksAndDestinations) {
  const Buffer x = ints(count_up(6));
  EXPECT_REFUSED(RP_ERROR_GUARD, "block size is 0", stream.reduce(RP_ADD, x, 0));
  EXPECT_REFUSED(RP_ERROR_GUARD, "block size is -2",
                 stream.prefix_reduce(RP_ADD, x, {.block = -2}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 1...width 2", stream.reduce(RP_ADD, x, 4, ints({0})));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", stream.reduce(RP_ADD, x, {}, stream.view(x, 5, 1)));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps",
                 stream.prefix_reduce(RP_ADD, stream.view(x, 0, 5), {}, stream.view(x, 1, 5)));
  stream.reduce(RP_ADD, stream.view(x, 0, 5), {}, stream.view(x, 5, 1));
  EXPECT_EQ(read(x), (Ints{0, 1, 2, 3, 4, 10}));
}

}  // namespace
}  // namespace rp::test
