// Writes an accumulator in the type of the result.
#pragma once

#include "columns.h"
#include "common.cuh"
#include "graph/number.h"

namespace reprise::cuda {

RP_DEVICE u16 nearest_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  // The CPU's primitives give this NaN.
  return value == value ? bits : 0x7e00;
}

// The value of an accumulator of signed results. See column_accumulator_for() for the f64.
RP_DEVICE i64 signed_total(Type, u32 bits) { return static_cast<int>(bits); }
RP_DEVICE i64 signed_total(Type from, u64 bits) {
  if (from != Type::kF64) return bits;
  const double product = __longlong_as_double(bits);
  return product == product ? static_cast<i64>(greater(-0x1p32, lesser(product, 0x1p32))) : 0;
}

// Floats round, unsigned integers wrap and signed ones are clamped, which fails the step if it
// checks. `bits` are those of element `i` of `out`.
template <class Bits>
RP_DEVICE void store_narrowed(const Header& header, NarrowOptions options, i64 out, i64 i,
                              Bits bits) {
  const auto to = static_cast<Type>(options.to);
  u32 stored = bits;
  if (is_signed_integer(to)) {
    const i64 total = signed_total(static_cast<Type>(options.from), bits);
    const i64 most = (i64{1} << (8 * size_of(to) - 1)) - 1;
    const i64 clamped = greater(-most - 1, lesser(total, most));
    if (clamped != total && options.checks_overflow) raise_failure(header, header.op_failure);
    stored = clamped;
  } else if constexpr (sizeof(Bits) == sizeof(u32)) {
    if (to == Type::kBool) stored &= 1;
    if (to == Type::kF16) stored = nearest_half(__uint_as_float(bits));
    if (to == Type::kBF16) stored = round_to_bfloat16(__uint_as_float(bits));
  }
  switch (size_of(to)) {
    case 1: global<u8>(out)[i] = stored; break;
    case 2: global<u16>(out)[i] = stored; break;
    default: global<u32>(out)[i] = stored;
  }
}

}  // namespace reprise::cuda
