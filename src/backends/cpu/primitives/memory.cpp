// copy and fill.
#include <cstring>

#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

constexpr int64_t kGrain = 64 << 10;

// `pattern` is a whole number of elements.
void fill_bytes(void* to, int64_t bytes, uint64_t pattern) {
  const uint64_t line[8] = {pattern, pattern, pattern, pattern, pattern, pattern, pattern, pattern};
  int64_t i = 0;
  for (; i + 64 <= bytes; i += 64) std::memcpy(advance(to, i), line, 64);
  if (i < bytes) std::memcpy(advance(to, i), line, bytes - i);
}

}  // namespace

void copy(void* to, const void* from, int64_t bytes) {
  const auto distance =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from));
  if (worth_splitting(bytes) && std::abs(distance) >= bytes) {
    parallel_ranges(bytes, kGrain, [=](int64_t begin, int64_t end) {
      std::memcpy(advance(to, begin), advance(from, begin), end - begin);
    });
  } else if (bytes > 0) {
    std::memmove(to, from, bytes);
  }
}

void fill(void* to, int64_t width, int64_t element_size, uint64_t bits) {
  uint64_t pattern = bits & (~uint64_t{0} >> (64 - 8 * element_size));
  for (int64_t size = element_size; size < 8; size *= 2) pattern |= pattern << (8 * size);
  const int64_t bytes = width * element_size;
  if (!worth_splitting(bytes)) return fill_bytes(to, bytes, pattern);
  parallel_ranges(bytes, kGrain, [=](int64_t begin, int64_t end) {
    fill_bytes(advance(to, begin), end - begin, pattern);
  });
}

}  // namespace reprise::cpu
