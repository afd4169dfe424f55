// Lends an rp.Array's memory to other libraries.
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>

#include "array.h"
#include "capsule.h"

namespace reprise::python {
namespace {

// The buffer protocol's name for a type. NumPy takes "l" for its int64, and "q" for a distinct type
// of the same size.
const char* format_of(rp_type type) {
  static_assert(sizeof(long) == 8);
  // By rp_type_category, for 1, 2, 4 and 8 bytes.
  static constexpr const char* kFormats[][4] = {
      {"?"}, {"b", "h", "i", "l"}, {"B", "H", "I", "L"}, {nullptr, "e", "f", "d"}};
  return kFormats[rp_type_category_of(type)][std::countr_zero(rp_type_size(type))];
}

// That of a string of bytes. It lasts, as a view may.
const char* opaque_format(Py_ssize_t bytes) {
  static auto& formats = *new std::map<Py_ssize_t, std::string>;
  return formats.try_emplace(bytes, std::to_string(bytes) + "s").first->second.c_str();
}

// Holds no Python object, so the consumer may delete it on any thread.
template <class Managed>
struct Export {
  Managed managed{};
  rp::Buffer buffer;
  Axes axes;
};

Axes axes_in_bytes(const Array& array) {
  Axes axes = array.plain_axes();
  const auto element_bytes = static_cast<int64_t>(rp_type_size(array.buffer.type()));
  for (int64_t& stride : axes.strides) stride *= element_bytes;
  return axes;
}

int64_t count_of(const Axes& axes) {
  // The product of the extents before a 0 may wrap.
  return static_cast<int64_t>(std::accumulate(axes.shape.begin(), axes.shape.end(), uint64_t{1},
                                              std::multiplies<uint64_t>()));
}

// The order that a consumer needs, as PyBuffer_IsContiguous names it, or 0 if any strides will do.
char order_needed(int flags) {
  const auto has = [&](int bits) { return (flags & bits) == bits; };
  if (has(PyBUF_C_CONTIGUOUS) || !has(PyBUF_STRIDES)) return 'C';
  if (has(PyBUF_F_CONTIGUOUS)) return 'F';
  return has(PyBUF_ANY_CONTIGUOUS) ? 'A' : '\0';
}

DLDevice device_of(const Array& array) {
  if (array.device() == cpu_device()) return {kDLCPU, 0};
  return {kDLCUDA, ordinal_of(array.device())};
}

template <class Managed>
nb::object make_capsule(const Array& array, uint64_t flags) {
  auto lent = std::make_unique<Export<Managed>>();
  if (is_record(array.buffer.type())) throw nb::buffer_error("DLPack has no records; use numpy()");
  lent->buffer = array.buffer;
  Managed& managed = lent->managed;
  void* data = array.data();
  lent->axes = array.plain_axes();
  managed.dl_tensor = {count_of(lent->axes) > 0 ? data : nullptr,
                       device_of(array),
                       static_cast<int32_t>(array.rank()),
                       dlpack_type(array.buffer.type()),
                       lent->axes.shape.data(),
                       lent->axes.strides.data()};
  managed.manager_ctx = lent.get();
  managed.deleter = [](Managed* self) {
    const bool has_gil = Py_IsInitialized() != 0 && holds_gil();
    {
      const Unlocked unlocked(has_gil && self->dl_tensor.device.device_type != kDLCPU);
      delete static_cast<Export<Managed>*>(self->manager_ctx);
    }
    if (has_gil) Loan::end_released();
  };
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    managed.version = {1, 0};
    managed.flags = flags;
  }
  nb::object capsule =
      owned(PyCapsule_New(&managed, CapsuleNames<Managed>::kUnused, [](PyObject* self) {
        if (PyCapsule_IsValid(self, CapsuleNames<Managed>::kUnused) == 0) return;
        auto* unused =
            static_cast<Managed*>(PyCapsule_GetPointer(self, CapsuleNames<Managed>::kUnused));
        unused->deleter(unused);
      }));
  std::ignore = lent.release();
  return capsule;
}

// The protocol's None is the default stream, and -1 asks for no ordering.
void order_before(const Array& array, nb::handle consumer) {
  intptr_t native = kDefaultNativeStream;
  if (!consumer.is_none() && !nb::try_cast(consumer, native)) {
    throw nb::type_error("the stream must be None or an integer");
  }
  if (array.usage != nullptr) array.usage->is_shared = true;
  if (native == -1) return;
  if (array.usage == nullptr) {
    if (!consumer.is_none()) throw nb::value_error("the stream must be None on the CPU");
    return;
  }
  if (native == 0) throw nb::value_error("stream 0 is ambiguous; the default stream is 1");
  if (native < 0) throw nb::value_error("the stream cannot be less than -1");
  array.order_before(native);
}

}  // namespace

