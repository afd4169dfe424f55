// Conversions to and from the accumulators of reductions, as plain loops that the compiler
// vectorises.
#pragma once

#include <limits>

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/vector.h"

namespace reprise::cpu::REPRISE_ISA {

// Any byte but zero is true.
struct BoolByte {
  explicit(false) operator bool() const { return byte != 0; }
  uint8_t byte;
};

// The upper half of a float.
struct BrainFloat {
  // Rounds to nearest, with ties to even. The one NaN that totals have stays a NaN.
  explicit BrainFloat(float value) {
    const auto all = __builtin_bit_cast(uint32_t, value);
    bits = (all + 0x7fff + (all >> 16 & 1)) >> 16;
  }
  explicit(false) operator float() const { return __builtin_bit_cast(float, uint32_t{bits} << 16); }
  uint16_t bits;
};

template <class From, class To>
bool cast_each(const void* input, int64_t width, void* output) {
  const auto* __restrict in = static_cast<const From*>(input);
  auto* __restrict out = static_cast<To*>(output);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number.
  for (int64_t i = 0; i < width; ++i) out[i] = static_cast<To>(in[i]);
  return true;
}

// See column_accumulator_for() for why a NaN is 0.
template <class From, class To>
bool clamp_each(const void* input, int64_t width, void* output) {
  constexpr From kMost = std::numeric_limits<To>::max();
  constexpr From kLeast = -kMost - 1;
  const auto* __restrict in = static_cast<const From*>(input);
  auto* __restrict out = static_cast<To*>(output);
  std::conditional_t<sizeof(From) == 8, uint64_t, uint32_t> misfits = 0;
  for (int64_t i = 0; i < width; ++i) {
    From value = in[i];
    if constexpr (std::is_floating_point_v<From>) value = __builtin_isnan(value) ? 0 : value;
    const From clamped = value < kLeast ? kLeast : value > kMost ? kMost : value;
    misfits |= clamped != value ? 1 : 0;
    out[i] = static_cast<To>(clamped);
  }
  return misfits == 0;
}

consteval void add_conversions(Kernels& table) {
  using enum Type;
  const auto at = [&](Type from, Type to) -> Conversion& {
    return table.conversions[static_cast<int>(from)][static_cast<int>(to)];
  };
  // The values fit, so signed and unsigned results have the same bits.
  const auto widen = [&]<class From>(Type from) {
    if constexpr (sizeof(From) < 4) at(from, kF32) = cast_each<From, float>;
    at(from, kF64) = cast_each<From, double>;
    if constexpr (std::is_integral_v<From> || std::is_same_v<From, BoolByte>) {
      if constexpr (sizeof(From) < 4) at(from, kI32) = at(from, kU32) = cast_each<From, int32_t>;
      at(from, kI64) = at(from, kU64) = cast_each<From, int64_t>;
    }
  };
  widen.operator()<BoolByte>(kBool);
  widen.operator()<int8_t>(kI8);
  widen.operator()<uint8_t>(kU8);
  widen.operator()<int16_t>(kI16);
  widen.operator()<uint16_t>(kU16);
  widen.operator()<int32_t>(kI32);
  widen.operator()<uint32_t>(kU32);
  widen.operator()<_Float16>(kF16);
  widen.operator()<BrainFloat>(kBF16);
  widen.operator()<float>(kF32);

  const auto clamp = [&]<class To>(Type to) {
    if constexpr (sizeof(To) < 4) at(kI32, to) = clamp_each<int32_t, To>;
    at(kI64, to) = clamp_each<int64_t, To>;
    at(kF64, to) = clamp_each<double, To>;
  };
  clamp.operator()<int8_t>(kI8);
  clamp.operator()<int16_t>(kI16);
  clamp.operator()<int32_t>(kI32);
  at(kU32, kU8) = cast_each<uint32_t, uint8_t>;
  at(kU32, kU16) = cast_each<uint32_t, uint16_t>;
  at(kF32, kF16) = cast_each<float, _Float16>;
  at(kF32, kBF16) = cast_each<float, BrainFloat>;
}

}  // namespace reprise::cpu::REPRISE_ISA
