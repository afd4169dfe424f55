// The axes of a launch and of its buffers. Each takes two cells: its stride, then its extent.
#pragma once

#include "common.cuh"

namespace reprise::cuda {

template <int kRank>
struct Point {
  i64 at[kRank];
};

template <int kRank>
struct Axes {
  // An axis of extent 1 broadcasts.
  template <int kCount>
  RP_DEVICE Axes(const Arguments<kCount>& args, int first) {
#pragma unroll
    for (int k = 0; k < kRank; ++k) {
      extents[k] = args.at[first + 2 * k + 1];
      strides[k] = extents[k] == 1 ? 0 : args.at[first + 2 * k];
    }
  }

  // Each of its elements takes `parts` of its buffer's.
  RP_DEVICE bool has_strides_of(const Axes& other, int parts) const {
    bool are_same = true;
#pragma unroll
    for (int k = 0; k < kRank; ++k) are_same &= strides[k] == other.strides[k] * parts;
    return are_same;
  }

  // Of the element that is `index` in C order.
  RP_DEVICE Point<kRank> point_of(u64 index) const {
    Point<kRank> point;
#pragma unroll
    for (int k = kRank - 1; k > 0; --k) {
      const u64 outer = index / extents[k];
      point.at[k] = index - outer * extents[k];
      index = outer;
    }
    point.at[0] = index;
    return point;
  }

  RP_DEVICE i64 offset_of(const Point<kRank>& point) const {
    i64 offset = 0;
#pragma unroll
    for (int k = 0; k < kRank; ++k) offset += point.at[k] * strides[k];
    return offset;
  }

  i64 extents[kRank];
  i64 strides[kRank];
};

}  // namespace reprise::cuda
