// Expressions compiled by NVRTC and interpreted, against the host's compiler and math library.
#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "fixture.h"

namespace reprise::sim {
namespace {

using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;
using i128 = __int128;
using u128 = unsigned __int128;

template <class T>
struct Case {
  const char* device;
  T (*host)(T a, T b, T c);
};

#define AS(device, ...)                                                                           \
  {#device,                                                                                       \
   []([[maybe_unused]] auto a, [[maybe_unused]] auto b, [[maybe_unused]] auto c) -> decltype(a) { \
     return __VA_ARGS__;                                                                          \
   }}
#define SAME(expression) AS(expression, expression)

constexpr char kHelpers[] = R"ptx(
  #define PTX(type, constraint, text, ...) \
    [&] { type r; asm(text ";" : constraint(r) : __VA_ARGS__); return r; }()
  #define R(x) "r"(u32(x))
  unsigned short to_half(float x) { return PTX(unsigned short, "=h", "cvt.rn.f16.f32 %0, %1", "f"(x)); }
  unsigned short to_half(double x) { return PTX(unsigned short, "=h", "cvt.rn.f16.f64 %0, %1", "d"(x)); }
  float from_half(unsigned short x) { return PTX(float, "=f", "cvt.f32.f16 %0, %1", "h"(x)); }
  u32 bfe_u(u64 a, u64 b, u64 c) { return PTX(u32, "=r", "bfe.u32 %0, %1, %2, %3", R(a), R(b), R(c)); }
  int bfe_s(u64 a, u64 b, u64 c) { return PTX(int, "=r", "bfe.s32 %0, %1, %2, %3", R(a), R(b), R(c)); }
  u32 bfi(u64 a, u64 b) { return PTX(u32, "=r", "bfi.b32 %0, %1, %2, 4, 12", R(a), R(b)); }
  u32 lop3(u64 a, u64 b, u64 c) { return PTX(u32, "=r", "lop3.b32 %0, %1, %2, %3, 0x6A", R(a), R(b), R(c)); }
  u32 bmsk(u64 a, u64 b) { return PTX(u32, "=r", "bmsk.clamp.b32 %0, %1, %2", R(a), R(b)); }
  int szext(u64 a, u64 b) { return PTX(int, "=r", "szext.wrap.s32 %0, %1, %2", R(a), R(b)); }
  u32 set_lt(u64 a, u64 b) { return PTX(u32, "=r", "set.lt.u32.s32 %0, %1, %2", R(a), R(b)); }
  typedef __int128 i128;
  typedef unsigned __int128 u128;
)ptx";

constexpr size_t kCount = 500;

class Arithmetic : public SimTest {
 protected:
  // Evaluates every case on kCount triples, and gives each result with the host's to `check`.
  template <class T, class Check>
  void compare(const std::string& type, const std::vector<Case<T>>& cases,
               const std::vector<T>& inputs, Check check) {
    std::string source = kHelpers + ("typedef " + type) + R"( T;
      KERNEL k(const T* in, T* out) {
        const T a = in[3 * index()], b = in[3 * index() + 1], c = in[3 * index() + 2];
        out += index();)";
    for (const Case<T>& each : cases) {
      source += "*out = " + std::string(each.device) + "; out += gridDim.x * blockDim.x;\n";
    }
    const CUdeviceptr out = allocate(cases.size() * kCount * sizeof(T));
    ASSERT_EQ(run(kernel(source + "}"), {5, kCount / 5}, upload(inputs), out), CUDA_SUCCESS);
    const std::vector<T> results = download<T>(out, cases.size() * kCount);
    for (size_t k = 0; k < cases.size(); ++k) {
      for (size_t i = 0; i < kCount; ++i) {
        const T* in = &inputs[3 * i];
        const T expected = cases[k].host(in[0], in[1], in[2]);
        if (check(results[k * kCount + i], expected)) continue;
        ADD_FAILURE() << cases[k].device << " of " << in[0] << ", " << in[1] << ", " << in[2]
                      << " is " << results[k * kCount + i] << ", not " << expected;
        break;
      }
    }
  }

  // Every pair of edge values, then random ones.
  template <class T, class Draw>
  static std::vector<T> inputs(const std::vector<T>& edges, Draw draw) {
    std::mt19937_64 random(7);
    std::vector<T> values;
    for (T a : edges) {
      for (T b : edges) values.insert(values.end(), {a, b, draw(random)});
    }
    while (values.size() < 3 * kCount) values.push_back(draw(random));
    return values;
  }

