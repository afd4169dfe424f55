// Prefix reductions and compress across their tiles, with either mechanism, against the references.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string_view>

#include "backends/cuda/device/single_pass/tiling.h"
#include "cuda/shapes.h"

namespace rp::test {
namespace {

constexpr int64_t kTileOf32 = reprise::cuda::single_pass::scan_tiling(4).length;
constexpr int64_t kTileOf64 = reprise::cuda::single_pass::scan_tiling(8).length;
constexpr int64_t kTileOfMask = reprise::cuda::single_pass::kCompressTiling.length;

bool is_single_pass() {
  const char* disabled = std::getenv("REPRISE_CUDA_DISABLE");
  return disabled == nullptr || std::string_view(disabled).find("single_pass") == std::string::npos;
}

// Bit 0 of `mode` is exclusive, and bit 1 reverse. A block of 0 means the whole array.
struct Scan {
  int mode = 0;
  int64_t block = 0;
  rp_operator op = RP_ADD;

  Buffer on(Stream& stream, const Buffer& in, const Buffer& out = {}) const {
    const std::optional<Size> size = block == 0 ? std::nullopt : std::optional<Size>(block);
    return stream.prefix_reduce(op, in, {is_exclusive(), is_reverse(), size}, out);
  }
  Array of(const Array& in) const {
    return reference::prefix_reduce(op, in, block, is_exclusive(), is_reverse());
  }
  bool is_exclusive() const { return mode % 2 == 1; }
  bool is_reverse() const { return mode / 2 == 1; }
};

// The calls take turns at being in place, aligned or not, and must leave what follows the output.
void expect_scan(Shapes& test, const Scan& scan, const Array& in) {
  const int64_t variant = static_cast<int64_t>(test.random() % 8);
  SCOPED_TRACE(testing::Message() << "mode " << scan.mode << ", block " << scan.block
                                  << ", operator " << scan.op << ", variant " << variant);
  const Array fence = random_array(in.type, 40, test.random);
  const auto fenced = [&](Array array) {
    array.elements.insert(array.elements.end(), fence.elements.begin(), fence.elements.end());
    return array;
  };
  const Buffer whole = test.shifted(fenced(in), variant % 2);
  const Buffer out = test.stream.view(whole, 0, in.width());
  scan.on(test.stream, variant < 4 ? out : test.shifted(in, variant / 2 % 2), out);
  EXPECT_TRUE(test.holds(whole, fenced(scan.of(in))));
}

// Stretches that are empty, sparse, dense and full, of any true byte.
Array patchy_mask(int64_t width, Random& random) {
  Array mask{RP_BOOL, std::vector<Bits>(width)};
  uint64_t in_64 = 32;
  for (Bits& entry : mask.elements) {
    constexpr uint64_t kDensities[] = {0, 1, 32, 64};
    if (random() % 3000 == 0) in_64 = kDensities[random() % 4];
    entry = random() % 64 < in_64 ? 1 + random() % 255 : 0;
  }
  return mask;
}

// Half are zero, and the others span 50 binary orders, so most additions round.
Array rough_weights(rp_type type, int64_t width, Random& random) {
  Array weights{type, std::vector<Bits>(width)};
  for (Bits& weight : weights.elements) {
    const double digits = random() % 2 == 0 ? 0 : static_cast<double>(random() >> 11);
    weight = from_real(type, std::ldexp(digits, -static_cast<int>(random() % 50)));
  }
  return weights;
}

// Bits of non-negative floats are ordered as their values are.
void expect_valid_cdfs(Shapes& test, const Array& weights, int64_t block, bool reverse) {
  SCOPED_TRACE(testing::Message() << "block " << block << ", reverse " << reverse);
  const Buffer x = upload(test.stream, weights);
  const auto sums = [&](int exclusive) {
    return download(test.stream, Scan{2 * reverse + exclusive, block}.on(test.stream, x)).elements;
  };
  const std::vector<Bits> inclusive = sums(0);
  const std::vector<Bits> exclusive = sums(1);
  for (int64_t i = 0; i < weights.width(); ++i) {
    const int64_t before = reverse ? i + 1 : i - 1;
    const bool is_first =
        before < 0 || before == weights.width() || (block != 0 && before / block != i / block);
    ASSERT_EQ(exclusive[i], is_first ? 0 : inclusive[before]) << i;
    ASSERT_LE(exclusive[i], inclusive[i]) << i;
  }
}

using Scans = Shapes;

TEST_F(Scans, TakeTheEdgesOfRunsWarpsAndTiles) {
  for (const auto& [type, tile] : {std::pair(RP_U32, kTileOf32), {RP_U64, kTileOf64}}) {
    for (const int64_t edge : {tile / 256, tile / 8, tile, 2 * tile}) {
      for (const int64_t width : {edge - 1, edge, edge + 1}) {
        const Array in = random_array(type, width, random);
        for (const int mode : {0, 1, 2, 3}) expect_scan(*this, {mode}, in);
      }
    }
  }
}

TEST_F(Scans, RestartAtEveryKindOfEdge) {
  for (const rp_type type : {RP_U32, RP_F64}) {
    const int64_t tile = type == RP_U32 ? kTileOf32 : kTileOf64;
    const Array in = exact_input({type, RP_ADD}, 4 * tile + 5, random);
    int mode = 0;
    for (const int64_t edge : {int64_t{2}, tile / 256, tile / 8, tile, 2 * tile, in.width()}) {
      for (const int64_t block : {edge - 1, edge, edge + 1}) {
        expect_scan(*this, {++mode % 2, block}, in);
        expect_scan(*this, {3 - mode % 2, block}, in);
      }
    }
  }
}

TEST_F(Scans, CarryEveryOperatorFromTileToTile) {
  int mode = 0;
  for (const Reduction reduction : native_reductions()) {
    const Array in = exact_input(reduction, 2 * kTileOf32 + 99, random);
    expect_scan(*this, {++mode % 4, 0, reduction.op}, in);
    expect_scan(*this, {(mode + 2) % 4, 5000, reduction.op}, in);
  }
}

// The 33rd tile is the first to use the second level.
TEST_F(Scans, CarryFromOneSetOfTilesToTheNext) {
  const Array in = random_array(RP_U64, 66 * kTileOf64 + 7, random);
  expect_scan(*this, {0}, in.slice(0, 32 * kTileOf64));
  expect_scan(*this, {3}, in.slice(0, 32 * kTileOf64 + 1));
  expect_scan(*this, {1}, in);
  int mode = 0;
  for (const int64_t block : {21 * kTileOf64 + 3, 32 * kTileOf64 - 1, 32 * kTileOf64}) {
    expect_scan(*this, {++mode % 2, block}, in);
    expect_scan(*this, {2 + mode % 2, block}, in);
  }
}

TEST_F(Wide, ScansUseTheThirdLevel) {
  const Array in = random_array(RP_U64, (1024 + 34) * kTileOf64 + 7, random);
  expect_scan(*this, {1}, in);
  expect_scan(*this, {0, 530 * kTileOf64 + 1}, in);
  const Array mask = patchy_mask(1026 * kTileOfMask, random);
  EXPECT_TRUE(holds(stream.compress(shifted(mask, 1)), reference::compress(mask)));
}

TEST_F(Wide, ScansUseTheFourthLevel) {
  if (is_simulated()) GTEST_SKIP() << "needs a GPU";
  const Kernel& counts_up = kernel(
      "void counts_up(rp::Index i, uint32_t x, uint32_t first, rp::Out<bool> is_right) {"
      "  is_right = x == first + i; }",
      "counts_up");
  const auto expect_counts_up = [&](const Buffer& x, uint32_t first, int64_t width) {
    const Buffer all = stream.reduce(RP_AND, stream.launch(counts_up, {x, first})[0]);
    EXPECT_TRUE(holds(all, {RP_BOOL, {1}}));
    EXPECT_EQ(stream.width(x).read(), width);
  };
  constexpr int64_t kTiles = 32 * 1024 + 1024 + 34;
  const Buffer ones = stream.fill(stream.create(RP_U32, kTiles * kTileOf32), 1);
  expect_counts_up(Scan{}.on(stream, ones, ones), 1, kTiles * kTileOf32);
  const Buffer mask = stream.fill(stream.create(RP_BOOL, kTiles * kTileOfMask), true);
  expect_counts_up(stream.compress(mask), 0, kTiles * kTileOfMask);
}

// A mask that is not aligned begins inside its first tile, so it needs the second sooner.
TEST_F(Scans, CompressTakesTheEdgesOfItsTiles) {
  for (const int64_t offset : {0, 1, 15}) {
    for (const int64_t edge : {kTileOfMask / 4, kTileOfMask, 2 * kTileOfMask}) {
      for (const int64_t end : {edge - 1, edge, edge + 1}) {
        Array mask = patchy_mask(end - offset, random);
        mask.elements.front() = mask.elements.back() = 1;
        EXPECT_TRUE(holds(stream.compress(shifted(mask, offset)), reference::compress(mask)))
            << offset << " to " << end;
      }
    }
  }
  for (const Bits entry : {0, 1}) {
    const Array mask{RP_BOOL, std::vector(33 * kTileOfMask + 1, entry)};
    EXPECT_TRUE(holds(stream.compress(upload(stream, mask)), reference::compress(mask)));
  }
}

// Each step finds what the one before it left in the workspace, and each replay that of the last.
TEST_F(Scans, OneRecordingServesEveryCountInTurn) {
  const Array in = exact_input({RP_I32, RP_ADD}, 3 * kTileOfMask, random);
  const Buffer x = upload(stream, in);
  const Buffer count = ints({1});
  const Recording recording = record({{"x", x}, {"count", count}}, [&] {
    const Buffer first = stream.view(x, 0, stream.size_from_element(count, 0, stream.width(x)));
    const Buffer where = stream.compress(run("above", {Scan{}.on(stream, first), 0}));
    return Scan{3, 9000}.on(stream, Scan{1}.on(stream, where));
  });
  Stream plain = cuda_stream(nullptr, /*plain_launches=*/true);
  for (const int64_t width : {in.width(), int64_t{0}, in.width(), kTileOf32, kTileOf32 + 1,
                              int64_t{1}, kTileOfMask + 1, in.width() - 1}) {
    Array mask{RP_BOOL};
    for (const Bits sum : Scan{}.of(in.slice(0, width)).elements) {
      mask.elements.push_back(to_integer(RP_I32, sum) > 0);
    }
    const Array expected = Scan{3, 9000}.of(Scan{1}.of(reference::compress(mask)));
    overwrite(stream, count, {RP_I32, {static_cast<Bits>(width)}});
    EXPECT_TRUE(holds(stream.replay(recording, {x, count})[0], expected)) << width;
    EXPECT_TRUE(same(download(plain, plain.replay(recording, {x, count})[0]), expected)) << width;
  }
}

TEST_F(Scans, StopAfterAFaultAndWorkAgain) {
  const Array in = exact_input({RP_I32, RP_ADD}, 2 * kTileOfMask, random);
  const Buffer x = upload(stream, in);
  const Buffer at = ints(count_up(in.width()));
  const Buffer sums = stream.create(RP_I32, in.width());
  const Recording recording = record({{"x", x}, {"at", at}, {"sums", sums}}, [&] {
    Scan{}.on(stream, run("gather", {x, at}), sums);
    return stream.compress(run("above", {sums, 0}));
  });
  const Buffer right = stream.replay(recording, {x, at, sums})[0];

  stream.fill(sums, 7);
  EXPECT_DATA_ERROR("", stream.replay(recording, {x, ints(count_up(in.width(), 1)), sums}));
  EXPECT_EQ(read(sums), Ints(in.width(), 7));

  EXPECT_TRUE(holds(stream.replay(recording, {x, at, sums})[0], download(stream, right)));
  EXPECT_TRUE(holds(sums, Scan{}.of(in)));
}

// On a GPU these grids compete for room, so none of them has all its blocks resident.
TEST_F(Scans, FinishBesideOtherReplays) {
  const Recording recording = record_selection();
  Ints data(is_simulated() ? 40'000 : 20'000'000);
  for (int32_t& value : data) value = static_cast<int32_t>(random() % 6);
  const Buffer x = ints(data);
  stream.wait();
  std::vector<Stream> streams;
  std::vector<Context> contexts;
  for (int i = 0; i < 4; ++i) {
    streams.push_back(cuda_stream());
    contexts.push_back(recording.create_context());
  }
  std::vector<Buffer> outputs(2 * streams.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = streams[i % 4].replay(recording, {x}, {&contexts[i % 4]})[0];
  }
  const Ints expected = selection(data);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_TRUE(streams[i % 4].read<int32_t>(outputs[i]) == expected) << i;
  }
}

TEST_F(Scans, OfWeightsNeverDecreaseAndShiftExactly) {
  const Array weights = rough_weights(RP_F32, 66 * kTileOf32 + 9, random);
  expect_valid_cdfs(*this, weights, 0, false);
  expect_valid_cdfs(*this, weights.slice(0, 3 * kTileOf32), 1000, true);
  const Array doubles = rough_weights(RP_F64, 35 * kTileOf64 + 9, random);
  expect_valid_cdfs(*this, doubles, 0, true);
  expect_valid_cdfs(*this, doubles, 11 * kTileOf64 + 1, false);
}

// A serial sum of these is off by 4%, and one that is serial over the tiles by 80 roundings.
TEST_F(Wide, AFloatScanKeepsItsAccuracy) {
  constexpr float kWeight = 0.1f;
  const Buffer x = stream.fill(stream.create(RP_F32, 600 * kTileOf32), kWeight);
  const std::vector<float> sums = stream.read<float>(Scan{}.on(stream, x));
  double worst = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    worst = std::max(worst, std::abs(sums[i] / (static_cast<double>(i + 1) * kWeight) - 1));
  }
  EXPECT_LE(worst, 50 * 0x1p-24);
}

TEST_F(Scans, OfFloatsHaveTheSameBitsShiftedAndUnderABound) {
  const Array in = random_array(RP_F32, 6 * kTileOf32, random);
  const Buffer x = upload(stream, in);
  const Buffer count = ints({1});
  for (const Scan scan : {Scan{0}, Scan{3}, Scan{2, 9001}}) {
    const Recording recording = record({{"x", x}, {"count", count}}, [&] {
      return scan.on(stream, stream.view(x, 0, stream.size_from_element(count, 0, in.width())));
    });
    for (const int32_t width : {300, 30'011}) {
      const Array direct = download(stream, scan.on(stream, stream.view(x, 0, width)));
      for (const int offset : {0, 1}) {
        EXPECT_TRUE(
            holds(stream.replay(recording, {shifted(in, offset), ints({width})})[0], direct))
            << "mode " << scan.mode << ", width " << width;
      }
    }
  }
}

TEST_F(Scans, ReadTheirInputOnce) {
  if (!is_simulated()) GTEST_SKIP() << "needs the simulated driver";
  const auto expect_passes = [&](const Buffer& in, int64_t bytes, const auto& op) {
    stream.wait();
    const uint64_t before = SIM(bytes_loaded)();
    op(in);
    stream.wait();
    const double passes = static_cast<double>(SIM(bytes_loaded)() - before) / bytes;
    EXPECT_GE(passes, is_single_pass() ? 1 : 2);
    EXPECT_LT(passes, is_single_pass() ? 1.05 : 2.5);
  };
  for (const int offset : {0, 1}) {
    const Array in = random_array(RP_F32, 5 * kTileOf32 + 3, random);
    for (const Scan scan : {Scan{0}, Scan{3}, Scan{1, 1000}}) {
      expect_passes(shifted(in, offset), 4 * in.width(),
                    [&](const Buffer& x) { scan.on(stream, x); });
    }
    const Array mask = patchy_mask(9 * kTileOfMask + 3, random);
    expect_passes(shifted(mask, offset), mask.width(),
                  [&](const Buffer& x) { stream.compress(x); });
  }
}

TEST_F(Scans, OfOneTileAreOneKernel) {
  if (!is_simulated() || !is_single_pass()) GTEST_SKIP() << "counts the single pass's kernels";
  const auto kernels = [&](rp_type type, int64_t width) {
    const Buffer x = upload(stream, random_array(type, width, random));
    stream.wait();
    const uint64_t before = SIM(kernels_run)();
    type == RP_BOOL ? stream.compress(x) : Scan{}.on(stream, x);
    stream.wait();
    return SIM(kernels_run)() - before;
  };
  EXPECT_EQ(kernels(RP_U32, kTileOf32), 1);
  EXPECT_EQ(kernels(RP_U32, kTileOf32 + 1), 2);
  EXPECT_EQ(kernels(RP_BOOL, 4096) + 1, kernels(RP_BOOL, kTileOfMask + 1));
}

TEST_F(Scans, NeverNeedLessScratchForMoreElements) {
  for (const rp_type type : {RP_BOOL, RP_U32, RP_F64}) {
    const Buffer x = upload(stream, {type, {0, 0}});
    const Recording recording = record(
        {{"x", x}}, [&] { return type == RP_BOOL ? stream.compress(x) : Scan{}.on(stream, x); });
    uint64_t least = 0;
    for (int64_t elements = 0; elements < UINT32_MAX; elements += 1 + elements / 50) {
      const uint64_t bytes = recording.dry_run({width(elements)}).report.scratch_bytes;
      ASSERT_GE(bytes, least) << elements;
      least = bytes;
    }
    EXPECT_LT(least, 32 << 20);
  }
}

}  // namespace
}  // namespace rp::test
