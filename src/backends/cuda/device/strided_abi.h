// What the host and strided.cu agree on.
#pragma once

#include "abi.h"

namespace reprise::cuda {

// From kAxes on there is an extent and a stride for each axis, from the last.
struct StridedCell {
  enum { kWidth, kPacked, kStrided, kAxes, kMostAxes = 8, kCount = kAxes + 2 * kMostAxes };
};

struct StridedOptions {
  int rank;
  int element_size;
  int scatters;
  // The other side has the same strides, and is not packed.
  int are_both_strided;
};

}  // namespace reprise::cuda
