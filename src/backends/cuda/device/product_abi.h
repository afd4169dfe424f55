// What the host and product.cu agree on.
#pragma once

#include "abi.h"

namespace reprise::cuda {

// Its arrays are in the order of the call's arguments, and its strides in bytes.
struct PlainProduct {
  enum { kOut, kA, kB, kBias, kArgs, kMostAxes = 10 };
  struct Axis {
    i64 extent;
    i64 strides[kArgs];
  };

  // The bias may be 0.
  i64 addresses[kArgs];
  i64 width;
  // The axes of the result, from the last.
  Axis axes[kMostAxes];
  Axis depth;
  int rank;
  u32 type;
};

}  // namespace reprise::cuda
