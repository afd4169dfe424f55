// The types that reductions and scans compute in. Elements are widened on the way in, and totals
// are narrowed on the way out.
#pragma once

#include <cstdint>

#include "graph/number.h"

namespace reprise {

constexpr Type accumulator_for(Type result) {
  if (result == Type::kBool || size_of(result) >= 4) return result;
  if (is_float(result)) return Type::kF32;
  return is_signed_integer(result) ? Type::kI32 : Type::kU32;
}

// Along an axis but the last, a result that must fit is computed exactly and checked afterwards.
// An f64 product is exact until it is far too large, and is NaN only if the true one is 0.
constexpr Type column_accumulator_for(Type result, Operator op) {
  if (!checks_overflow(result, op)) return accumulator_for(result);
  return op == Operator::kAdd ? Type::kI64 : Type::kF64;
}

// The most i32 values whose sum cannot leave an i64.
inline constexpr int64_t kLongestExactColumn = int64_t{1} << 32;

// The result of reducing nothing, as a number of an accumulator's type.
inline int64_t identity_of(Type type, Operator op) {
  if (type == Type::kBool)
    return op == Operator::kAdd || op == Operator::kMax || op == Operator::kOr ? 0 : 1;
  if (is_float(type)) {
    constexpr double kIdentities[] = {0, 1, INFINITY, -INFINITY};
    int64_t bits = 0;
    convert_number(Type::kF64, type, std::bit_cast<int64_t>(kIdentities[static_cast<int>(op)]),
                   bits);
    return bits;
  }
  const uint64_t least = is_signed_integer(type) ? uint64_t{1} << (8 * size_of(type) - 1) : 0;
  const uint64_t identities[kOperatorCount] = {0, 1, ~least, least, ~uint64_t{0}, 0};
  return extend_number(type, static_cast<int64_t>(identities[static_cast<int>(op)]));
}

}  // namespace reprise
