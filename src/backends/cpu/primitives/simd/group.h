// A group is 64 bytes of lanes, whether that takes one register or four. The float order is
// defined on groups, so it is the same for every instruction set.
#pragma once

#include "backends/cpu/primitives/simd/vector.h"

namespace reprise::cpu::REPRISE_ISA {

// In a Sklansky scan's step of size kHalf, the upper half of each 2 * kHalf lanes takes in the last
// lane of the lower half. The first pattern fetches that lane; the second keeps the lower half.
template <int kHalf>
struct LowerHalfEnd {
  static constexpr int source(int i, int) { return (i & ~(2 * kHalf - 1)) + kHalf - 1; }
};

template <int kHalf>
struct UpperHalfFromSecond {
  static constexpr int source(int i, int lanes) { return (i & kHalf) != 0 ? lanes + i : i; }
};

template <int kSpan>
struct EndOfEach {
  static constexpr int source(int i, int) { return i | (kSpan - 1); }
};

template <class Op>
struct Group {
  using Element = typename Op::Element;
  using V = Vector<typename Op::Lane>;
  static constexpr int kParts = 64 / kVectorBytes;
  static constexpr int kLanes = kLanesOf<V>;
  static constexpr int kWidth = kParts * kLanes;
  static constexpr V kIdentity = splat<V>(Op::kIdentity);
  // Without masks, a shuffle that brings in zeros saves a blend.
  static constexpr bool kFillsWithZeros =
      kParts > 1 && Op::kIdentity == 0 && std::is_integral_v<typename Op::Lane>;

  V parts[kParts];

  static Group identity() {
    Group group;
#pragma GCC unroll 4
    for (V& part : group.parts) part = kIdentity;
    return group;
  }

  static Group read(const Element* from) {
    Group group;
#pragma GCC unroll 4
    for (int p = 0; p < kParts; ++p) group.parts[p] = Op::encode(load<V>(from + p * kLanes));
    return group;
  }

  // `count` <= kLanes elements, padded with the identity.
  static V read_part(const Element* from, int count) {
    return kLaneNumbers<Indices<V>> < count ? Op::encode(load_first<V>(from, count)) : kIdentity;
  }

  void take_in(const Group& other) {
#pragma GCC unroll 4
    for (int p = 0; p < kParts; ++p) parts[p] = Op::combine(parts[p], other.parts[p]);
  }

  static V last(V v) { return shuffle_far<LastLane>(v); }

  // Replaces the lanes with their inclusive Sklansky scan, and returns the total in every lane.
  // That total is the balanced tree over neighbours.
  [[gnu::always_inline]] V scan() {
    scan_quarters();
    return join_quarters();
  }

  // The first steps of that, which stay within 16 bytes.
  [[gnu::always_inline]] void scan_quarters() {
#pragma GCC unroll 4
    for (V& part : parts) part = scan_part<1, kWidth / 4>(part);
  }

  // The other steps.
  [[gnu::always_inline]] V join_quarters() {
#pragma GCC unroll 4
    for (V& part : parts) part = scan_part<kWidth / 4, kLanes>(part);
#pragma GCC unroll 2
    for (int half = 1; half < kParts; half *= 2) {
#pragma GCC unroll 4
      for (int p = 0; p < kParts; ++p) {
        if ((p & half) != 0) parts[p] = Op::combine(last(parts[(p & -half) - 1]), parts[p]);
      }
    }
    return last(parts[kParts - 1]);
  }

  // Takes the steps from kHalf on that scan each kSpan lanes by themselves.
  template <int kHalf, int kSpan>
  static V scan_part(V v) {
    if constexpr (kHalf < kSpan) {
      using Fetch = LowerHalfEnd<kHalf>;
      constexpr bool far = kHalf * sizeof(v[0]) >= 16;
      if constexpr (kFillsWithZeros && !far) {
        const V fetched = shuffle<UpperHalfFromSecond<kHalf>>(kIdentity, shuffle<Fetch>(v, v));
        return scan_part<2 * kHalf, kSpan>(Op::combine(fetched, v));
      }
      const V sums = Op::combine(far ? shuffle_far<Fetch>(v) : shuffle<Fetch>(v, v), v);
      return scan_part<2 * kHalf, kSpan>(shuffle<UpperHalfFromSecond<kHalf>>(v, sums));
    }
    return v;
  }
};

// Lays as many tiny blocks as fit side by side in one register, and scans each in the order that
// Group::scan would.
template <class I>
struct Packing {
  static constexpr int kLanes = kLanesOf<I>;

  // Below this width, working out the lane tables costs more than it saves.
  static bool pays(int64_t width, int64_t block) { return block <= kLanes && width >= 8 * kLanes; }

  [[gnu::noinline]] Packing(int block, bool reverse)
      : blocks(kLanes / block), width(blocks * block) {
    const I lane = kLaneNumbers<I>;
    const int direction = reverse ? -1 : 1;
    const I block_number = (lane * (256 / block + 1)) >> 8;
    position = lane - block_number * block;
    if (reverse) position = block - 1 - position;
    previous = lane - direction;
    ends = lane * block + (block - 1);
    for (int half = 1; half < block; half *= 2) {
      sources[steps++] = lane - ((position & (half - 1)) + 1) * direction;
    }
  }

  template <class Op, class V>
  V scan(V v) const {
#pragma GCC unroll 4
    for (int step = 0; (1 << step) < kLanes; ++step) {
      if (step == steps) break;
      v = (position & (1 << step)) != 0 ? Op::combine(permute(v, sources[step]), v) : v;
    }
    return Op::combine(Group<Op>::kIdentity, v);
  }

  I position;  // Within the block, in scan order.
  I previous;  // The lane one earlier in scan order.
  I ends;      // Lane i holds the last lane of block i.
  I sources[4] = {};
  int steps = 0;
  int blocks;
  int width;
};

}  // namespace reprise::cpu::REPRISE_ISA
