#include "random/shaped/model.h"

#include <algorithm>

#include "random/shaped/runner.h"

namespace rp::test::shaped {
namespace {

constexpr int64_t kMostElements = 300'000;

// Shapes must agree but for leading ones, unless either side has fewer than two axes.
Tensor deliver(const Tensor& result, const Tensor& out) {
  if (out.memory == nullptr) return result;
  if (result.rank() > 1 && out.rank() > 1) {
    result.broadcast_to(out.shape);
    out.broadcast_to(result.shape);
  }
  out.assign(result.array());
  return out;
}

// Visits the elements along `axis` at each index of the others, in C order.
void for_each_line(const Tensor& x, int axis, const std::function<void(const Tensor&)>& visit) {
  Numbers others = x.shape;
  others[axis] = 1;
  for_each_index(others, [&](const Numbers& index) {
    Tensor line = x;
    for (int k = x.rank(); k-- > 0;) {
      if (k != axis) line = line.select(k, index[k]);
    }
    visit(line);
  });
}

}  // namespace

std::vector<uint32_t> Model::words(const Tensor& x) const {
  std::vector<uint32_t> words;
  for (const Bits bits : x.array().elements) {
    words.push_back(is_float(type_) ? uint32_t(std::max(to_real(type_, bits), 0.0))
                                    : uint32_t(bits));
  }
  return words;
}

Tensor Model::launch(const Numbers& shape, const Tensor& out,
                     const std::function<uint32_t(const Numbers&, int64_t)>& word) const {
  Array result{type_};
  for_each_index(shape, [&](const Numbers& index) {
    result.elements.push_back(from_integer(type_, word(index, result.width()) % kElementLimit));
  });
  Tensor made = Tensor::of(result, shape);
  if (out.memory == nullptr) return made;
  made.broadcast_to(out.shape);
  out.broadcast_to(shape);
  out.assign(result);
  return out;
}

// The library need not tell apart all views that interleave.
void Model::note_overlap(const Tensor& out, const Tensor& in, bool may_be_identical) {
  if (out.memory != in.memory || out.width() == 0 || in.width() == 0) return;
  const auto [out_first, out_last] = std::ranges::minmax(out.places);
  const auto [in_first, in_last] = std::ranges::minmax(in.places);
  if (out_last < in_first || in_last < out_first) return;
  const bool is_identical = may_be_identical && out.places == in.places;
  if (!is_identical || out.shape != in.shape) excuses.insert(kOverlaps);
  if (is_identical) return;
  const std::set<int64_t> written(out.places.begin(), out.places.end());
  clashes += std::ranges::any_of(in.places, [&](int64_t place) { return written.contains(place); });
}

int64_t Model::count_odd(const Tensor& x) const {
  return std::ranges::count_if(words(x), [](uint32_t word) { return word % 2 == 1; });
}

int64_t Model::element(const Tensor& x, int64_t index) const {
  require(!is_float(type_) && index < x.width() && x.array().elements[index] <= kElementBound);
  return words(x)[index];
}

Tensor Model::mix(const Tensor& x, const Tensor& y, const Tensor& out) {
  const Numbers shape = out.memory != nullptr ? out.shape : broadcast(x.shape, y.shape);
  if (product(shape) > kMostElements) throw TooLarge();
  note_overlap(out, x, true);
  note_overlap(out, y, true);
  const std::vector<uint32_t> a = words(x.broadcast_to(shape));
  const std::vector<uint32_t> b = words(y.broadcast_to(shape));
  return launch(shape, out, [&](const Numbers&, int64_t i) { return 3 * a[i] + b[i] + 1; });
}

Tensor Model::update(const Tensor& x, const Tensor& y) { return mix(x, y, x); }

Tensor Model::number(const Tensor& x, const Tensor& out) {
  note_overlap(out, x, true);
  const std::vector<uint32_t> a = words(x);
  return launch(x.shape, out, [&](const Numbers&, int64_t i) { return a[i] + i; });
}

Tensor Model::mirror(const Tensor& x, const Tensor& out) {
  require(x.rank() == 2);
  note_overlap(out, x, false);
  const std::vector<uint32_t> a = words(x.slice(0, x.shape[0] - 1, x.shape[0], -1));
  return launch(x.shape, out,
                [&](const Numbers& at, int64_t i) { return a[i] + 7 * at[0] + at[1]; });
}

Tensor Model::stamp(const Tensor& x) {
  require(x.rank() == 3);
  const std::vector<uint32_t> a = words(x);
  return launch(x.shape, x,
                [&](const Numbers& at, int64_t i) { return a[i] + 7 * at[0] + 3 * at[1] + at[2]; });
}

Tensor Model::sweep(const Tensor& x) {
  const std::vector<uint32_t> a = words(x);
  return launch(x.shape, x, [&](const Numbers&, int64_t i) { return a[i] + 2 * i; });
}

Tensor Model::copy(const Tensor& x, const Tensor& out) {
  return deliver(Tensor::of(x.array(), x.shape), out);
}

Tensor Model::fill(const Tensor& x, int64_t value) const {
  x.assign({type_, std::vector(x.width(), from_integer(type_, value))});
  return x;
}

Tensor Model::reduce(const Tensor& x, std::optional<int> axis, const Tensor& out) {
  note_overlap(out, x, false);
  const auto total = [&](const Tensor& line) {
    return reference::reduce(operator_for(type_), line.array(), 0);
  };
  if (!axis) return deliver(Tensor::of(total(x), {1}), out);
  Array totals{type_};
  for_each_line(x, *axis,
                [&](const Tensor& line) { totals.elements.push_back(total(line).elements[0]); });
  Numbers shape = x.shape;
  shape.erase(shape.begin() + *axis);
  return deliver(Tensor::of(totals, shape), out);
}

Tensor Model::scan(const Tensor& x, std::optional<int> axis, const Tensor& out) {
  note_overlap(out, x, true);
  const Tensor result = Tensor::of(x.array(), axis ? x.shape : Numbers{x.width()});
  for_each_line(result, axis.value_or(0), [&](const Tensor& line) {
    line.assign(reference::prefix_reduce(operator_for(type_), line.array(), 0, false, false));
  });
  return deliver(result, out);
}

Tensor Model::sort(const Tensor& x, const Tensor& out) {
  note_overlap(out, x, true);
  return deliver(Tensor::of(reference::sort(x.array(), false), {x.width()}), out);
}

void Model::excuse_replay(const Program& program, const Tensors& inputs) {
  for (const Tensor& input : inputs) {
    if (std::ranges::count(inputs, input.memory, &Tensor::memory) > 1) excuses.insert(kOverlaps);
    if (input.memory->access == Memory::kReadOnly) excuses.insert(kReadOnly);
    if (!input.is_contiguous && program.reshapes()) excuses.insert(kNeedsContiguous);
  }
}

Tensors Model::replay(const Program& program, const Tensors& inputs) {
  excuse_replay(program, inputs);
  return Runner(*this).run(program.block, inputs);
}

Tensors Model::repeat(int64_t trips, const std::function<Tensors(const Tensors&)>& body,
                      Tensors state) {
  const int64_t bound = std::ranges::max(state, {}, &Tensor::width).width();
  for (; trips > 0; --trips) {
    const Tensors next = body(state);
    for (size_t i = 0; i < next.size(); ++i) {
      require(next[i].width() <= bound);
      for (int k = 1; k < next[i].rank(); ++k) require(next[i].shape[k] == state[i].shape[k]);
      if (next[i].width() == 0 && next[i].shape[0] > bound) excuses.insert(kTooManyRows);
    }
    state = next;
  }
  return state;
}

}  // namespace rp::test::shaped
