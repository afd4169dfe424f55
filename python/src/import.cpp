// Wraps other libraries' arrays.
#include "array.h"
#include "capsule.h"

namespace reprise::python {
namespace {

struct Layout {
  std::byte* data;
  rp_type type;
  bool read_only;
  // The one that is to use the data. Null on the CPU.
  Stream* stream = nullptr;
  // The native stream that it has yet to follow for that, or 0.
  uintptr_t ready_on = 0;
  std::span<const int64_t> shape;
  // Null for C order.
  const int64_t* strides;
  int64_t stride_bytes;

  bool starts_aligned() const {
    return (reinterpret_cast<uintptr_t>(data) & (rp_type_alignment(type) - 1)) == 0;
  }
  // It wraps, as CuPy gives a negative stride divided as an unsigned number.
  int64_t stride(size_t axis) const {
    return static_cast<int64_t>(static_cast<uint64_t>(strides[axis]) * stride_bytes);
  }
};

struct ViewLoan final : Loan {
  ~ViewLoan() override { PyBuffer_Release(&view); }
  Py_buffer view{};
};

template <class Managed>
struct TensorLoan final : Loan {
  explicit TensorLoan(Managed* managed) : managed(managed) {}
  ~TensorLoan() override {
    if (managed != nullptr && managed->deleter != nullptr) managed->deleter(managed);
  }
  Managed* managed;
};

bool is_on_host(int device_type) { return device_type == kDLCPU || device_type == kDLCUDAHost; }

[[noreturn]] void refuse_elements(nb::handle object) {
  const nb::object dtype =
      nb::getattr(object, "dtype", nb::getattr(object, "format", nb::str("another type")));
  fail(RP_ERROR_TYPE, "the " + class_name(object) + " holds " + nb::str(dtype).c_str() +
                          ", but elements must be bool, 8- to 64-bit integers or 16- to 64-bit "
                          "floats, in this machine's byte order");
}

// `strides` are in elements, or null for C order.
nb::object wrap(const Layout& layout, rp_type type, void* data, std::span<const int64_t> shape,
                const int64_t* strides, std::unique_ptr<Loan> loan) {
  const rp_wrap_options options{sizeof(options), Loan::release, loan.get(), layout.read_only};
  rp_device* device = layout.stream != nullptr ? layout.stream->device() : cpu_device();
  rp_buffer* buffer = nullptr;
  if (shape.size() == 1 && strides == nullptr) {
    rp::check(rp_buffer_wrap(device, type, data, shape[0], &options, &buffer));
  } else {
    const rp_shape extents = plain_shape_of(shape);
    rp::check(rp_buffer_wrap_strided(device, type, data, &extents, strides, &options, &buffer));
  }
  std::ignore = loan.release();
  nb::object object = make_array(rp::Buffer(buffer), layout.stream);
  if (layout.stream == nullptr) return object;
  const Array& array = as_array(object);
  array.usage->is_shared = true;
  if (layout.ready_on != 0 && layout.ready_on != layout.stream->native()) {
    array.buffer.order(reinterpret_cast<void*>(layout.ready_on),
                       reinterpret_cast<void*>(layout.stream->native()));
  }
  return object;
}

// For an array with gaps, another order or elements that are not aligned. Those last are copied as
// bytes.
nb::object wrap_irregular(const Layout& layout, std::unique_ptr<Loan> loan) {
  const auto element_bytes = static_cast<int64_t>(rp_type_size(layout.type));
  Small<int64_t> shape(layout.shape.begin(), layout.shape.end());
  Small<int64_t> strides(shape.size());
  bool is_aligned = layout.starts_aligned();
  int64_t packed = element_bytes;
  for (size_t i = shape.size(); i-- > 0; packed *= shape[i]) {
    strides[i] = layout.strides != nullptr ? layout.stride(i) : packed;
    is_aligned &= shape[i] == 1 || strides[i] % element_bytes == 0;
  }
  if (is_aligned) {
    for (int64_t& stride : strides) stride /= element_bytes;
    return wrap(layout, layout.type, layout.data, shape, strides.data(), std::move(loan));
  }
  shape.push_back(element_bytes);
  strides.push_back(1);
  const nb::object bytes = wrap(layout, RP_U8, layout.data, shape, strides.data(), std::move(loan));
  nb::object copy = call_package("_arrays", "aligned", bytes, layout.type);
  as_array(copy).copied_from = span_of(layout.data, RP_U8, shape, strides.data(), 1);
  return copy;
}

nb::object adopt(const Layout& layout, std::unique_ptr<Loan> loan) {
  if (layout.shape.empty()) {
    static constexpr int64_t kOneElement[] = {1};
    Layout with_axis = layout;
    with_axis.shape = kOneElement;
    with_axis.strides = nullptr;
    nb::object array = adopt(with_axis, std::move(loan));
    as_array(array).had_no_axes = true;
    return array;
  }
  const auto element_bytes = static_cast<int64_t>(rp_type_size(layout.type));
  int64_t width = 1;
  bool is_regular = layout.starts_aligned();
  for (size_t i = layout.shape.size(); i-- > 0; width *= layout.shape[i]) {
    is_regular &= layout.strides == nullptr || layout.shape[i] == 1 ||
                  layout.stride(i) == width * element_bytes;
  }
  if (!is_regular && width != 0) return wrap_irregular(layout, std::move(loan));
  return wrap(layout, layout.type, width == 0 ? nullptr : layout.data, layout.shape, nullptr,
              std::move(loan));
}

// Null if the object will not give a view but has DLPack, as one on a GPU does.
nb::object import_view(nb::handle object) {
  static const nb::handle ndarray = from_package("_types", "NUMPY_ARRAY");
  if (!object.type().is(ndarray)) call_package("_frameworks", "refuse_masked", object);
  auto loan = std::make_unique<ViewLoan>();
  const std::optional<rp_type> found = take_view(object, loan->view);
  if (!found) {
    const nb::python_error error;
    if (nb::hasattr(object.type(), "__dlpack__")) return {};
    fail(RP_ERROR_TYPE,
         "cannot use the " + class_name(object) + ": " + nb::str(error.value()).c_str());
  }
  const Py_buffer& view = loan->view;
  const rp_type type = *found;
  if (type < 0) refuse_elements(object);
  const Layout layout{.data = static_cast<std::byte*>(view.buf),
                      .type = type,
                      .read_only = view.readonly != 0,
                      .shape = {view.shape, static_cast<size_t>(view.ndim)},
                      .strides = view.strides,
                      .stride_bytes = 1};
  return adopt(layout, std::move(loan));
}

template <class Managed>
nb::object import_tensor(nb::handle object, Managed* managed, Stream* stream,
                         uintptr_t ready_on = 0) {
  auto loan = std::make_unique<TensorLoan<Managed>>(managed);
  bool read_only = false;
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) {
    if (managed->version.major != 1) fail(RP_ERROR_TYPE, "only DLPack 0.x and 1.x are supported");
    // A write to the producer's own copy would be lost.
    read_only =
        (managed->flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0;
  } else {
    read_only = !call_package("_frameworks", "is_writable", object).is(Py_True);
  }
  const DLTensor& tensor = managed->dl_tensor;
  if (is_on_host(tensor.device.device_type) != (stream == nullptr)) {
    fail(RP_ERROR_TYPE,
         class_name(object) + ".__dlpack__ and __dlpack_device__ name different devices");
  }
  const rp_type type = type_of_dlpack(tensor.dtype);
  if (type < 0) refuse_elements(object);
  return adopt({.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                .type = type,
                .read_only = read_only,
                .stream = stream,
                .ready_on = ready_on,
                .shape = {tensor.shape, static_cast<size_t>(tensor.ndim)},
                .strides = tensor.strides,
                .stride_bytes = tensor.dtype.bits / 8},
               std::move(loan));
}

template <class Managed>
Managed* consume(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), CapsuleNames<Managed>::kUnused) == 0) return nullptr;
  void* managed = PyCapsule_GetPointer(capsule.ptr(), CapsuleNames<Managed>::kUnused);
  PyCapsule_SetName(capsule.ptr(), CapsuleNames<Managed>::kUsed);
  return static_cast<Managed*>(managed);
}

