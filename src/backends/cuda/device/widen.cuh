// Reads the input of a reduction or a scan in its accumulator's type, which holds every value.
#pragma once

#include "common.cuh"
#include "graph/number.h"

namespace reprise::cuda {

// The first `count` of a tile whose elements are `stride` apart. The others are 0.
template <class Stored, class T>
RP_DEVICE void load_strided(const Stored* at, i64 stride, int count, T (&tile)[kTile]) {
#pragma unroll
  for (int j = 0; j < kTile; ++j, at += stride) tile[j] = j < count ? *at : 0;
}

// As a Body of elementwise.cuh. `T` has the size of the accumulator, and takes its bits. A tile is
// loaded whole before any of it is converted, so that its loads are in flight together.
template <class T>
struct Widened {
  static constexpr bool kHasTile = true;

  RP_DEVICE T element(i64 i) const {
    u32 raw[1];
    T converted[1];
    with_data([&](const auto* data) { raw[0] = data[i]; });
    convert(raw, converted);
    return converted[0];
  }

  RP_DEVICE void tile(i64 first, int gap, T (&fed)[kTile]) const {
    u32 raw[kTile];
    with_data([&]<class Bits>(const Bits* data) {
      Bits stored[kTile];
      load_tile(data + first, gap, stored);
#pragma unroll
      for (int j = 0; j < kTile; ++j) raw[j] = stored[j];
    });
    convert(raw, fed);
  }

  RP_DEVICE void strided_tile(i64 first, i64 stride, int count, T (&fed)[kTile]) const {
    u32 raw[kTile];
    with_data([&](const auto* data) { load_strided(data + first, stride, count, raw); });
    convert(raw, fed);
  }

  i64 address;
  WidenOptions types;

 private:
  template <class Visit>
  RP_DEVICE void with_data(Visit visit) const {
    switch (size_of(static_cast<Type>(types.from))) {
      case 1: return visit(global<const u8>(address));
      case 2: return visit(global<const u16>(address));
      default: return visit(global<const u32>(address));
    }
  }

  template <int kCount>
  RP_DEVICE void convert(const u32 (&raw)[kCount], T (&converted)[kCount]) const {
    using Real = std::conditional_t<sizeof(T) == sizeof(double), double, float>;
    const auto from = static_cast<Type>(types.from);
    const int unused = 32 - 8 * size_of(from);
    const auto integer = [&](u32 x) -> i64 {
      if (is_signed_integer(from)) return static_cast<int>(x << unused) >> unused;
      return from == Type::kBool ? lesser(x, 1u) : x;
    };
    const auto each = [&](auto number_of) {
#pragma unroll
      for (int j = 0; j < kCount; ++j) {
        const auto number = number_of(raw[j]);
        memcpy(&converted[j], &number, sizeof(T));
      }
    };
    if (!is_float(static_cast<Type>(types.to))) {
      each(integer);
    } else if (!is_float(from)) {
      each([&](u32 x) { return static_cast<Real>(integer(x)); });
    } else if (from == Type::kF16) {
      each([](u32 x) -> Real { return half_to_float(x); });
    } else {
      // A bf16 is the upper half of an f32.
      each([&](u32 x) -> Real { return __uint_as_float(x << unused); });
    }
  }
};

}  // namespace reprise::cuda
