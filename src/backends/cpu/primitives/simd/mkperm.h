// The two passes of a counting sort.
#pragma once

#include <bit>

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/vector.h"

#if defined(__AVX2__) && !defined(__AVX512VL__)
#include "backends/cpu/primitives/simd/few_buckets_avx2.h"
#endif

namespace reprise::cpu::REPRISE_ISA {

#if defined(__AVX512VL__)

// With few buckets it is quicker to compare 64 keys with each bucket than to visit each key.
inline constexpr int64_t kFewBuckets = 32;
inline constexpr int kBatchVectors = 4;
inline constexpr int64_t kBatch = 64 * kBatchVectors;

// Keys narrowed to bytes.
struct KeyBatch {
  __m512i bytes[kBatchVectors];
  __m512i largest = _mm512_setzero_si512();

  explicit KeyBatch(const uint32_t* keys) {
    const auto read = [&](int i) {
      prefetch<Cache::kSecondLevel>(keys + i, 8 * kBatch * sizeof(*keys));
      const auto v = load<Vector<uint32_t>>(keys + i);
      largest = __m512i(v > Vector<uint32_t>(largest) ? v : Vector<uint32_t>(largest));
      return __m512i(v);
    };
#pragma GCC unroll 4
    for (int v = 0; v < kBatchVectors; ++v) {
      // Packing works within 16-byte lanes, and the permute undoes the interleaving.
      const __m512i packed =
          _mm512_packus_epi16(_mm512_packus_epi32(read(64 * v), read(64 * v + 16)),
                              _mm512_packus_epi32(read(64 * v + 32), read(64 * v + 48)));
      constexpr auto kLane = kLaneNumbers<Vector<int32_t>>;
      bytes[v] = __m512i(permute(Vector<int32_t>(packed), kLane % 4 * 4 + kLane / 4));
    }
  }

  uint64_t matches(int v, int bucket) const {
    return _mm512_cmpeq_epi8_mask(bytes[v], _mm512_set1_epi8(bucket));
  }
};

inline bool count_batch(const uint32_t* keys, int buckets, uint32_t* counts) {
  const KeyBatch batch(keys);
  for (int bucket = 0; bucket < buckets; ++bucket) {
    uint32_t count = 0;
#pragma GCC unroll 4
    for (int v = 0; v < kBatchVectors; ++v) count += __builtin_popcountll(batch.matches(v, bucket));
    counts[bucket] += count;
  }
  return _mm512_cmpge_epu32_mask(batch.largest, _mm512_set1_epi32(buckets)) == 0;
}

// The first processors with AVX-512 cannot compress bytes.
[[gnu::target("avx512vbmi2")]] inline void scatter_batch(const uint32_t* keys, uint32_t begin,
                                                         int buckets, uint32_t* cursors,
                                                         uint32_t* permutation) {
  const KeyBatch batch(keys);
  const auto lanes = __m512i(kLaneNumbers<Vector<uint8_t>>);
  for (int bucket = 0; bucket < buckets; ++bucket) {
    uint32_t* out = permutation + cursors[bucket];
    prefetch<Cache::kSecondLevel>(out, 512);
#pragma GCC unroll 4
    for (int v = 0; v < kBatchVectors; ++v) {
      const uint64_t matches = batch.matches(v, bucket);
      const int count = __builtin_popcountll(matches);
      __m512i found = _mm512_mask_compress_epi8(lanes, matches, lanes);
      for (int done = 0;; found = _mm512_maskz_alignr_epi32(-1, found, found, 4)) {
        const auto indices =
            load<Vector<uint32_t>>(reinterpret_cast<const uint8_t*>(&found)) + (begin + 64 * v);
        _mm512_mask_storeu_epi32(out + done, _bzhi_u32(-1, count - done), __m512i(indices));
        done += 16;
        if (done >= count) [[likely]]
          break;
      }
      out += count;
    }
    cursors[bucket] = out - permutation;
  }
}

// Without that instruction, a run of keys is split by each of their bits in turn, in the
// first-level cache. An item is a key's place in the run, above the key.
struct RunSplitter {
  static constexpr int kRun = 2048;
  static constexpr int kKeyBits = 5;
  static_assert(kFewBuckets == 1 << kKeyBits);
  using V = Vector<uint32_t>;