// An array of another device than the recording's is refused later, by name.
Stream& stream_for_gpu(int ordinal) {
  rp_device* gpu = find_device("cuda:" + std::to_string(ordinal));
  Thread& thread = Thread::current();
  Stream& stream = thread.stream(gpu);
  return stream.device() == gpu ? stream : thread.default_stream(gpu, kDefaultNativeStream);
}

// Null if the class has none. DLPack lets a consumer keep it for the life of the process.
const DLPackExchangeAPI* exchange_api_of(nb::handle type) {
  static nb::handle last_type;
  static const DLPackExchangeAPI* api = nullptr;
  if (type.is(last_type)) return api;
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const char* const name = kExchangeApiName;
  std::exchange(last_type, type.inc_ref()).dec_ref();
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return api = nullptr;
  return api = static_cast<const DLPackExchangeAPI*>(PyCapsule_GetPointer(capsule.ptr(), name));
}

// DLPack's C interface saves the microseconds of PyTorch's __dlpack__. Null where that method has
// an error to explain.
nb::object import_through_c(nb::handle object) {
  const DLPackExchangeAPI* api = exchange_api_of(object.type());
  if (api == nullptr || api->header.version.major != 1) return {};
  DLManagedTensorVersioned* managed = nullptr;
  if (api->managed_tensor_from_py_object_no_sync(object.ptr(), &managed) != 0) {
    PyErr_Clear();
    return {};
  }
  const auto [kind, ordinal] = managed->dl_tensor.device;
  if (kind == kDLCPU) return import_tensor(object, managed, nullptr);
  TensorLoan loan(managed);
  void* current = nullptr;
  if (kind != kDLCUDA || api->current_work_stream(kind, ordinal, &current) != 0) {
    PyErr_Clear();
    return {};
  }
  Stream& stream = stream_for_gpu(ordinal);
  const uintptr_t ready_on = std::max(reinterpret_cast<uintptr_t>(current), kDefaultNativeStream);
  return import_tensor(object, std::exchange(loan.managed, nullptr), &stream, ready_on);
}

