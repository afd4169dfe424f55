// The built-in ops. _ops.py has their public signatures.
#include <vector>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "call.h"

namespace reprise::python {
namespace {

using Text = std::optional<std::string>;

const char* c_text(const Text& text) { return text ? text->c_str() : nullptr; }

nb::object empty(nb::handle shape, rp_type type, const Text& device) {
  Call call(device ? find_device(*device) : nullptr);
  if (device && call.stream().device() != find_device(*device)) {
    fail(RP_ERROR_STATE, std::string("a recording on ") + rp_device_name(call.stream().device()) +
                             " cannot make an array on " + *device);
  }
  const Small<rp_size> extents = call.shape(shape);
  rp_buffer* made = nullptr;
  call.run_briefly([&](rp_stream* stream) {
    return rp_buffer_create_shaped(stream, type, extents.data(),
                                   static_cast<int32_t>(extents.size()), &made);
  });
  return call.result(made);
}

// `host` is contiguous and has the type of `out`.
nb::object upload(nb::handle out, nb::handle host, const Text& label) {
  Call call;
  const rp_value to = rp_value_buffer(call.buffer_to_write(out));
  Py_buffer view;
  if (PyObject_GetBuffer(host.ptr(), &view, PyBUF_ND) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> release(&view, PyBuffer_Release);
  call.run(
      [&](rp_stream* stream) {
        return rp_memcpy_from_host(stream, to.as.buffer, view.buf, view.len / view.itemsize);
      },
      c_text(label));
  return call.result(to, nullptr);
}

nb::object matmul(nb::handle out, nb::handle a, nb::handle b, nb::handle bias, bool tf32,
                  bool openmp, const Text& label) {
  Call call;
  rp_buffer* const left = call.buffer(a);
  rp_buffer* const right = call.buffer(b);
  const rp_matmul_options options{sizeof(options), bias.is_none() ? nullptr : call.buffer(bias),
                                  tf32, openmp};
  rp_buffer* made = nullptr;
  const rp_value to = call.destination(out, made);
  call.run([&](rp_stream* stream) { return rp_matmul(stream, to, left, right, &options); },
           c_text(label));
  return call.result(to, made);
}

// An op that rp_issue takes.
class Op {
 public:
  // _core.pyi describes them.
  enum class Role : uint8_t { kArray, kNumber, kSize, kOptionalSize, kWritten, kDestination };

  Op(std::string name, const nb::tuple& roles) : name_(std::move(name)) {
    for (const nb::handle role : roles) roles_.push_back(nb::cast<Role>(role));
  }

  nb::object issue(const nb::tuple& attributes, const nb::tuple& args, const Text& label) const {
    const size_t count = args.size();
    if (count > roles_.size()) fail(RP_ERROR_ARGUMENT, name_ + " was given too many arguments");
    Small<int64_t> integers;
    for (const nb::handle attribute : attributes) integers.push_back(nb::cast<int64_t>(attribute));

    Call call;
    Small<rp_value> values(count);
    Small<rp_buffer*> made(count);
    // What is read comes first, and so chooses the device.
    for (const bool outputs : {false, true}) {
      for (size_t i = 0; i < count; ++i) {
        if (is_output(i) == outputs) values[i] = convert(call, roles_[i], args[i], made[i]);
      }
    }
    rp_buffer* result = nullptr;
    call.run(
        [&](rp_stream* stream) {
          return rp_issue(stream, name_.c_str(), integers.data(), integers.size(), values.data(),
                          count, &result);
        },
        c_text(label));

    Small<nb::object> outputs;
    for (size_t i = 0; i < count; ++i) {
      if (is_output(i)) outputs.push_back(call.result(values[i], made[i]));
    }
    if (result == nullptr) return one_or_tuple(outputs);
    nb::object array = call.result(result);
    if (!outputs.empty()) {
      as_array(array).usage = as_array(outputs[0]).usage;
      as_array(array).owner = as_array(outputs[0]).owner;
    }
    return array;
  }

 private:
  bool is_output(size_t arg) const { return roles_[arg] >= Role::kWritten; }

  static rp_value convert(Call& call, Role role, nb::handle arg, rp_buffer*& made) {
    switch (role) {
      case Role::kArray: return rp_value_buffer(call.buffer(arg));
      case Role::kNumber: return call.value(arg);
      case Role::kOptionalSize:
        if (arg.is_none()) return {};
        [[fallthrough]];
      case Role::kSize: return rp_value_size(call.size(arg));
      case Role::kWritten: return rp_value_buffer(call.buffer_to_write(arg));
      case Role::kDestination: return call.destination(arg, made);
    }
    return {};
  }

  std::string name_;
  std::vector<Role> roles_;
};

// Each field is (kind, offset, value, type). A type other than -1 makes a scalar of those bytes.
nb::object aggregate(size_t bytes, const nb::list& fields, const Text& device, const Text& label) {
  Call call(device ? find_device(*device) : nullptr);
  std::vector<rp_field> plain;
  nb::list writable;
  for (const nb::handle field : fields) {
    const nb::object value = field[2];
    const auto type = nb::cast<rp_type>(field[3]);
    plain.push_back(
        {nb::cast<rp_field_kind>(field[0]), nb::cast<uint32_t>(field[1]),
         type < 0 ? call.value(value) : rp_value_scalar(type, nb::cast<nb::bytes>(value).data())});
    if (plain.back().value.kind != RP_KIND_BUFFER) continue;
    const nb::handle owner = as_array(call.arrays().back()).owner;
    const rp_field_kind kind = plain.back().kind;
    if (owner.is_valid() && (kind == RP_FIELD_MUTABLE_ADDRESS || kind == RP_FIELD_MUTABLE_REF ||
                             PyTuple_CheckExact(owner.ptr()))) {
      writable.append(call.arrays().back());
    }
  }
  rp_buffer* made = nullptr;
  call.run(
      [&](rp_stream* stream) {
        return rp_aggregate(stream, &made, bytes, plain.data(), plain.size());
      },
      c_text(label));
  nb::object packed = call.result(made);
  if (!writable.empty()) as_array(packed).owner = nb::tuple(writable);
  return packed;
}

}  // namespace

void bind_ops(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::enum_<Op::Role>(module, "Role")
      .value("ARRAY", Op::Role::kArray)
      .value("NUMBER", Op::Role::kNumber)
      .value("SIZE", Op::Role::kSize)
      .value("OPTIONAL_SIZE", Op::Role::kOptionalSize)
      .value("WRITTEN", Op::Role::kWritten)
      .value("DESTINATION", Op::Role::kDestination);
  nb::class_<Op>(module, "Op")
      .def(nb::init<std::string, const nb::tuple&>())
      .def("issue", &Op::issue, any, any, any);
  module.def("empty", empty, any, any, any);
  module.def("upload", upload, any, any, any);
  module.def("matmul", matmul, any, any, any, any, any, any, any);
  module.def("aggregate", aggregate, any, any, any, any);
}

}  // namespace reprise::python
