// Issues a program's steps to the library.
#pragma once

#include <map>

#include <reprise/shapes.hpp>

#include "random/shaped/program.h"

namespace rp::test::shaped {

using Buffers = std::vector<Buffer>;

// Tensors on the device, wrapped with their strides.
struct Placed {
  Placed(Stream& stream, const Tensors& tensors);

  std::vector<Value> values() const { return {buffers.begin(), buffers.end()}; }

  Buffers buffers;
  // For each, the whole of its memory.
  Buffers memories;
};

class Library {
 public:
  using Value = Buffer;
  using Number = Size;

  // Places the program's constants, and records its nested programs.
  Library(Stream& stream, const Program& program, uint32_t disabled_passes);

  Buffers run(const Buffers& inputs);
  Recording record(const Program& program);

  // The rest is for the Runner.

  Size width(const Buffer& x) { return stream_.width(x); }
  Sizes shape(const Buffer& x) { return rp::shape(stream_, x); }
  Size count_odd(const Buffer& x);
  Size element(const Buffer& x, Size index);

  Buffer slice(const Buffer& x, int axis, Size start, Size count, Size step) {
    return rp::slice(stream_, x, axis, start, count, step);
  }
  Buffer select(const Buffer& x, int axis, Size index) {
    return rp::select(stream_, x, axis, index);
  }
  Buffer add_axis(const Buffer& x, int axis) { return rp::add_axis(stream_, x, axis); }
  Buffer permute(const Buffer& x, const std::vector<int32_t>& axes) {
    return rp::permute(stream_, x, axes);
  }
  Buffer reshape(const Buffer& x, const Sizes& extents) { return rp::reshape(stream_, x, extents); }
  Buffer flat_view(const Buffer& x, Size offset, Size width) {
    return stream_.view(x, offset, width);
  }
  Buffer constant(const Tensor& x);

  Buffer mix(const Buffer& x, const Buffer& y, const Buffer& out);
  Buffer update(const Buffer& x, const Buffer& y);
  Buffer number(const Buffer& x, const Buffer& out) { return launch_over("number", x, out); }
  Buffer mirror(const Buffer& x, const Buffer& out) { return launch_over("mirror", x, out); }
  Buffer stamp(const Buffer& x) { return launch_over("stamp", x, {}); }
  Buffer sweep(const Buffer& x);

  Buffer copy(const Buffer& x, const Buffer& out) { return stream_.copy(x, out); }
  Buffer fill(const Buffer& x, int64_t value) { return stream_.fill(x, Size(value)); }
  Buffer reduce(const Buffer& x, std::optional<int> axis, const Buffer& out);
  Buffer scan(const Buffer& x, std::optional<int> axis, const Buffer& out);
  Buffer sort(const Buffer& x, const Buffer& out) { return stream_.sort(x, {}, out); }

  Buffers replay(const Program& program, const Buffers& inputs);
  Buffers repeat(Size trips, const std::function<Buffers(const Buffers&)>& body,
                 const Buffers& state);
  Buffers branch(Size condition, const std::function<Buffers()>& on_true,
                 const std::function<Buffers()>& on_false);

 private:
  void prepare(const Block& block);
  const Kernel& kernel_named(const char* name) const;
  // Over the shape of `x`. Gives what the kernel writes.
  Buffer launch_over(const char* name, const Buffer& x, const Buffer& out);
  Reducer reducer(std::optional<int> axis) const;

  Stream& stream_;
  const Program& program_;
  uint32_t disabled_passes_;
  std::map<const Tensor*, Placed> constants_;
  std::map<const Program*, Recording> nested_;
};

}  // namespace rp::test::shaped
