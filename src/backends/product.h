// One run of the built-in matrix product, in the plain numbers that a library takes.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include <reprise/call.h>

#include "graph/axes.h"
#include "graph/ops/matmul.h"

namespace reprise::matmul {

// How a BLAS is told of a matrix: its rows, or its columns if it is transposed, are contiguous, and
// start `step` elements apart.
struct Order {
  bool is_transposed;
  int64_t step;
};

struct Range {
  int64_t first;
  int64_t count;
};

// Strides are in elements. That of an axis of one element is 0.
struct Matrix {
  Matrix transposed() const { return {data, columns, rows}; }
  Matrix part(Range row_range, Range column_range, Type type) const;
  // Empty if a BLAS cannot take it as it is.
  std::optional<Order> order() const;

  std::byte* data;
  PlainAxis rows;
  PlainAxis columns;
};

struct BatchAxis {
  int64_t extent;
  std::array<int64_t, kArgs> strides;
};

// out = a @ b + bias for each index of a batch. It has as few batch axes as the strides allow, and
// is transposed as a whole where needed, so that the order of `out` never is.
struct Product {
  // Empty if the result has no elements.
  static std::optional<Product> of(const rp_call_frame& frame);

  int64_t rows() const { return matrices[kOut].rows.extent; }
  int64_t columns() const { return matrices[kOut].columns.extent; }
  int64_t depth() const { return matrices[kA].columns.extent; }
  bool has_bias() const { return matrices[kBias].data != nullptr; }
  int64_t batch_count() const;
  // The matrices at an index of the batch, which counts in C order.
  std::array<Matrix, kArgs> at(int64_t index) const;

  Type type;
  // By argument, at index 0 of the batch. The bias has the shape of `out`.
  std::array<Matrix, kArgs> matrices;
  // From the last axis to the first.
  int batch_rank;
  std::array<BatchAxis, kMaxRank> batch;
};

// What is the same in every run of a call.
struct Form {
  static Form of(const rp_call_frame& frame) {
    return {static_cast<Type>(frame.args[kOut].type),
            *static_cast<const uint8_t*>(frame.attributes)};
  }

  Type type;
  uint8_t flags;
};

// The call's definition for a back end. `prepare` makes a `Function` with new, which runs each
// Product.
template <class Function>
rp_call_definition definition(void* user_data, decltype(rp_call_definition::prepare) prepare) {
  return {.struct_size = sizeof(rp_call_definition),
          .name = kCallName,
          .version = kVersion,
          .run = [](void* state, const rp_call_frame* frame) -> rp_status {
            if (const std::optional<Product> product = Product::of(*frame)) {
              static_cast<const Function*>(state)->run(*product, *frame);
            }
            return RP_OK;
          },
          .user_data = user_data,
          .prepare = prepare,
          .release = [](void* state) { delete static_cast<Function*>(state); }};
}

}  // namespace reprise::matmul
