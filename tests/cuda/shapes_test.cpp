// The edges of the kernels' own tiles, pieces and passes, against the references.
#include <algorithm>
#include <cmath>

#include "cuda/shapes.h"

namespace rp::test {
namespace {

// Past the width at which a launch uses tiles.
int64_t tiled_width() { return is_simulated() ? 20'011 : 3'000'017; }

TEST_F(Shapes, TilesTakeAnyAlignmentBroadcastAndType) {
  const Kernel& mix = kernel(
      "void mix(rp::Index i, int8_t a, int64_t b, bool c, int& d, rp::Out<rp::half> e) {"
      "  d = c ? int(a + b + d + i) : a; e = a; }",
      "mix");
  const int64_t width = tiled_width();
  for (const int offset : {0, 1, 2}) {
    const Array a = random_array(RP_I8, width, random);
    const Array b = random_array(RP_I32, offset == 2 ? 1 : width, random);
    const Array c = random_array(RP_BOOL, width, random);
    Array d = random_array(RP_I32, width, random);
    const Buffer changed = shifted(d, offset);
    const Buffer halves = stream.launch(
        mix,
        {shifted(a, offset), shifted({RP_I64, b.elements}, offset), shifted(c, 0), changed})[0];
    Array e{RP_F16, a.elements};
    for (int64_t i = 0; i < width; ++i) {
      const int64_t small = to_integer(RP_I8, a.elements[i]);
      const Bits sum = small + b.elements[i % b.width()] + d.elements[i] + i;
      d.elements[i] = static_cast<uint32_t>(c.elements[i] != 0 ? sum : small);
      e.elements[i] = from_real(RP_F16, static_cast<double>(small));
    }
    EXPECT_TRUE(holds(changed, d)) << offset;
    EXPECT_TRUE(holds(halves, e)) << offset;
  }
}

TEST_F(Shapes, CopiesAndFillsTakeAnyAlignmentAndOverlap) {
  const int64_t width = 8 * tiled_width();
  Array expected = random_array(RP_U8, width + 64, random);
  const Buffer all = upload(stream, expected);
  const auto at = [&](int64_t i) { return expected.elements.begin() + i; };
  for (const auto& [to, from] : {std::pair(3, 19), {21, 1}, {0, 1}, {5, 5}}) {
    stream.copy(stream.view(all, from, width), stream.view(all, to, width));
    std::ranges::copy(expected.slice(from, width).elements, at(to));
    stream.fill(stream.view(all, to + 7, 41 * from), from);
    std::fill_n(at(to + 7), 41 * from, from);
  }
  EXPECT_TRUE(holds(all, expected));
}

TEST_F(Shapes, EveryGroupSizeAndSplitOfReduceAndScan) {
  const Array in = random_array(RP_U32, 2'503, random);
  int variant = 0;
  for (const int64_t block :
       {0, 1, 3, 8, 9, 16, 17, 33, 100, 128, 129, 256, 257, 700, 2502, 9999}) {
    const std::optional<Size> size = block == 0 ? std::nullopt : std::optional<Size>(block);
    const Buffer x = shifted(in, variant++ % 3);
    EXPECT_TRUE(holds(stream.reduce(RP_ADD, x, size), reference::reduce(RP_ADD, in, block)))
        << block;
    for (const int mode : {0, 1, 2, 3}) {
      EXPECT_TRUE(holds(stream.prefix_reduce(RP_ADD, x, {mode % 2 == 1, mode / 2 == 1, size}),
                        reference::prefix_reduce(RP_ADD, in, block, mode % 2 == 1, mode / 2 == 1)))
          << "block " << block << ", mode " << mode;
    }
  }
}

// Pieces grow past one tile only from here on.
TEST_F(Wide, PiecesOfSeveralTiles) {
  const Array in = random_array(RP_U32, 16384 * 256 + 777, random);
  const Buffer x = upload(stream, in);
  EXPECT_TRUE(holds(stream.reduce(RP_ADD, x), reference::reduce(RP_ADD, in, 0)));
  EXPECT_TRUE(holds(stream.reduce(RP_ADD, x, 513), reference::reduce(RP_ADD, in, 513)));
  EXPECT_TRUE(holds(stream.prefix_reduce(RP_ADD, x, {.exclusive = true, .reverse = true}, x),
                    reference::prefix_reduce(RP_ADD, in, 0, true, true)));
  const Array mask = random_array(RP_BOOL, 16384 * 512 + 777, random);
  EXPECT_TRUE(holds(stream.compress(shifted(mask, 5)), reference::compress(mask)));
}

TEST_F(Shapes, APrefixSumOfWeightsIsAValidCdf) {
  std::vector<float> weights(70'001);
  for (float& weight : weights) {
    weight =
        std::ldexp(static_cast<float>(random() % 2 * (random() % 999)), int(random() % 41) - 20);
  }
  const Buffer x = stream.from_host(weights);
  const auto inclusive = stream.read<float>(stream.prefix_reduce(RP_ADD, x));
  const auto exclusive = stream.read<float>(stream.prefix_reduce(RP_ADD, x, {.exclusive = true}));
  EXPECT_TRUE(std::ranges::is_sorted(inclusive));
  EXPECT_TRUE(std::equal(exclusive.begin() + 1, exclusive.end(), inclusive.begin()));
}

TEST_F(Shapes, AFloatSumHasTheSameBitsFusedShiftedAndUnderABound) {
  const Kernel& square = kernel("void f(float x, rp::Out<float> y) { y = x * x + x; }", "f");
  const Buffer count = ints({1});
  const Array in = random_array(RP_F32, 30'011, random);
  const Buffer x = upload(stream, in);
  const auto sum_of_first = [&](Size width) {
    return stream.reduce(RP_ADD, stream.launch(square, {stream.view(x, 0, width)})[0]);
  };
  const Recording recording = record({{"x", x}, {"count", count}}, [&] {
    return sum_of_first(stream.size_from_element(count, 0, stream.width(x)));
  });
  for (const int32_t width : {0, 7, 250, 256, 1001, 30'011}) {
    EXPECT_TRUE(holds(stream.replay(recording, {shifted(in, 1), ints({width})})[0],
                      download(stream, sum_of_first(width))))
        << width;
  }
}

TEST_F(Shapes, CompressTakesEveryAlignmentAndAnyTrueByte) {
  for (int offset = 0; offset < 16; ++offset) {
    Array mask{RP_BOOL, std::vector<Bits>(offset * 75)};
    for (Bits& entry : mask.elements) entry = random() % 3 == 0 ? 0 : 1 << random() % 8;
    EXPECT_TRUE(holds(stream.compress(shifted(mask, offset)), reference::compress(mask))) << offset;
  }
}

TEST_F(Shapes, OneMkpermGraphServesEveryNumberOfPasses) {
  const Buffer first = ints({0});
  const std::vector<Value> in = stream.freeze_start({{"keys", first}, {"buckets", Size(1)}});
  const Permutation groups = stream.mkperm(first, stream.size(in[1]));
  const Recording recording =
      stream.freeze_stop({{"indices", groups.indices}, {"offsets", groups.offsets}});
  for (const int64_t buckets : {1, 2, 255, 256, 257, 65'536, 65'537}) {
    Array keys{RP_I32, std::vector<Bits>(tiled_width())};
    for (Bits& key : keys.elements) key = random() % 4 == 0 ? buckets - 1 : random() % buckets;
    const auto out = stream.replay(recording, {shifted(keys, buckets % 2), Size(buckets)});
    const auto [indices, offsets] = reference::mkperm(keys, buckets);
    EXPECT_TRUE(holds(out[0], indices)) << buckets;
    EXPECT_TRUE(holds(out[1], offsets)) << buckets;
  }

  Ints keys(tiled_width());
  keys[13'000] = -5;
  keys[13'001] = keys.back() = 400;
  EXPECT_DATA_ERROR("the key -5 but the bucket count is 300",
                    stream.replay(recording, {ints(keys), Size(300)}));
}

// Tiles have their full length from about 650,000 keys on.
TEST_F(Shapes, OneSortGraphServesEveryLengthOfTile) {
  const Buffer first = upload(stream, {RP_F32, {0}});
  stream.freeze_start({{"keys", first}});
  const Recording recording =
      stream.freeze_stop({{"sorted", stream.sort(first)}, {"indices", stream.argsort(first)}});
  std::vector<int64_t> widths = {5632, 5633, 1024, 9216};
  if (!is_simulated()) widths.insert(widths.end(), {131'073, 400'000, 655'361, tiled_width()});
  for (const int64_t width : widths) {
    const Array keys = random_array(RP_F32, width, random);
    const auto out = stream.replay(recording, {shifted(keys, width % 2)});
    EXPECT_TRUE(holds(out[0], reference::sort(keys, false))) << width;
    EXPECT_TRUE(holds(out[1], reference::argsort(keys, false))) << width;
  }
}

TEST_F(Wide, MkpermInFourPasses) {
  constexpr int32_t kBuckets = (1 << 24) + 1;
  const Permutation groups = stream.mkperm(ints({kBuckets - 1, 1 << 15, 1 << 7}), kBuckets);
  EXPECT_EQ(read(groups.indices), (Ints{2, 1, 0}));
  EXPECT_EQ(read(stream.view(groups.offsets, 1 << 15, 2)), (Ints{1, 2}));
  EXPECT_EQ(read(stream.view(groups.offsets, kBuckets - 1, 2)), (Ints{2, 3}));
}

// The device has its own evaluator, which must agree with the host's on values and on failures.
TEST_F(Shapes, SizesAfterACountAreEvaluatedAsOnTheHost) {
  const int64_t values[] = {0, 1, -1, 7, -3, int64_t{1} << 32, INT64_MAX, INT64_MIN};
  const Buffer zero = ints({0});
  for (rp_size_op op = RP_SIZE_ADD; op <= RP_SIZE_MAX; ++op) {
    const std::vector<Value> in =
        stream.freeze_start({{"z", zero}, {"a", Size(1)}, {"b", Size(1)}});
    const Size late = stream.size_from_element(zero, 0, 1) + stream.size(in[1]);
    rp_size result{};
    check(rp_size_apply(stream.get(), op, late.get(), stream.size(in[2]).get(), &result));
    const Recording recording =
        stream.freeze_stop({{"out", stream.fill(stream.create(RP_I64, 1), rp_value_size(result))}});
    for (const int64_t a : values) {
      for (const int64_t b : values) {
        const auto run = [&] {
          return stream.read<int64_t>(stream.replay(recording, {zero, Size(a), Size(b)})[0])[0];
        };
        if (rp_size_apply(nullptr, op, Size(a).get(), Size(b).get(), &result) == RP_OK) {
          EXPECT_EQ(run(), Size(nullptr, result).read()) << a << " op " << op << " " << b;
        } else {
          EXPECT_REFUSED(RP_ERROR_DATA, "", run()) << a << " op " << op << " " << b;
        }
      }
    }
  }
}

}  // namespace
}  // namespace rp::test
