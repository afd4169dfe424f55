// The math functions. They are templates, so a kernel's own overloads neither clash with them nor
// hide them, and they resolve alike on every platform.
namespace rp::detail {

// The type that a function of real numbers is computed in.
float real(float);
double real(double);
double real(int);
double real(unsigned);
double real(long);
double real(unsigned long);
double real(long long);
double real(unsigned long long);

}  // namespace rp::detail

namespace rp::math {

#define RP_UNARY(name)                                       \
  template <class T, class R = decltype(detail::real(+T()))> \
  RP_INLINE R name(T x) {                                    \
    return detail::name(R(x));                               \
  }                                                          \
  template <class = void>                                    \
  RP_INLINE float name##f(float x) {                         \
    return detail::name(x);                                  \
  }
#define RP_BINARY_IN(name, space)                                          \
  template <class A, class B, class R = decltype(detail::real(A() + B()))> \
  RP_INLINE R name(A a, B b) {                                             \
    return space(R(a), R(b));                                              \
  }                                                                        \
  template <class = void>                                                  \
  RP_INLINE float name##f(float a, float b) {                              \
    return space(a, b);                                                    \
  }
#define RP_BINARY(name) RP_BINARY_IN(name, detail::name)

// A NaN loses to a number. Of equal operands the first wins.
template <class A, class B, class R = decltype(A() + B()), class = decltype(detail::real(R()))>
RP_INLINE constexpr R min(A a, B b) {
  return R(b) < R(a) || R(a) != R(a) ? R(b) : R(a);
}

template <class A, class B, class R = decltype(A() + B()), class = decltype(detail::real(R()))>
RP_INLINE constexpr R max(A a, B b) {
  return R(b) > R(a) || R(a) != R(a) ? R(b) : R(a);
}

RP_UNARY_LIBRARY_MATH(RP_UNARY)
RP_UNARY_EXACT_MATH(RP_UNARY)
RP_BINARY_LIBRARY_MATH(RP_BINARY)
RP_BINARY(copysign)
RP_BINARY_IN(fmin, min)
RP_BINARY_IN(fmax, max)
#undef RP_UNARY
#undef RP_BINARY
#undef RP_BINARY_IN

template <class A, class B, class C, class R = decltype(detail::real(A() + B() + C()))>
RP_INLINE R fma(A a, B b, C c) {
  return detail::fma(R(a), R(b), R(c));
}

template <class = void>
RP_INLINE float fmaf(float a, float b, float c) {
  return detail::fma(a, b, c);
}

template <class T, class R = decltype(detail::real(+T()))>
RP_INLINE R rsqrt(T x) {
  return R(1) / detail::sqrt(R(x));
}

template <class = void>
RP_INLINE float rsqrtf(float x) {
  return rsqrt(x);
}

template <class T, class R = decltype(+T()), class = decltype(detail::real(R()))>
RP_INLINE constexpr R abs(T x) {
  if constexpr (detail::kIsReal<R>) {
    return detail::fabs(R(x));
  } else {
    return R(x) < R(0) ? R(0 - uint64_t(x)) : R(x);
  }
}

template <class T, class Low, class High>
RP_INLINE constexpr auto clamp(T x, Low low, High high) -> decltype(min(max(x, low), high)) {
  return min(max(x, low), high);
}

template <class T, class R = decltype(detail::real(+T()))>
RP_INLINE bool isnan(T x) {
  return R(x) != R(x);
}

template <class T, class R = decltype(detail::real(+T()))>
RP_INLINE bool isinf(T x) {
  return detail::fabs(R(x)) == R(detail::bit_cast<float>(0x7f800000));
}

template <class T, class R = decltype(detail::real(+T()))>
RP_INLINE bool isfinite(T x) {
  return detail::fabs(R(x)) < R(detail::bit_cast<float>(0x7f800000));
}

template <class T, class R = decltype(detail::real(+T()))>
RP_INLINE bool signbit(T x) {
  return detail::copysign(R(1), R(x)) < R(0);
}

// These two take a uint32_t or a uint64_t.
template <class T, class = decltype(detail::popcount(T()))>
RP_INLINE int popcount(T x) {
  return detail::popcount(x);
}

template <class T, class = decltype(detail::countl_zero(T()))>
RP_INLINE int countl_zero(T x) {
  return detail::countl_zero(x);
}

}  // namespace rp::math

#define RP_USING(name) using rp::math::name, rp::math::name##f;
#define RP_USING_MATH                                                            \
  RP_UNARY_LIBRARY_MATH(RP_USING)                                                \
  RP_UNARY_EXACT_MATH(RP_USING)                                                  \
  RP_BINARY_LIBRARY_MATH(RP_USING)                                               \
  RP_USING(copysign)                                                             \
  RP_USING(fmin)                                                                 \
  RP_USING(fmax)                                                                 \
  RP_USING(fma)                                                                  \
  RP_USING(rsqrt)                                                                \
  using rp::math::min, rp::math::max, rp::math::abs, rp::math::clamp;            \
  using rp::math::isnan, rp::math::isinf, rp::math::isfinite, rp::math::signbit; \
  using rp::math::popcount, rp::math::countl_zero;

namespace std {
RP_USING_MATH
using rp::bit_cast;
}  // namespace std

#ifndef INFINITY
#define INFINITY (__builtin_bit_cast(float, 0x7f800000))
#endif
#ifndef NAN
#define NAN (__builtin_bit_cast(float, 0x7fc00000))
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
