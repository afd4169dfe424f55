// An array's shape, and the views that change it. _views.py gives them NumPy's rules.
#include <vector>

#include <nanobind/stl/vector.h>

#include "call.h"

namespace reprise::python {
namespace {

using Measure = rp_status (*)(rp_stream*, rp_buffer*, rp_size*);

// `measure` gives a size for each of `numbers`.
rp_status read_sizes(rp_stream* stream, const Array& array, Measure measure,
                     std::span<int64_t> numbers) {
  rp_size sizes[RP_MAX_RANK];
  rp_status status = measure(stream, array.buffer.get(), sizes);
  for (size_t i = 0; status == RP_OK && i < numbers.size(); ++i) {
    status = rp_size_read(stream, sizes[i], &numbers[i]);
  }
  return status;
}

void on_any_stream(const Array& array, auto call) {
  Thread::current().any_stream(array.device()).run(array.usage != nullptr, call);
}

// Ints, or Sizes while recording.
nb::tuple sizes_of(nb::handle self, Measure measure, size_t count) {
  if (!Thread::current().is_recording()) {
    const Array& array = as_array(self);
    Small<int64_t> numbers(count);
    on_any_stream(array,
                  [&](rp_stream* stream) { return read_sizes(stream, array, measure, numbers); });
    return tuple_of(numbers);
  }
  Call call;
  rp_buffer* buffer = call.buffer(self);
  rp_size sizes[RP_MAX_RANK];
  call.run_briefly([&](rp_stream* stream) { return measure(stream, buffer, sizes); });
  nb::list list;
  for (size_t i = 0; i < count; ++i) {
    list.append(call_package("_numbers", "Size", Symbol{rp_value_size(sizes[i])}));
  }
  return nb::tuple(list);
}

nb::object width_of(nb::handle self) {
  if (!Thread::current().is_recording()) return nb::int_(as_array(self).plain_width());
  return sizes_of(self, rp_buffer_width, 1)[0];
}

nb::tuple shape_of(nb::handle self) {
  return sizes_of(self, rp_buffer_shape, as_array(self).rank());
}

nb::tuple strides_of(nb::handle self) {
  return sizes_of(self, rp_buffer_strides, as_array(self).rank());
}

nb::int_ length_of_array(nb::handle self) {
  if (as_array(self).rank() == 0) fail(RP_ERROR_TYPE, "an array of no axes has no len()");
  return nb::int_(nb::object(shape_of(self)[0]));
}

// Calls `make(stream, buffer, args..., &view)`.
nb::object view_by(Call& call, nb::handle self, auto make, const auto&... args) {
  rp_buffer* buffer = call.buffer(self);
  rp_buffer* view = nullptr;
  call.run_briefly([&](rp_stream* stream) { return make(stream, buffer, args..., &view); });
  nb::object result = make_array(rp::Buffer(view), nullptr);
  const Array& array = as_array(call.arrays().back());
  as_array(result).usage = array.usage;
  as_array(result).owner = array.owner;
  as_array(result).copied_from = array.copied_from;
  as_array(result).is_constant = array.is_constant && !Thread::current().is_recording();
  return result;
}

nb::object range_of(nb::handle self, nb::handle offset, nb::handle width) {
  Call call;
  return view_by(call, self, rp_buffer_view, call.size(offset), call.size(width));
}

nb::object slice(nb::handle self, int32_t axis, nb::handle start, nb::handle count,
                 nb::handle step) {
  Call call;
  return view_by(call, self, rp_buffer_slice, axis, call.size(start), call.size(count),
                 call.size(step));
}

nb::object select_index(nb::handle self, int32_t axis, nb::handle index) {
  Call call;
  return view_by(call, self, rp_buffer_select, axis, call.size(index));
}

nb::object add_axis(nb::handle self, int32_t axis) {
  Call call;
  return view_by(call, self, rp_buffer_add_axis, axis);
}

nb::object permute(nb::handle self, const std::vector<int32_t>& axes) {
  Call call;
  return view_by(call, self, rp_buffer_permute, axes.data(), static_cast<int32_t>(axes.size()));
}

// As view_by, for a function that copies an array which is not contiguous.
nb::object view_or_copy(Call& call, nb::handle self, auto make, const auto&... args) {
  if (as_array(self).is_contiguous()) return view_by(call, self, make, args...);
  rp_buffer* buffer = call.buffer(self);
  rp_buffer* copy = nullptr;
  call.run([&](rp_stream* stream) { return make(stream, buffer, args..., &copy); });
  return call.result(copy);
}

nb::object reshape(nb::handle self, nb::handle shape) {
  Call call;
  const Small<rp_size> extents = call.shape(shape);
  return view_or_copy(call, self, rp_buffer_reshape, extents.data(),
                      static_cast<int32_t>(extents.size()));
}

nb::object as_strided(nb::handle self, nb::handle shape, nb::handle strides, nb::handle offset) {
  Call call;
  const Small<rp_size> extents = call.shape(shape);
  const Small<rp_size> steps = call.shape(strides);
  if (steps.size() != extents.size()) {
    fail(RP_ERROR_ARGUMENT, "there must be one stride for each axis");
  }
  return view_or_copy(call, self, rp_buffer_as_strided, extents.data(), steps.data(),
                      static_cast<int32_t>(extents.size()), call.size(offset));
}

// A method that is written in _views.py.
template <class... Args>
auto by_rules(const char* name) {
  return [name](nb::handle self, const Args&... args) {
    return call_package("_views", name, self, args...);
  };
}

}  // namespace

int64_t Array::plain_width() const {
  int64_t width = 0;
  on_any_stream(*this, [&](rp_stream* stream) {
    return read_sizes(stream, *this, rp_buffer_width, {&width, 1});
  });
  return width;
}

Axes Array::plain_axes() const {
  if (rank() == 1 && is_contiguous()) return {{plain_width()}, {1}};
  Axes axes{Small<int64_t>(rank()), Small<int64_t>(rank())};
  on_any_stream(*this, [&](rp_stream* stream) {
    const rp_status status = read_sizes(stream, *this, rp_buffer_shape, axes.shape);
    return status != RP_OK ? status : read_sizes(stream, *this, rp_buffer_strides, axes.strides);
  });
  return axes;
}

void bind_views(nb::module_& module, nb::class_<Array>& array) {
  const auto any = nb::arg().none();
  array.def_prop_ro("width", width_of, "The number of elements: an int, or a Size while recording.")
      .def_prop_ro("shape", shape_of, "The extent of each axis: ints, or Sizes while recording.")
      .def_prop_ro("strides", strides_of, "The step along each axis, in elements.")
      .def_prop_ro("ndim", &Array::rank, "The number of axes.")
      .def_prop_ro("T", by_rules<>("transpose"), "A view with the axes in reverse order.")
      .def("view", range_of, nb::arg("offset").none(), nb::arg("width").none(),
           "Elements [offset, offset + width). Unlike a slice, it refuses a range past the end.")
      .def("reshape", by_rules<nb::args>("reshape"),
           "The same elements in C order with a new shape, of which one extent may be -1. It is a "
           "view of a contiguous array, and a copy of any other.")
      .def("ravel", by_rules<>("ravel"), "The same as reshape(-1).")
      .def("permute", by_rules<nb::args>("permute"), "A view that has the axes in that order.")
      .def("as_strided", as_strided, nb::arg("shape"), nb::arg("strides"), nb::arg("offset") = 0,
           "A view with any strides, in elements, of a contiguous array or else of a copy. It is "
           "read-only if its elements share memory.")
      .def("__getitem__", by_rules<nb::handle>("subscript"), any)
      .def("__setitem__", by_rules<nb::handle, nb::handle>("assign"), any, any)
      .def("__len__", length_of_array);

  module.def("slice_axis", slice);
  module.def("select", select_index);
  module.def("add_axis", add_axis);
  module.def("permute", permute);
  module.def("reshape", reshape, any, any);
  module.def("is_contiguous", &Array::is_contiguous);
}

}  // namespace reprise::python
