// Counting and listing a mask's true entries, 64 at a time.
#pragma once

#include <bit>

#include "backends/cpu/primitives/simd/vector.h"

namespace reprise::cpu::REPRISE_ISA {

// Bit i says whether mask[i] is true, for i below `count` <= 64.
inline uint64_t true_bits(const uint8_t* mask, int64_t count) {
#if defined(__AVX512VL__)
  const __m512i bytes =
      count == 64 ? _mm512_loadu_si512(mask) : _mm512_maskz_loadu_epi8(_bzhi_u64(-1, count), mask);
  return _mm512_test_epi8_mask(bytes, bytes);
#else
  uint64_t bits = 0;
  int i = 0;
#ifdef __AVX2__
  for (; i + 32 <= count; i += 32) {
    const uint32_t half = _mm256_movemask_epi8(__m256i(load<Vector<uint8_t>>(mask + i) != 0));
    bits |= uint64_t{half} << i;
  }
#endif
  static_assert(std::endian::native == std::endian::little);
  for (; i + 8 <= count; i += 8) {
    // The product gathers a different bit of each byte into the top byte.
    const auto bytes = __builtin_bit_cast(uint64_t, load<Vector<uint8_t, 8>>(mask + i) != 0);
    bits |= ((bytes & 0x8040201008040201) * 0x0101010101010101 >> 56) << i;
  }
  for (; i < count; ++i) bits |= uint64_t{mask[i] != 0} << i;
  return bits;
#endif
}

// For each byte, the positions of its set bits and their number.
struct BitLists {
  uint32_t positions[256][8] = {};
  uint8_t counts[256] = {};

  constexpr BitLists() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit) {
        if ((byte >> bit & 1) != 0) positions[byte][counts[byte]++] = bit;
      }
    }
  }
};

alignas(64) inline constexpr BitLists kBitLists;

// Appends `base` plus the position of each set bit, and returns the new end. Reads the low
// kListStep bits and may write as many entries.
#if defined(__AVX512VL__)
inline constexpr int kListStep = 16;

inline uint32_t* list_bits(uint16_t bits, uint32_t base, uint32_t* out) {
  const auto indices = __m512i(kLaneNumbers<Vector<uint32_t>> + base);
  _mm512_storeu_si512(out, _mm512_mask_compress_epi32(indices, bits, indices));
  return out + __builtin_popcount(bits);
}
#else
inline constexpr int kListStep = 8;

inline uint32_t* list_bits(uint8_t bits, uint32_t base, uint32_t* out) {
  using V = Vector<uint32_t>;
  for (int i = 0; i < 8; i += kLanesOf<V>)
    store(load<V>(kBitLists.positions[bits] + i) + base, out + i);
  return out + kBitLists.counts[bits];
}
#endif

inline int64_t count_true(const uint8_t* mask, int64_t width) {
  int64_t count = 0;
  int64_t i = 0;
  for (; i + 64 <= width; i += 64) count += __builtin_popcountll(true_bits(mask + i, 64));
  return count + __builtin_popcountll(true_bits(mask + i, width - i));
}

inline int64_t list_true(const uint8_t* mask, int64_t begin, int64_t end, uint32_t* indices,
                         int64_t room) {
  uint32_t* out = indices;
  const uint32_t* const limit = indices + room;
  int64_t i = begin;
  for (; i + 64 <= end && limit - out >= 64; i += 64) {
    const uint64_t bits = true_bits(mask + i, 64);
#pragma GCC unroll 8
    for (int k = 0; k < 64; k += kListStep) out = list_bits(bits >> k, i + k, out);
  }
  for (; i < end; i += 64) {
    uint64_t bits = true_bits(mask + i, lesser(64, end - i));
    int64_t base = i;
    for (; bits != 0 && limit - out >= kListStep; bits >>= kListStep, base += kListStep) {
      out = list_bits(bits, base, out);
    }
    for (; bits != 0; bits &= bits - 1) *out++ = base + __builtin_ctzll(bits);
  }
  return out - indices;
}

}  // namespace reprise::cpu::REPRISE_ISA
