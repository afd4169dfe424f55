#include "array.h"

#include "call.h"

namespace reprise::python {

PyTypeObject* array_type = nullptr;

void Array::move_to(Stream& stream) const {
  if (usage == nullptr || usage->stream.get() == &stream || stream.device() != device()) return;
  if (usage->is_shared && stream.native() != usage->stream->native()) order_before(stream.native());
  std::exchange(usage->stream, stream.shared_from_this()).reset();
}

void Array::order_before(uintptr_t native) const {
  // Another thread may move the array meanwhile.
  const std::shared_ptr<Stream> last = usage->stream;
  const Unlocked unlocked;
  buffer.order(reinterpret_cast<void*>(last->native()), reinterpret_cast<void*>(native));
}

void Array::wait() const {
  check_readable();
  const Unlocked unlocked(usage != nullptr);
  buffer.wait();
}

void Array::check_readable() const {
  // The library's own refusal would drop the recording, and NumPy would just try another way.
  if (Thread::current().is_recording()) {
    fail(RP_ERROR_STATE,
         "cannot read an array while recording, as a replay could not repeat what is done with "
         "it; pass it to a kernel, or return it and read it after the call");
  }
}

void* Array::data() const {
  check_readable();
  void* address = nullptr;
  Thread::current().any_stream(device()).run(usage != nullptr, [&](rp_stream* stream) {
    return rp_buffer_data(stream, buffer.get(), &address);
  });
  return address;
}

std::span<const std::byte> span_of(const void* data, rp_type type, std::span<const int64_t> shape,
                                   const int64_t* strides, int64_t stride_bytes) {
  const auto* begin = static_cast<const std::byte*>(data);
  if (std::ranges::count(shape, 0) > 0) return {begin, begin};
  const std::byte* end = begin + rp_type_size(type);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t reach = (shape[axis] - 1) * strides[axis] * stride_bytes;
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

std::span<const std::byte> Array::memory() const {
  const void* first = data();
  const auto element_bytes = static_cast<int64_t>(rp_type_size(buffer.type()));
  const Axes axes = plain_axes();
  return span_of(first, buffer.type(), axes.shape, axes.strides.data(), element_bytes);
}

bool Array::overlaps(const Array& other) const {
  if (device() != other.device()) return false;
  const std::span<const std::byte> a = is_copy() ? copied_from : memory();
  const std::span<const std::byte> b = other.is_copy() ? other.copied_from : other.memory();
  return std::max(a.data(), b.data()) < std::min(a.data() + a.size(), b.data() + b.size());
}

nb::object make_array(rp::Buffer buffer, Stream* stream) {
  nb::object object = nb::inst_alloc(array_type);
  auto* array = new (nb::inst_ptr<Array>(object)) Array{std::move(buffer)};
  nb::inst_mark_ready(object);
  if (stream != nullptr && !stream->on_host()) {
    array->usage = std::make_shared<Usage>(Usage{stream->shared_from_this()});
  }
  return object;
}

void announce_write(nb::handle array) {
  const nb::handle owner = as_array(array).owner;
  if (!owner.is_valid()) return;
  if (PyTuple_CheckExact(owner.ptr())) {
    for (const nb::handle each : nb::borrow<nb::tuple>(owner)) announce_write(each);
  } else if (PyCallable_Check(owner.ptr()) != 0) {
    call_python(owner, array);
  } else {
    // So that `backward()` notices, as it does for PyTorch's own ops in place.
    call_python(from_module("torch._C", "_increment_version"), nb::make_tuple(owner));
  }
}

namespace {

void read_into(nb::handle self, nb::handle host) {
  const nb::object destination = import_array(host);
  void* data = as_array(destination).data();
  const int64_t width = as_array(destination).plain_width();
  const Array& array = as_array(self);
  // A graph of the caller's may have written it, on the stream that last used it.
  array.order_before(Thread::current().stream(array.device()).native());
  Call call;
  rp_buffer* buffer = call.buffer(self);
  call.run([&](rp_stream* stream) { return rp_buffer_read(stream, buffer, data, width); });
}

// A method that is written in _arrays.py.
auto in_python(const char* name) {
  return [name](nb::handle self) { return call_package("_arrays", name, self); };
}

constexpr const char* kArrayDoc =
    "A typed array with a shape, on a device.\n\n"
    "Ops make them, and rp.asarray wraps other libraries' arrays. Its memory is shared through\n"
    "DLPack, and the buffer protocol or __cuda_array_interface__. Indexing gives a view.";

}  // namespace

void bind_array(nb::module_& module) {
  static const PyType_Slot slots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
      {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
      {0, nullptr}};
  nb::class_<Array> array(module, "Array", kArrayDoc, nb::type_slots(slots), nb::is_final(),
                          nb::pooled());
  array_type = reinterpret_cast<PyTypeObject*>(array.ptr());
  array.attr("__module__") = "reprise";
  bind_views(module, array);
  array
      .def_prop_ro(
          "dtype",
          [](const Array& self) -> nb::object {
            return from_package("_types", "DTYPES")[nb::int_(self.buffer.type())];
          },
          "The element type, as a NumPy dtype.")
      .def_prop_ro(
          "device", [](const Array& self) { return rp_device_name(self.device()); },
          "\"cpu\" or \"cuda:N\".")
      .def_prop_ro(
          "read_only", [](const Array& self) { return rp_buffer_is_read_only(self.buffer.get()); },
          "Whether ops refuse to write it.")
      .def("numpy", in_python("numpy"),
           "A NumPy array that shares the memory on the CPU, and is a copy from a GPU.")
      .def("wait", &Array::wait,
           "Waits for the ops that write it, on any stream, and raises their DataError.")
      .def("item", in_python("item"), "The only element, as a Python number.")
      .def("__bool__", [](nb::handle self) { return nb::bool_(call_python(self.attr("item"))); })
      .def("__int__", [](nb::handle self) { return nb::int_(call_python(self.attr("item"))); })
      .def("__float__", [](nb::handle self) { return nb::float_(call_python(self.attr("item"))); })
      .def(
          "__eq__",
          [](nb::handle self, nb::handle other) {
            return call_package("_arrays", "compare", self, other);
          },
          nb::arg().none())
      .def(
          "__matmul__",
          [](nb::handle self, nb::handle other) {
            return call_package("_ops", "multiply", self, other);
          },
          nb::arg().none())
      .def(
          "__rmatmul__",
          [](nb::handle self, nb::handle other) {
            return call_package("_ops", "multiply", other, self);
          },
          nb::arg().none())
      .def("__repr__", in_python("describe"))
      .def("__reduce__", in_python("pickle"))
      .def(
          "__array__",
          [](nb::handle self, nb::handle dtype, nb::handle copy) {
            return call_package("_arrays", "convert", self, dtype, copy);
          },
          nb::arg("dtype") = nb::none(), nb::arg("copy") = nb::none())
      .def("__dlpack__", export_dlpack, nb::kw_only(), nb::arg("stream") = nb::none(),
           nb::arg("max_version") = nb::none(), nb::arg("dl_device") = nb::none(),
           nb::arg("copy") = nb::none())
      .def("__dlpack_device__", dlpack_device)
      .def_prop_ro("__cuda_array_interface__", cuda_array_interface);

  array.attr("__hash__") = nb::handle(&PyBaseObject_Type).attr("__hash__");

  bind_bits(module);
  module.def("can_import", can_import, nb::arg().none());
  module.def("import_array", import_array, nb::arg().none());
  module.def("read_only_alias", read_only_alias);
  module.def("read_into", read_into);
  module.def("check_readable", &Array::check_readable);
  module.def("lends_buffer", [](const Array& self) {
    // NumPy would hide this error behind one about the buffer protocol.
    self.check_readable();
    return std::string_view(rp_device_name(self.device())) == "cpu" &&
           rp_type_category_of(self.buffer.type()) <= RP_CATEGORY_FLOAT;
  });
  module.def("announce_write", [](nb::handle array) { announce_write(array); });
  module.def("set_owner", [](Array& self, nb::object owner) { self.owner = std::move(owner); });
  module.def("has_owner", [](const Array& self) { return self.owner.is_valid(); });
  module.def("is_copy", &Array::is_copy);
  module.def("had_no_axes", [](const Array& self) { return self.had_no_axes; });
  module.def("addresses", [](const Array& self) {
    const auto number = [](const void* address) { return reinterpret_cast<uintptr_t>(address); };
    const std::span<const std::byte> memory = self.memory();
    return nb::make_tuple(number(memory.data()), number(self.data()),
                          number(memory.data() + memory.size()));
  });
  module.def("is_constant", [](const Array& self) { return self.is_constant; });
  module.def("mark_constant", [](Array& self, bool is_constant) {
    self.is_constant = is_constant;
    // It is complete, and nothing writes it.
    if (is_constant && self.usage != nullptr) self.usage->is_shared = false;
  });
}

}  // namespace reprise::python
