#include "call.h"

#include <algorithm>

namespace reprise::python {
namespace {

std::optional<rp_value> integer_value(nb::handle integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return rp_value_size(rp_size_constant(value));
  const uint64_t large = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return rp_value_u64(large);
  PyErr_Clear();
  return {};
}

// A u64 stays one, so that a random seed has the same kind whatever its top bit.
std::optional<rp_value> numpy_value(nb::handle scalar) {
  Py_buffer view;
  const std::optional<rp_type> found = take_view(scalar, view);
  if (!found) throw nb::python_error();
  const rp_type type = view.ndim == 0 ? *found : -1;
  const rp_value value = rp_value_scalar(type, view.buf);
  PyBuffer_Release(&view);
  if (type < 0 || is_record(type)) return {};
  if (type == RP_BOOL || type == RP_U64 || rp_type_category_of(type) >= RP_CATEGORY_FLOAT) {
    return value;
  }
  return integer_value(owned(PyNumber_Index(scalar.ptr())));
}

}  // namespace

std::optional<rp_value> number_value(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (PyBool_Check(pointer)) return rp_value_bool(pointer == Py_True);
  if (PyLong_Check(pointer)) return integer_value(object);
  if (PyFloat_Check(pointer)) return rp_value_f64(float_value(object));
  if (nb::isinstance<Symbol>(object)) return nb::cast<const Symbol&>(object).value;
  if (nb::isinstance(object, from_package("_types", "NUMPY_SCALAR"))) return numpy_value(object);
  return {};
}

nb::object one_or_tuple(const Small<nb::object>& arrays) {
  if (arrays.size() < 2) return arrays.empty() ? nb::none() : arrays[0];
  nb::list list;
  for (const nb::object& array : arrays) list.append(array);
  return nb::tuple(list);
}

rp_buffer* Call::buffer(nb::handle object) {
  const Array& array =
      as_array(arrays_.emplace_back(is_array(object) ? nb::borrow(object) : import_array(object)));
  if (device_ == nullptr) device_ = array.device();
  needs_care_ |= array.usage != nullptr || array.is_constant;
  has_copies_ |= array.is_copy();
  return array.buffer.get();
}

rp_value Call::value(nb::handle object) {
  if (!is_array(object)) {
    if (const std::optional<rp_value> number = number_value(object)) return *number;
    if (PyLong_Check(object.ptr())) fail(RP_ERROR_OVERFLOW, "an integer does not fit in 64 bits");
  }
  return rp_value_buffer(buffer(object));
}

rp_size Call::size(nb::handle object) {
  std::optional<rp_value> number = number_value(object);
  if (number && number->kind == RP_KIND_SIZE) return number->as.size;
  PyObject* integer = PyNumber_Index(object.ptr());
  if (integer == nullptr) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
    fail(RP_ERROR_TYPE, "a size must be an integer, not " + class_name(object));
  }
  number = integer_value(nb::steal(integer));
  if (!number || number->kind != RP_KIND_SIZE) {
    fail(RP_ERROR_OVERFLOW, "a size does not fit in a signed 64-bit integer");
  }
  return number->as.size;
}

Small<rp_size> Call::shape(nb::handle object) {
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) return {size(object)};
  Small<rp_size> extents;
  for (const nb::handle extent : object) extents.push_back(size(extent));
  return extents;
}

Stream& Call::choose_stream() {
  Stream& stream = thread_.stream(device_);
  for (size_t i = 0; needs_care_ && i < arrays_.size(); ++i) {
    const Array& array = as_array(arrays_[i]);
    array.move_to(stream);
    if (array.is_constant && thread_.is_recording()) {
      stream.run(true,
                 [&](rp_stream* handle) { return rp_freeze_constant(handle, array.buffer.get()); });
    }
  }
  return *(stream_ = &stream);
}

nb::object Call::result(const rp_value& destination, rp_buffer* made) {
  if (destination.kind == RP_KIND_NEW) return result(made);
  return *std::ranges::find(arrays_, destination.as.buffer,
                            [](nb::handle array) { return as_array(array).buffer.get(); });
}

rp::Error Call::error(rp_status status) const {
  std::string message = rp_last_error();
  if (rp_last_error_cause() == RP_CAUSE_READ_ONLY && has_copies_) {
    message += " (a misaligned array is passed as a read-only copy)";
  }
  return {status, message.c_str(), rp_last_error_cause()};
}

}  // namespace reprise::python
