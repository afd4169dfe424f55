// The two 16-bit float formats, through double, which holds both exactly.
#pragma once

#include <algorithm>

#include "ptx/lanes.h"

namespace reprise::sim {

inline double from_16_bits(uint64_t bits, bool is_bfloat16) {
  return is_bfloat16 ? from_bits<float>(bits << 16) : static_cast<float>(from_bits<Half>(bits));
}

// Rounds to nearest.
inline uint64_t to_16_bits(double value, bool is_bfloat16) {
  if (!is_bfloat16) return to_bits(static_cast<Half>(value));
  if (std::isfinite(value) && value != 0) {
    const int last_place = std::max(std::ilogb(value), -126) - 7;
    value = std::ldexp(std::rint(std::ldexp(value, -last_place)), last_place);
  }
  return to_bits(static_cast<float>(value)) >> 16;
}

}  // namespace reprise::sim
