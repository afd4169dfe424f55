// Wrapping memory, and shapes and strides.
#include "capi/handles.h"
#include "graph/limits.h"

using namespace reprise;

namespace {

// An axis with one element keeps its contiguous stride, which is never used.
void take_strides(const int64_t* strides, Arrangement<int64_t>& arrangement) {
  for (size_t k = 0; arrangement.width > 0 && k < arrangement.axes.size(); ++k) {
    PlainAxis& axis = arrangement.axes[k];
    if (axis.extent == 1 || strides[k] == axis.stride) continue;
    const int64_t most = limits::kBufferBytes / (axis.extent - 1);
    if (strides[k] > most || strides[k] < -most) {
      fail(RP_ERROR_OVERFLOW, "axis ", k, " would span over ", limits::kBufferBytes, " elements");
    }
    axis.stride = strides[k];
    arrangement.is_strided = true;
  }
}

// A negative one counts back from the buffer's rank, plus the axes that the view adds.
uint8_t checked_axis(int32_t axis, rp_buffer* buffer, int32_t added = 0) {
  const auto rank = static_cast<int32_t>(required(buffer, "buffer").rank()) + added;
  if (axis < -rank || axis > RP_MAX_RANK) fail(RP_ERROR_ARGUMENT, "there is no axis ", axis);
  return static_cast<uint8_t>(axis < 0 ? axis + rank : axis);
}

bool is_constant(rp_size size, int64_t value) {
  return size.origin_ == kConstantOrigin && size.bits_ == value;
}

rp_status measure_axes(rp_stream* stream, rp_buffer* buffer, Measure what, rp_size* sizes) {
  return on_stream(stream, [&](Stream& self) {
    Buffer& measured = required(buffer, "buffer");
    self.measure(measured, what,
                 required(sizes, measured.rank(), "the array for the sizes").data());
  });
}

// The memory has `width` elements, from `offset` elements past `data`.
void check_wrapped(Device& owner, Type element, void* data, int64_t offset, int64_t width,
                   const rp_wrap_options& options) {
  const int64_t bytes = checked_bytes(element, width);
  if (options.alignment > (owner.name() == "cpu" ? 1 : 0)) {
    fail(RP_ERROR_ARGUMENT, "the alignment must be 0, or 1 on the CPU");
  }
  char* const first = &required(static_cast<char*>(data), "data");
  if (options.alignment == 0 && reinterpret_cast<uintptr_t>(first) % alignment_of(element) != 0) {
    fail(RP_ERROR_ARGUMENT, "data is not aligned to the ", alignment_of(element), " bytes of ",
         name_of(element));
  }
  owner.check_memory(first + offset * size_of(element), bytes);
}

}  // namespace

rp_value rp_value_shape(const rp_shape* shape) { return {RP_KIND_SHAPE, 0, {.shape = shape}}; }

rp_status rp_buffer_create_shaped(rp_stream* stream, rp_type type, const rp_size* extents,
                                  int32_t rank, rp_buffer** buffer) {
  return return_buffer(stream, buffer, "buffer", [&](Stream& self) {
    const std::span sizes = required(extents, limits::checked_rank(rank), "extents");
    rp_size width = sizes.empty() ? rp_size_constant(1) : sizes[0];
    for (size_t k = 1; k < sizes.size(); ++k) {
      const rp_value factors[] = {rp_value_size(width), rp_value_size(sizes[k])};
      width = self.compute({SizeOp::kMul}, factors).as.size;
    }
    BufferRef flat = self.create(checked_element_type(type), width);
    if (sizes.size() == 1) return flat;
    return self.rearrange({Rearrange::How::kReshape}, *flat, sizes);
  });
}

rp_status rp_buffer_wrap(rp_device* device, rp_type type, void* data, int64_t width,
                         const rp_wrap_options* options, rp_buffer** buffer) {
  clear(buffer);
  return guarded([&] {
    rp_buffer*& result = required(buffer, "buffer");
    Device& owner = required(device, "device");
    const Type element = checked_element_type(type);
    const rp_wrap_options chosen = read_options(options);
    if (width != 0) check_wrapped(owner, element, data, 0, width, chosen);
    const Arrangement<int64_t> flat{0, width, {{width, 1}}};
    result = to_handle(Buffer::wrap(owner, element, data, flat, chosen).detach());
  });
}

