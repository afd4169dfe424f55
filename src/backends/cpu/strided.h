// Walks strided memory in C order.
#pragma once

#include <array>
#include <cstddef>

#include "graph/axes.h"

namespace reprise::cpu {

// Axes whose strides are in bytes. There is one at least, and none is empty.
struct Walk {
  // Adds an axis inside the others, or lengthens the last if it goes on where that ends.
  void add(int64_t extent, int64_t stride);
  const PlainAxis& last() const { return axes[rank - 1]; }

  std::array<PlainAxis, kMaxRank + 1> axes;
  int rank = 0;
};

// A place in a walk, which moves on without dividing.
class Cursor {
 public:
  Cursor(const Walk& walk, std::byte* first, int64_t index);

  std::byte* address() const { return row_ + at_[walk_.rank - 1] * walk_.last().stride; }
  int64_t left_in_row() const { return walk_.last().extent - at_[walk_.rank - 1]; }
  // By no more than is left in the row.
  void advance(int64_t count);

  // These copy elements of `bytes` to or from contiguous memory, and move past them.
  void gather(std::byte* to, int64_t count, int64_t bytes);
  void scatter(std::byte* from, int64_t count, int64_t bytes);

 private:
  template <bool kScatters>
  void transfer(std::byte* packed, int64_t count, int64_t bytes);
  template <bool kScatters, int64_t kBytes>
  void transfer_sized(std::byte* packed, int64_t count, int64_t bytes);

  Walk walk_;
  std::array<int64_t, kMaxRank + 1> at_;
  std::byte* row_;
};

// Copies all `width` elements, on several threads if that pays.
void copy_strided(const Walk& walk, std::byte* strided, std::byte* packed, int64_t width,
                  int64_t bytes, bool scatters);

}  // namespace reprise::cpu
