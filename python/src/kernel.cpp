// Kernels and launches. _kernel.py has their public classes.
#include <algorithm>
#include <vector>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <reprise/foreign.h>

#include "call.h"
#include "cpython.h"
#include "elements.h"

namespace reprise::python {
namespace {

struct Kernel {
  Kernel(rp_kernel* made, std::string name)
      : handle(rp::Kernel(made)), name(std::move(name)), params(rp_kernel_param_count(made)) {
    for (size_t i = 0; i < params.size(); ++i) {
      params[i].struct_size = sizeof(rp_param_info);
      rp::check(rp_kernel_param(made, i, &params[i]));
      if (params[i].kind != RP_PARAM_OUT) ++input_count;
    }
  }

  Releasing<rp::Kernel> handle;
  std::string name;
  std::vector<rp_param_info> params;
  size_t input_count = 0;
};

Kernel compile(const std::string& device, const std::string& source, const std::string& name,
               bool fast_math, bool unchecked) {
  const rp_kernel_options options{sizeof(options), fast_math, unchecked};
  rp_kernel* made = nullptr;
  const Unlocked unlocked;
  rp::check(rp_kernel_create(find_device(device), source.c_str(), name.c_str(), &options, &made));
  return {made, name};
}

// Each spec is a tuple of the fields of rp_foreign_spec. With `options` the code is CUDA C++.
Kernel from_code(const std::string& device, const nb::bytes& code, const std::string& name,
                 const nb::list& specs, bool may_overlap,
                 const std::optional<std::vector<std::string>>& options) {
  std::vector<rp_foreign_spec> plain;
  for (const nb::handle spec : specs) {
    const auto number = [&](int field) { return nb::cast<uint32_t>(spec[field]); };
    plain.push_back({nb::cast<rp_foreign_kind>(spec[0]), nb::cast<rp_type>(spec[1]),
                     nb::borrow<nb::str>(spec[2]).c_str(), number(3), number(4), number(5),
                     number(6), nb::cast<bool>(spec[7]), nb::cast<bool>(spec[8])});
  }
  std::vector<const char*> flags;
  for (size_t i = 0; options && i < options->size(); ++i) flags.push_back((*options)[i].c_str());
  const rp_foreign_options chosen{sizeof(chosen), may_overlap, flags.data(), flags.size()};
  const char* data = code.c_str();
  const size_t bytes = code.size();
  rp_kernel* made = nullptr;
  const Unlocked unlocked;
  rp::check(options ? rp_kernel_create_cuda(find_device(device), data, name.c_str(), plain.data(),
                                            plain.size(), &chosen, &made)
                    : rp_kernel_declare_foreign(find_device(device), data, bytes, name.c_str(),
                                                plain.data(), plain.size(), &chosen, &made));
  return {made, name};
}

nb::list params_of(const Kernel& kernel) {
  nb::list params;
  for (const rp_param_info& param : kernel.params)
    params.append(nb::make_tuple(param.kind, param.type, param.name, param.rank));
  return params;
}

bool may_write(const rp_param_info& param, nb::handle array) {
  const nb::handle owner = as_array(array).owner;
  if (param.kind == RP_PARAM_STRUCT) return owner.is_valid() && PyTuple_CheckExact(owner.ptr());
  return param.kind != RP_PARAM_VALUE && param.kind != RP_PARAM_SPAN && param.kind != RP_PARAM_VIEW;
}

[[noreturn]] void refuse_count(const Kernel& kernel, size_t given) {
  std::string expected = std::to_string(kernel.input_count) + " arguments";
  if (kernel.input_count != kernel.params.size()) {
    expected += ", or " + std::to_string(kernel.params.size()) + " with its outputs,";
  }
  fail(RP_ERROR_ARGUMENT,
       kernel.name + " takes " + expected + " but was given " + std::to_string(given));
}

// `args` has every argument, or all but the outputs. An output that is None is allocated, and for a
// foreign kernel any other None is a null pointer. `geometry` is None, or has three grid extents,
// three block extents and the shared bytes. Returns the outputs.
nb::object launch(const Kernel& kernel, const nb::tuple& args, nb::handle width, nb::handle shape,
                  nb::handle geometry, const std::optional<std::string>& label) {
  const size_t count = kernel.params.size();
  const bool allocate = args.size() != count;
  if (allocate && args.size() != kernel.input_count) refuse_count(kernel, args.size());
  const bool is_foreign = !geometry.is_none();
  Call call;
  Small<rp_value> values;
  Small<rp_buffer*> made(count);
  for (size_t i = 0, given = 0; i < count; ++i) {
    const bool is_out = kernel.params[i].kind == RP_PARAM_OUT;
    const nb::handle arg = allocate && is_out ? Py_None : tuple_item(args, given++);
    if (arg.is_none() && (is_out || is_foreign)) {
      values.push_back(is_out ? rp_value_new(&made[i]) : rp_value{});
      continue;
    }
    values.push_back(call.value(arg));
    if (values.back().kind == RP_KIND_BUFFER && may_write(kernel.params[i], call.arrays().back())) {
      announce_write(call.arrays().back());
    }
  }

  rp_size sizes[8];
  rp_foreign_launch_options foreign{sizeof(foreign), call.optional_size(width, sizes[7])};
  rp_launch_options options{sizeof(options), foreign.width};
  Small<rp_size> extents;
  if (!shape.is_none()) {
    extents = call.shape(shape);
    options.shape = extents.data();
    options.rank = static_cast<int32_t>(extents.size());
  }
  if (is_foreign) {
    for (size_t i = 0; i < 3; ++i) {
      foreign.grid[i] = call.optional_size(geometry[i], sizes[i]);
      foreign.block[i] = call.optional_size(geometry[3 + i], sizes[3 + i]);
    }
    foreign.shared_bytes = call.optional_size(geometry[6], sizes[6]);
  }
  call.run(
      [&](rp_stream* stream) {
        rp_kernel* handle = kernel.handle.get();
        return is_foreign ? rp_launch_foreign(stream, handle, values.data(), count, &foreign)
                          : rp_launch(stream, handle, values.data(), count, &options);
      },
      label ? label->c_str() : nullptr);

  Small<nb::object> outputs;
  for (size_t i = 0; i < count; ++i) {
    if (kernel.params[i].kind == RP_PARAM_OUT) outputs.push_back(call.result(values[i], made[i]));
  }
  return one_or_tuple(outputs);
}

}  // namespace

void bind_kernel(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Kernel>(module, "Kernel")
      .def_static("compile", compile)
      .def_static("adopt", from_code, any, any, any, any, any, any)
      .def("params", params_of)
      .def("element", [](const Kernel& self,
                         size_t param) { return describe_element(self.handle.get(), param); })
      .def("layout", [](const Kernel& self,
                        size_t place) { return describe_layout(self.handle.get(), place); })
      // Arguments that may be None would cost it nanobind's quickest way of calling.
      .def("launch_simply",
           [](const Kernel& self, const nb::tuple& args) {
             return launch(self, args, Py_None, Py_None, Py_None, std::nullopt);
           })
      .def("launch", launch, any, any, any, any, any);
}

}  // namespace reprise::python