  static std::vector<u64> integers() {
    return inputs<u64>({0, 1, 0x7F, 0x80, 0x8000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 1ull << 63,
                        ~0ull >> 1, ~0ull},
                       [](auto& random) {
                         const u64 shift = random() % 2 ? random() % 64 : 0;
                         return random() >> shift;
                       });
  }

  template <class T>
  static std::vector<T> reals() {
    using Limits = std::numeric_limits<T>;
    return inputs<T>({0, -T{0}, 1, -1, 0.5, 2.5, -3.5, 1e10, Limits::max(), Limits::denorm_min(),
                      Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()},
                     [](auto& random) {
                       const T fraction = std::uniform_real_distribution<T>(-1, 1)(random);
                       return std::ldexp(fraction, random() % 8 ? random() % 4 : random() % 40);
                     });
  }

  template <class T>
  static bool is_identical(T a, T b) {
    return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
  }

  template <class T>
  void check_exact_reals(const std::string& type) {
    using namespace std;
    const std::vector<Case<T>> cases = {
        SAME(a + b),
        SAME(a - b),
        SAME(a * b + c),
        SAME(a / b),
        SAME(1 / a),
        SAME(-a),
        SAME(fma(a, b, c)),
        SAME(sqrt(a)),
        SAME(fabs(a)),
        SAME(rint(a)),
        SAME(round(a)),
        SAME(floor(a)),
        SAME(ceil(a)),
        SAME(trunc(a)),
        SAME(fmod(a, b)),
        SAME(remainder(a, b)),
        SAME(copysign(c, b)),
        SAME(fmin(a, c)),
        SAME(fmax(c, b)),
        SAME(nextafter(a, b)),
        SAME(ldexp(a, 5)),
        SAME(logb(a)),
        SAME(fdim(a, b)),
        SAME(float(a)),
        SAME((a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > b)),
        SAME(isnan(a) + 2 * (isinf(a) != 0) + 4 * isfinite(b)),
        SAME(i64(c)),
        AS(int(a), isnan(a) ? (sizeof a == 8 ? INT32_MIN : 0)
                            : int(std::clamp<double>(a, INT32_MIN, INT32_MAX))),
        AS(from_half(to_half(a)), static_cast<float>(static_cast<_Float16>(a))),
        AS(__saturatef(a), a > 0 ? fmin(float(a), 1.0f) : 0)};
    compare(type, cases, reals<T>(), is_identical<T>);
  }

