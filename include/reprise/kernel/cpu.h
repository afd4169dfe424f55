// What the prelude needs of the CPU.
#ifndef __CUDACC__

#define RP_INLINE inline __attribute__((always_inline))
#define RP_GLOBAL
#define RP_ENTRY

extern "C" {
// Fails the launch, and returns the lowest code so far. The kernel goes on.
__attribute__((cold)) uint32_t rp_raise(uint32_t site, int64_t index, int64_t extent) noexcept;
// The compiler makes this a check.
void rp_assert(bool good, uint32_t site) noexcept;
void rp_print(const char* format, ...) noexcept;
// What a division sets when it fails. The compiler makes it a variable of the element's.
uint32_t* rp_division_flag() noexcept;
// The element that a bad index names. It stays 0: the compiler ends by dropping every write to it.
alignas(16) inline unsigned char rp_dummy[rp::detail::kMostElementBytes];

// The compiler binds these to SLEEF's scalar and vector functions, which give the same bits.
#define RP_DECLARE(name)                                          \
  __attribute__((const)) float rp_math_##name##f(float) noexcept; \
  __attribute__((const)) double rp_math_##name(double) noexcept;
RP_UNARY_LIBRARY_MATH(RP_DECLARE)
#undef RP_DECLARE
#define RP_DECLARE(name)                                                 \
  __attribute__((const)) float rp_math_##name##f(float, float) noexcept; \
  __attribute__((const)) double rp_math_##name(double, double) noexcept;
RP_BINARY_LIBRARY_MATH(RP_DECLARE)
#undef RP_DECLARE
}

// Once the compiler has vectorised the code, it makes this call rp_raise unless `good`.
template <class... Pairs>
void rp_check(bool good, uint32_t site, Pairs... pairs) noexcept;

namespace rp::detail {

// The thread keeps what has failed.
struct Fault {};

RP_INLINE void lower_if(bool has_failed, Fault&, uint32_t code) {
  rp_check(!has_failed, site_of(code, 0), int64_t(0), int64_t(0));
}

// `pairs` are an index and an extent for each axis. The site is the first's, and each further axis
// has the next code.
template <class... Pairs>
RP_INLINE void check(bool good, Fault&, uint32_t site, Pairs... pairs) {
  rp_check(good, site, pairs...);
}

// Free of branches, so that a loop around it can be vectorised.
template <class T>
RP_INLINE T& element_if(bool good, T* element) {
  return *(good ? element : reinterpret_cast<T*>(rp_dummy));
}

// Keeps the optimiser from handing what an earlier element or kernel wrote to a later read.
RP_INLINE void forget_bad_writes() { *reinterpret_cast<uint64_t*>(rp_dummy) = 0; }

RP_INLINE uint32_t& division_flag() { return *rp_division_flag(); }

#define RP_FORWARD(name, prefix)          \
  template <class T, class... Rest>       \
  RP_INLINE T name(T x, Rest... rest) {   \
    if constexpr (kSame<T, float>) {      \
      return prefix##name##f(x, rest...); \
    } else {                              \
      return prefix##name(x, rest...);    \
    }                                     \
  }
#define RP_LIBRARY(name) RP_FORWARD(name, rp_math_)
RP_UNARY_LIBRARY_MATH(RP_LIBRARY)
RP_BINARY_LIBRARY_MATH(RP_LIBRARY)
#undef RP_LIBRARY
#undef RP_FORWARD

#define RP_BUILTIN(name)                                           \
  RP_INLINE float name(float x) { return __builtin_##name##f(x); } \
  RP_INLINE double name(double x) { return __builtin_##name(x); }
RP_UNARY_EXACT_MATH(RP_BUILTIN)
#undef RP_BUILTIN
RP_INLINE float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
RP_INLINE double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
RP_INLINE float copysign(float a, float b) { return __builtin_copysignf(a, b); }
RP_INLINE double copysign(double a, double b) { return __builtin_copysign(a, b); }

RP_INLINE int popcount(uint32_t x) { return __builtin_popcount(x); }
RP_INLINE int popcount(uint64_t x) { return __builtin_popcountl(x); }
RP_INLINE int countl_zero(uint32_t x) { return x == 0 ? 32 : __builtin_clz(x); }
RP_INLINE int countl_zero(uint64_t x) { return x == 0 ? 64 : __builtin_clzl(x); }

template <class To, class From>
RP_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

RP_INLINE float half_to_float(uint16_t bits) { return float(bit_cast<_Float16>(bits)); }
RP_INLINE uint16_t float_to_half(float x) { return bit_cast<uint16_t>(_Float16(x)); }

// What an update of a 16-bit float is applied to, so that it is atomic where any other would be.
template <class T>
RP_INLINE auto& updated_float(T& x) {
  if constexpr (kSame<T, half>) {
    return reinterpret_cast<_Float16&>(x);
  } else {
    return reinterpret_cast<__bf16&>(x);
  }
}

// The atomics are relaxed, and return the old value. T has 4 or 8 bytes, or is a 16-bit float.
template <class T>
RP_INLINE T atomic_compare_exchange(T* at, T expected, T value) {
  // Where most attempts fail, as in a search, looking first saves their locked instructions.
  T seen;
  __atomic_load(at, &seen, __ATOMIC_RELAXED);
  if (detail::bit_cast<Bits<T>>(seen) != detail::bit_cast<Bits<T>>(expected)) return seen;
  __atomic_compare_exchange(at, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <class T>
RP_INLINE T atomic_exchange(T* at, T value) {
  T old;
  __atomic_exchange(at, &value, &old, __ATOMIC_RELAXED);
  return old;
}

#define RP_ATOMIC(name)                                       \
  template <class T>                                          \
  RP_INLINE T atomic##name(T* at, T value) {                  \
    return __atomic_fetch##name(at, value, __ATOMIC_RELAXED); \
  }
RP_ATOMIC(_min)
RP_ATOMIC(_max)
RP_ATOMIC(_and)
RP_ATOMIC(_or)
RP_ATOMIC(_xor)
#undef RP_ATOMIC

template <class T>
RP_INLINE T atomic_add(T* at, T value) {
  if constexpr (kIsShortFloat<T>) {
    T old;
    __atomic_load(at, &old, __ATOMIC_RELAXED);
    for (;;) {
      T sum = old + value;
      if (__atomic_compare_exchange(at, &old, &sum, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return old;
    }
  } else {
    return __atomic_fetch_add(at, value, __ATOMIC_RELAXED);
  }
}

}  // namespace rp::detail

#endif
