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

namespace rp::detail {

// Why rp_raise is called.
enum : uint32_t { kBadRef, kStackOverflow, kStackUnderflow };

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

template <class T>
constexpr bool kIsReal = kSame<T, float> || kSame<T, double>;

}  // namespace rp::detail

// These apply X to each math function that a platform provides for float and double, in rp::detail.
// Declaring them all would double the time of a parse, so the generator lists those a source names.
#ifndef RP_UNARY_LIBRARY_MATH
#define RP_UNARY_LIBRARY_MATH(X)
#define RP_BINARY_LIBRARY_MATH(X)
#define RP_UNARY_EXACT_MATH(X) X(sqrt) X(fabs)
#endif