  // CUDA's documented bounds for these are at most 10 units in the last place.
  template <class T>
  void check_math_library(const std::string& type) {
#define F1(f) AS(f(a), f##l(a))
#define F2(f) AS(f(a, b), f##l(a, b))
    const std::vector<Case<T>> cases = {
        F1(sin), F1(cos), F1(tan), F1(asin), F1(acos), F1(atan), F1(sinh), F1(cosh), F1(tanh),
        F1(asinh), F1(acosh), F1(atanh), F1(exp), F1(exp2), F1(expm1), F1(log), F1(log2), F1(log10),
        F1(log1p), F1(cbrt), F1(erf), F1(erfc), F1(tgamma), F2(atan2), F2(pow),
        // Halved, since rounding may take a result at the very top of the range to infinity.
        AS(hypot(a / 2, b / 2), hypotl(a / 2, b / 2)), AS(rsqrt(a), 1 / sqrtl(a)),
        AS(lgamma(fabs(a) + 3), lgammal(std::fabs(a) + 3))};
    compare(type, cases, reals<T>(), [](T actual, T expected) {
      using Limits = std::numeric_limits<T>;
      const T tolerance = 10 * (Limits::epsilon() * std::fabs(expected) + Limits::denorm_min());
      return is_identical(actual, expected) ||
             (std::isfinite(expected) && std::fabs(actual - expected) <= tolerance);
    });
  }
};

// Divisors are odd and not -1, and shifts are in range, so that the host's result is defined.
#define WIDTH(T)                                                                                \
  SAME(T(a + b)), SAME(T(a* b - c)), SAME(T(T(a) / T((b | 1) & ~2ull))),                        \
      SAME(T(T(a) % T((b | 1) & ~2ull))), SAME(T(a) / 7), SAME(T(a) % 10),                      \
      SAME(T(a) >> (b % (8 * sizeof(T)))), SAME(T(a << (b % (8 * sizeof(T))))),                 \
      SAME(T(a) < T(b) ? T(a) : T(b)), SAME(T(a) >= T(b) ? c : 1), SAME(u64(T(a)) * u64(T(b))), \
      SAME(i64(float(T(a)) / 4)), SAME(i64(double(T(a)) / 4))

TEST_F(Arithmetic, IntegersOfEveryWidth) {
  using i8 = signed char;
  using u8 = unsigned char;
  using u16 = unsigned short;
  compare<u64>("signed char i8; typedef unsigned char u8; typedef unsigned short u16; typedef u64",
               {WIDTH(i8), WIDTH(u8), WIDTH(short), WIDTH(u16), WIDTH(int), WIDTH(u32), WIDTH(i64),
                WIDTH(u64), SAME((u128(a) * b + c) >> 64), SAME((i128(i64(a)) * i64(b)) >> 64),
                SAME(((u128(a) << 64 | b) - c) >> 64), SAME((u128(a) * b) / (c | 1))},
               integers(), std::equal_to());
}

u64 reversed(u64 value) {
  u64 result = 0;
  for (int bit = 0; bit < 64; ++bit) result |= (value >> bit & 1) << (63 - bit);
  return result;
}

u32 permuted(u32 low, u32 high, u32 selector) {
  const auto bytes = std::bit_cast<std::array<uint8_t, 8>>(std::array{low, high});
  u32 result = 0;
  for (int i = 0; i < 4; ++i) result |= u32{bytes[selector >> 4 * i & 7]} << 8 * i;
  return result;
}

// The float next to the exact value on one side.
float rounded_down(long double exact) {
  const auto nearest = static_cast<float>(exact);
  return nearest > exact ? std::nextafter(nearest, -INFINITY) : nearest;
}

TEST_F(Arithmetic, BitsAndIntrinsics) {
  compare<u64>(
      "u64",
      {SAME((a & b) | (~a ^ c)),
       AS(__popc(a), std::popcount(u32(a))),
       AS(__popcll(a), std::popcount(a)),
       AS(__clz(a), std::countl_zero(u32(a))),
       AS(__clzll(a), std::countl_zero(a)),
       AS(__ffsll(a), a ? std::countr_zero(a) + 1 : 0),
       AS(__brev(a), reversed(a) >> 32),
       AS(__brevll(a), reversed(a)),
       AS(__byte_perm(a, b, c), permuted(a, b, c)),
       AS(__funnelshift_l(a, b, c), u32((b << 32 | u32(a)) << c % 32 >> 32)),
       AS(__funnelshift_rc(a, b, c % 40), u32((b << 32 | u32(a)) >> std::min<u64>(c % 40, 32))),
       AS(__mulhi(a, b), i64(int(a)) * int(b) >> 32),
       AS(__umul64hi(a, b), u128(a) * b >> 64),
       AS(__umul24(a, b), u32((a & 0xFFFFFF) * (b & 0xFFFFFF))),
       AS(__usad(a, b, c), u32(std::abs(i64(u32(a)) - i64(u32(b))) + c)),
       AS(abs(int(a | 1)), std::abs(int(a | 1))),
       AS(bfe_u(a, b % 32, c % 32), u32(a) >> b % 32 & ((1u << c % 32) - 1)),
       AS(bfe_s(a, b % 16, 8), int8_t(a >> b % 16)),
       AS(bfi(a, b), u32((b & ~0xFFF0ull) | (a << 4 & 0xFFF0))),
       AS(bmsk(a % 40, b % 40), u32(((1ull << b % 40) - 1) << a % 40)),
       AS(szext(a, 48), int16_t(a)),
       AS(lop3(a, b, c), u32((a & b) ^ c)),
       AS(set_lt(a, b), int(a) < int(b) ? ~0u : 0),
       AS(__float_as_uint(__ull2float_rd(a)), std::bit_cast<u32>(rounded_down(a))),
       AS(__float_as_uint(__fmul_rd(int(a), int(b))),
          std::bit_cast<u32>(rounded_down(double(float(int(a))) * float(int(b))))),
       AS(__float2uint_ru(short(a) / 8.f), u32(std::max(0.f, std::ceil(short(a) / 8.f))))},
      integers(), std::equal_to());
}

TEST_F(Arithmetic, ExactSinglePrecision) { check_exact_reals<float>("float"); }
TEST_F(Arithmetic, ExactDoublePrecision) { check_exact_reals<double>("double"); }
TEST_F(Arithmetic, SinglePrecisionLibrary) { check_math_library<float>("float"); }
TEST_F(Arithmetic, DoublePrecisionLibrary) { check_math_library<double>("double"); }

}  // namespace
}  // namespace reprise::sim
