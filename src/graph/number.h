// Scalars and sizes are held in 64 bits: integers extended by their sign, floats as their own bits
// extended with zeros. On a little-endian machine the leading bytes are then the element itself.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <string>

#include "graph/host_device.h"
#include "graph/type.h"

namespace reprise {

int64_t load_number(Type type, const void* element);
std::string number_text(Type type, int64_t bits);
// Likewise, but a float never looks like an integer.
std::string literal_text(Type type, int64_t bits);

// The number whose element is in the low bytes of `bits`.
constexpr int64_t extend_number(Type type, int64_t bits) {
  const int unused = 64 - 8 * static_cast<int>(size_of(type));
  const uint64_t top = static_cast<uint64_t>(bits) << unused;
  return is_signed_integer(type) ? static_cast<int64_t>(top) >> unused
                                 : static_cast<int64_t>(top >> unused);
}

// Integers and floats become floats, and integers and bools become integers. Nothing else converts.
constexpr bool is_convertible(Type from, Type to) {
  if (is_record(from) || is_record(to)) return false;
  return from == to || (is_float(to) && from != Type::kBool) || (is_integer(to) && !is_float(from));
}

constexpr bool can_become_infinite(Type from, Type to) {
  switch (to) {
    case Type::kF16: return size_of(from) > 2 || from == Type::kU16 || from == Type::kBF16;
    case Type::kBF16: return from == Type::kF32 || from == Type::kF64;
    default: return to == Type::kF32 && from == Type::kF64;
  }
}

RP_HOST_DEVICE inline float half_to_float(uint16_t bits) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
#else
  return static_cast<float>(std::bit_cast<_Float16>(bits));
#endif
}

RP_HOST_DEVICE inline uint16_t round_to_half(double value) {
#ifdef __CUDA_ARCH__
  uint16_t bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
#else
  return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
#endif
}

RP_HOST_DEVICE inline float bfloat16_to_float(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

// To nearest, with ties to even.
RP_HOST_DEVICE inline uint16_t round_to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// It goes by way of a float whose last bit says if anything was cut off, and so rounds only once.
RP_HOST_DEVICE inline uint16_t round_to_bfloat16(double value) {
  const auto nearest = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(nearest);
  if (std::fabs(static_cast<double>(nearest)) > std::fabs(value)) --bits;
  if (nearest != value) bits |= 1;
  return round_to_bfloat16(std::bit_cast<float>(bits));
}

// An integer as a double whose low bits, where it cannot keep them all, say only if any was set.
RP_HOST_DEVICE inline double sticky_double(Type from, int64_t bits) {
  constexpr uint64_t kCut = 0xfff;
  const bool is_negative = bits < 0 && from != Type::kU64;
  uint64_t magnitude = is_negative ? -static_cast<uint64_t>(bits) : bits;
  if (magnitude >> 53 != 0 && (magnitude & kCut) != 0) magnitude = (magnitude & ~kCut) | (kCut + 1);
  return is_negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

// A number of any type as the nearest float or double.
template <class Float>
RP_HOST_DEVICE Float to_float(Type from, int64_t bits) {
  switch (from) {
    case Type::kF16: return Float(half_to_float(static_cast<uint16_t>(bits)));
    case Type::kBF16: return Float(bfloat16_to_float(static_cast<uint16_t>(bits)));
    case Type::kF32: return Float(std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case Type::kF64: return Float(std::bit_cast<double>(bits));
    case Type::kU64: return Float(static_cast<uint64_t>(bits));
    default: return Float(bits);
  }
}

// Rounds to the nearest float. Returns false if an integer does not fit, or a finite number has
// become infinite.
RP_HOST_DEVICE inline bool convert_number(Type from, Type to, int64_t bits, int64_t& result) {
  if (!is_float(to)) {
    result = bits;
    if (bits < 0 && is_signed_integer(from) != is_signed_integer(to)) return false;
    return extend_number(to, bits) == bits;
  }
  // This is inexact only for integers far beyond an f16, so each case rounds once.
  const auto wide = to_float<double>(from, bits);
  switch (to) {
    case Type::kF16: result = round_to_half(wide); break;
    case Type::kBF16:
      result = round_to_bfloat16(is_float(from) ? wide : sticky_double(from, bits));
      break;
    case Type::kF32: result = std::bit_cast<uint32_t>(to_float<float>(from, bits)); break;
    default: result = std::bit_cast<int64_t>(wide);
  }
  return !std::isinf(to_float<double>(to, result)) || std::isinf(wide);
}

}  // namespace reprise
