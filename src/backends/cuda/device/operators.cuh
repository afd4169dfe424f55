// The reduction operators. Each has an Element type in memory, a Lane type in registers, encode()
// and decode() between the two, an encoded identity() and a commutative combine().
//
// Operators that differ only in which bits are inverted share their code, and take those bits as
// `flip`: and is or on inverted bits, max is min on them, and a signed integer sorts as an unsigned
// one with its sign inverted.
#pragma once

#include "common.cuh"

namespace reprise::cuda {

// Gives every NaN the bits that the CPU's primitives give it.
template <class T>
RP_DEVICE T canonical(T x) {
  return x;
}
RP_DEVICE float canonical(float x) { return x == x ? x : __int_as_float(0x7fc00000); }
RP_DEVICE double canonical(double x) { return x == x ? x : __longlong_as_double(0x7ff8ll << 48); }

template <class T>
struct Arithmetic {
  using Element = T;
  using Lane = T;
  RP_DEVICE explicit Arithmetic(u64) {}
  RP_DEVICE T encode(T x) const { return x; }
  RP_DEVICE T decode(T x) const { return canonical(x); }
};

template <class T>
struct Sum : Arithmetic<T> {
  using Arithmetic<T>::Arithmetic;
  RP_DEVICE T identity() const { return 0; }
  RP_DEVICE T combine(T a, T b) const { return a + b; }
};

template <class T>
struct Product : Arithmetic<T> {
  using Arithmetic<T>::Arithmetic;
  RP_DEVICE T identity() const { return 1; }
  RP_DEVICE T combine(T a, T b) const { return a * b; }
};

template <class T>
struct Flipped {
  using Element = T;
  using Lane = T;
  RP_DEVICE explicit Flipped(u64 flip) : flip(flip) {}
  RP_DEVICE T encode(T x) const { return x ^ flip; }
  RP_DEVICE T decode(T x) const { return x ^ flip; }
  T flip;
};

template <class T>
struct Union : Flipped<T> {
  using Flipped<T>::Flipped;
  RP_DEVICE T identity() const { return 0; }
  RP_DEVICE T combine(T a, T b) const { return a | b; }
};

// On bytes, of which any but zero is true.
template <class Byte>
struct Any : Union<u32> {
  using Element = Byte;
  using Union::Union;
  RP_DEVICE u32 encode(Byte x) const { return (x != 0) ^ (flip & 1); }
  RP_DEVICE Byte decode(u32 x) const { return x ^ (flip & 1); }
};

template <class T>
struct Least : Flipped<T> {
  using Flipped<T>::Flipped;
  RP_DEVICE T identity() const { return ~T{0}; }
  RP_DEVICE T combine(T a, T b) const { return lesser(a, b); }
};

// On the bits of floats, ordered with -0 below +0. A NaN is read as the identity.
template <class T>
struct LeastFloat : Least<T> {
  static constexpr T kMagnitude = ~T{0} >> 1;
  static constexpr T kInfinity = sizeof(T) == 4 ? 0x7f800000 : T(0x7ffull << 52);
  using Least<T>::Least;

  static RP_DEVICE T as_integer(T x) { return x > kMagnitude ? x ^ kMagnitude : x; }
  RP_DEVICE T identity() const { return kInfinity | ~kMagnitude; }
  RP_DEVICE T encode(T x) const {
    return (x & kMagnitude) > kInfinity ? identity() : as_integer(x) ^ this->flip;
  }
  RP_DEVICE T decode(T x) const { return as_integer(x ^ this->flip); }
};

}  // namespace reprise::cuda
