// Prefix reduction on one thread.
//
// The order: a block is cut into chunks, a chunk into runs and a run into groups, counting from the
// end where the scan starts. An inclusive result is
//
//   earlier chunks + (earlier runs + (earlier groups + the Sklansky scan within the group))
//
// where each "earlier" term is a serial sum of totals that starts as the identity, and a total is
// the last value of the term to its right. So at every boundary the next base is exactly the last
// result, and since rounding is monotonic, a sum of non-negative values never decreases. An
// exclusive scan is the inclusive one moved by one element.
#pragma once

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/group.h"

namespace reprise::cpu::REPRISE_ISA {

inline constexpr int64_t kScanRun = 512;

template <class Op>
struct Scan {
  using G = Group<Op>;
  using V = typename G::V;
  using I = Indices<V>;
  using Element = typename Op::Element;
  using Bits = std::make_unsigned_t<LaneOf<I>>;
  static constexpr int kLanes = G::kLanes;

  static constexpr uint64_t to_carry(typename Op::Lane lane) {
    return __builtin_bit_cast(Bits, lane);
  }
  static V from_carry(uint64_t carry) { return V(splat<Vector<Bits>>(carry)); }

  static uint64_t combine(uint64_t earlier, uint64_t later) {
    return to_carry(Op::combine(from_carry(earlier), from_carry(later))[0]);
  }

  [[gnu::noinline]] static uint64_t chunk(const void* input, int64_t width, ScanMode mode,
                                          uint64_t carry, void* output) {
    const auto* in = static_cast<const Element*>(input);
    auto* out = static_cast<Element*>(output);
    const V chunks = from_carry(carry);
    V runs = G::kIdentity;
    V groups = G::kIdentity;
    V previous = chunks;

    const auto scan_group = [&](G& group) __attribute__((always_inline)) {
      const V total = group.scan();
#pragma GCC unroll 4
      for (V& part : group.parts) {
        const V inclusive = Op::combine(chunks, Op::combine(runs, Op::combine(groups, part)));
        part = Op::decode(mode.exclusive ? shuffle<ShiftedIn>(previous, inclusive) : inclusive);
        previous = inclusive;
      }
      groups = Op::combine(groups, total);
    };

    int64_t done = 0;
    while (done + G::kWidth <= width) {
      const int64_t at = mode.reverse ? width - done - G::kWidth : done;
      G group = G::read(in + at);
      if (mode.reverse) group = mirrored(group);
      scan_group(group);
      if (mode.reverse) group = mirrored(group);
#pragma GCC unroll 4
      for (int p = 0; p < G::kParts; ++p) store(group.parts[p], out + at + p * kLanes);
      done += G::kWidth;
      if (done % kScanRun == 0) [[unlikely]] {
        runs = Op::combine(runs, groups);
        groups = G::kIdentity;
      }
    }

    if (const int rest = width - done; rest > 0) {
      // Part p holds the `count` elements at `at`; `order` puts them in scan order, and back.
      const auto each_part = [&](auto visit) __attribute__((always_inline)) {
#pragma GCC unroll 4
        for (int p = 0; p < G::kParts; ++p) {
          const int count = lesser(rest - p * kLanes, kLanes);
          const int64_t at = mode.reverse ? rest - p * kLanes - count : done + p * kLanes;
          if (count > 0) visit(p, at, count, count - 1 - kLaneNumbers<I>);
        }
      };
      G group = G::identity();
      each_part([&](int p, int64_t at, int count, I order) {
        const V part = G::read_part(in + at, count);
        group.parts[p] = mode.reverse ? permute(part, order) : part;
      });
      scan_group(group);
      each_part([&](int p, int64_t at, int count, I order) {
        store_first(mode.reverse ? permute(group.parts[p], order) : group.parts[p], out + at,
                    count);
      });
    }
    return to_carry(Op::combine(runs, groups)[0]);
  }

  static void apply_carry(void* data, int64_t width, uint64_t carry) {
    const V chunks = from_carry(carry);
    auto* at = static_cast<Element*>(data);
#pragma GCC unroll 1
    for (; width >= kLanes; width -= kLanes, at += kLanes) {
      store(Op::decode(Op::combine(chunks, Op::encode(load<V>(at)))), at);
    }
    store_first(Op::decode(Op::combine(chunks, G::read_part(at, width))), at, width);
  }

  static void blocks(const void* input, int64_t width, int64_t block, ScanMode mode, void* output) {
    const auto* in = static_cast<const Element*>(input);
    auto* out = static_cast<Element*>(output);
    int64_t begin = Packing<I>::pays(width, block) ? packed_blocks(in, width, block, mode, out) : 0;
    for (; begin < width; begin += block) {
      const int64_t length = lesser(block, width - begin);
      uint64_t carry = to_carry(Op::kIdentity);
      for (int64_t done = 0; done < length; done += kScanChunk) {
        const int64_t count = lesser(kScanChunk, length - done);
        const int64_t at = begin + (mode.reverse ? length - done - count : done);
        carry = combine(carry, chunk(in + at, count, mode, carry, out + at));
      }
    }
  }

 private:
  static G mirrored(const G& group) {
    G result;
#pragma GCC unroll 4
    for (int p = 0; p < G::kParts; ++p) {
      result.parts[G::kParts - 1 - p] = shuffle<Mirrored>(group.parts[p], group.parts[p]);
    }
    return result;
  }

  // Scans all but the last few blocks, and returns where those begin.
  static int64_t packed_blocks(const Element* in, int64_t width, int block, ScanMode mode,
                               Element* out) {
    const Packing<I> packing(block, mode.reverse);
    V next = load<V>(in);
    for (int64_t at = 0;; at += packing.width) {
      V v = packing.template scan<Op>(Op::encode(next));
      if (mode.exclusive) v = packing.position == 0 ? G::kIdentity : permute(v, packing.previous);
      v = Op::decode(v);
      if (at + packing.width + kLanes > width) {
        store_first(v, out + at, packing.width);
        return at + packing.width;
      }
      // The store spills into the next vector, which may be the input, so that is read first.
      next = load<V>(in + at + packing.width);
      store(v, out + at);
    }
  }
};

}  // namespace reprise::cpu::REPRISE_ISA
