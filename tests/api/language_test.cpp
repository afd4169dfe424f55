// What the prelude offers a kernel: random numbers, limits, swap, printf and 16-bit atomics.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>

#include "support/fixture.h"

namespace rp::test {
namespace {

class Language : public Fixture {
 protected:
  std::vector<Buffer> launch(const std::string& source, const std::vector<Value>& args,
                             const std::optional<Size>& width = {}) {
    return stream.launch(kernel(source, "f"), args, width);
  }

  std::string printed_by(const std::function<void()>& body) {
    testing::internal::CaptureStdout();
    body();
    stream.wait();
    return testing::internal::GetCapturedStdout();
  }
};

// The known answers for philox4x32 with 10 rounds that come with Random123.
TEST_F(Language, RandomIsPhilox) {
  using Words = std::vector<uint32_t>;
  const auto words = [&](uint64_t key, uint64_t high, uint64_t low, int64_t count = 4) {
    return stream.read<uint32_t>(launch(R"(
      void f(rp::Index i, uint64_t seed, uint64_t stream, uint64_t block, rp::Out<uint32_t> word) {
        rp::Random random(seed, stream, block);
        for (int64_t k = 0; k <= i; ++k) word = random.bits32();
      })",
                                        {key, high, low}, count)[0]);
  };
  const uint64_t all = UINT64_MAX;
  EXPECT_EQ(words(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(all, all, all), (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words(0x299f31d0'a4093822, 0x03707344'13198a2e, 0x85a308d3'243f6a88),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
  EXPECT_EQ(words(0, 0, all, 5).back(), 0x6627e8d5);
}

TEST_F(Language, RandomNumbersHaveTheirDistributions) {
  const int64_t width = scaled(100'000, 1000);
  const auto out = launch(R"(
    void f(rp::Index i, rp::Out<double> a, rp::Out<double> b, rp::Out<double> c, rp::Out<double> d,
           rp::Out<double> e) {
      rp::Random random(7, i);
      a = random.uniform();
      b = random.uniform<double>();
      c = random.below(3'000'000'000) / 3e9;
      d = random.normal();
      e = random.normal<double>();
    })",
                          {}, width);
  for (size_t k = 0; k < out.size(); ++k) {
    std::vector<double> drawn = stream.read<double>(out[k]);
    std::ranges::sort(drawn);
    double distance = 0;
    for (int64_t i = 0; i < width; ++i) {
      const double share = k < 3 ? drawn[i] : std::erfc(-drawn[i] / std::sqrt(2.0)) / 2;
      distance = std::max(distance, std::abs(share - (double(i) + 0.5) / double(width)));
    }
    // The Kolmogorov-Smirnov test at a level of 0.001.
    EXPECT_LT(distance, 1.95 / std::sqrt(double(width))) << k;
    EXPECT_TRUE(k >= 3 || (drawn.front() >= 0 && drawn.back() < 1)) << k;
  }
}

template <class T>
std::vector<double> limits_of() {
  using L = std::numeric_limits<T>;
  return {double(L::min()),      double(L::max()),        double(L::lowest()), double(L::epsilon()),
          double(L::infinity()), double(L::denorm_min()), L::digits,           L::digits10,
          L::max_digits10,       L::min_exponent,         L::max_exponent,     L::is_signed,
          L::is_integer,         L::has_quiet_NaN};
}

TEST_F(Language, NumericLimitsAreTheStandardOnes) {
  const std::vector<std::vector<double>> rows = {
      limits_of<bool>(),
      limits_of<int8_t>(),
      limits_of<uint16_t>(),
      limits_of<int>(),
      limits_of<int64_t>(),
      limits_of<uint64_t>(),
      limits_of<float>(),
      limits_of<double>(),
      {0x1p-14, 65504, -65504, 0x1p-10, INFINITY, 0x1p-24, 11, 3, 5, -13, 16, 1, 0, 1},
      {0x1p-126, 0x1.fep127, -0x1.fep127, 0x1p-7, INFINITY, 0x1p-133, 8, 2, 4, -125, 128, 1, 0, 1}};
  std::vector<double> expected;
  for (const auto& row : rows) expected.insert(expected.end(), row.begin(), row.end());
  const Buffer found = stream.create(RP_F64, std::ssize(expected));
  launch(R"(
    static_assert(std::numeric_limits<const float>::max() > 3e38f);
    template <class T> void list(rp::Span<double> out, int& at) {
      using L = std::numeric_limits<T>;
      const double row[] = {
          double(L::min()), double(L::max()), double(L::lowest()), double(L::epsilon()),
          double(L::infinity()), double(L::denorm_min()), L::digits, L::digits10, L::max_digits10,
          L::min_exponent, L::max_exponent, L::is_signed, L::is_integer, double(isnan(L::quiet_NaN()))};
      for (double value : row) out[at++] = value;
    }
    template <class... T> void list_all(rp::Span<double> out) { int at = 0; (list<T>(out, at), ...); }
    void f(rp::Span<double> out) {
      list_all<bool, int8_t, uint16_t, int, int64_t, uint64_t, float, double, rp::half, rp::bfloat16>(out);
    })",
         {found}, 1);
  EXPECT_EQ(stream.read<double>(found), expected);
}

TEST_F(Language, SwapTakesVariablesElementsAndArrays) {
  const Buffer x = ints({1, 2});
  const Buffer pairs = ints({3, 4, 5, 6});
  launch(R"(void f(rp::Index i, int& x, rp::Span<int> pairs) {
    int a[2] = {10, 20}, b[2] = {0, x};
    std::swap(a, b);
    std::swap(pairs[2 * i], pairs[2 * i + 1]);
    x = a[1] + b[0];
    std::swap(x, pairs[2 * i]);
  })",
         {x, pairs});
  EXPECT_EQ(read(x), (Ints{4, 6}));
  EXPECT_EQ(read(pairs), (Ints{11, 3, 12, 5}));
}

TEST_F(Language, PrintfConvertsItsArguments) {
  const char* source = R"(void f(rp::Index i, int x) {
    if (i == 1) printf("%ld %+04d %#x %c %.2f %g %g %d %llu %5s 100%%\n", i, x, 255u, 'c', 0.5f,
                       rp::half(1.5f), rp::bfloat16(3), x > 0, ~0ull, "text");
    if (i == 1) std::printf("end\n");
  })";
  EXPECT_EQ(printed_by([&] { launch(source, {ints({6, 7})}); }),
            "1 +007 0xff c 0.50 1.5 3 1 18446744073709551615  text 100%\nend\n");
}

TEST_F(Language, PrintfRefusesAFormatThatItCannotTrust) {
  const std::pair<std::string, const char*> cases[] = {{R"("%d", i)", "does not suit"},
                                                       {R"("%s", x)", "does not suit"},
                                                       {R"("%d %d", x)", "one argument for each"},
                                                       {R"("%%", x)", "one argument for each"},
                                                       {R"("%n", &x)", "takes the conversions"},
                                                       {R"("%*d", x, x)", "takes the conversions"},
                                                       {R"("%", x)", "takes the conversions"},
                                                       {R"(x ? "%s" : "%d", x)", "f:1"}};
  for (const auto& [arguments, message] : cases) {
    EXPECT_REFUSED(
        RP_ERROR_COMPILE, message,
        Kernel(device(), "void f(rp::Index i, int x) { printf(" + arguments + "); }", "f"));
  }
}

TEST_F(Language, AReplayPrintsEachLineOnceAndInOrder) {
  const char* source = R"(void f(int x, rp::Out<int> y) { printf("%d ", x); y = x; })";
  const Buffer one = ints({1});
  const Buffer many = ints({1, 2, 3});
  Recording recording;
  EXPECT_EQ(printed_by([&] {
              recording = record({{"one", one}, {"many", many}}, [&] {
                launch(source, {run("add", {one, 1})});
                const Buffer broadcast = launch(source, {one})[0];
                launch(source, {9}, 1);
                return run("add", {broadcast, many});
              });
            }),
            "2 1 9 ");
  EXPECT_EQ(printed_by([&] { stream.replay(recording, {ints({5}), many}); }), "6 5 9 ");
}

TEST_F(Language, SixteenBitFloatsHaveAtomicsAndUpdates) {
  // The counts stay below 256, up to which a bf16 holds every integer.
  constexpr const char* kSource = R"(
    template <class T> void f(rp::Index i, int work, rp::Span<T> s, rp::Out<float> ticket) {
      unsigned mixed = i;
      for (int n = 0; n < work; ++n) mixed = mixed * mixed + 1;
      const int k = work < 0 ? mixed : 0;
      ticket = s.atomic_add(k, 1) + 1000 * s.atomic_exchange(k + 1, i == 0 ? 2 : 0);
      s.atomic_min(k + 2, 50 - i);
      s.atomic_max(k + 3, i);
      for (T old = 0, seen; (seen = s.atomic_compare_exchange(k + 4, old, old + 1)) != old;) old = seen;
      s[k + 5] += 0.5f, s[k + 6]--, ++s[k + 7];
      if (i < 5) s[k + 8] *= 2, s[k + 9] -= 1 + 0x1p-20f;
    }
    template <class T> void widen(T x, rp::Out<float> y) { y = x; })";
  const ThreadCount threads(4);
  for (const auto& [type, name] : {std::pair{RP_F16, "<rp::half>"}, {RP_BF16, "<rp::bfloat16>"}}) {
    SCOPED_TRACE(name);
    const Buffer cells = stream.fill(stream.create(type, 10), 0);
    stream.fill(stream.view(cells, 8, 1), 1);
    std::vector<float> tickets = stream.read<float>(stream.launch(
        kernel(kSource, std::string("f") + name), {scaled(20'000, 1), cells}, 200)[0]);
    std::vector<float> found =
        stream.read<float>(stream.launch(kernel(kSource, std::string("widen") + name), {cells})[0]);
    // The 2 that was exchanged is with one element, or still there.
    EXPECT_EQ(std::accumulate(tickets.begin(), tickets.end(), 1000 * std::exchange(found[1], 0)),
              2000 + 199 * 100);
    EXPECT_EQ(found, (std::vector<float>{200, 0, -149, 199, 200, 100, -200, 200, 32, -5}));
  }
}

}  // namespace
}  // namespace rp::test
