// Calls of registered functions, and Python functions as those. _calls.py has their signatures.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"

namespace reprise::python {
namespace {

nb::object array_of(const rp_call_frame& frame, const rp_call_arg& arg, Stream* stream) {
  const rp_shape shape = plain_shape_of({arg.extents, static_cast<size_t>(arg.rank)});
  const rp_wrap_options options{.struct_size = sizeof(options),
                                .read_only = arg.access == RP_ACCESS_READ};
  rp_buffer* buffer = nullptr;
  rp::check(rp_buffer_wrap_strided(frame.device, arg.type, arg.data, &shape, arg.strides, &options,
                                   &buffer));
  return make_array(rp::Buffer(buffer), stream);
}

nb::object object_of(const rp_call_frame& frame, const rp_call_arg& arg, Stream* stream) {
  switch (arg.kind) {
    case RP_KIND_BUFFER: return array_of(frame, arg, stream);
    case RP_KIND_SIZE: return nb::int_(arg.width);
    case RP_KIND_SCALAR:
      return call_package("_calls", "scalar", arg.type, nb::bytes(arg.data, rp_type_size(arg.type)));
    default: return nb::none();
  }
}

// `function` gives None, or the message of the exception that it has kept.
rp_status run_python(nb::handle function, const rp_call_frame& frame) {
  const Thread::Aside aside;
  Stream& stream = Thread::current().default_stream(
      frame.device, reinterpret_cast<uintptr_t>(frame.native_stream));
  nb::list args;
  nb::list accesses;
  for (const rp_call_arg& arg : std::span(frame.args, frame.arg_count)) {
    args.append(object_of(frame, arg, &stream));
    accesses.append(arg.access);
  }
  const int64_t unit = 1;
  const rp_call_arg scratch{RP_KIND_BUFFER, RP_U8, RP_ACCESS_WRITE, 1, frame.scratch,
                            frame.scratch_bytes, &frame.scratch_bytes, &unit};
  const nb::object message =
      call_python(function, args, accesses, nb::bytes(frame.attributes, frame.attribute_bytes),
                  array_of(frame, scratch, &stream), stream.shared_from_this());
  if (message.is_none()) return RP_OK;
  return rp_call_fail(&frame, RP_ERROR_CALL, nb::cast<nb::bytes>(message).c_str());
}

rp_status run_function(void* function, const rp_call_frame* frame) {
  const Unlocked::Reentry reentry;
  try {
    return run_python(static_cast<PyObject*>(function), *frame);
  } catch (const std::exception& error) {
    return rp_call_fail(frame, RP_ERROR_CALL, error.what());
  }
}

void register_function(const std::string& name, uint32_t version, const std::string& platform,
                       nb::object function) {
  const rp_call_definition definition{sizeof(definition), name.c_str(),  version,
                                      platform.c_str(),   run_function, function.ptr()};
  rp::check(rp_call_register(&definition));
  function.release();
}

void register_library(uintptr_t entry) {
  rp::check(reinterpret_cast<rp_call_library*>(entry)(rp_call_register));
}

nb::object call_function(const std::string& name, const nb::list& args,
                         const std::vector<rp_access>& accesses, uint32_t version,
                         const nb::bytes& attributes, nb::handle scratch_bytes, bool takes_strides,
                         bool may_overlap, const std::string& needs,
                         const std::optional<std::string>& label) {
  Call call;
  Small<rp_call_operand> operands;
  Small<nb::object> written;
  for (const nb::handle arg : args) {
    const rp_access access = accesses.at(operands.size());
    if (access == RP_ACCESS_READ) {
      operands.push_back({arg.is_none() ? rp_value{} : call.value(arg), access});
    } else {
      operands.push_back({rp_value_buffer(call.buffer_to_write(arg)), access});
      written.push_back(call.arrays().back());
    }
  }
  rp_size scratch{};
  const rp_call_options options{sizeof(options),
                                version,
                                attributes.data(),
                                attributes.size(),
                                call.optional_size(scratch_bytes, scratch),
                                takes_strides,
                                may_overlap,
                                needs.c_str()};
  call.run(
      [&](rp_stream* stream) {
        return rp_call(stream, name.c_str(), operands.data(), operands.size(), &options);
      },
      label ? label->c_str() : nullptr);
  return one_or_tuple(written);
}

}  // namespace

void bind_functions(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("register_call", register_function);
  module.def("register_library", register_library);
  module.def("call", call_function, any, any, any, any, any, any, any, any, any, any);
}

}  // namespace reprise::python
