// A thin RAII layer over shapes.h, which holds the contracts.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

// A size for each axis.
using Sizes = std::vector<Size>;

// Plain extents. In a dry run it stands for a buffer, and must outlive the call.
class Shape {
 public:
  Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents)) {}
  explicit Shape(std::span<const int64_t> extents) {
    if (extents.size() > RP_MAX_RANK) throw Error(RP_ERROR_LIMIT, "a shape has too many axes");
    shape_.rank = static_cast<int32_t>(extents.size());
    std::ranges::copy(extents, shape_.extents);
  }
  const rp_shape& get() const { return shape_; }
  operator Value() const { return rp_value_shape(&shape_); }

 private:
  rp_shape shape_{};
};

namespace detail {

// Its data is not null even for no axes, where null would mean no shape.
inline std::vector<rp_size> unwrap_sizes(const Sizes& sizes) {
  std::vector<rp_size> plain(sizes.size() + 1);
  std::ranges::transform(sizes, plain.begin(), &Size::get);
  return plain;
}

inline int32_t rank_of(const auto& axes) { return static_cast<int32_t>(axes.size()); }

Sizes measure(auto function, Stream& stream, const Buffer& buffer) {
  rp_size plain[RP_MAX_RANK];
  check(function(stream.get(), buffer.get(), plain));
  Sizes sizes;
  for (const rp_size size : std::span(plain, buffer.rank())) sizes.emplace_back(stream.get(), size);
  return sizes;
}

Buffer derive(auto function, Stream& stream, const Buffer& buffer, auto... args) {
  rp_buffer* result = nullptr;
  check(function(stream.get(), buffer.get(), args..., &result));
  return Buffer(result);
}

}  // namespace detail

// As Buffer::wrap. `strides` is empty for C order, or has one for each axis.
template <class T>
Buffer wrap(Device device, T* data, const Shape& shape, const std::vector<int64_t>& strides = {}) {
  if (!strides.empty() && std::ssize(strides) != shape.get().rank) {
    throw Error(RP_ERROR_ARGUMENT, "there must be one stride for each axis");
  }
  using Plain = std::remove_const_t<T>;
  rp_wrap_options options = RP_INIT(rp_wrap_options);
  options.read_only = std::is_const_v<T>;
  rp_buffer* buffer = nullptr;
  check(rp_buffer_wrap_strided(device.get(), type_of<Plain>(), const_cast<Plain*>(data),
                               &shape.get(), strides.empty() ? nullptr : strides.data(), &options,
                               &buffer));
  return Buffer(buffer);
}

inline Sizes shape(Stream& stream, const Buffer& buffer) {
  return detail::measure(rp_buffer_shape, stream, buffer);
}

inline Sizes strides(Stream& stream, const Buffer& buffer) {
  return detail::measure(rp_buffer_strides, stream, buffer);
}

inline Buffer reshape(Stream& stream, const Buffer& buffer, const Sizes& extents) {
  return detail::derive(rp_buffer_reshape, stream, buffer, detail::unwrap_sizes(extents).data(),
                        detail::rank_of(extents));
}

inline Buffer create(Stream& stream, rp_type type, const Sizes& extents) {
  rp_buffer* buffer = nullptr;
  check(rp_buffer_create_shaped(stream.get(), type, detail::unwrap_sizes(extents).data(),
                                detail::rank_of(extents), &buffer));
  return Buffer(buffer);
}

inline Buffer slice(Stream& stream, const Buffer& buffer, int32_t axis, Size start, Size count,
                    Size step = 1) {
  return detail::derive(rp_buffer_slice, stream, buffer, axis, start.get(), count.get(),
                        step.get());
}

inline Buffer select(Stream& stream, const Buffer& buffer, int32_t axis, Size index) {
  return detail::derive(rp_buffer_select, stream, buffer, axis, index.get());
}

inline Buffer add_axis(Stream& stream, const Buffer& buffer, int32_t axis) {
  return detail::derive(rp_buffer_add_axis, stream, buffer, axis);
}

inline Buffer permute(Stream& stream, const Buffer& buffer, const std::vector<int32_t>& axes) {
  return detail::derive(rp_buffer_permute, stream, buffer, axes.data(), detail::rank_of(axes));
}

inline Buffer as_strided(Stream& stream, const Buffer& buffer, const Sizes& extents,
                         const Sizes& strides, Size offset = 0) {
  if (strides.size() != extents.size()) {
    throw Error(RP_ERROR_ARGUMENT, "there must be one stride for each axis");
  }
  return detail::derive(rp_buffer_as_strided, stream, buffer, detail::unwrap_sizes(extents).data(),
                        detail::unwrap_sizes(strides).data(), detail::rank_of(extents),
                        offset.get());
}

// Stream::launch over a shape.
inline std::vector<Buffer> launch(Stream& stream, const Kernel& kernel,
                                  const std::vector<Value>& args, const Sizes& extents) {
  const std::vector<rp_size> plain = detail::unwrap_sizes(extents);
  rp_launch_options options = RP_INIT(rp_launch_options);
  options.shape = plain.data();
  options.rank = detail::rank_of(extents);
  return detail::launch(stream.get(), kernel, args, options);
}

}  // namespace rp
