// The two passes of a counting sort.
#pragma once

#include "backends/cpu/primitives/simd/vector.h"

namespace reprise::cpu::REPRISE_ISA {

// The address need not be valid.
inline void prefetch(const void* at, int64_t bytes_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(at) + bytes_ahead));
}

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
      prefetch(keys + i, 2 * kBatch * sizeof(*keys));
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
  const KeyBatch batch(keys + begin);
  const auto lanes = __m512i(kLaneNumbers<Vector<uint8_t>>);
  for (int bucket = 0; bucket < buckets; ++bucket) {
    uint32_t* out = permutation + cursors[bucket];
    prefetch(out, 256);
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

#endif

inline bool count_keys(const uint32_t* __restrict keys, int64_t width, uint32_t buckets,
                       uint32_t* __restrict counts) {
  int64_t i = 0;
#if defined(__AVX512VL__)
  for (; buckets <= kFewBuckets && i + kBatch <= width; i += kBatch) {
    if (!count_batch(keys + i, buckets, counts)) return false;
  }
#endif
#pragma GCC unroll 8
  for (; i < width; ++i) {
    if (keys[i] >= buckets) return false;
    ++counts[keys[i]];
  }
  return true;
}

inline void scatter_keys(const uint32_t* __restrict keys, int64_t begin, int64_t end,
                         [[maybe_unused]] uint32_t buckets, bool uncached,
                         uint32_t* __restrict cursors, uint32_t* __restrict permutation) {
  int64_t i = begin;
#if defined(__AVX512VL__)
  if (buckets <= kFewBuckets && __builtin_cpu_supports("avx512vbmi2")) {
    for (; i + kBatch <= end; i += kBatch) scatter_batch(keys, i, buckets, cursors, permutation);
  }
#endif
  if (uncached) {
    // There are too many streams for the processor to prefetch by itself.
#pragma GCC unroll 8
    for (; i < end; ++i) {
      uint32_t* out = permutation + cursors[keys[i]]++;
      prefetch(out, 32);
      *out = i;
    }
  }
#pragma GCC unroll 8
  for (; i < end; ++i) permutation[cursors[keys[i]]++] = i;
}

}  // namespace reprise::cpu::REPRISE_ISA
