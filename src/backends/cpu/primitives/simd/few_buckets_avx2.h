// A counting sort's passes over a run of keys with few buckets, for AVX2. Visiting each key is
// slow there, because most updates of a counter wait for one just before.
#pragma once

#include "backends/cpu/primitives/simd/vector.h"

namespace reprise::cpu::REPRISE_ISA {

inline constexpr int kKeyBits = 5;
// Up to these numbers of buckets, each pass beats the plain loop.
inline constexpr int64_t kMostCountedBuckets = 24;
inline constexpr int64_t kMostSplitBuckets = 16;
static_assert(kMostSplitBuckets <= 1 << kKeyBits);
// A key and its place in the run fill 16 bits.
inline constexpr int kRun = 1 << (16 - kKeyBits);

// Compares the keys, as bytes in any order, with each bucket.
inline bool count_run(const uint32_t* keys, uint32_t buckets, uint32_t* counts) {
  using Bytes = Vector<int8_t>;
  constexpr int kVectors = kRun / kVectorBytes;
  static_assert(kVectors < 128, "a byte holds a lane's count");
  Bytes bytes[kVectors];
  for (int v = 0; v < kVectors; ++v) {
    const uint32_t* const first = keys + int64_t{v} * kVectorBytes;
    prefetch(first, kStreamAhead);
    prefetch(first, kStreamAhead + 64);
    const auto read = [&](int64_t i) { return __m256i(load<Vector<uint32_t>>(first + 8 * i)); };
    // Signed packing saturates, so a bad key stays out of range.
    bytes[v] = Bytes(_mm256_packs_epi16(_mm256_packs_epi32(read(0), read(1)),
                                        _mm256_packs_epi32(read(2), read(3))));
  }
  int64_t counted = 0;
  for (uint32_t bucket = 0; bucket < buckets; ++bucket) {
    Bytes matches = {};
#pragma GCC unroll 64
    for (const Bytes some : bytes) matches -= some == static_cast<int8_t>(bucket);
    const auto sums = Vector<uint64_t>(_mm256_sad_epu8(__m256i(matches), _mm256_setzero_si256()));
    const auto count = static_cast<uint32_t>(sums[0] + sums[1] + sums[2] + sums[3]);
    counts[bucket] += count;
    counted += count;
  }
  return counted == kRun;
}

// For each byte, the shuffles that gather the 16-bit lanes whose bit is clear, and those whose bit
// is set.
struct LaneSplits {
  uint16_t sources[256][2][8] = {};

  constexpr LaneSplits() {
    for (int byte = 0; byte < 256; ++byte) {
      int taken[2] = {};
      for (int lane = 0; lane < 8; ++lane) {
        const int side = byte >> lane & 1;
        sources[byte][side][taken[side]++] = lane * 0x0202 + 0x0100;
      }
    }
  }
};

// Splits a run by each bit of its keys in turn, in the first-level cache. An item is a key's place
// in the run, above the key.
struct RunSplitter {
  using Items = Vector<uint16_t>;

  void scatter(const uint32_t* keys, uint32_t buckets) {
    alignas(64) uint16_t items[kRun];
    for (int i = 0; i < kRun; i += kLanesOf<Items>) {
      prefetch(keys + i, kRun * sizeof(*keys));
      const __m256i packed = _mm256_packs_epi32(__m256i(load<Vector<uint32_t>>(keys + i)),
                                                __m256i(load<Vector<uint32_t>>(keys + i + 8)));
      const Items places = kLaneNumbers<Items> + static_cast<uint16_t>(i);
      store(places << kKeyBits | Items(_mm256_permute4x64_epi64(packed, 0xd8)), items + i);
    }
    sort(items, kRun, buckets <= 1 ? 0 : 32 - __builtin_clz(buckets - 1), 0);
  }

  // The keys agree with `bucket` in all but their low `bits`. `items` has room for a run.
  void sort(uint16_t* items, int count, int bits, uint32_t bucket) {
    if (count == 0) return;
    if (bits == 0) return emit(items, count, bucket);
    alignas(64) uint16_t upper[kRun];
    const int upper_count = split(items, count, bits - 1, upper);
    sort(items, count - upper_count, bits - 1, bucket);
    sort(upper, upper_count, bits - 1, bucket | 1U << (bits - 1));
  }

  // Moves the items that have the bit set to `upper` and counts them, and closes the gaps.
  static int split(uint16_t* items, int count, int bit, uint16_t* upper) {
    alignas(64) static constexpr LaneSplits kSplits;
    uint16_t* low = items;
    uint16_t* high = upper;
    for (int i = 0; i < count; i += 32) {
      const auto signs = [&](int at) { return __m256i(load<Items>(items + at) << (15 - bit)); };
      uint32_t set = _mm256_movemask_epi8(
          _mm256_permute4x64_epi64(_mm256_packs_epi16(signs(i), signs(i + 16)), 0xd8));
      // What lies past the end follows the lower items, where nothing looks.
      if (count - i < 32) set &= (1U << (count - i)) - 1;
#pragma GCC unroll 4
      for (int part = 0; part < 32; part += 8) {
        const uint8_t byte = set >> part;
        const __m256i sides = _mm256_shuffle_epi8(
            _mm256_broadcastsi128_si256(__m128i(load<Vector<uint16_t, 8>>(items + i + part))),
            __m256i(load<Items>(kSplits.sources[byte][0])));
        _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(high), reinterpret_cast<__m128i*>(low),
                             sides);
        high += __builtin_popcount(byte);
        low += 8 - __builtin_popcount(byte);
      }
    }
    return static_cast<int>(high - upper);
  }

  void emit(const uint16_t* items, int count, uint32_t bucket) const {
    using V = Vector<uint32_t>;
    uint32_t* const out = permutation + cursors[bucket];
    cursors[bucket] += count;
    const auto indices = [&](int i) { return (load<V>(items + i) >> kKeyBits) + begin; };
    if (count < kLanesOf<V>) return store_first(indices(0), out, count);
    const int last = count - kLanesOf<V>;
    for (int i = 0; i < last; i += kLanesOf<V>) {
      prefetch<Cache::kSecondLevel>(out + i, count * int64_t{sizeof(*out)});
      store(indices(i), out + i);
    }
    store(indices(last), out + last);
  }

  uint32_t begin;
  uint32_t* cursors;
  uint32_t* permutation;
};

}  // namespace reprise::cpu::REPRISE_ISA
