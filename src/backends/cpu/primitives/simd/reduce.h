// Reduction within one tile.
//
// The order: four accumulators, each a group that starts as the identity, take in the tile's groups
// in turn while four remain. They are joined as (0 + 1) + (2 + 3). That takes in the other groups
// one by one, the last padded with the identity. Its lanes are then joined as a balanced tree.
#pragma once

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/group.h"

namespace reprise::cpu::REPRISE_ISA {

// The encoded total, in every lane. `has_next` is a hint that as many elements after these are
// next.
template <class Op>
[[gnu::noinline]] typename Group<Op>::V total_of(const void* input, int64_t width,
                                                 bool has_next = false) {
  using G = Group<Op>;
  const auto* in = static_cast<const typename G::Element*>(input);
  G sum = G::identity();
  if (width >= 4 * G::kWidth) {
    G second = sum, third = sum, fourth = sum;
    const auto* quarter = in;
    const int64_t quarter_bytes = width / 4 * sizeof(*in);
    for (; width >= 4 * G::kWidth; width -= 4 * G::kWidth, in += 4 * G::kWidth) {
      if (has_next) {
        // Their four quarters arrive sooner side by side than one after another.
        for (int g = 0; g < 4; ++g) prefetch(quarter, (4 + g) * quarter_bytes);
        quarter += G::kWidth;
      } else {
        for (int g = 0; g < 4; ++g) prefetch(in + g * G::kWidth, 2 * kStreamAhead);
      }
      sum.take_in(G::read(in));
      second.take_in(G::read(in + G::kWidth));
      third.take_in(G::read(in + 2 * G::kWidth));
      fourth.take_in(G::read(in + 3 * G::kWidth));
    }
    sum.take_in(second);
    third.take_in(fourth);
    sum.take_in(third);
  }
#pragma GCC unroll 1
  for (; width >= G::kWidth; width -= G::kWidth, in += G::kWidth) sum.take_in(G::read(in));
#pragma GCC unroll 4
  for (int p = 0; p < G::kParts; ++p) {
    const int count = lesser(width - p * G::kLanes, G::kLanes);
    if (count > 0)
      sum.parts[p] = Op::combine(sum.parts[p], G::read_part(in + p * G::kLanes, count));
  }
  return sum.scan();
}

// Sums the elements, wrapping, and their upper halves. The lower halves of a tile cannot wrap, so
// their sum is the difference.
inline int64_t exact_sum(const int32_t* in, int64_t width) {
  using V = Vector<int32_t>;
  constexpr int kLanes = kLanesOf<V>;
  constexpr int kLine = 64 / sizeof(int32_t);
  Vector<uint32_t> wrapped{};
  V upper{};
  const auto take = [&](V v) {
    wrapped += Vector<uint32_t>(v);
    upper += v >> 16;
  };
#pragma GCC unroll 2
  for (; width >= kLine; width -= kLine, in += kLine) {
    prefetch<Cache::kSecondLevel>(in, 2 * kStreamAhead);
#pragma GCC unroll 4
    for (int at = 0; at < kLine; at += kLanes) take(load<V>(in + at));
  }
  for (int at = 0; at < width; at += kLanes)
    take(load_first<V>(in + at, lesser(width - at, kLanes)));
  uint32_t low = 0;
  int32_t high = 0;
  for (int i = 0; i < kLanes; ++i) {
    low += wrapped[i];
    high += upper[i];
  }
  return int64_t{high} * 65536 + (low - (static_cast<uint32_t>(high) << 16));
}

inline int64_t magnitude(const int32_t* in, int64_t width) {
  uint32_t bits = 0;
  for (int64_t i = 0; i < width; ++i) bits |= in[i] < 0 ? -static_cast<uint32_t>(in[i]) : in[i];
  return bits;
}

template <class Op>
void reduce_tile(const void* input, int64_t width, bool has_next, void* output) {
  *static_cast<typename Op::Element*>(output) = Op::decode(total_of<Op>(input, width, has_next))[0];
}

template <int kFirst>
struct EverySecond {
  static constexpr int source(int i, int) { return 2 * i + kFirst; }
};

// The totals of a vector of blocks, each as a balanced tree.
template <class Op, int kBlock>
[[gnu::always_inline]] inline typename Group<Op>::V tree_totals(const typename Op::Element* in) {
  using G = Group<Op>;
  if constexpr (kBlock == 1) {
    return Op::encode(load<typename G::V>(in));
  } else {
    const auto a = tree_totals<Op, kBlock / 2>(in);
    const auto b = tree_totals<Op, kBlock / 2>(in + kBlock / 2 * G::kLanes);
    return Op::combine(shuffle<EverySecond<0>>(a, b), shuffle<EverySecond<1>>(a, b));
  }
}

// Takes fewer shuffles than a Packing. Returns how many blocks it reduced.
template <class Op, int kBlock>
int64_t reduce_trees(const typename Op::Element* in, int64_t width, typename Op::Element* out) {
  using G = Group<Op>;
  int64_t done = 0;
  for (; (done + G::kLanes) * kBlock <= width; done += G::kLanes) {
    const auto* const from = in + done * kBlock;
#pragma GCC unroll 4
    for (int at = 0; at < kBlock * kVectorBytes; at += 64) prefetch(from, kStreamAhead + at);
    prefetch(out + done, kStreamAhead / 2);
    store(Op::decode(Op::combine(G::kIdentity, tree_totals<Op, kBlock>(from))), out + done);
  }
  return done;
}

template <class Op>
void reduce_blocks(const void* input, int64_t width, int64_t block, void* output) {
  using V = typename Group<Op>::V;
  using Packed = Packing<Indices<V>>;
  const auto* in = static_cast<const typename Op::Element*>(input);
  auto* out = static_cast<typename Op::Element*>(output);
  int64_t i = 0;
  if (block == 2 || block == 4) {
    const int64_t done = (block == 2 ? reduce_trees<Op, 2> : reduce_trees<Op, 4>)(in, width, out);
    i = done * block;
    out += done;
  } else if (Packed::pays(width, block)) {
    const Packed packing(block, false);
    // Whole vectors are stored, so stop while a vector of results is still to come.
    for (; i + Packed::kLanes * block <= width; i += packing.width, out += packing.blocks) {
      prefetch(in + i, kStreamAhead);
      const V sums = packing.template scan<Op>(Op::encode(load<V>(in + i)));
      store(Op::decode(permute(sums, packing.ends)), out);
    }
  }
  const bool has_next = block >= 2 * kStreamAhead / int64_t{sizeof(*in)};
  for (; i < width; i += block) reduce_tile<Op>(in + i, lesser(block, width - i), has_next, out++);
}

}  // namespace reprise::cpu::REPRISE_ISA
