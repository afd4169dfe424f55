// compress, mkperm and the sorts.
#include <algorithm>
#include <numeric>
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

// The reference threads a list through each bucket's keys, and walks the lists.
void check_mkperm(const Words& keys, int64_t buckets, int threads) {
  const int64_t width = std::ssize(keys);
  SCOPED_TRACE(testing::Message() << "width " << width << ", buckets " << buckets);
  std::vector<int64_t> first(buckets, -1);
  std::vector<int64_t> next(width);
  for (int64_t i = width - 1; i >= 0; --i) {
    next[i] = first[keys[i]];
    first[keys[i]] = i;
  }
  Words expected;
  Words expected_offsets = {0};
  for (int64_t i : first) {
    for (; i >= 0; i = next[i]) expected.push_back(i);
    expected_offsets.push_back(expected.size());
  }

  for_each_isa(threads, [&] {
    const Guarded permutation(4 * width, 4 * (width % 7));
    const Guarded offsets(4 * (buckets + 1), 4);
    EXPECT_EQ(mkperm({Type::kU32, keys.data(), width}, buckets, permutation.data<uint32_t>(),
                     offsets.data<uint32_t>(), Guarded(mkperm_workspace(width, buckets)).data()),
              -1);
    EXPECT_TRUE(permutation.equals(expected.data()));
    EXPECT_TRUE(offsets.equals(expected_offsets.data()));
  });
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

TEST(MkpermThreads, MatchesTheReference) {
  for (const int buckets : {16, 100, 4096, 45'000, 200'000}) {
    check_mkperm(random_keys(100'003, buckets), buckets, 3);
  }
  check_bad_keys(70'000, 16, 3);
  check_bad_keys(70'000, 4096, 3);
}

TEST(SortThreads, KeepTheOrderOfTiesAcrossSlices) {
  constexpr int64_t kWidth = 50'003;
  Words keys = random_keys(kWidth, 1 << 12);
  for (uint32_t& key : keys) key = (key & 0xff) | (key >> 8 << 28);
  Words order(kWidth);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(~keys[i], i); });
  Words sorted = order;
  for (uint32_t& entry : sorted) entry = keys[entry];

  const Setting setting(best_isa(), 3);
  const Keys given{Type::kU32, keys.data(), kWidth};
  const Guarded out(4 * kWidth, 4);
  argsort(given, true, out.data<uint32_t>(), Guarded(argsort_workspace(given.type, kWidth)).data());
  EXPECT_TRUE(out.equals(order.data()));
  sort(given, true, out.data(), Guarded(sort_workspace(given.type, kWidth)).data());
  EXPECT_TRUE(out.equals(sorted.data()));
}

}  // namespace
}  // namespace reprise::cpu