  void scatter(const uint32_t* keys, int buckets) {
    alignas(64) uint32_t items[kRun];
    split(items, kRun, std::bit_ceil(unsigned(buckets) + (buckets == 1)) / 2, 0, [&](int i) {
      prefetch(keys + i, kRun * sizeof(*keys));
      return (kLaneNumbers<V> + i) << kKeyBits | load<V>(keys + i);
    });
  }

  // The keys agree with `bucket` above `bit`.
  void sort(uint32_t* items, int count, uint32_t bit, uint32_t bucket) {
    if (count == 0) return;
    if (bit == 0) return emit(items, count, bucket);
    split(items, count, bit, bucket, [items](int i) { return load<V>(items + i); });
  }

  // Packs those of `read` that have the bit clear into `items`, which may be what it reads.
  void split(uint32_t* items, int count, uint32_t bit, uint32_t bucket, const auto& read) {
    alignas(64) uint32_t upper[kRun];
    uint32_t* low = items;
    uint32_t* high = upper;
    const __m512i selector = _mm512_set1_epi32(bit);
    const auto take = [&](__m512i v, __mmask16 clear, __mmask16 set) {
      _mm512_storeu_si512(low, _mm512_mask_compress_epi32(v, clear, v));
      _mm512_storeu_si512(high, _mm512_mask_compress_epi32(v, set, v));
    };
    int i = 0;
    for (; i + 16 <= count; i += 16) {
      const auto v = __m512i(read(i));
      const __mmask16 set = _mm512_test_epi32_mask(v, selector);
      take(v, _knot_mask16(set), set);
      high += __builtin_popcount(set);
      low += 16 - __builtin_popcount(set);
    }
    if (i < count) {
      const auto v = __m512i(read(i));
      const __mmask16 set = _mm512_mask_test_epi32_mask(_bzhi_u32(-1, count - i), v, selector);
      take(v, _knot_mask16(set), set);
      high += __builtin_popcount(set);
      low += count - i - __builtin_popcount(set);
    }
    sort(items, low - items, bit / 2, bucket);
    sort(upper, high - upper, bit / 2, bucket | bit);
  }

  void emit(const uint32_t* items, int count, uint32_t bucket) const {
    uint32_t* out = permutation + cursors[bucket];
    cursors[bucket] += count;
    for (int i = 0; i < count; i += 16) {
      prefetch(out + i, count * sizeof(*out));
      const V indices = (load<V>(items + i) >> kKeyBits) + begin;
      _mm512_mask_storeu_epi32(out + i, _bzhi_u32(-1, lesser(count - i, 16)), __m512i(indices));
    }
  }

  uint32_t begin;
  uint32_t* cursors;
  uint32_t* permutation;
};

#endif

inline bool count_keys(const uint32_t* __restrict keys, int64_t width, uint32_t buckets,
                       uint32_t* __restrict counts) {
  int64_t i = 0;
#if defined(__AVX512VL__)
  for (; buckets <= kFewBuckets && i + kBatch <= width; i += kBatch) {
    if (!count_batch(keys + i, buckets, counts)) return false;
  }
#elif defined(__AVX2__)
  for (; buckets <= kMostCountedBuckets && i + kRun <= width; i += kRun) {
    if (!count_run(keys + i, buckets, counts)) return false;
  }
#endif
  const auto count = [&](uint32_t key) {
    if (key >= buckets) return false;
    ++counts[key];
    return true;
  };
  for (; i + 8 <= width; i += 8) {
    prefetch<Cache::kSecondLevel>(keys + i, 2 * kStreamAhead);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      if (!count(keys[i + k])) return false;
    }
  }
  for (; i < width; ++i) {
    if (!count(keys[i])) return false;
  }
  return true;
}

