// reduce and prefix reduce along an axis.
#include <array>

#include <reprise/shapes.hpp>

#include "api/conformance.h"

namespace rp::test {
namespace {

using Box = std::array<int64_t, 3>;

// Around the edges at which either back end changes its way.
constexpr Box kBoxes[] = {{1, 0, 5},   {0, 3, 5},    {2, 3, 0},     {1, 1, 1},
                          {90, 3, 3},  {2, 700, 1},  {1, 2100, 4},  {2, 140, 70},
                          {2, 3, 300}, {3, 140, 40}, {1, 131, 257}, {50, 9, 2}};

class AlongAxes : public Fixture {
 protected:
  // The widths of the last three give the shape, so that one recording serves all shapes.
  static Arrays inputs(const Array& elements, const Box& box) {
    Arrays all = {elements};
    for (const int64_t extent : box) all.push_back({RP_U8, std::vector<Bits>(extent)});
    return all;
  }

  Buffer shaped(const Buffer& elements, const Buffers& in) {
    return reshape(stream, elements,
                   {stream.width(in[1]), stream.width(in[2]), stream.width(in[3])});
  }

  // The reduction and the scan, by the reference for one axis.
  static Arrays expected(const Reducer& by, const PrefixOptions& options, const Array& in,
                         const Box& box) {
    const int axis = (*by.axis + 3) % 3;
    int64_t outer = 1;
    int64_t inner = 1;
    for (int k = 0; k < 3; ++k) (k < axis ? outer : inner) *= k == axis ? 1 : box[k];
    const rp_type type = reference::reduce(by, {in.type}, 0).type;
    Array totals{type};
    Array scanned{type, in.elements};
    for (int64_t column = 0; column < outer * inner; ++column) {
      const int64_t top = column / inner * box[axis] * inner + column % inner;
      Array line{in.type};
      for (int64_t k = 0; k < box[axis]; ++k) line.elements.push_back(in.elements[top + k * inner]);
      totals.elements.push_back(reference::reduce(by, line, 0).elements[0]);
      line = reference::prefix_reduce(by, line, 0, options.exclusive, options.reverse);
      for (int64_t k = 0; k < box[axis]; ++k) scanned.elements[top + k * inner] = line.elements[k];
    }
    return {totals, scanned};
  }

  // Each call takes other options, and every `step`th box from another start.
  void expect_right(const Reducer& by, rp_type type, size_t step) {
    SCOPED_TRACE(testing::Message()
                 << rp_type_name(type) << ", operator " << by.op << ", axis " << *by.axis);
    const PrefixOptions options{random() % 2 == 0, random() % 2 == 0};
    const auto input = [&](const Box& box) {
      return exact_input({type, by.op}, box[0] * box[1] * box[2], random);
    };
    Conformance both(stream, inputs(input({2, 2, 2}), {2, 2, 2}), [&](const Buffers& in, Size) {
      const Buffer x = shaped(in[0], in);
      return Buffers{stream.reduce(by, x), stream.prefix_reduce(by, x, options)};
    });
    for (size_t i = random() % step; i < std::size(kBoxes); i += step) {
      SCOPED_TRACE(testing::PrintToString(kBoxes[i]));
      const Array in = input(kBoxes[i]);
      both.expect(inputs(in, kBoxes[i]), expected(by, options, in, kBoxes[i]));
    }
  }