rp_status rp_buffer_wrap_strided(rp_device* device, rp_type type, void* data, const rp_shape* shape,
                                 const int64_t* strides, const rp_wrap_options* options,
                                 rp_buffer** buffer) {
  clear(buffer);
  return guarded([&] {
    rp_buffer*& result = required(buffer, "buffer");
    Device& owner = required(device, "device");
    const Type element = checked_element_type(type);
    Arrangement<int64_t> arrangement = checked_arrangement(element, required(shape, "shape"));
    const rp_wrap_options chosen = read_options(options);
    if (strides != nullptr) take_strides(strides, arrangement);
    if (arrangement.width > 0) {
      PlainMath math("wrap");
      const auto [offset, width] = Arranger(math).hull_of(arrangement);
      check_wrapped(owner, element, data, offset, width, chosen);
    }
    result = to_handle(Buffer::wrap(owner, element, data, arrangement, chosen).detach());
  });
}

int32_t rp_buffer_rank(const rp_buffer* buffer) {
  if (buffer == nullptr) return -1;
  return static_cast<int32_t>(reinterpret_cast<const Buffer*>(buffer)->rank());
}

bool rp_buffer_is_contiguous(const rp_buffer* buffer) {
  return buffer != nullptr && !reinterpret_cast<const Buffer*>(buffer)->is_strided();
}

rp_status rp_buffer_shape(rp_stream* stream, rp_buffer* buffer, rp_size* extents) {
  return measure_axes(stream, buffer, {.strides = false}, extents);
}

rp_status rp_buffer_strides(rp_stream* stream, rp_buffer* buffer, rp_size* strides) {
  return measure_axes(stream, buffer, {.strides = true}, strides);
}

rp_status rp_buffer_reshape(rp_stream* stream, rp_buffer* buffer, const rp_size* extents,
                            int32_t rank, rp_buffer** result) {
  return return_buffer(stream, result, "result", [&](Stream& self) {
    const std::span sizes = required(extents, limits::checked_rank(rank), "extents");
    Rearrange change{Rearrange::How::kReshape};
    for (size_t k = 0; k < sizes.size(); ++k) {
      if (!is_constant(sizes[k], -1)) continue;
      if (std::exchange(change.axis, k) != Rearrange::kNoAxis) {
        fail(RP_ERROR_ARGUMENT, "only one extent can be -1");
      }
    }
    return self.rearrange(change, required(buffer, "buffer"), sizes);
  });
}

rp_status rp_buffer_slice(rp_stream* stream, rp_buffer* buffer, int32_t axis, rp_size start,
                          rp_size count, rp_size step, rp_buffer** view) {
  return return_buffer(stream, view, "view", [&](Stream& self) {
    const bool is_range = is_constant(step, 1);
    const rp_size sizes[] = {start, count, step};
    return self.rearrange(
        {is_range ? Rearrange::How::kRange : Rearrange::How::kSlice, checked_axis(axis, buffer)},
        required(buffer, "buffer"), {sizes, is_range ? 2U : 3U});
  });
}

rp_status rp_buffer_select(rp_stream* stream, rp_buffer* buffer, int32_t axis, rp_size index,
                           rp_buffer** view) {
  return return_buffer(stream, view, "view", [&](Stream& self) {
    return self.rearrange({Rearrange::How::kSelect, checked_axis(axis, buffer)},
                          required(buffer, "buffer"), {&index, 1});
  });
}

rp_status rp_buffer_add_axis(rp_stream* stream, rp_buffer* buffer, int32_t axis, rp_buffer** view) {
  return return_buffer(stream, view, "view", [&](Stream& self) {
    return self.rearrange({Rearrange::How::kAddAxis, checked_axis(axis, buffer, 1)},
                          required(buffer, "buffer"), {});
  });
}

rp_status rp_buffer_permute(rp_stream* stream, rp_buffer* buffer, const int32_t* axes, int32_t rank,
                            rp_buffer** view) {
  return return_buffer(stream, view, "view", [&](Stream& self) {
    Rearrange change{Rearrange::How::kPermute, 0};
    for (const int32_t axis : required(axes, limits::checked_rank(rank), "axes")) {
      change.order |= uint32_t{checked_axis(axis, buffer)} << 4 * change.axis++;
    }
    return self.rearrange(change, required(buffer, "buffer"), {});
  });
}

rp_status rp_buffer_as_strided(rp_stream* stream, rp_buffer* buffer, const rp_size* extents,
                               const rp_size* strides, int32_t rank, rp_size offset,
                               rp_buffer** view) {
  return return_buffer(stream, view, "view", [&](Stream& self) {
    absl::InlinedVector<rp_size, 1 + 2 * kMaxRank> sizes{offset};
    required(strides, limits::checked_rank(rank), "strides");
    for (const rp_size extent : required(extents, rank, "extents")) {
      sizes.insert(sizes.end(), {extent, *strides++});
    }
    return self.rearrange({Rearrange::How::kStride}, required(buffer, "buffer"), sizes);
  });
}