// The stream for the producer to order its work before.
Stream* consuming_stream(nb::handle object) {
  const nb::object device = call_python(object.attr("__dlpack_device__"));
  const int kind = nb::cast<int>(nb::int_(device[0]));
  if (is_on_host(kind)) return nullptr;
  if (kind != kDLCUDA && kind != kDLCUDAManaged) {
    fail(RP_ERROR_ARGUMENT, "the " + class_name(object) + " is on DLPack device type " +
                                std::to_string(kind) + ", which is not supported");
  }
  return &stream_for_gpu(nb::cast<int>(device[1]));
}

nb::object import_capsule(nb::handle object) {
  Stream* stream = consuming_stream(object);
  nb::object native = nb::none();
  // -1 asks for no ordering. A capture would not survive a wait for work outside it.
  if (stream != nullptr)
    native = stream->is_capturing() ? nb::cast(-1) : nb::cast(stream->native());
  const nb::object capsule = call_package("_arrays", "dlpack_capsule", object, native);
  if (auto* managed = consume<DLManagedTensorVersioned>(capsule))
    return import_tensor(object, managed, stream);
  if (auto* managed = consume<DLManagedTensor>(capsule))
    return import_tensor(object, managed, stream);
  fail(RP_ERROR_TYPE, class_name(object) + ".__dlpack__ did not give an unused DLPack capsule");
}

nb::object import_by_dlpack(nb::handle object) {
  nb::object array = import_through_c(object);
  return array.is_valid() ? array : import_capsule(object);
}

bool is_tensor(nb::handle object) {
  static PyTypeObject* tensor = nullptr;
  if (tensor == nullptr) {
    nb::object found = call_package("_frameworks", "tensor_class");
    if (found.is_none()) return false;
    tensor = reinterpret_cast<PyTypeObject*>(found.release().ptr());
  }
  return PyObject_TypeCheck(object.ptr(), tensor);
}

