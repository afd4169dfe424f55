// compress and mkperm.
#include <algorithm>
#include <utility>
#include <vector>

#include "backends/cpu/primitives/primitives.h"
#include "support.h"

namespace reprise::cpu {
namespace {

using Words = std::vector<uint32_t>;

void check_compress(int64_t width, uint64_t true_per_million, int threads) {
  SCOPED_TRACE(testing::Message() << "width " << width << ", density " << true_per_million);
  const Guarded mask(width, 3);
  Words expected;
  for (int64_t i = 0; i < width; ++i) {
    const bool set = scramble(i) % 1'000'000 < true_per_million;
    mask.data()[i] = set ? 1 << i % 8 : 0;
    if (set) expected.push_back(i);
  }
  for_each_isa(threads, [&] {
    const Guarded out(4 * width, 4);
    auto* indices = out.data<uint32_t>();
    const int64_t count =
        compress(mask.data(), width, indices, Guarded(compress_workspace(width)).data());
    ASSERT_EQ(count, std::ssize(expected));
    EXPECT_TRUE(Words(indices, indices + count) == expected);
  });
}

TEST(Compress, MatchesTheReference) {
  for (const int width : {0, 1, 7, 8, 9, 15, 16, 17, 32, 33, 63, 64, 65, 128, 200, 5001}) {
    for (const int density : {0, 30'000, 500'000, 1'000'000}) check_compress(width, density, 1);
  }
  EXPECT_EQ(compress(nullptr, 0, nullptr, nullptr), 0);
}

TEST(CompressThreads, MatchesTheReference) {
  for (const int density : {10, 500'000, 1'000'000}) check_compress(330'001, density, 3);
}

Words random_keys(int64_t width, int64_t below) {
  Words keys(width);
  for (int64_t i = 0; i < width; ++i) keys[i] = scramble(i) % below;
  return keys;
}

struct Sorted {
  Words permutation;
  Words offsets;
};

// Threads a list through each bucket's keys, and walks the lists.
Sorted reference_mkperm(const Words& keys, int64_t buckets) {
  const int32_t width = std::ssize(keys);
  std::vector<int32_t> first(buckets, -1);
  std::vector<int32_t> next(width);
  for (int32_t i = width - 1; i >= 0; --i) next[i] = std::exchange(first[keys[i]], i);
  Sorted sorted = {Words(width), {0}};
  uint32_t count = 0;
  for (int32_t i : first) {
    for (; i >= 0; i = next[i]) sorted.permutation[count++] = i;
    sorted.offsets.push_back(count);
  }
  return sorted;
}

void expect_mkperm(const Words& keys, int64_t buckets, const Sorted& expected) {
  const int64_t width = std::ssize(keys);
  SCOPED_TRACE(testing::Message() << "width " << width << ", buckets " << buckets);
  const Guarded permutation(4 * width, 4 * (width % 7));
  const Guarded offsets(4 * (buckets + 1), 4);
  EXPECT_EQ(mkperm({Type::kU32, keys.data(), width}, buckets, permutation.data<uint32_t>(),
                   offsets.data<uint32_t>(), Guarded(mkperm_workspace(width, buckets)).data()),
            -1);
  EXPECT_TRUE(permutation.equals(expected.permutation.data()));
  EXPECT_TRUE(offsets.equals(expected.offsets.data()));
}

void check_mkperm(const Words& keys, int64_t buckets, int threads) {
  const Sorted expected = reference_mkperm(keys, buckets);
  for_each_isa(threads, [&] { expect_mkperm(keys, buckets, expected); });
}

void check_bad_keys(int64_t width, int64_t buckets, int threads) {
  const std::pair<int64_t, uint32_t> cases[] = {
      {0, buckets}, {width / 3, 1U << 31}, {width / 2, 1U << 16}, {width - 1, UINT32_MAX}};
  for (const auto& [position, key] : cases) {
    Words keys = random_keys(width, buckets);
    keys[position] = key;
    if (position == 0) keys.back() = key;
    for_each_isa(threads, [&] {
      EXPECT_EQ(
          mkperm({Type::kU32, keys.data(), width}, buckets, Guarded(4 * width).data<uint32_t>(),
                 Guarded(4 * (buckets + 1)).data<uint32_t>(),
                 Guarded(mkperm_workspace(width, buckets)).data()),
          position);
    });
  }
}

TEST(Mkperm, MatchesTheReference) {
  check_mkperm({}, 0, 1);
  for (const int width : {0, 1, 16, 63, 64, 65, 1000, 9001}) {
    for (const int buckets : {1, 2, 3, 16, 17, 24, 25, 32, 33, 256, 257, 5000}) {
      check_mkperm(random_keys(width, buckets), buckets, 1);
    }
  }
}

TEST(Mkperm, TakesSkewedKeys) {
  for (const int buckets : {16, 300}) {
    Words keys = random_keys(40'000, 2);
    keys[777] = buckets - 1;
    check_mkperm(keys, buckets, 1);
    check_mkperm(Words(70'000, buckets - 1), buckets, 1);
  }
}

TEST(Mkperm, TakesMoreKeysThanTheCacheHolds) { check_mkperm(random_keys(2'100'001, 40), 40, 1); }

TEST(Mkperm, ReportsTheFirstBadKey) {
  for (const int width : {1, 50, 3000}) {
    for (const int buckets : {1, 16, 256, 1000}) check_bad_keys(width, buckets, 1);
  }
  const uint32_t key = 0;
  uint32_t permutation = 0;
  uint32_t offset = 0;
  EXPECT_EQ(mkperm({Type::kU32, &key, 1}, 0, &permutation, &offset, nullptr), 0);
}

TEST(Mkperm, WorkspaceIsMonotonicAndBounded) {
  for (int64_t width = 1; width < int64_t{1} << 31; width = width * 3 / 2 + 1) {
    for (int64_t buckets = 1; buckets < int64_t{1} << 31; buckets = buckets * 3 / 2 + 1) {
      const int64_t bytes = mkperm_workspace(width, buckets);
      ASSERT_LE(bytes, mkperm_workspace(width * 3 / 2 + 1, buckets));
      ASSERT_LE(bytes, mkperm_workspace(width, buckets * 3 / 2 + 1));
      ASSERT_LE(bytes, 4 * width);
    }
  }
}

// Buckets with several cache lines of indices, with about one, and with none.
Words uneven_keys(int64_t width, uint32_t buckets) {
  Words keys(width);
  uint32_t* const data = keys.data();
  for (int64_t i = 0; i < width; ++i) {
    const uint64_t bits = scramble(i);
    data[i] = i % (width / buckets / 10) == 0 ? bits % (buckets - 5) : bits % 8 * 7;
  }
  return keys;
}

// The later half of the keys goes first, so a line that one half wrote too much of stays wrong.
TEST(Mkperm, LinesHoldOnlyTheirOwnIndices) {
  constexpr uint32_t kWidth = 3000;
  constexpr uint32_t kBuckets = 60;
  const Words keys = uneven_keys(kWidth, kBuckets);
  const Words expected = reference_mkperm(keys, kBuckets).permutation;
  for (const int shift : {0, 4, 60}) {
    for_each_isa(1, [&] {
      const Guarded permutation(4 * kWidth, shift);
      for (const uint32_t first : {kWidth / 2, 0U}) {
        Words cursors = reference_mkperm(keys, kBuckets).offsets;
        for (uint32_t i = 0; i < first; ++i) ++cursors[keys[i]];
        IndexLine lines[kBuckets];
        for (IndexLine& line : lines) std::ranges::fill(line.indices, kNoIndex);
        kernels().scatter_lines(&keys[first], kWidth / 2, first, lines, cursors.data(),
                                permutation.data<uint32_t>());
        kernels().flush_lines(lines, kBuckets, cursors.data(), permutation.data<uint32_t>());
      }
      EXPECT_TRUE(permutation.equals(expected.data()));
    });
  }
}

TEST(MkpermThreads, GathersLinesOfVeryManyKeys) {
  constexpr int64_t kWidth = (4 << 20) + 5;
  constexpr int64_t kBuckets = 3000;
  const Words keys = uneven_keys(kWidth, kBuckets);
  const Sorted expected = reference_mkperm(keys, kBuckets);
  for (const int threads : {1, 3}) {
    const Setting setting(threads);
    expect_mkperm(keys, kBuckets, expected);
  }
}

TEST(MkpermThreads, MatchesTheReference) {
  for (const int buckets : {16, 100, 4096, 45'000, 200'000}) {
    check_mkperm(random_keys(100'003, buckets), buckets, 3);
  }
  check_bad_keys(70'000, 16, 3);
  check_bad_keys(70'000, 4096, 3);
}

}  // namespace
}  // namespace reprise::cpu
