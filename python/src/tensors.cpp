// Replays a recording on PyTorch's tensors, which it reads in place and does not keep.
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "capsule.h"
#include "recording.h"

namespace reprise::python {
namespace {

// The recording takes a flat buffer for each tensor, from its first element to its last, and then
// numbers.
class TensorReplay {
 public:
  // The name; None and a place in `args`, or a dict and a key; the type; the extents and the
  // strides. Each of those is a constant, or ~k for the call's number k.
  using Source = std::tuple<std::string, nb::object, nb::object, rp_type, std::vector<int64_t>,
                            std::vector<int64_t>>;

  TensorReplay(nb::object recording, const std::string& device, nb::handle tensor_class,
               const std::vector<Source>& sources)
      : owner_(std::move(recording)),
        recording_(nb::cast<const Recording&>(owner_)),
        device_(find_device(device)),
        place_(device_ == cpu_device() ? DLDevice{kDLCPU, 0}
                                       : DLDevice{kDLCUDA, ordinal_of(device_)}),
        tensor_class_(reinterpret_cast<PyTypeObject*>(tensor_class.ptr())),
        api_(*static_cast<const DLPackExchangeAPI*>(
            nb::cast<nb::capsule>(tensor_class.attr("__dlpack_c_exchange_api__"))
                .data(kExchangeApiName))) {
    for (const auto& [name, holder, key, type, extents, strides] : sources) {
      const bool is_held = !holder.is_none();
      inputs_.push_back({is_held ? holder : nb::object(), key, is_held ? 0 : nb::cast<size_t>(key),
                         dlpack_type(type), type, static_cast<int32_t>(extents.size())});
      names_.push_back(name);
      for (size_t k = 0; k < extents.size(); ++k) axes_.push_back({extents[k], strides[k]});
    }
  }

  TensorReplay(const TensorReplay&) = delete;

  // `outputs` are tensors to fill.
  void run(const nb::list& args, const nb::tuple& numbers, const nb::tuple& outputs) {
    Small<int64_t> sizes;
    const size_t number_count = length_of(numbers);
    for (size_t k = 0; k < number_count; ++k) {
      PyObject* number = tuple_item(numbers, k);
      sizes.push_back(PyFloat_Check(number) ? 0 : nb::cast<int64_t>(nb::int_(nb::handle(number))));
    }
    std::unique_ptr<Bindings> bindings = lease(length_of(outputs));
    const Axis* axes = axes_.data();
    size_t next = 0;
    for (const Input& input : inputs_) {
      PyObject* const object = find(input, args);
      const DLTensor tensor = read(object);
      if (!fits(tensor, input, axes, sizes)) refuse(next);
      if (input.holder.is_valid()) bindings->weights.push_back(nb::borrow(object));
      axes += input.rank;
      bindings->values[next] = rp_value_buffer(bind(bindings->bound[next], tensor, input.type));
      ++next;
    }
    for (size_t i = next; i < bindings->values.size(); ++i) {
      bindings->values[i] = recording_.inputs()[i].kind == RP_KIND_SIZE
                                ? rp_value_size(rp_size_constant(sizes.at(i - next)))
                                : rp_value_f64(nb::cast<double>(numbers[i - next]));
    }
    for (size_t i = 0; i < bindings->into.size(); ++i) {
      const DLTensor tensor = read(tuple_item(outputs, i));
      bindings->into[i] = bind(bindings->bound[next + i], tensor, type_of_dlpack(tensor.dtype));
    }
    replay(*bindings);
    bindings->weights.clear();
    idle_.push_back(std::move(bindings));
    ++replays;
  }

  uint64_t replays = 0;

 private:
  struct Input {
    nb::object holder;
    nb::object key;
    size_t place;
    DLDataType dtype;
    rp_type type;
    int32_t rank;
  };
  struct Axis {
    int64_t extent;
    int64_t stride;
  };
  // A buffer serves for as long as its tensor stays where it is.
  struct Bound {
    void* data = nullptr;
    int64_t width = -1;
    rp::Buffer buffer;
  };
  // Those of one replay at a time.
  struct Bindings {
    std::vector<Bound> bound;
    std::vector<rp_value> values;
    std::vector<rp_buffer*> into;
    std::vector<rp_buffer*> results;
    // Another thread may replace one in its module meanwhile.
    std::vector<nb::object> weights;
  };

  std::unique_ptr<Bindings> lease(size_t output_count) {
    if (output_count != rp_recording_output_count(recording_.get())) {
      fail(RP_ERROR_ARGUMENT, "there must be one tensor for each output");
    }
    if (idle_.empty()) {
      auto made = std::make_unique<Bindings>();
      made->bound.resize(inputs_.size() + output_count);
      made->values.resize(recording_.inputs().size());
      made->into.resize(output_count);
      made->results.resize(output_count);
      return made;
    }
    std::unique_ptr<Bindings> last = std::move(idle_.back());
    idle_.pop_back();
    return last;
  }

