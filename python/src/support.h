// What every file of the extension uses.
#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include <absl/container/inlined_vector.h>
#include <nanobind/nanobind.h>
#include <reprise/reprise.hpp>

#include "cpython.h"

namespace reprise::python {

// Keeps a replay with a usual number of arguments off the heap.
template <class T>
using Small = absl::InlinedVector<T, 8>;

// Becomes the rp.Error subclass of that status.
[[noreturn]] inline void fail(rp_status status, const std::string& message) {
  throw rp::Error(status, message.c_str());
}

// Takes over a new reference, or throws the Python error that a null one stands for.
inline nb::object owned(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

inline nb::tuple tuple_of(std::span<const int64_t> numbers) {
  nb::object tuple = owned(PyTuple_New(std::ssize(numbers)));
  for (size_t i = 0; i < numbers.size(); ++i) set_tuple_item(tuple, i, nb::int_(numbers[i]));
  return nb::borrow<nb::tuple>(tuple);
}

inline rp_shape plain_shape_of(std::span<const int64_t> extents) {
  if (extents.size() > RP_MAX_RANK) {
    fail(RP_ERROR_LIMIT, "an array has at most " + std::to_string(RP_MAX_RANK) + " axes, not " +
                             std::to_string(extents.size()));
  }
  rp_shape shape{static_cast<int32_t>(extents.size())};
  std::ranges::copy(extents, shape.extents);
  return shape;
}

// A name from the Python half of the package, which has the paths where speed does not matter.
// Both arguments are string literals.
nb::handle from_package(const char* module, const char* name);
// Likewise from any module.
nb::handle from_module(const char* module, const char* name, const char* package = "");

// At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack,
// where destructors would touch Python without it. This stops the thread instead, as 3.14 does.
auto outlasting_exit(auto run_python) try {
  return run_python();
} catch (const abi::__forced_unwind&) {
  for (;;) pause();
}

nb::object call_python(nb::handle function, const auto&... args) {
  return outlasting_exit([&] { return function(args...); });
}

nb::object call_package(const char* module, const char* name, const auto&... args) {
  return call_python(from_package(module, name), args...);
}

// A compiler's message may quote part of a character.
inline nb::object text_of(std::string_view bytes) {
  return owned(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

// The rp.Error for it. If Ctrl-C cancelled the call, this throws KeyboardInterrupt instead.
nb::object exception_of(const rp::Error& error);

// As Python's own messages give it: "list", "numpy.ndarray" or "Model".
std::string class_name(nb::handle object);

// Sets Python's error from the exception being handled, for the slots that nanobind does not wrap.
void restore_error() noexcept;

void bind_array(nb::module_& module);
void bind_dispatcher(nb::module_& module);
void bind_elements(nb::module_& module);
void bind_event(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_interrupt(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_control(nb::module_& module);
void bind_numbers(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_probe(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_recording(nb::module_& module);
void bind_stream(nb::module_& module);
void bind_tensors(nb::module_& module);

}  // namespace reprise::python
