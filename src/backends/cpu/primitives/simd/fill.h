// Repeating a pattern.
#pragma once

#include "backends/cpu/primitives/simd/vector.h"

namespace reprise::cpu::REPRISE_ISA {

inline void fill(void* to, int64_t bytes, uint64_t pattern) {
  auto* at = static_cast<uint8_t*>(to);
  const auto v = Vector<uint8_t>(splat<Vector<uint64_t>>(pattern));
  if (bytes < kVectorBytes) {
    for (; bytes >= 8; bytes -= 8, at += 8) __builtin_memcpy(at, &pattern, 8);
    for (; bytes > 0; --bytes, pattern >>= 8) *at++ = pattern;
    return;
  }
  // The first and last stores overlap the aligned ones between them. All start on an element.
  store(v, at);
#pragma GCC unroll 4
  for (int64_t i = -reinterpret_cast<uintptr_t>(at) % kVectorBytes; i < bytes - kVectorBytes;
       i += kVectorBytes) {
    store(v, at + i);
  }
  store(v, at + bytes - kVectorBytes);
}

}  // namespace reprise::cpu::REPRISE_ISA
