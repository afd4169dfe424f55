// A counting sort. Each thread counts one slice of the keys, and later scatters it from cursors
// that start where the earlier slices end, which keeps the sort stable. The last slice works in
// `offsets + 1`: once it has scattered, each cursor is at the start of the next bucket.
#include <cstring>
#include <utility>

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

constexpr int64_t kMinSlice = 16384;
constexpr int64_t kMaxSlices = 64;
// From here on, the keys and the permutation are unlikely to stay in a core's own cache.
constexpr int64_t kUncachedWidth = 256 << 10;
// From here on, each bucket gathers whole cache lines of the permutation. Fewer buckets are quicker
// without, and the lines of more would stay in no cache themselves.
constexpr int64_t kLinedWidth = 4 << 20;
constexpr int64_t kLeastLinedBuckets = 2048;
constexpr int64_t kMostLinedBuckets = 65536;

// Keeps each thread's counts out of the others' cache lines.
int64_t row_width(int64_t buckets) { return divide_up(buckets, 32) * 32; }

// A key that does not fit becomes one that is bad at any bucket count.
template <class Key>
void narrow_keys(const void* keys, int64_t width, uint32_t* __restrict out) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < width; ++i) {
    const Key key = static_cast<const Key*>(keys)[i];
    out[i] = std::in_range<uint32_t>(key) ? static_cast<uint32_t>(key) : UINT32_MAX;
  }
}

// Calls `visit(words, first, width)` on parts of [begin, end) as u32, until the call is cancelled.
template <class Visit>
bool in_words(const Keys& keys, int64_t begin, int64_t end, const Visit& visit) {
  const int64_t bytes = size_of(keys.type);
  if (bytes == 4) {
    return in_slices(begin, end, kSlice, [&](int64_t first, int64_t last) {
      visit(static_cast<const uint32_t*>(keys.data) + first, first, last - first);
    });
  }
  const bool is_signed = is_signed_integer(keys.type);
  const auto narrow = bytes == 8   ? narrow_keys<uint64_t>
                      : bytes == 2 ? (is_signed ? narrow_keys<int16_t> : narrow_keys<uint16_t>)
                                   : (is_signed ? narrow_keys<int8_t> : narrow_keys<uint8_t>);
  constexpr int64_t kCachedWords = 4096;
  alignas(64) uint32_t words[kCachedWords];
  return in_slices(begin, end, kCachedWords, [&](int64_t first, int64_t last) {
    narrow(advance(keys.data, first * bytes), last - first, words);
    visit(words, first, last - first);
  });
}

struct CountingSort {
  Keys keys;
  int64_t buckets;
  uint32_t* permutation;
  uint32_t* offsets;
  // Null, or a line for each bucket of each slice.
  IndexLine* lines;

  // False if a key is bad, or the call is cancelled.
  bool count(int64_t begin, int64_t end, uint32_t* counts) const {
    const auto clear = [&](int64_t first, int64_t last) {
      std::memset(counts + first, 0, (last - first) * sizeof(uint32_t));
    };
    bool valid = true;
    const auto add = [&](const uint32_t* words, int64_t, int64_t width) {
      valid = valid && kernels().count_keys(words, width, buckets, counts);
    };
    return in_slices(0, buckets, kSlice, clear) && in_words(keys, begin, end, add) && valid;
  }

  void scatter_by_lines(int64_t begin, int64_t end, uint32_t* cursors, IndexLine* own) const {
    kernels().fill(own, buckets * sizeof(IndexLine), uint64_t{kNoIndex} << 32 | kNoIndex);
    in_words(keys, begin, end, [&](const uint32_t* words, int64_t first, int64_t width) {
      kernels().scatter_lines(words, width, first, own, cursors, permutation);
    });
    kernels().flush_lines(own, buckets, cursors, permutation);
  }

  void scatter(int64_t slice, int64_t begin, int64_t end, uint32_t* cursors) const {
    if (lines != nullptr) return scatter_by_lines(begin, end, cursors, lines + slice * buckets);
    in_words(keys, begin, end, [&](const uint32_t* words, int64_t first, int64_t width) {
      kernels().scatter_keys(words, width, first, buckets, keys.width >= kUncachedWidth, cursors,
                             permutation);
    });
  }

