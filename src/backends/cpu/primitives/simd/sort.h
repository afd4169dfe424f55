// The two steps of a quicksort of 32-bit or 64-bit keys: a split at a pivot, and a sorting network.
#pragma once

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/compress.h"
#include "backends/cpu/primitives/simd/group.h"

namespace reprise::cpu::REPRISE_ISA {

// KeyOrder's encode() and decode(), on vectors.
template <class V>
struct Coding {
  explicit Coding(const KeyOrder<uint64_t>& order)
      : flip_if_negative(splat<V>(order.flip_if_negative)),
        flip(splat<V>(order.flip)),
        bias(splat<V>(order.bias)) {}

  V mirrored(V bits) const {
    return bits ^ (V(Indices<V>(bits) >> (8 * sizeof(bits[0]) - 1)) & flip_if_negative);
  }
  V encode(V keys) const { return (mirrored(keys) ^ flip) - bias; }
  V decode(V codes) const { return mirrored((codes + bias) ^ flip); }

  V flip_if_negative;
  V flip;
  V bias;
};

// Packs the lanes that are at most the pivot into `low` and the others into `high`, in their order.
// Returns a bit for each of the others.
template <class V>
unsigned split_lanes(V v, V pivot, V& low, V& high);

#if defined(__AVX512VL__)

template <class V>
unsigned split_lanes(V v, V pivot, V& low, V& high) {
  const auto words = __m512i(v);
  const auto pack = [words](__mmask16 lanes) {
    return V(kLanesOf<V> == 8 ? _mm512_mask_compress_epi64(words, lanes, words)
                              : _mm512_mask_compress_epi32(words, lanes, words));
  };
  __mmask16 above = kLanesOf<V> == 8 ? _mm512_cmpgt_epu64_mask(words, __m512i(pivot))
                                     : _mm512_cmpgt_epu32_mask(words, __m512i(pivot));
  // Clang would compare again for the other lanes, on the port that the packing needs.
  asm("" : "+k"(above));
  low = pack(_knot_mask16(above));
  high = pack(above);
  return above;
}

#elif defined(__AVX2__)

template <class V>
unsigned split_lanes(V v, V pivot, V& low, V& high) {
  const unsigned above = _mm256_movemask_ps(__m256(v > pivot));
  low = permute(v, load<Indices<V>>(kBitLists.positions[above ^ 0xff]));
  high = permute(v, load<Indices<V>>(kBitLists.positions[above]));
  return above;
}

#endif

// Returns the end of the high codes.
template <class Word>
[[gnu::always_inline]] inline Word* split_encoded(const Word* in, int64_t width, const auto& encode,
                                                  Word pivot, Word* lows, Word* highs) {
  using V = Vector<Word>;
  constexpr int kLanes = kLanesOf<V>;
  const V pivots = splat<V>(pivot);
  V low;
  V high;
  for (const Word* const end = in + (width & -kLanes); in != end; in += kLanes) {
    prefetch(in, kStreamAhead);
    prefetch(lows, kStreamAhead / 2);
    prefetch(highs, kStreamAhead / 2);
    const int64_t count = __builtin_popcount(split_lanes(encode(load<V>(in)), pivots, low, high));
    store(low, lows);
    store(high, highs);
    lows += kLanes - count;
    highs += count;
  }
  const int rest = width % kLanes;
  const unsigned above = split_lanes(encode(load_first<V>(in, rest)), pivots, low, high);
  const int count = __builtin_popcount(above & ((1U << rest) - 1));
  store_first(low, lows, rest - count);
  store_first(high, highs, count);
  return highs + count;
}

template <class Word>
int64_t split_keys(const void* input, int64_t width, const KeyOrder<uint64_t>& order,
                   uint64_t pivot, void* lows, void* high_output) {
  using V = Vector<Word>;
  auto* const highs = static_cast<Word*>(high_output);
  const auto split = [&](const auto& encode) {
    return split_encoded<Word>(static_cast<const Word*>(input), width, encode, pivot,
                               static_cast<Word*>(lows), highs) -
           highs;
  };
  if ((order.flip_if_negative | order.flip | order.bias) == 0) return split([](V v) { return v; });
  return split([coding = Coding<V>(order)](V v) { return coding.encode(v); });
}

template <int kBits>
struct Flipped {
  static constexpr int source(int i, int) { return i ^ kBits; }
};

// One half of the lanes of `a` and `b`, taken in turn.
template <int kHalf>
struct Zipped {
  static constexpr int source(int i, int lanes) {
    return i % 2 * lanes + kHalf * lanes / 2 + i / 2;
  }
};

// A bitonic sort. Word i is lane i / kRows of row i % kRows, so that most steps need no shuffle.
template <class V, int kRows>
struct Network {
  static constexpr int kWidth = kRows * kLanesOf<V>;