  // Null if it is gone.
  static PyObject* find(const Input& input, const nb::list& args) {
    if (input.holder.is_valid()) return PyDict_GetItem(input.holder.ptr(), input.key.ptr());
    return input.place < args.size() ? PyList_GetItem(args.ptr(), input.place) : nullptr;
  }

  // What is no dense tensor fits no input.
  DLTensor read(PyObject* object) const {
    DLTensor tensor{};
    if (object != nullptr && PyObject_TypeCheck(object, tensor_class_) &&
        api_.dltensor_from_py_object_no_sync(object, &tensor) == 0) {
      return tensor;
    }
    PyErr_Clear();
    return {.ndim = -1};
  }

  bool fits(const DLTensor& tensor, const Input& input, const Axis* axes,
            const Small<int64_t>& sizes) const {
    if (tensor.ndim != input.rank || tensor.dtype.code != input.dtype.code ||
        tensor.dtype.bits != input.dtype.bits || tensor.device.device_type != place_.device_type ||
        (place_.device_type != kDLCPU && tensor.device.device_id != place_.device_id)) {
      return false;
    }
    const auto value = [&](int64_t code) { return code >= 0 ? code : sizes.at(~code); };
    bool is_empty = false;
    bool has_strides = true;
    for (int32_t k = 0; k < input.rank; ++k) {
      if (tensor.shape[k] != value(axes[k].extent)) return false;
      is_empty |= tensor.shape[k] == 0;
      has_strides &= tensor.shape[k] == 1 || tensor.strides[k] == value(axes[k].stride);
    }
    return has_strides || is_empty;
  }

  [[noreturn]] void refuse(size_t input) const {
    fail(RP_ERROR_GUARD,
         names_[input] + " lacks the type, device, shape or strides that the graph was made for");
  }

  rp_buffer* bind(Bound& bound, const DLTensor& tensor, rp_type type) const {
    int64_t width = 1;
    for (int32_t k = 0; k < tensor.ndim && width != 0; ++k) {
      width = tensor.shape[k] == 0 ? 0 : width + (tensor.shape[k] - 1) * tensor.strides[k];
    }
    void* data = width == 0 ? nullptr : static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
    if (data != bound.data || width != bound.width) {
      rp_buffer* made = nullptr;
      // PyTorch's kernels take a weight wherever its file has it.
      const rp_wrap_options options{.struct_size = sizeof(options),
                                    .alignment = place_.device_type == kDLCPU ? 1U : 0U};
      rp::check(rp_buffer_wrap(device_, type, data, width, &options, &made));
      bound = {data, width, rp::Buffer(made)};
    }
    return bound.buffer.get();
  }

  Stream& current_stream() const {
    if (place_.device_type == kDLCPU) return Thread::current().default_stream(device_, 0);
    void* native = nullptr;
    if (api_.current_work_stream(place_.device_type, place_.device_id, &native) != 0) {
      throw nb::python_error();
    }
    return Thread::current().default_stream(
        device_, std::max(reinterpret_cast<uintptr_t>(native), kDefaultNativeStream));
  }

  void replay(Bindings& bindings) const {
    const rp_replay_options options{sizeof(options), nullptr, bindings.into.data()};
    const rp_status outcome = current_stream().attempt(true, [&](rp_stream* stream) {
      const rp_status status =
          rp_freeze_replay(stream, recording_.get(), bindings.values.data(), bindings.values.size(),
                           bindings.results.data(), bindings.results.size(), &options);
      for (rp_buffer* result : bindings.results) rp_buffer_release(result);
      return status;
    });
    // An operator may have reached Python, under a dispatch mode.
    if (outcome != RP_OK && PyErr_Occurred() != nullptr) throw nb::python_error();
    rp::check(outcome);
  }

  const nb::object owner_;
  const Recording& recording_;
  rp_device* const device_;
  const DLDevice place_;
  PyTypeObject* const tensor_class_;
  const DLPackExchangeAPI& api_;
  std::vector<Input> inputs_;
  std::vector<std::string> names_;
  // Of all inputs, one after another.
  std::vector<Axis> axes_;
  // The GIL protects it.
  std::vector<std::unique_ptr<Bindings>> idle_;
};

}  // namespace

void bind_tensors(nb::module_& module) {
  nb::class_<TensorReplay>(module, "TensorReplay")
      .def(nb::init<nb::object, const std::string&, nb::handle,
                    const std::vector<TensorReplay::Source>&>())
      .def("run", &TensorReplay::run)
      .def_ro("replays", &TensorReplay::replays);
}

}  // namespace reprise::python
