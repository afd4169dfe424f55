#include "backends/cpu/strided.h"

#include <cstring>

#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

// A shorter run is not worth a call of memcpy.
constexpr int64_t kLeastCopiedRun = 64;
constexpr int64_t kStridedGrain = 4096;

}  // namespace

void Walk::add(int64_t extent, int64_t stride) {
  if (rank > 0 && extent == 1) return;
  if (rank > 0 && (last().extent == 1 || last().stride == stride * extent)) {
    axes[rank - 1] = {last().extent * extent, stride};
  } else {
    axes[rank++] = {extent, stride};
  }
}

Cursor::Cursor(const Walk& walk, std::byte* first, int64_t index) : walk_(walk), row_(first) {
  for (int k = walk.rank; k-- > 0;) {
    const auto [extent, stride] = walk.axes[k];
    const int64_t outer = index < extent ? 0 : index / extent;
    at_[k] = std::exchange(index, outer) - outer * extent;
    if (k < walk.rank - 1) row_ += at_[k] * stride;
  }
}

void Cursor::advance(int64_t count) {
  int k = walk_.rank - 1;
  at_[k] += count;
  if (at_[k] < walk_.axes[k].extent) return;
  at_[k] = 0;
  while (k-- > 0) {
    const auto [extent, stride] = walk_.axes[k];
    if (++at_[k] < extent) {
      row_ += stride;
      return;
    }
    at_[k] = 0;
    row_ -= (extent - 1) * stride;
  }
}

// `kBytes` is 0 unless it is `bytes`.
template <bool kScatters, int64_t kBytes>
void Cursor::transfer_sized(std::byte* packed, int64_t count, int64_t bytes) {
  const int64_t size = kBytes != 0 ? kBytes : bytes;
  const int64_t stride = walk_.last().stride;
  const auto move = [](std::byte* near, std::byte* far, int64_t length) {
    kScatters ? std::memcpy(far, near, length) : std::memcpy(near, far, length);
  };
  while (count > 0) {
    const int64_t run = std::min(count, left_in_row());
    std::byte* const first = address();
    if (stride == size && run * size >= kLeastCopiedRun) {
      move(packed, first, run * size);
    } else {
      for (int64_t i = 0; i < run; ++i) move(packed + i * size, first + i * stride, size);
    }
    packed += run * size;
    count -= run;
    advance(run);
  }
}

template <bool kScatters>
void Cursor::transfer(std::byte* packed, int64_t count, int64_t bytes) {
  switch (bytes) {
    case 1: return transfer_sized<kScatters, 1>(packed, count, bytes);
    case 2: return transfer_sized<kScatters, 2>(packed, count, bytes);
    case 4: return transfer_sized<kScatters, 4>(packed, count, bytes);
    case 8: return transfer_sized<kScatters, 8>(packed, count, bytes);
    case 12: return transfer_sized<kScatters, 12>(packed, count, bytes);
    case 16: return transfer_sized<kScatters, 16>(packed, count, bytes);
    default: return transfer_sized<kScatters, 0>(packed, count, bytes);
  }
}

void Cursor::gather(std::byte* to, int64_t count, int64_t bytes) {
  transfer<false>(to, count, bytes);
}

void Cursor::scatter(std::byte* from, int64_t count, int64_t bytes) {
  transfer<true>(from, count, bytes);
}

void copy_strided(const Walk& walk, std::byte* strided, std::byte* packed, int64_t width,
                  int64_t bytes, bool scatters) {
  const auto copy_range = [&](int64_t begin, int64_t end) {
    Cursor cursor(walk, strided, begin);
    in_slices(begin, end, kSlice, [&](int64_t first, int64_t last) {
      scatters ? cursor.scatter(packed + first * bytes, last - first, bytes)
               : cursor.gather(packed + first * bytes, last - first, bytes);
    });
  };
  worth_splitting(width * bytes) ? parallel_ranges(width, kStridedGrain, copy_range)
                                 : copy_range(0, width);
}

}  // namespace reprise::cpu
