// What the double of cuBLASLt and its kernels agree on.
#pragma once

#include <cstdint>

namespace sim::cublas {

// Strides are in elements.
struct Strided {
  const void* data;
  int64_t row;
  int64_t column;
  int64_t batch;
};

// d = alpha * a @ b + beta * c + bias, with a thread for each element of d and slice of the depth.
struct Task {
  Strided a;
  Strided b;
  Strided c;
  Strided d;
  const void* bias;
  // It has `partials` sums for each element of d, which the slices make.
  void* workspace;
  double alpha;
  double beta;
  uint32_t rows;
  uint32_t columns;
  uint32_t depth;
  uint32_t batches;
  uint32_t partials;
  // The bits of an f32 operand that count.
  uint32_t mask;
};

}  // namespace sim::cublas