// PyTorch keeps state beside a tensor's memory, of which DLPack says nothing.
nb::object import_from_torch(nb::handle tensor, bool requires_grad) {
  static const nb::handle is_negated =
      nb::object(from_module("torch", "Tensor").attr("is_neg")).release();
  nb::object array = import_by_dlpack(
      requires_grad ? call_package("_frameworks", "without_gradient", tensor) : nb::borrow(tensor));
  if (!call_python(is_negated, tensor).is(Py_True)) {
    as_array(array).owner = nb::borrow(tensor);
    return array;
  }
  const Array& stored = as_array(array);
  nb::object copy = call_package("_arrays", "negated", tensor);
  as_array(copy).had_no_axes = stored.had_no_axes;
  as_array(copy).copied_from = stored.copied_from;
  return copy;
}

}  // namespace

rp_type type_of_view(const Py_buffer& view) {
  const char* format = view.format != nullptr ? view.format : "B";
  if (*format == '@' || *format == '=' || *format == '<') ++format;
  if (format[0] == '\0' || format[1] != '\0') return -1;
  const auto find = [&](rp_type_category category) {
    return rp_type_find(category, view.itemsize);
  };
  switch (*format) {
    case '?': return find(RP_CATEGORY_BOOL);
    // ctypes describes a union or a packed struct as bytes, with the item size of the whole.
    case 'B': return view.itemsize == 1 ? RP_U8 : -1;
    case 'b':
    case 'h':
    case 'i':
    case 'l':
    case 'q':
    case 'n': return find(RP_CATEGORY_SIGNED);
    case 'H':
    case 'I':
    case 'L':
    case 'Q':
    case 'N': return find(RP_CATEGORY_UNSIGNED);
    case 'e':
    case 'f':
    case 'd': return find(RP_CATEGORY_FLOAT);
    default: return -1;
  }
}

std::optional<rp_type> take_view(nb::handle object, Py_buffer& view) {
  const auto type_of_dtype = [&] {
    return nb::cast<rp_type>(call_package("_types", "code_without_format", object));
  };
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) == 0) {
    const rp_type type = type_of_view(view);
    return type >= 0 ? type : type_of_dtype();
  }
  nb::python_error refusal;
  const rp_type type = type_of_dtype();
  if (type < 0) refusal.restore();
  if (type < 0 || PyObject_GetBuffer(object.ptr(), &view, PyBUF_STRIDES) != 0) return std::nullopt;
  return type;
}

bool can_import(nb::handle object) {
  return PyObject_CheckBuffer(object.ptr()) != 0 || nb::hasattr(object.type(), "__dlpack__");
}

nb::object import_array(nb::handle object) {
  if (is_array(object)) return nb::borrow(object);
  nb::object array;
  if (PyObject_CheckBuffer(object.ptr()) != 0) array = import_view(object);
  if (array.is_valid()) return array;
  static const nb::handle grad_name = PyUnicode_InternFromString("requires_grad");
  static const nb::handle dlpack_name = PyUnicode_InternFromString("__dlpack__");
  if (is_tensor(object)) return import_from_torch(object, object.attr(grad_name).is(Py_True));
  if (nb::hasattr(object.type(), dlpack_name)) return import_by_dlpack(object);
  fail(RP_ERROR_TYPE, "expected an array with DLPack or the buffer protocol but got " +
                          class_name(object) + "; rp.asarray converts lists and numbers");
}

nb::object read_only_alias(const Array& array, rp_type type) {
  // A view would be as writable as its buffer, so this wraps the address.
  struct BufferLoan final : Loan {
    explicit BufferLoan(const Array& array) : owner(array) {}
    Array owner;
  };
  const Layout layout{.read_only = true,
                      .stream = array.usage != nullptr ? array.usage->stream.get() : nullptr};
  void* data = array.data();
  auto [shape, strides] = array.plain_axes();
  if (type != array.buffer.type()) shape.pop_back();
  return wrap(layout, type, data, shape, array.is_contiguous() ? nullptr : strides.data(),
              std::make_unique<BufferLoan>(array));
}

}  // namespace reprise::python