  Random random;
};

TEST_F(AlongAxes, SumsOfEveryShape) {
  for (const int32_t axis : {0, 1, -1}) expect_right(Reducer(RP_ADD).along(axis), RP_F32, 1);
  expect_right(Reducer(RP_ADD).along(-2), RP_I32, 1);
  expect_right(Reducer(RP_ADD).along(1), RP_BOOL, 3);
  expect_right(Reducer(RP_ADD, RP_F64).along(1), RP_I16, 3);
}

TEST_F(AlongAxes, EveryTypeAndOperator) {
  for (const auto& reductions : {native_reductions(), converted_reductions()}) {
    for (const auto [type, op] : reductions) {
      expect_right(Reducer(op).along(1), type, scaled(6, 12));
    }
  }
}

TEST_F(AlongAxes, AnEmptyAxisGivesTheIdentity) {
  for (const auto& reductions : {native_reductions(), converted_reductions()}) {
    for (const auto [type, op] : reductions) {
      const Array identities{type, std::vector(3, reference::reduce(op, {type}, 0).elements[0])};
      const Buffer none = upload(stream, {type});
      const Buffer last = stream.reduce(Reducer(op).along(1), reshape(stream, none, {3, 0}));
      const Buffer first = stream.reduce(Reducer(op).along(0), reshape(stream, none, {0, 3}));
      EXPECT_TRUE(same(download(stream, last), identities)) << op;
      EXPECT_TRUE(same(download(stream, first), identities)) << op;
    }
  }
}

TEST_F(AlongAxes, FloatBitsDoNotDependOnThreadsAddressesOrFusion) {
  const Kernel& half = kernel("void half(float x, rp::Out<float> y) { y = 0.5f * x; }", "half");
  const auto sums = [&](const Buffers& in, Size) {
    Buffers all;
    for (const int32_t axis : {0, 1, 2}) {
      const Buffer halves = stream.launch(half, {shaped(in[0], in)})[0];
      all.push_back(stream.reduce(Reducer(RP_ADD).along(axis), halves));
    }
    all.push_back(stream.prefix_reduce(Reducer(RP_ADD).along(1), shaped(in[0], in)));
    return all;
  };
  Conformance again(stream, inputs(random_array(RP_F32, 8, random), {2, 2, 2}), sums);
  for (const Box& box : {Box{2, scaled(30'001, 601), 3}, Box{2, 3, 0}, Box{1, 40, 1}}) {
    const Arrays in = inputs(random_array(RP_F32, box[0] * box[1] * box[2], random), box);
    Buffers buffers;
    for (const Array& array : in) buffers.push_back(upload(stream, array));
    Arrays first;
    for (const Buffer& out : sums(buffers, 0)) first.push_back(download(stream, out));
    for (const int threads : {1, 3}) {
      const ThreadCount count(threads);
      again.expect(in, first);
    }
  }
}

TEST_F(AlongAxes, APrefixSumOfWeightsNeverDecreases) {
  constexpr int64_t kColumns = 2;
  Array weights = random_array(RP_F32, 3000 * kColumns, random);
  // Zeros show where two neighbours were rounded differently.
  for (Bits& bits : weights.elements) bits = random() % 2 == 0 ? 0 : bits & INT32_MAX;
  const Buffer x = reshape(stream, upload(stream, weights), {-1, kColumns});
  const Reducer by = Reducer(RP_ADD).along(0);
  const auto before = stream.read<float>(stream.prefix_reduce(by, x, {.exclusive = true}));
  const auto after = stream.read<float>(stream.prefix_reduce(by, x, {}, x));
  for (int64_t i = kColumns; i < weights.width(); ++i) {
    ASSERT_EQ(before[i], after[i - kColumns]) << i;
    ASSERT_LE(before[i], after[i]) << i;
  }
}

TEST_F(AlongAxes, OnlyTheTrueResultsMustFit) {
  constexpr int32_t kLarge = 2'000'000'000;
  const Reducer sum = Reducer(RP_ADD).along(0);
  const Buffer x = reshape(stream, ints({kLarge, 1, kLarge, 2, -kLarge, 3}), {3, 2});
  EXPECT_EQ(read(stream.reduce(sum, x)), (Ints{kLarge, 6}));
  EXPECT_DATA_ERROR("does not fit in i32", stream.prefix_reduce(sum, x));
  const Buffer top = slice(stream, x, 0, 0, 2);
  EXPECT_DATA_ERROR("does not fit in i32", stream.reduce(sum, top));
  EXPECT_EQ(read(stream.prefix_reduce(sum, top, {.exclusive = true})), (Ints{0, 0, kLarge, 1}));

  // The first column's product passes every float before it meets a zero.
  Ints factors(100, kLarge);
  for (size_t i = 1; i < factors.size(); i += 2) factors[i] = i < 62 ? -2 : 1;
  factors[98] = 0;
  const Reducer product = Reducer(RP_MUL).along(0);
  EXPECT_EQ(read(stream.reduce(product, reshape(stream, ints(factors), {50, 2}))),
            (Ints{0, INT32_MIN}));
  factors[99] = -1;
  EXPECT_DATA_ERROR("a product", stream.reduce(product, reshape(stream, ints(factors), {50, 2})));
}

TEST_F(AlongAxes, ResultsHaveNumPysRanks) {
  const Buffer x = reshape(stream, ints(count_up(6)), {2, 3});
  const Buffer rows = stream.reduce(Reducer(RP_ADD).along(1), x);
  const Buffer total = stream.reduce(Reducer(RP_ADD).along(-1), rows);
  EXPECT_EQ(rows.rank(), 1);
  EXPECT_EQ(total.rank(), 0);
  EXPECT_EQ(read(total), Ints{15});
  EXPECT_EQ(stream.prefix_reduce(RP_ADD, x).rank(), 1);
  EXPECT_EQ(stream.prefix_reduce(Reducer(RP_ADD).along(0), x).rank(), 2);
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "the axis is 0...rank 0",
                 stream.reduce(Reducer(RP_ADD).along(0), total));
}

TEST_F(AlongAxes, RefuseBadAxesAndDestinations) {
  const Buffer x = reshape(stream, ints(count_up(6)), {2, 3});
  const Reducer sum(RP_ADD);
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "the axis is 2...rank 2", stream.reduce(sum.along(2), x));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "the axis is -3", stream.prefix_reduce(sum.along(-3), x));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "not both", stream.reduce(sum.along(0), x, 2));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "not both",
                 stream.prefix_reduce(sum.along(0), x, {.block = 2}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 2...width 3",
                 stream.reduce(sum.along(0), x, {}, ints({0, 0})));
  EXPECT_REFUSED(
      RP_ERROR_GUARD, "(3, 2)...(2, 3)",
      stream.prefix_reduce(sum.along(0), x, {}, reshape(stream, ints(count_up(6)), {3, 2})));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps",
                 stream.reduce(sum.along(0), x, {}, select(stream, x, 0, 1)));
}

}  // namespace
}  // namespace rp::test
