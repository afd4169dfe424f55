// The kernel prelude is the files of this folder, joined in the order that cmake/Prelude.cmake
// gives, in front of every kernel's source. It is C++17 with no includes, for Clang and NVRTC.

using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
using size_t = unsigned long;

namespace std {
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t;
}  // namespace std

namespace rp {
struct half;
struct bfloat16;
}  // namespace rp

namespace rp::detail {

// Of a struct that is an element of a buffer.
constexpr size_t kMostElementBytes = 1024;

// The first fault codes of a kernel that calls rp_raise or rp_assert.
enum : uint32_t { kBadRef, kStackOverflow, kStackUnderflow, kAssert };

// A site is a fault code above a line of the source, which is 0 if it does not fit.
constexpr int kLineBits = 15;
constexpr uint32_t kNoSite = ~0u;
constexpr uint32_t site_of(uint32_t code, uint32_t line) {
  return code << kLineBits | (line >> kLineBits == 0 ? line : 0);
}

template <size_t kBytes>
struct Unsigned {
  using Type = uint64_t;
};
template <>
struct Unsigned<2> {
  using Type = uint16_t;
};
template <>
struct Unsigned<4> {
  using Type = uint32_t;
};
// Of a float.
template <class T>
using Bits = typename Unsigned<sizeof(T)>::Type;

template <class T>
struct Mutable {
  using Type = T;
  static constexpr bool kWasConst = false;
};
template <class T>
struct Mutable<const T> {
  using Type = T;
  static constexpr bool kWasConst = true;
};

template <class A, class B>
constexpr bool kSame = false;
template <class T>
constexpr bool kSame<T, T> = true;

// How many of a buffer's elements one T takes: more than 1 for a vector or a matrix.
template <class T>
constexpr int kParts = 1;
template <class T>
constexpr int kParts<const T> = kParts<T>;

template <class T>
constexpr bool kIsReal = kSame<T, float> || kSame<T, double>;
template <class T>
constexpr bool kIsShortFloat = kSame<T, half> || kSame<T, bfloat16>;

}  // namespace rp::detail

// These apply X to each math function that a platform provides for float and double, in rp::detail.
// Declaring them all would double the time of a parse, so the generator lists those a source names.
#ifndef RP_UNARY_LIBRARY_MATH
#define RP_UNARY_LIBRARY_MATH(X)
#define RP_BINARY_LIBRARY_MATH(X)
#define RP_UNARY_EXACT_MATH(X) X(sqrt) X(fabs)
#endif