  bool run_serially() const {
    uint32_t* const row = offsets + 1;
    if (!count(0, keys.width, row)) return false;
    const OperatorKernels& sums = kernels(Type::kU32, Operator::kAdd);
    uint64_t total = 0;
    const auto scan = [&](int64_t first, int64_t last) {
      total += sums.scan_chunk(row + first, last - first, {.exclusive = true}, Stores::kCached,
                               total, row + first)
                   .total;
    };
    if (in_slices(0, buckets, kScanChunk, scan)) scatter(0, 0, keys.width, row);
    return true;
  }

  bool run_in_slices(int64_t slices, uint32_t* workspace) const {
    uint32_t* rows[kMaxSlices];
    for (int64_t s = 0; s < slices - 1; ++s) rows[s] = workspace + s * row_width(buckets);
    rows[slices - 1] = offsets + 1;
    const auto for_each_slice = [&](const auto& visit) {
      parallel_for(slices, [&](int64_t first, int64_t last) {
        for (int64_t s = first; s < last; ++s)
          visit(s, keys.width * s / slices, keys.width * (s + 1) / slices, rows[s]);
      });
    };

    std::atomic<bool> valid = true;
    for_each_slice([&](int64_t, int64_t begin, int64_t end, uint32_t* row) {
      if (!count(begin, end, row)) valid = false;
    });
    if (!valid) return false;
    uint32_t total = 0;
    const auto scan = [&](int64_t first, int64_t last) {
      for (int64_t bucket = first; bucket < last; ++bucket) {
        for (int64_t s = 0; s < slices; ++s) total += std::exchange(rows[s][bucket], total);
      }
    };
    if (!in_slices(0, buckets, kSlice, scan)) return true;
    for_each_slice([&](int64_t slice, int64_t begin, int64_t end, uint32_t* row) {
      scatter(slice, begin, end, row);
    });
    return true;
  }
};

// A slice has no fewer keys than its row has entries, so the rows take less room than the keys.
int64_t slice_count(int64_t width, int64_t buckets) {
  if (width < 2 * kMinSlice) return 1;
  return std::min(
      {width / std::max(row_width(buckets), kMinSlice), kMaxSlices, int64_t{thread_count()}});
}

// They come after the slices' rows in the workspace, if they pay and it has room for them.
IndexLine* lines_in(void* workspace, int64_t width, int64_t buckets, int64_t slices) {
  if (width < kLinedWidth || buckets < kLeastLinedBuckets || buckets > kMostLinedBuckets)
    return nullptr;
  const int64_t rows_bytes = slices * row_width(buckets) * sizeof(uint32_t);
  const int64_t lines_bytes = slices * buckets * sizeof(IndexLine);
  if (rows_bytes + lines_bytes > mkperm_workspace(width, buckets)) return nullptr;
  return static_cast<IndexLine*>(advance(workspace, rows_bytes));
}

}  // namespace

int64_t mkperm_workspace(int64_t width, int64_t buckets) {
  if (width < 2 * kMinSlice) return 0;
  const int64_t lines = width < kLinedWidth ? 0 : std::min(buckets, kMostLinedBuckets);
  return std::min(width, kMaxSlices * (row_width(buckets) + lines * IndexLine::kWidth)) *
         sizeof(uint32_t);
}

int64_t mkperm(const Keys& keys, int64_t buckets, uint32_t* permutation, uint32_t* offsets,
               void* workspace) {
  offsets[0] = 0;
  if (buckets == 0) return keys.width == 0 ? -1 : 0;
  const int64_t slices = std::max<int64_t>(slice_count(keys.width, buckets), 1);
  const CountingSort sort = {keys, buckets, permutation, offsets,
                             lines_in(workspace, keys.width, buckets, slices)};
  if (slices > 1 ? sort.run_in_slices(slices, static_cast<uint32_t*>(workspace))
                 : sort.run_serially())
    return -1;
  if (Cancellation::current().is_requested()) return -1;
  int64_t bad = -1;
  in_words(keys, 0, keys.width, [&](const uint32_t* words, int64_t first, int64_t width) {
    for (int64_t i = 0; i < width && bad < 0; ++i) {
      if (words[i] >= buckets) bad = first + i;
    }
  });
  return bad;
}

}  // namespace reprise::cpu