inline void scatter_keys(const uint32_t* __restrict keys, int64_t width, uint32_t first,
                         [[maybe_unused]] uint32_t buckets, bool uncached,
                         uint32_t* __restrict cursors, uint32_t* __restrict permutation) {
  int64_t i = 0;
#if defined(__AVX512VL__)
  if (buckets <= kFewBuckets && __builtin_cpu_supports("avx512vbmi2")) {
    for (; i + kBatch <= width; i += kBatch) {
      scatter_batch(keys + i, first + i, buckets, cursors, permutation);
    }
  }
  for (; buckets <= kFewBuckets && i + RunSplitter::kRun <= width; i += RunSplitter::kRun) {
    RunSplitter{uint32_t(first + i), cursors, permutation}.scatter(keys + i, buckets);
  }
#elif defined(__AVX2__)
  for (; buckets <= kMostSplitBuckets && i + kRun <= width; i += kRun) {
    RunSplitter{static_cast<uint32_t>(first + i), cursors, permutation}.scatter(keys + i, buckets);
  }
#endif
  if (uncached) {
    // There are too many streams for the processor to prefetch by itself.
#pragma GCC unroll 8
    for (; i < width; ++i) {
      uint32_t* out = permutation + cursors[keys[i]]++;
      prefetch<Cache::kSecondLevel>(out, 32);
      *out = first + i;
    }
  }
#pragma GCC unroll 8
  for (; i < width; ++i) permutation[cursors[keys[i]]++] = first + i;
}

inline uint64_t place_in_line(const uint32_t* at) {
  return reinterpret_cast<uintptr_t>(at) / sizeof(*at) % IndexLine::kWidth;
}

// Writes those of the line's first `count` indices that are the bucket's own, up to `end`.
[[gnu::noinline]] inline void write_part(const IndexLine& line, uint64_t count, uint32_t* end) {
  for (; count > 0 && line.indices[count - 1] != kNoIndex; --count)
    *--end = line.indices[count - 1];
}

// `to` is the index's place in the permutation.
[[gnu::always_inline]] inline void add_to_line(IndexLine& line, uint32_t index, uint32_t* to) {
  using V = Vector<uint32_t>;
  constexpr int kLast = IndexLine::kWidth - 1;
  const uint64_t place = place_in_line(to);
  line.indices[place] = index;
  if (place != kLast) [[likely]]
    return;
  if (line.indices[0] == kNoIndex) [[unlikely]]
    return write_part(line, IndexLine::kWidth, to + 1);
#pragma GCC unroll 4
  for (int at = 0; at < IndexLine::kWidth; at += kLanesOf<V>)
    stream(load<V>(line.indices + at), to - kLast + at);
}

inline void scatter_lines(const uint32_t* __restrict keys, int64_t width, uint32_t first,
                          IndexLine* __restrict lines, uint32_t* __restrict cursors,
                          uint32_t* __restrict permutation) {
  constexpr int kKeysAhead = 16;
  int64_t i = 0;
  for (; i + 8 + kKeysAhead <= width; i += 8) {
    prefetch(keys + i, kStreamAhead);
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      prefetch(lines + keys[i + k + kKeysAhead], 0);
      const uint32_t key = keys[i + k];
      add_to_line(lines[key], first + i + k, permutation + cursors[key]++);
    }
  }
  for (; i < width; ++i) add_to_line(lines[keys[i]], first + i, permutation + cursors[keys[i]]++);
}

inline void flush_lines(const IndexLine* lines, uint32_t buckets, const uint32_t* cursors,
                        uint32_t* permutation) {
  for (uint32_t bucket = 0; bucket < buckets; ++bucket) {
    uint32_t* const end = permutation + cursors[bucket];
    write_part(lines[bucket], place_in_line(end), end);
  }
  end_streaming();
}

}  // namespace reprise::cpu::REPRISE_ISA
