// sort and argsort.
#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>
#include <vector>

#include "backends/cpu/primitives/primitives.h"
#include "support.h"

namespace reprise::cpu {
namespace {

// The reference compares the numbers themselves, in a multiset, which keeps the order of ties.
template <class T>
void check_sort(Type type, const std::vector<T>& keys, bool descending, int threads = 1) {
  const int64_t width = std::ssize(keys);
  SCOPED_TRACE(testing::Message() << info_of(type).name << ", width " << width << ", descending "
                                  << descending);
  const auto is_before = [=](T a, T b) {
    return !std::isnan(a) && (std::isnan(b) || (descending ? b < a : a < b));
  };
  const std::multiset<T, decltype(is_before)> sorted(keys.begin(), keys.end(), is_before);
  const std::vector<T> expected(sorted.begin(), sorted.end());
  for_each_isa(threads, [&] {
    for (const bool in_place : {false, true}) {
      const Guarded out(width * sizeof(T), width % 5 * sizeof(T));
      if (in_place) out.assign(keys.data());
      sort({type, in_place ? out.data<T>() : keys.data(), width}, descending, out.data(),
           Guarded(sort_workspace(type, width)).data());
      EXPECT_TRUE(out.equals(expected.data())) << "in place " << in_place;
    }
  });
}

// Any bits, and often those of a zero, an infinity, a NaN or an end of the integers.
template <class T>
std::vector<T> mixed_keys(int64_t width) {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  using Float = std::conditional_t<sizeof(T) == 4, float, double>;
  constexpr Word kSign = ~(~Word{0} >> 1);
  constexpr auto kInfinity = std::bit_cast<Word>(Float{INFINITY});
  constexpr Word kSpecial[] = {0, 1, kInfinity, kInfinity + 1, kSign - 1};
  std::vector<T> keys(width);
  for (int64_t i = 0; i < width; ++i) {
    const Word bits = scramble(i + width);
    keys[i] = std::bit_cast<T>(bits % 4 == 0 ? kSpecial[bits / 4 % 5] | (bits & kSign) : bits);
  }
  return keys;
}

void check_every_type(int64_t width, bool descending, int threads) {
  check_sort(Type::kF32, mixed_keys<float>(width), descending, threads);
  check_sort(Type::kF64, mixed_keys<double>(width), descending, threads);
  check_sort(Type::kI32, mixed_keys<int32_t>(width), descending, threads);
  check_sort(Type::kU32, mixed_keys<uint32_t>(width), descending, threads);
  check_sort(Type::kI64, mixed_keys<int64_t>(width), descending, threads);
  check_sort(Type::kU64, mixed_keys<uint64_t>(width), descending, threads);
}

TEST(Sort, AtTheWidthsOfEachNetworkAndPastThem) {
  for (int width = 0; width <= 290; width += width < 70 ? 1 : 3)
    check_every_type(width, width % 2 == 0, 1);
  for (const int width : {128, 129, 256, 257}) check_every_type(width, true, 1);
  for (const bool descending : {false, true}) check_every_type(9001, descending, 1);
}

TEST(Sort, TakesOrderedAndRepeatedKeys) {
  constexpr int kWidth = 10'000;
  const std::function<int(int)> patterns[] = {
      [](int i) { return i; },     [](int i) { return -i; },
      [](int) { return 7; },       [](int) { return INT32_MAX; },
      [](int i) { return i % 2; }, [](int i) { return std::min(i, kWidth - i); }};
  for (const auto& pattern : patterns) {
    std::vector<int32_t> keys(kWidth);
    for (int i = 0; i < kWidth; ++i) keys[i] = pattern(i);
    check_sort(Type::kI32, keys, false);
  }
}

// Each split samples the eight least keys that are left, until it gives up on samples.
TEST(Sort, TakesKeysThatSpoilEveryPivot) {
  constexpr uint32_t kWidth = 4000;
  std::vector<uint32_t> keys(kWidth);
  for (uint32_t i = 0; i < kWidth; ++i) keys[i] = scramble(i) | 1U << 20;
  std::vector<uint32_t*> left(kWidth);
  std::iota(left.begin(), left.end(), keys.data());
  for (uint32_t least = 0; least < 100; ++least) {
    const size_t step = left.size() / 8;
    for (int i = 0; i < 8; ++i) *left[i * step + step / 2] = least;
    std::erase_if(left, [=](const uint32_t* key) { return *key == least; });
  }
  check_sort(Type::kU32, keys, false);
}

TEST(Sort, TakesMoreKeysThanOneSlice) {
  constexpr uint32_t kWidth = (1 << 20) + 9001;
  std::vector<uint32_t> expected(kWidth);
  std::iota(expected.begin(), expected.end(), 0);
  std::vector<uint32_t> keys(kWidth);
  for (uint64_t i = 0; i < kWidth; ++i) keys[i] = (i << 20) % kWidth;
  sort({Type::kU32, keys.data(), kWidth}, false, keys.data(),
       Guarded(sort_workspace(Type::kU32, kWidth)).data());
  EXPECT_TRUE(keys == expected);
}

TEST(SortThreads, MatchesTheReference) {
  check_sort(Type::kF32, mixed_keys<float>(40'003), false, 3);
  check_sort(Type::kI64, mixed_keys<int64_t>(40'003), true, 3);
  check_sort(Type::kU32, std::vector<uint32_t>(40'003, 5), false, 3);
}

TEST(SortThreads, KeepTheOrderOfTiesAcrossSlices) {
  constexpr int64_t kWidth = 50'003;
  std::vector<uint32_t> keys(kWidth);
  for (int64_t i = 0; i < kWidth; ++i) keys[i] = scramble(i) & 0xf00000ff;
  std::vector<uint32_t> order(kWidth);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(~keys[i], i); });
  std::vector<uint32_t> sorted = order;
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
