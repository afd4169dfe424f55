// Calls of registered functions, and Python functions as those. _calls.py has their signatures.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"

namespace reprise::python {
namespace {

// On a GPU it is the one that the function's own ops would go to, and follows the replay's.
Stream& stream_for(const rp_call_frame& frame) {
  Thread& thread = Thread::current();
  return frame.device == cpu_device() ? thread.default_stream(frame.device, 0)
                                      : thread.stream(frame.device);
}

// Arrays of the replay's memory. One that Python code keeps, as a traceback does, becomes empty.
class LentArrays {
 public:
  LentArrays(const rp_call_frame& frame, Stream& stream) : frame_(frame), stream_(stream) {}
  LentArrays(const LentArrays&) = delete;
  ~LentArrays() {
    for (auto& [array, empty] : lent_) std::swap(as_array(array).buffer, empty);
  }

  nb::object lend(const rp_call_arg& arg) {
    const int64_t none = 0;
    const int64_t unit = 1;
    rp::Buffer empty = wrap({RP_KIND_BUFFER, arg.type, arg.access, 1, nullptr, 0, &none, &unit});
    return lent_.emplace_back(make_array(wrap(arg), &stream_), std::move(empty)).first;
  }

 private:
  rp::Buffer wrap(const rp_call_arg& arg) const {
    const rp_shape shape = plain_shape_of({arg.extents, static_cast<size_t>(arg.rank)});
    const rp_wrap_options options{.struct_size = sizeof(options),
                                  .read_only = arg.access == RP_ACCESS_READ};
    rp_buffer* buffer = nullptr;
    rp::check(rp_buffer_wrap_strided(frame_.device, arg.type, arg.data, &shape, arg.strides,
                                     &options, &buffer));
    return rp::Buffer(buffer);
  }

  const rp_call_frame& frame_;
  Stream& stream_;
  std::vector<std::pair<nb::object, rp::Buffer>> lent_;
};

nb::object object_of(const rp_call_arg& arg, LentArrays& arrays) {
  switch (arg.kind) {
    case RP_KIND_BUFFER: return arrays.lend(arg);
    case RP_KIND_SIZE: return nb::int_(arg.width);
    case RP_KIND_SCALAR:
      return call_package("_calls", "scalar", arg.type,
                          nb::bytes(arg.data, rp_type_size(arg.type)));
    default: return nb::none();
  }
}

// `function` gives None, or the message of the exception that it has kept.
rp_status run_python(nb::handle function, const rp_call_frame& frame) {
  const Thread::Aside aside;
  Stream& stream = stream_for(frame);
  LentArrays arrays(frame, stream);
  nb::list args;
  nb::list accesses;
  for (const rp_call_arg& arg : std::span(frame.args, frame.arg_count)) {
    args.append(object_of(arg, arrays));
    accesses.append(arg.access);
  }
  const int64_t unit = 1;
  const rp_call_arg scratch{
      RP_KIND_BUFFER,       RP_U8, RP_ACCESS_WRITE, 1, frame.scratch, frame.scratch_bytes,
      &frame.scratch_bytes, &unit};
  const nb::object lent_scratch = arrays.lend(scratch);
  rp::check(rp_buffer_order(as_array(lent_scratch).buffer.get(), frame.native_stream,
                            reinterpret_cast<void*>(stream.native())));
  const nb::object message =
      call_python(function, args, accesses, nb::bytes(frame.attributes, frame.attribute_bytes),
                  lent_scratch, stream.shared_from_this());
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
  rp_call_definition definition{sizeof(definition), name.c_str(), version,
                                platform.c_str(),   run_function, function.ptr()};
  // Nothing says what else Python code depends on, or which memory its libraries take.
  definition.runs_each_time = true;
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
