// Reductions and scans along an axis that is not the last, and the narrowing of their results.
#include <cmath>
#include <utility>
#include <vector>

#include "backends/cpu/primitives/primitives.h"
#include "support.h"

namespace reprise::cpu {
namespace {

// Around the edges of vectors, folds, parts and strips. The last three are shared among threads.
std::vector<Columns> column_shapes(Type type) {
  constexpr int64_t kShapes[][3] = {{1, 0, 5},     {0, 3, 5},    {2, 3, 0},     {1, 1, 1},
                                    {7, 3, 3},     {3, 33, 2},   {2, 5, 17},    {2, 700, 1},
                                    {2, 129, 257}, {1, 2, 2049}, {1, 70001, 3}, {1, 260, 1100},
                                    {9000, 4, 4}};
  std::vector<Columns> all;
  for (const auto& [outer, extent, inner] : kShapes) {
    all.push_back({type, type, Operator::kAdd, outer, extent, inner});
  }
  return all;
}

int64_t width_of(const Columns& c) { return c.outer * c.extent * c.inner; }

template <class T>
std::vector<T> reduced(const Columns& c, const std::vector<T>& values, int64_t shift) {
  const Guarded in(width_of(c) * sizeof(T), shift * sizeof(T));
  const Guarded out(c.outer * c.inner * sizeof(T), shift * sizeof(T));
  const Guarded workspace(reduce_columns_workspace(width_of(c)));
  in.assign(values.data());
  EXPECT_TRUE(reduce_columns(c, in.data(), out.data(), workspace.data()));
  return {out.data<T>(), out.data<T>() + c.outer * c.inner};
}

// Replaces the values with their scan, and returns the columns' totals.
template <class T>
std::vector<T> scan_serially(const Columns& c, ScanMode mode, std::vector<T>& values) {
  std::vector<T> totals(c.outer * c.inner);
  for (int64_t column = 0; column < std::ssize(totals); ++column) {
    T& total = totals[column];
    for (int64_t k = 0; k < c.extent; ++k) {
      const int64_t row = column / c.inner * c.extent + (mode.reverse ? c.extent - 1 - k : k);
      T& value = values[row * c.inner + column % c.inner];
      const T before = std::exchange(total, static_cast<T>(total + value));
      value = mode.exclusive ? before : total;
    }
  }
  return totals;
}

template <class T>
void expect_serial_sums(Type type, int threads) {
  int turn = 0;
  for (const Columns& c : column_shapes(type)) {
    SCOPED_TRACE(testing::Message() << c.outer << " x " << c.extent << " x " << c.inner);
    std::vector<T> values(width_of(c));
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<T>(scramble(i) % 19);
    const ScanMode mode{++turn % 2 == 0, turn % 4 < 2};
    std::vector<T> scanned = values;
    const std::vector<T> totals = scan_serially(c, mode, scanned);
    for_each_isa(threads, [&] {
      EXPECT_EQ(reduced(c, values, turn), totals);
      const Guarded data(values.size() * sizeof(T), turn * sizeof(T));
      data.assign(values.data());
      EXPECT_TRUE(prefix_reduce_columns(c, mode.exclusive, mode.reverse, data.data(), data.data()));
      EXPECT_TRUE(data.equals(scanned.data()));
    });
  }
}

TEST(Columns, SumsAreThoseOfALoop) {
  expect_serial_sums<float>(Type::kF32, 1);
  expect_serial_sums<uint8_t>(Type::kU8, 1);
}

TEST(Columns, ThreadsShareThem) { expect_serial_sums<int32_t>(Type::kI32, 3); }

TEST(Columns, FloatBitsDoNotDependOnThreadsOrPaths) {
  for (const Columns& c : column_shapes(Type::kF32)) {
    std::vector<float> values(width_of(c));
    for (size_t i = 0; i < values.size(); ++i) values[i] = float(scramble(i) >> 40) / 999 - 8000;
    const Setting serial(1);
    const std::vector<float> first = reduced(c, values, 0);
    for_each_isa(3, [&] { EXPECT_EQ(reduced(c, values, 5), first); });
  }
}

TEST(Convert, RoundsSixteenBitFloatsToNearestEven) {
  const float floats[] = {1 + 0x1p-11f, 1 + 0x3p-11f, 1 + 0x1p-8f, 1 + 0x3p-8f,
                          65520,        -0x3p-25f,    3.4e38f,     NAN};
  const uint16_t halves[] = {0x3c00, 0x3c02, 0x3c04, 0x3c0c, 0x7c00, 0x8002, 0x7c00, 0x7e00};
  const uint16_t brains[] = {0x3f80, 0x3f80, 0x3f80, 0x3f82, 0x4780, 0xb3c0, 0x7f80, 0x7fc0};
  for_each_isa(1, [&] {
    const Guarded out(sizeof(halves));
    convert(Type::kF32, Type::kF16, floats, std::ssize(floats), out.data());
    EXPECT_TRUE(out.equals(halves));
    convert(Type::kF32, Type::kBF16, floats, std::ssize(floats), out.data());
    EXPECT_TRUE(out.equals(brains));
  });
}

}  // namespace
}  // namespace reprise::cpu
