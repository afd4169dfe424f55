// The model of a buffer with a shape. It has no strides: it lists where each element lies.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "random/program.h"

namespace rp::test::shaped {

// A shape, or an index along each axis.
using Numbers = std::vector<int64_t>;

int64_t product(const Numbers& shape);

struct Memory {
  enum Access { kWritable, kReadOnly, kConstant };

  Array array;
  Access access = kWritable;
};

// Methods throw Refusal where NumPy would raise.
struct Tensor {
  static Tensor of(Array array, Numbers shape);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t width() const { return std::ssize(places); }
  bool is_constant() const { return memory->access == Memory::kConstant; }

  // In C order.
  Array array() const;
  void assign(const Array& array) const;

  // The views of shapes.h.
  Tensor slice(int axis, int64_t start, int64_t count, int64_t step) const;
  Tensor select(int axis, int64_t index) const;
  Tensor add_axis(int axis) const;
  Tensor permute(const std::vector<int32_t>& axes) const;
  Tensor reshape(Numbers extents) const;

  // It may also drop leading axes of extent 1.
  Tensor broadcast_to(const Numbers& extents) const;

  // Null for a destination that the op is to make.
  std::shared_ptr<Memory> memory;
  Numbers shape;
  // Of the elements in C order.
  Numbers places;
  bool is_contiguous = true;
};

using Tensors = std::vector<Tensor>;

// Visits the indices of a shape in C order.
void for_each_index(const Numbers& shape, const std::function<void(const Numbers&)>& visit);

Numbers broadcast(Numbers a, Numbers b);

// Whole numbers that every element type holds exactly.
inline constexpr int kElementLimit = 251;
Array random_elements(rp_type type, int64_t width, Random& random);

// Writable, with its axes in any order and direction, and perhaps with gaps.
Tensor random_tensor(rp_type type, const Numbers& shape, Random& random);

// With memory of their own, shared in the same way.
Tensors clone(Tensors tensors);

}  // namespace rp::test::shaped
