// reduce, reduce_produced and prefix_reduce.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "backends/cpu/primitives/primitives.h"
#include "support.h"

namespace reprise::cpu {
namespace {

using enum Operator;
using Bytes = std::vector<uint8_t>;

constexpr ScanMode kModes[] = {{false, false}, {true, false}, {false, true}, {true, true}};

struct Shape {
  int64_t width;
  int64_t block;
};

int64_t block_count(const Reduction& r) {
  return r.block == 0 ? 1 : (r.width + r.block - 1) / r.block;
}

testing::Message describe(const Reduction& r) {
  return testing::Message() << name_of(r.op) << " " << info_of(r.type).name << ", width " << r.width
                            << ", block " << r.block;
}

template <class T>
T identity(Operator op) {
  using Limits = std::numeric_limits<T>;
  if (op == kMin) return Limits::has_infinity ? Limits::infinity() : Limits::max();
  if (op == kMax) return Limits::has_infinity ? -Limits::infinity() : Limits::min();
  if (op == kAnd) return sizeof(T) == 1 ? 1 : -1;
  return op == kMul ? 1 : 0;
}

// One step of the reference, which is a plain loop.
template <class T>
T step(Operator op, T a, T b) {
  if constexpr (sizeof(T) == 1) {
    return op == kAnd ? a && b : a || b;
  } else if constexpr (std::is_floating_point_v<T>) {
    if (op == kAdd || op == kMul) return op == kAdd ? a + b : a * b;
    if (a == b) return std::signbit(a) == (op == kMin) ? a : b;
    return (op == kMin ? b < a : b > a) ? b : a;
  } else {
    if (op == kAdd || op == kMul) return op == kAdd ? uint64_t(a) + b : uint64_t(a) * b;
    if (op == kAnd || op == kOr) return op == kAnd ? a & b : a | b;
    return (op == kMin ? b < a : b > a) ? b : a;
  }
}

// Values whose result is the same in any order, and keeps changing along the array.
template <class T>
T exact_value(Operator op, int64_t i) {
  const uint64_t bits = scramble(i);
  const bool rare = (bits >> 40) % (i % 1024 < 512 ? 5 : 61) == 0;
  if constexpr (sizeof(T) == 1) {
    return rare == (op == kAnd) ? 0 : 1 << bits % 8;
  } else if constexpr (std::is_floating_point_v<T>) {
    constexpr T kSpecial[] = {0.0, -0.0, NAN, -NAN};
    if (op == kAdd) return T(bits % 65) - 32;
    if (op == kMul) return (bits % 2 == 0 ? 1 : -1) * (i % 6 == 0 ? 2 : i % 6 == 1 ? 0.5 : 1);
    return rare ? kSpecial[bits % 4] : T(int16_t(bits)) * T(i + 1);
  } else {
    if (std::is_same_v<T, int32_t> && op <= kMul)
      return op == kAdd ? int16_t(bits) : (bits & 2) - 1;
    const uint64_t bit = rare ? uint64_t{1} << bits % (8 * sizeof(T)) : 0;
    return op == kAnd ? ~bit : op == kOr ? bit : op == kMul ? bits | 1 : bits;
  }
}

template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  Bytes bytes(values.size() * sizeof(T));
  if (!values.empty()) std::memcpy(bytes.data(), values.data(), bytes.size());
  return bytes;
}

template <class T>
Bytes exact_input(const Reduction& r) {
  Bytes in(r.width * sizeof(T));
  T* values = reinterpret_cast<T*>(in.data());
  for (int64_t i = 0; i < r.width; ++i) values[i] = exact_value<T>(r.op, i);
  return in;
}

struct Results {
  Bytes totals;
  Bytes scan;
};

template <class T>
Results reference(const Reduction& r, ScanMode mode, const Bytes& input) {
  Results results = {Bytes(block_count(r) * sizeof(T)), input};
  T* totals = reinterpret_cast<T*>(results.totals.data());
  T* scan = reinterpret_cast<T*>(results.scan.data());
  for (int64_t b = 0; b < block_count(r); ++b) {
    const int64_t begin = b * r.block;
    const int64_t end = r.block == 0 ? r.width : std::min(r.width, begin + r.block);
    T sum = identity<T>(r.op);
    for (int64_t k = begin; k < end; ++k) {
      T& element = scan[mode.reverse ? end - 1 - (k - begin) : k];
      const T before = sum;
      sum = step(r.op, sum, element);
      element = mode.exclusive ? before : sum;
    }
    totals[b] = sum;
  }
  return results;
}

struct TypeCase {
  Type type;
  std::vector<Operator> operators;
  Bytes (*input)(const Reduction&);
  Results (*expect)(const Reduction&, ScanMode, const Bytes&);
};

std::vector<TypeCase> every_type() {
  const std::vector<Operator> all = {kAdd, kMul, kMin, kMax, kAnd, kOr};
  return {{Type::kU32, all, exact_input<uint32_t>, reference<uint32_t>},
          {Type::kI32, all, exact_input<int32_t>, reference<int32_t>},
          {Type::kU64, all, exact_input<uint64_t>, reference<uint64_t>},
          {Type::kI64, all, exact_input<int64_t>, reference<int64_t>},
          {Type::kF32, {kAdd, kMul, kMin, kMax}, exact_input<float>, reference<float>},
          {Type::kF64, {kAdd, kMul, kMin, kMax}, exact_input<double>, reference<double>},
          {Type::kBool, {kAnd, kOr}, exact_input<uint8_t>, reference<uint8_t>}};
}

// Runs reduce and a prefix_reduce, with alignments and in-place-ness that vary from call to call.
void expect_results(const Reduction& r, ScanMode mode, const Bytes& input,
                    const Results& expected) {
  static std::atomic<uint64_t> calls = 0;
  const uint64_t choice = scramble(calls++);
  const int64_t size = size_of(r.type);
  const Guarded in(r.width * size, size * (choice % 5));
  in.assign(input.data());

  const Guarded totals(block_count(r) * size, size * (choice % 3));
  EXPECT_TRUE(reduce(r, in.data(), totals.data(), Guarded(reduce_workspace(r.width)).data()));
  EXPECT_TRUE(totals.equals(expected.totals.data())) << describe(r);

  const bool in_place = choice % 2 == 0;
  const Guarded apart(r.width * size, size * (choice % 7));
  const Guarded& out = in_place ? in : apart;
  EXPECT_TRUE(prefix_reduce(r, mode.exclusive, mode.reverse, in.data(), out.data(),
                            Guarded(prefix_reduce_workspace(r.width)).data()));
  EXPECT_TRUE(out.equals(expected.scan.data()))
      << describe(r) << ", exclusive " << mode.exclusive << ", reverse " << mode.reverse
      << ", in place " << in_place;
}

template <class T>
std::vector<T> scan_of(const Reduction& r, ScanMode mode, std::vector<T> values) {
  prefix_reduce(r, mode.exclusive, mode.reverse, values.data(), values.data(),
                Guarded(prefix_reduce_workspace(r.width)).data());
  return values;
}

Bytes totals_of(const Reduction& r, const void* in) {
  Bytes totals(block_count(r) * size_of(r.type));
  reduce(r, in, totals.data(), Guarded(reduce_workspace(r.width)).data());
  return totals;
}

// Positive values near 1, whose sum and product round differently in every order.
template <class T>
std::vector<T> inexact_values(int64_t width) {
  std::vector<T> values(width);
  T* data = values.data();
  for (int64_t i = 0; i < width; ++i) data[i] = 1 + T(int32_t(scramble(i))) / T(3e11);
  return values;
}

// With `modes` below 4, the cases take the modes in turn.
void check_every_operator(const std::vector<Shape>& shapes, int modes) {
  int turn = 0;
  for (const TypeCase& type : every_type()) {
    for (const Operator op : type.operators) {
      ++turn;
      for (const auto [width, block] : shapes) {
        // The reference passes over NaNs.
        const Reduction r = {type.type, op, width, block, op == kMin || op == kMax};
        const Bytes input = type.input(r);
        for (int m = 0; m < modes; ++m) {
          const ScanMode mode = kModes[turn++ % 4];
          const Results expected = type.expect(r, mode, input);
          for_each_isa(1, [&] { expect_results(r, mode, input, expected); });
          if (testing::Test::HasFailure()) return;
        }
      }
    }
  }
}

TEST(Reduce, WidthsAroundVectorEdges) {
  std::vector<Shape> shapes;
  for (const int width : {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127, 513}) {
    shapes.push_back({width, 0});
  }
  check_every_operator(shapes, 4);
}

TEST(Reduce, SmallBlocks) {
  std::vector<Shape> shapes = {{0, 3},         {0, INT64_MAX}, {5, 5},    {5, 9},
                               {7, INT32_MAX}, {20, 3},        {700, 100}};
  for (int block = 1; block <= 17; ++block) shapes.push_back({130 + 18 * block, block});
  check_every_operator(shapes, 4);
}

TEST(Reduce, WidthsAroundTileEdges) {
  check_every_operator(
      {{2048, 0}, {2049, 0}, {4096, 0}, {4097, 0}, {4200, 7}, {8200, 4097}, {kScanChunk + 1, 0}},
      1);
}

TEST(Reduce, EmptyArraysMayBeNull) {
  float sum = -1;
  reduce({Type::kF32, kAdd, 0, 0}, nullptr, &sum, nullptr);
  EXPECT_EQ(std::bit_cast<uint32_t>(sum), 0U);
  reduce({Type::kF32, kAdd, 0, 2}, nullptr, nullptr, nullptr);
  prefix_reduce({Type::kF32, kAdd, 0, 2}, true, true, nullptr, nullptr, nullptr);
}

TEST(Reduce, MinAndMaxSkipNanAndOrderZeros) {
  const auto expect = [](Operator op, const std::vector<float>& in,
                         const std::vector<float>& scan) {
    const Results results = {bytes_of<float>({scan.back()}), bytes_of(scan)};
    for_each_isa(1, [&] {
      expect_results({Type::kF32, op, std::ssize(in), 0, true}, {}, bytes_of(in), results);
    });
  };
  expect(kMin, {NAN, 0.0F, -NAN, -0.0F, 0.0F}, {INFINITY, 0.0F, 0.0F, -0.0F, -0.0F});
  expect(kMax, {-NAN, -0.0F, NAN, 0.0F, -0.0F}, {-INFINITY, -0.0F, -0.0F, 0.0F, 0.0F});
  expect(kMin, {1, -INFINITY, -1}, {1, -INFINITY, -INFINITY});
}

TEST(Reduce, MinAndMaxOtherwiseGiveOneNan) {
  const auto odd_nan = std::bit_cast<float>(0xFFC01234);
  for (const Operator op : {kMin, kMax}) {
    for_each_isa(1, [&] {
      expect_results({Type::kF32, op, 4, 0}, {}, bytes_of<float>({1, odd_nan, INFINITY, -INFINITY}),
                     {bytes_of<float>({NAN}), bytes_of<float>({1, NAN, NAN, NAN})});
    });
  }
}

// Two neighbours overflow, at each place in a vector and across the edges of tiles and chunks.
TEST(Reduce, SignedSumsTellWhetherTheyFitOnEveryPath) {
  constexpr int64_t kWidth = kScanChunk + 40;
  const Guarded workspace(1 << 12);
  std::vector<int32_t> out(kWidth);
  for (int64_t at = kScanChunk - 20; at < kWidth - 1; ++at) {
    for (const int32_t last : {0, 1}) {
      std::vector<int32_t> in(kWidth);
      in[at] = INT32_MAX;
      in[at + 1] = last;
      for (const int64_t block : {0, 3}) {
        const Reduction r = {Type::kI32, kAdd, kWidth, block};
        const bool fits = last == 0 || (block == 3 && at % 3 == 2);
        for_each_isa(1, [&] {
          EXPECT_EQ(reduce(r, in.data(), out.data(), workspace.data()), fits) << at;
          EXPECT_EQ(prefix_reduce(r, false, at % 2 == 0, in.data(), out.data(), workspace.data()),
                    fits)
              << at;
        });
      }
    }
  }
}

TEST(Reduce, SumsGiveOneNanAndPositiveZero) {
  const auto odd_nan = std::bit_cast<float>(0xFFC01234);
  const Reduction r = {Type::kF32, kAdd, 4, 0};
  for_each_isa(1, [&] {
    expect_results(r, {}, bytes_of<float>({-0.0F, INFINITY, -INFINITY, odd_nan}),
                   {bytes_of<float>({NAN}), bytes_of<float>({0.0F, INFINITY, NAN, NAN})});
  });
}

// The NaN starts in a run, in a last group, or in the chunk after the one that has the infinity.
TEST(Reduce, LongPrefixSumsGiveOneNan) {
  constexpr int64_t kWidth = kScanChunk + 600;
  for (const int64_t at : {int64_t{700}, kScanChunk + 3, kWidth - 1}) {
    for (const float spoiler : {-INFINITY, std::bit_cast<float>(0xFFC01234)}) {
      std::vector<float> in(kWidth);
      in[0] = std::isnan(spoiler) ? 1 : INFINITY;
      in[at] = spoiler;
      std::vector<float> expected(kWidth, NAN);
      std::fill_n(expected.begin(), at, in[0]);
      for_each_isa(1, [&] {
        EXPECT_EQ(bytes_of(scan_of({Type::kF32, kAdd, kWidth, 0}, {}, in)), bytes_of(expected));
      });
    }
  }
}

TEST(Reduce, LongFloatSumsStayAccurate) {
  constexpr int64_t kWidth = 2'000'000;
  const std::vector<float> tenths(kWidth, 0.1F);
  const Reduction r = {Type::kF32, kAdd, kWidth, 0};
  const double exact = double{0.1F} * kWidth;
  float sum = 0;
  std::memcpy(&sum, totals_of(r, tenths.data()).data(), sizeof(sum));
  // A serial sum is off by 1%.
  EXPECT_NEAR(sum / exact, 1, 2e-6);
  EXPECT_NEAR(scan_of(r, {}, tenths).back() / exact, 1, 2e-6);
}

TEST(Reduce, PrefixSumIsAValidCdf) {
  constexpr int64_t kWidth = 5 * kScanChunk + 11;
  std::vector<float> weights = inexact_values<float>(kWidth);
  for (int64_t i = 0; i < kWidth; ++i) {
    weights[i] *= scramble(~i) % 2 == 0 ? 0 : std::exp2(int(scramble(~i) % 41) - 20);
  }
  const Reduction r = {Type::kF32, kAdd, kWidth, 0};
  const std::vector<float> inclusive = scan_of(r, {false, false}, weights);
  const std::vector<float> exclusive = scan_of(r, {true, false}, weights);
  EXPECT_TRUE(std::is_sorted(inclusive.begin(), inclusive.end()));
  EXPECT_EQ(exclusive[0], 0);
  EXPECT_TRUE(std::equal(exclusive.begin() + 1, exclusive.end(), inclusive.begin()));
}

TEST(Reduce, WorkspacesAreSmallAndMonotonic) {
  for (const auto workspace : {reduce_workspace, prefix_reduce_workspace, compress_workspace}) {
    EXPECT_EQ(workspace(1024), 0);
    for (int64_t width = 1; width < int64_t{1} << 40; width += width / 16 + 1) {
      ASSERT_LE(workspace(width), workspace(width + width / 16 + 1));
      ASSERT_LE(workspace(width), width / 50);
    }
  }
}

template <class T>
void expect_same_bits(Type type, Operator op, Shape shape, ScanMode mode) {
  const Reduction r = {type, op, shape.width, shape.block};
  const std::vector<T> values = inexact_values<T>(shape.width);
  Results expected;
  {
    const Setting serial(1);
    expected = {totals_of(r, values.data()), bytes_of(scan_of(r, mode, values))};
  }
  for_each_isa(3, [&] { expect_results(r, mode, bytes_of(values), expected); });
}

TEST(Reduce, FloatBitsAreTheSameOnEveryPath) {
  for (const ScanMode mode : kModes) {
    for (const Operator op : {kAdd, kMul}) {
      for (const int64_t block : {0, 2, 3, 4, 5, 7, 8, 10, 13, 16, 17, 100, 600}) {
        expect_same_bits<float>(Type::kF32, op, {1501, block}, mode);
        expect_same_bits<double>(Type::kF64, op, {1501, block}, mode);
      }
    }
  }
}

// Wide enough to be split, with blocks for each way of splitting.
constexpr Shape kLargeShapes[] = {{140'001, 0},
                                  {140'001, 3},
                                  {140'001, 5000},
                                  {140'001, kScanChunk + 9},
                                  {4 * kScanChunk, 2 * kScanChunk}};

TEST(ReduceThreads, FloatBitsAreTheSameOnEveryPath) {
  int turn = 0;
  for (const Shape shape : kLargeShapes) {
    expect_same_bits<float>(Type::kF32, kAdd, shape, kModes[turn++ % 4]);
    expect_same_bits<double>(Type::kF64, kMul, shape, kModes[turn % 4]);
  }
}

TEST(ReduceThreads, LargeInputsMatchTheReference) {
  const Setting setting(2);
  const auto check = [](const TypeCase& type, Operator op, Shape shape, ScanMode mode) {
    const Reduction r = {type.type, op, shape.width, shape.block, op == kMax};
    const Bytes input = type.input(r);
    expect_results(r, mode, input, type.expect(r, mode, input));
  };
  const std::vector<TypeCase> types = every_type();
  for (const Shape shape : kLargeShapes) {
    for (const ScanMode mode : kModes) check(types[0], kAdd, shape, mode);
  }
  check(types[0], kAdd, {300'000, kScanChunk + 1}, {true, true});
  for (const TypeCase& type : types) {
    check(type, type.operators.back(), {540'000 / size_of(type.type), 0}, {true, false});
  }
}

// Results are streamed only if the end where the scan starts is aligned.
TEST(Reduce, StreamedChunksMatchTheReference) {
  int turn = 0;
  for (const TypeCase& type : every_type()) {
    for (const Operator op : type.operators) {
      const Reduction r = {type.type, op, 1100, 0, op == kMin || op == kMax};
      const Bytes input = type.input(r);
      for (const ScanMode mode : kModes) {
        const Bytes expected = type.expect(r, mode, input).scan;
        const int64_t bytes = std::ssize(input);
        const int64_t shift = (mode.reverse ? -bytes & 63 : 0) + (++turn % 9 == 0 ? 8 : 0);
        for_each_isa(1, [&] {
          const OperatorKernels& loops = kernels(r.type, op, r.ignores_nan);
          const Guarded out(bytes, shift);
          loops.scan_chunk(input.data(), r.width, mode, Stores::kStreamed, loops.identity,
                           out.data());
          EXPECT_TRUE(out.equals(expected.data())) << describe(r);
        });
      }
    }
  }
}

TEST(ReduceThreads, ScansMoreThanTheCachesHold) {
  constexpr int64_t kWidth = (4 << 20) + 3;
  const Guarded in(8 * kWidth);
  const Guarded out(8 * kWidth);
  fill(in.data(), kWidth, 8, 3);
  const Setting setting(3);
  prefix_reduce({Type::kU64, kAdd, kWidth, 0}, true, false, in.data(), out.data(),
                Guarded(prefix_reduce_workspace(kWidth)).data());
  const auto* const sums = out.data<int64_t>();
  int64_t right = 0;
  while (right < kWidth && sums[right] == 3 * right) ++right;
  EXPECT_EQ(right, kWidth);
}

TEST(ReduceThreads, ProducedInputGivesTheSameBits) {
  const Setting setting(2);
  const std::vector<double> values = inexact_values<double>(50'000);
  for (const int64_t width : {0, 1, 2048, 2049, 50'000}) {
    for (const int64_t block : {0, 3, 100, 2048, 2049, 20'000}) {
      for (const bool parallel : {false, true}) {
        const Reduction r = {Type::kF64, kAdd, width, block};
        std::atomic<int64_t> produced = 0;
        const auto producer = [&](int64_t begin, int64_t end, void* tile) {
          produced.fetch_add(end - begin, std::memory_order_relaxed);
          std::memcpy(tile, &values[begin], (end - begin) * sizeof(double));
        };
        const Guarded out(block_count(r) * sizeof(double));
        reduce_produced(r, producer, parallel, out.data(), Guarded(reduce_workspace(width)).data());
        EXPECT_TRUE(out.equals(totals_of(r, values.data()).data())) << describe(r);
        EXPECT_EQ(produced, width) << describe(r);
      }
    }
  }
}

TEST(ReduceThreads, ScansNestInsideParallelWork) {
  const Setting setting(4);
  const Reduction r = {Type::kU32, kAdd, 200'000, 0};
  const Bytes input = exact_input<uint32_t>(r);
  const Results expected = reference<uint32_t>(r, {}, input);
  parallel_for(7, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) expect_results(r, {}, input, expected);
  });
}

}  // namespace
}  // namespace reprise::cpu