  // Sorts each kRun words, whose halves are sorted, and then the longer runs.
  template <int kRun = 2>
  [[gnu::always_inline]] void sort() {
    if constexpr (kRun <= kWidth) {
      exchange<kRun - 1, kRun / 2>();
      finish_merge<kRun / 4>();
      sort<2 * kRun>();
    }
  }

  // Puts the words in the order of memory.
  template <int kDone = 1>
  [[gnu::always_inline]] void transpose() {
    if constexpr (kDone < kRows) {
      const Network before = *this;
#pragma GCC unroll 8
      for (int i = 0; i < kRows / 2; ++i) {
        rows[2 * i] = shuffle<Zipped<0>>(before.rows[i], before.rows[i + kRows / 2]);
        rows[2 * i + 1] = shuffle<Zipped<1>>(before.rows[i], before.rows[i + kRows / 2]);
      }
      transpose<2 * kDone>();
    }
  }

  V rows[kRows];

 private:
  template <int kDistance>
  [[gnu::always_inline]] void finish_merge() {
    if constexpr (kDistance > 0) {
      exchange<kDistance, kDistance>();
      finish_merge<kDistance / 2>();
    }
  }

  // Of the words i and i ^ kBits, the larger goes to the one whose number has kTopBit.
  template <int kBits, int kTopBit>
  [[gnu::always_inline]] void exchange() {
    using Partner = Flipped<kBits / kRows>;
    using Choice = UpperHalfFromSecond<kTopBit / kRows>;
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) {
      const int j = i ^ kBits % kRows;
      if (j < i) continue;
      const V other = shuffle<Partner>(rows[j], rows[j]);
      const V low = rows[i] < other ? rows[i] : other;
      // With AVX-512 only one port finds minima and maxima, and two do logic.
      const V high = kVectorBytes == 64 && i != j ? rows[i] ^ other ^ low
                     : rows[i] < other            ? other
                                                  : rows[i];
      const V theirs = shuffle<Choice>(high, low);
      rows[j] = shuffle<Partner>(theirs, theirs);
      rows[i] = shuffle<Choice>(low, high);
    }
  }
};

inline constexpr int kMostNetworkRows = 16;

template <class Word, int kRows = kMostNetworkRows>
void sort_few(const void* input, int64_t width, const KeyOrder<uint64_t>& from,
              const KeyOrder<uint64_t>& to, void* output) {
  using V = Vector<Word>;
  constexpr int kLanes = kLanesOf<V>;
  if constexpr (kRows > 1) {
    if (width <= kRows / 2 * kLanes)
      return sort_few<Word, kRows / 2>(input, width, from, to, output);
  }
  const auto* const in = static_cast<const Word*>(input);
  Network<V, kRows> network;
#pragma GCC unroll 16
  for (int i = 0; i < kRows; ++i) {
    const int64_t at = i < kRows / 2 ? i * kLanes : lesser(i * kLanes, width);
    const int count = i < kRows / 2 ? kLanes : lesser(width - at, kLanes);
    network.rows[i] = kLaneNumbers<Indices<V>> < count
                          ? Coding<V>(from).encode(load_first<V>(in + at, count))
                          : ~V{};
  }
  network.sort();
  network.transpose();
#pragma GCC unroll 16
  for (int i = 0; i < kRows; ++i)
    store(Coding<V>(to).decode(network.rows[i]), static_cast<Word*>(output) + i * kLanes);
}

// Narrower registers do not beat a radix sort.
template <class Word>
consteval SortKernels sort_kernels() {
  if constexpr (kLanesOf<Vector<Word>> >= 8) {
    static_assert(kMostNetworkRows * kVectorBytes <= kFewKeysBytes);
    return {split_keys<Word>, sort_few<Word>, kMostNetworkRows * kLanesOf<Vector<Word>>};
  }
  return {};
}

}  // namespace reprise::cpu::REPRISE_ISA
