// A counting sort. Each thread counts one slice of the keys, and later scatters it from cursors
// that start where the earlier slices end, which keeps the sort stable.
#include <utility>

#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

constexpr int64_t kMinSlice = 16384;
constexpr int64_t kMaxSlices = 64;

// Rows of different threads share no cache line, nor a pair that is fetched together.
int64_t row_width(int64_t buckets) { return divide_up(buckets, 32) * 32; }

bool count_keys(const uint32_t* keys, int64_t width, int64_t buckets, uint32_t* counts) {
  std::fill_n(counts, buckets, 0);
  for (int64_t i = 0; i < width; ++i) {
    if (keys[i] >= buckets) return false;
    ++counts[keys[i]];
  }
  return true;
}

void scatter(const uint32_t* keys, int64_t begin, int64_t end, uint32_t* cursors,
             uint32_t* permutation) {
  for (int64_t i = begin; i < end; ++i) permutation[cursors[keys[i]]++] = i;
}

}  // namespace

int64_t mkperm_workspace(int64_t width, int64_t buckets) {
  if (width < 2 * kMinSlice) return 0;
  return std::min(width, kMaxSlices * row_width(buckets)) * sizeof(uint32_t);
}

int64_t mkperm(const uint32_t* keys, int64_t width, int64_t buckets, uint32_t* permutation,
               uint32_t* offsets, void* workspace) {
  const int64_t row = row_width(buckets);
  const int64_t slices = std::clamp<int64_t>(width / std::max(row, kMinSlice), 1,
                                             std::min<int64_t>(thread_count(), kMaxSlices));
  const auto row_of = [&](int64_t slice) {
    return slice == slices - 1 ? offsets + 1 : static_cast<uint32_t*>(workspace) + slice * row;
  };
  const auto begin_of = [&](int64_t slice) { return width * slice / slices; };
  bool valid[kMaxSlices];
  parallel_for(slices, [&](int64_t first, int64_t last) {
    for (int64_t s = first; s < last; ++s)
      valid[s] = count_keys(keys + begin_of(s), begin_of(s + 1) - begin_of(s), buckets, row_of(s));
  });
  if (std::count(valid, valid + slices, false) > 0) {
    return std::find_if(keys, keys + width, [&](uint32_t key) { return key >= buckets; }) - keys;
  }
  uint32_t total = 0;
  for (int64_t bucket = 0; bucket < buckets; ++bucket) {
    for (int64_t s = 0; s < slices; ++s) total += std::exchange(row_of(s)[bucket], total);
  }
  offsets[0] = 0;
  parallel_for(slices, [&](int64_t first, int64_t last) {
    for (int64_t s = first; s < last; ++s)
      scatter(keys, begin_of(s), begin_of(s + 1), row_of(s), permutation);
  });
  return -1;
}

}  // namespace reprise::cpu
