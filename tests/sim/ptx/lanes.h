// Building blocks of instruction handlers.
#pragma once

#include <bit>
#include <cmath>
#include <concepts>
#include <type_traits>

#include "ptx/statement.h"
#include "ptx/warp.h"

namespace reprise::sim {

using Half = _Float16;

template <class T>
T from_bits(uint64_t bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, Half>) {
    return std::bit_cast<Half>(static_cast<uint16_t>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

// As on a GPU, single and half precision results have only one NaN.
template <class T>
uint64_t to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? 0x7FFFFFFF : std::bit_cast<uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<uint64_t>(value);
  } else if constexpr (std::is_same_v<T, Half>) {
    return std::isnan(static_cast<float>(value)) ? 0x7FFF : std::bit_cast<uint16_t>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

// The low bits of a value, extended to 64 by the type's sign.
inline uint64_t extend(uint64_t value, Type type) {
  const int spare = 64 - type.bits;
  value <<= spare;
  return type.is_signed() ? static_cast<int64_t>(value) >> spare : value >> spare;
}

inline bool is_less(uint64_t a, uint64_t b, Type type) {
  a = extend(a, type);
  b = extend(b, type);
  return type.is_signed() ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
}

template <std::floating_point T>
T flushed(T value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(T{0}, value) : value;
}

// Clamps to [0, 1]; NaN gives 0.
template <std::floating_point T>
T saturated(T value) {
  return value > 0 ? (value < 1 ? value : 1) : 0;
}

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return std::isnan(b) || a > b || (a == b && !std::signbit(a)) ? a : b;
}

// Has a loop of its own for a full warp, which the compiler can vectorise.
template <class Compute>
void fill_lanes(Lanes& result, Mask mask, Compute compute) {
  if (mask == kAllLanes) {
    for (int lane = 0; lane < kWarpSize; ++lane) result[lane] = compute(lane);
  } else {
    for_each_lane(mask, [&](int lane) { result[lane] = compute(lane); });
  }
}

// A handler that applies a function of one to four values of type T in each lane.
template <class T, class Op>
Handler lanewise(Op /*stateless*/) {
  return [](Warp& warp, const Instruction& instruction, Mask mask) {
    const auto source = [&](int i) {
      return
          [&lanes = warp.read(instruction.in[i])](int lane) { return from_bits<T>(lanes[lane]); };
    };
    const auto a = source(0), b = source(1), c = source(2), d = source(3);
    fill_lanes(warp.write(instruction.out[0]), mask, [&](int lane) {
      if constexpr (std::invocable<Op, T>) {
        return to_bits(Op{}(a(lane)));
      } else if constexpr (std::invocable<Op, T, T>) {
        return to_bits(Op{}(a(lane), b(lane)));
      } else if constexpr (std::invocable<Op, T, T, T>) {
        return to_bits(Op{}(a(lane), b(lane), c(lane)));
      } else {
        return to_bits(Op{}(a(lane), b(lane), c(lane), d(lane)));
      }
    });
  };
}

// For rarer instructions: one handler whose function reads the type and modifiers as it runs.
using Values = std::array<uint64_t, 4>;
template <class Op>
Handler interpreted(Op /*stateless*/) {
  return [](Warp& warp, const Instruction& instruction, Mask mask) {
    const auto& in = instruction.in;
    const Lanes &a = warp.read(in[0]), &b = warp.read(in[1]), &c = warp.read(in[2]),
                &d = warp.read(in[3]);
    Lanes& result = warp.write(instruction.out[0]);
    for_each_lane(mask, [&](int lane) {
      result[lane] = to_bits(Op{}(instruction, Values{a[lane], b[lane], c[lane], d[lane]}));
    });
  };
}

// Calls `choose` with a value of the C++ type for a 16-, 32- or 64-bit integer type.
template <class Choose>
Handler for_integer(Type type, Choose choose) {
  if (!type.is_integer()) return nullptr;
  switch (type.bits) {
    case 16: return type.is_signed() ? choose(int16_t{}) : choose(uint16_t{});
    case 32: return type.is_signed() ? choose(int32_t{}) : choose(uint32_t{});
    case 64: return type.is_signed() ? choose(int64_t{}) : choose(uint64_t{});
    default: return nullptr;
  }
}

template <class Op>
Handler integer_lanewise(Type type, Op op) {
  return for_integer(type, [op]<class T>(T) { return lanewise<T>(op); });
}

// Takes .rn, .rz, .rm or .rp if present, and makes the handler already chosen round that way.
bool take_rounding(Statement& s);

}  // namespace reprise::sim
