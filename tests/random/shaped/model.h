// What NumPy would make of each step. An op reads all its arguments before it writes.
#pragma once

#include <optional>

#include "random/shaped/program.h"

namespace rp::test::shaped {

// Broadcasting has made more elements than are quick to check.
struct TooLarge {};

class Model {
 public:
  using Value = Tensor;
  using Number = int64_t;

  explicit Model(rp_type type) : type_(type) {}

  static int64_t width(const Tensor& x) { return x.width(); }
  static Numbers shape(const Tensor& x) { return x.shape; }
  int64_t count_odd(const Tensor& x) const;
  int64_t element(const Tensor& x, int64_t index) const;

  static Tensor slice(const Tensor& x, int axis, int64_t start, int64_t count, int64_t step) {
    return x.slice(axis, start, count, step);
  }
  static Tensor select(const Tensor& x, int axis, int64_t index) { return x.select(axis, index); }
  static Tensor add_axis(const Tensor& x, int axis) { return x.add_axis(axis); }
  static Tensor permute(const Tensor& x, const std::vector<int32_t>& axes) {
    return x.permute(axes);
  }
  static Tensor reshape(const Tensor& x, const Numbers& extents) { return x.reshape(extents); }
  static Tensor flat_view(const Tensor& x, int64_t offset, int64_t width) {
    return (x.rank() == 1 ? x : x.reshape({-1})).slice(0, offset, width, 1);
  }
  static Tensor constant(const Tensor& x) { return x; }

  Tensor mix(const Tensor& x, const Tensor& y, const Tensor& out);
  Tensor update(const Tensor& x, const Tensor& y);
  Tensor number(const Tensor& x, const Tensor& out);
  Tensor mirror(const Tensor& x, const Tensor& out);
  Tensor stamp(const Tensor& x);
  Tensor sweep(const Tensor& x);

  static Tensor copy(const Tensor& x, const Tensor& out);
  Tensor fill(const Tensor& x, int64_t value) const;
  Tensor reduce(const Tensor& x, std::optional<int> axis, const Tensor& out);
  Tensor scan(const Tensor& x, std::optional<int> axis, const Tensor& out);
  Tensor sort(const Tensor& x, const Tensor& out);

  Tensors replay(const Program& program, const Tensors& inputs);
  Tensors repeat(int64_t trips, const std::function<Tensors(const Tensors&)>& body, Tensors state);
  static Tensors branch(int64_t condition, const std::function<Tensors()>& on_true,
                        const std::function<Tensors()>& on_false) {
    return condition != 0 ? on_true() : on_false();
  }

  // Adds those that a replay has on these inputs, and a direct run has not.
  void excuse_replay(const Program& program, const Tensors& inputs);

  Excuses excuses;
  // The times that a destination has had elements of another argument, other than one for one.
  int clashes = 0;

 private:
  // The integers that a kernel sees, in C order.
  std::vector<uint32_t> words(const Tensor& x) const;
  // `word` is given each index of the launch and its place in C order.
  Tensor launch(const Numbers& shape, const Tensor& out,
                const std::function<uint32_t(const Numbers&, int64_t)>& word) const;
  void note_overlap(const Tensor& out, const Tensor& in, bool may_be_identical);

  rp_type type_;
};

}  // namespace rp::test::shaped