int get_buffer(PyObject* self, Py_buffer* view, int flags) try {
  view->obj = nullptr;
  const Array& array = as_array(self);
  if (array.device() != cpu_device()) {
    PyErr_SetString(PyExc_BufferError, "the array is not on the CPU; numpy() makes a copy there");
    return -1;
  }
  if (is_record(array.buffer.type()) && (flags & PyBUF_FORMAT) != 0) {
    PyErr_SetString(PyExc_BufferError, "an array of records has no buffer format; use numpy()");
    return -1;
  }
  if (array.buffer.type() == RP_BF16 && (flags & PyBUF_FORMAT) != 0) {
    PyErr_SetString(PyExc_BufferError, "the buffer protocol has no bfloat16; use DLPack");
    return -1;
  }
  void* data = array.data();
  auto axes = std::make_unique<Axes>(axes_in_bytes(array));
  const auto element_bytes = static_cast<Py_ssize_t>(rp_type_size(array.buffer.type()));
  // Some consumers take a null address for a failure, even at width 0.
  alignas(8) static char nothing;
  if (PyBuffer_FillInfo(view, self, data != nullptr ? data : &nothing,
                        count_of(*axes) * element_bytes, rp_buffer_is_read_only(array.buffer.get()),
                        flags) != 0) {
    return -1;
  }
  view->itemsize = element_bytes;
  if (view->format != nullptr) view->format = const_cast<char*>(format_of(array.buffer.type()));
  view->ndim = static_cast<int>(array.rank());
  view->shape = view->ndim > 0 ? axes->shape.data() : nullptr;
  view->strides = view->ndim > 0 ? axes->strides.data() : nullptr;
  if (const char order = order_needed(flags);
      order != 0 && PyBuffer_IsContiguous(view, order) == 0) {
    Py_CLEAR(view->obj);
    PyErr_SetString(PyExc_BufferError, "the array is not contiguous in the order asked for");
    return -1;
  }
  if ((flags & PyBUF_STRIDES) != PyBUF_STRIDES) view->strides = nullptr;
  if ((flags & PyBUF_ND) == 0) {
    view->ndim = 1;
    view->shape = nullptr;
  }
  view->internal = axes.release();
  return 0;
} catch (const rp::Error& error) {
  PyErr_SetString(PyExc_BufferError, error.what());
  return -1;
} catch (...) {
  restore_error();
  return -1;
}

void release_buffer(PyObject*, Py_buffer* view) { delete static_cast<Axes*>(view->internal); }

void bind_bits(nb::module_& module) {
  struct Bits {
    nb::object array;
  };
  const getbufferproc get = [](PyObject* self, Py_buffer* view, int flags) {
    const nb::object& array = nb::inst_ptr<Bits>(self)->array;
    if (PyObject_GetBuffer(array.ptr(), view, flags & ~PyBUF_FORMAT) != 0) return -1;
    if ((flags & PyBUF_FORMAT) != 0)
      view->format = const_cast<char*>(opaque_format(view->itemsize));
    return 0;
  };
  const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get)}, {0, nullptr}};
  nb::class_<Bits>(module, "Bits", "Lends the elements of an array as strings of bytes.",
                   nb::type_slots(slots))
      .def(nb::init<nb::object>());
}

// Some consumers ignore its stream, and use the current one.
nb::dict cuda_array_interface(const Array& array) {
  if (array.usage == nullptr)
    throw nb::attribute_error("an array on the CPU has no __cuda_array_interface__");
  if (array.buffer.type() == RP_BF16)
    throw nb::attribute_error("__cuda_array_interface__ has no bfloat16; use DLPack");
  const auto address = reinterpret_cast<uintptr_t>(array.data());
  const Axes axes = axes_in_bytes(array);
  Stream& stream = Thread::current().stream(array.device());
  array.order_before(stream.native());
  array.move_to(stream);
  array.usage->is_shared = true;
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = tuple_of(axes.shape);
  interface["strides"] = array.is_contiguous() ? nb::none() : nb::object(tuple_of(axes.strides));
  interface["typestr"] =
      from_package("_types", "DTYPES")[nb::int_(array.buffer.type())].attr("str");
  if (is_record(array.buffer.type())) {
    interface["descr"] =
        from_package("_types", "DTYPES")[nb::int_(array.buffer.type())].attr("descr");
  }
  interface["data"] =
      nb::make_tuple(count_of(axes) > 0 ? address : 0, rp_buffer_is_read_only(array.buffer.get()));
  // A consumer may wait for that stream on the host, which would end a capture.
  interface["stream"] = stream.is_capturing() ? nb::none() : nb::cast(stream.native());
  return interface;
}

nb::tuple dlpack_device(const Array& array) {
  const DLDevice device = device_of(array);
  return nb::make_tuple(int{device.device_type}, device.device_id);
}

nb::object export_dlpack(nb::handle self, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy) {
  nb::object source = nb::borrow(self);
  const bool must_copy = static_cast<bool>(nb::bool_(copy));
  const bool may_copy = must_copy || copy.is_none();
  if (!dl_device.is_none() && !nb::tuple(dl_device).equal(dlpack_device(as_array(self)))) {
    if (!may_copy || !nb::tuple(dl_device).equal(nb::make_tuple(int{kDLCPU}, 0))) {
      throw nb::buffer_error("the array can only be exported on its device, or copied to the CPU");
    }
    source = import_array(call_python(self.attr("numpy")));
  } else if (must_copy) {
    source = call_package("_ops", "copy", self);
  }
  const Array& array = as_array(source);
  order_before(array, stream);
  const bool read_only = rp_buffer_is_read_only(array.buffer.get());
  if (!max_version.is_none() && nb::cast<int>(max_version[0]) >= 1) {
    return make_capsule<DLManagedTensorVersioned>(
        array, (read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
                   (source.is(self) ? 0 : DLPACK_FLAG_BITMASK_IS_COPIED));
  }
  if (read_only) throw nb::buffer_error("a read-only array needs DLPack 1.0 or later");
  return make_capsule<DLManagedTensor>(array, 0);
}

}  // namespace reprise::python
