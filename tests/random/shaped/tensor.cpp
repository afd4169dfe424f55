#include "random/shaped/tensor.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace rp::test::shaped {
namespace {

// `to_source` changes an index of the view into one of `source`.
Tensor view_of(const Tensor& source, const Numbers& shape, bool stays_contiguous,
               const std::function<void(Numbers&)>& to_source) {
  Tensor view{source.memory, shape, {}, source.is_contiguous && stays_contiguous};
  for_each_index(shape, [&](Numbers index) {
    to_source(index);
    int64_t flat = 0;
    for (int k = 0; k < source.rank(); ++k) flat = flat * source.shape[k] + index[k];
    view.places.push_back(source.places[flat]);
  });
  return view;
}

Numbers with_rank(Numbers shape, size_t rank) {
  if (rank > shape.size()) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

}  // namespace

int64_t product(const Numbers& shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

void for_each_index(const Numbers& shape, const std::function<void(const Numbers&)>& visit) {
  Numbers index(shape.size());
  for (int64_t left = product(shape); left > 0; --left) {
    visit(index);
    for (size_t k = shape.size(); k-- > 0;) {
      if (++index[k] < shape[k]) break;
      index[k] = 0;
    }
  }
}

Numbers broadcast(Numbers a, Numbers b) {
  a = with_rank(std::move(a), b.size());
  b = with_rank(std::move(b), a.size());
  for (size_t k = 0; k < a.size(); ++k) {
    require(a[k] == b[k] || a[k] == 1 || b[k] == 1);
    if (a[k] == 1) a[k] = b[k];
  }
  return a;
}

Tensor Tensor::of(Array array, Numbers shape) {
  Numbers places(array.width());
  std::iota(places.begin(), places.end(), 0);
  return {std::make_shared<Memory>(Memory{std::move(array)}), std::move(shape), std::move(places)};
}

Array Tensor::array() const {
  Array array{memory->array.type};
  for (const int64_t place : places) array.elements.push_back(memory->array.elements[place]);
  return array;
}

void Tensor::assign(const Array& array) const {
  require(memory->access == Memory::kWritable && array.width() == width());
  for (int64_t i = 0; i < width(); ++i) memory->array.elements[places[i]] = array.elements[i];
}

Tensor Tensor::slice(int axis, int64_t start, int64_t count, int64_t step) const {
  require(count >= 0);
  for (int64_t i = 0; i < count; ++i) {
    require(start + i * step >= 0 && start + i * step < shape[axis]);
  }
  Numbers extents = shape;
  extents[axis] = count;
  return view_of(*this, extents, axis == 0 && step == 1,
                 [&](Numbers& index) { index[axis] = start + index[axis] * step; });
}

Tensor Tensor::select(int axis, int64_t index) const {
  Tensor view = slice(axis, index, 1, 1);
  view.shape.erase(view.shape.begin() + axis);
  return view;
}

Tensor Tensor::add_axis(int axis) const {
  Tensor view = *this;
  view.shape.insert(view.shape.begin() + axis, 1);
  return view;
}

Tensor Tensor::permute(const std::vector<int32_t>& axes) const {
  Numbers extents;
  for (const int32_t axis : axes) extents.push_back(shape[axis]);
  return view_of(*this, extents, std::ranges::is_sorted(axes), [&](Numbers& index) {
    const Numbers of_view = index;
    for (int k = 0; k < rank(); ++k) index[axes[k]] = of_view[k];
  });
}

Tensor Tensor::reshape(Numbers extents) const {
  if (const auto inferred = std::ranges::find(extents, -1); inferred != extents.end()) {
    require(product(extents) != 0);
    *inferred = width() / -product(extents);
  }
  require(product(extents) == width());
  if (is_contiguous) return {memory, extents, places};
  const Tensor copy = of(array(), extents);
  // A recording may hold a constant contiguously, and then makes no copy.
  if (is_constant()) copy.memory->access = Memory::kConstant;
  return copy;
}

Tensor Tensor::broadcast_to(const Numbers& extents) const {
  require(broadcast(shape, extents) == with_rank(extents, shape.size()));
  return view_of(*this, extents, false, [&](Numbers& index) {
    index = with_rank(std::move(index), shape.size());
    index.erase(index.begin(), index.end() - rank());
    for (int k = 0; k < rank(); ++k) index[k] %= shape[k];
  });
}

Array random_elements(rp_type type, int64_t width, Random& random) {
  Array array{type, std::vector<Bits>(width)};
  for (Bits& element : array.elements) element = from_integer(type, random() % kElementLimit);
  return array;
}

Tensor random_tensor(rp_type type, const Numbers& shape, Random& random) {
  const int rank = static_cast<int>(shape.size());
  std::vector<int32_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (random() % 4 == 0) std::ranges::shuffle(order, random);
  const bool has_steps = random() % 2 == 0;
  Numbers steps(rank, 1);
  Numbers room(rank);
  for (int k = 0; k < rank; ++k) {
    if (has_steps) steps[k] = Numbers{1, 1, 1, -1, 2, -2}[random() % 6];
    room[order[k]] = shape[k] * std::abs(steps[k]) + (has_steps ? int64_t(random() % 2) : 0);
  }
  Tensor made = Tensor::of(random_elements(type, product(room), random), room).permute(order);
  for (int k = 0; k < rank; ++k) {
    const int64_t spare = made.shape[k] - shape[k] * std::abs(steps[k]);
    made = made.slice(k, steps[k] < 0 ? made.shape[k] - 1 : spare, shape[k], steps[k]);
  }
  // Wrapped memory is contiguous if its elements happen to be.
  made.is_contiguous = std::ranges::adjacent_find(made.places, [](int64_t place, int64_t next) {
                         return next != place + 1;
                       }) == made.places.end();
  return made;
}

Tensors clone(Tensors tensors) {
  std::map<std::shared_ptr<Memory>, std::shared_ptr<Memory>> clones;
  for (Tensor& tensor : tensors) {
    std::shared_ptr<Memory>& own = clones[tensor.memory];
    if (own == nullptr) own = std::make_shared<Memory>(*tensor.memory);
    tensor.memory = own;
  }
  return tensors;
}

}  // namespace rp::test::shaped
