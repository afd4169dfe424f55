#include "recording.h"

#include <algorithm>
#include <chrono>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <reprise/file.h>

namespace reprise::python {
namespace {

using Clock = std::chrono::steady_clock;
using Text = std::optional<std::string>;
using Names = std::vector<std::string>;
using Freed = std::unique_ptr<void, decltype(&rp_free)>;

// Taking the GIL back from another thread costs about this much.
constexpr std::chrono::microseconds kBriefReplay(3);
// Reading the clock twice would be a tenth of such a replay.
constexpr unsigned kBetweenMeasurements = 8;

enum Step { kLiteral, kSlot, kTuple, kList, kDict, kCall, kShared };

struct Context {
  Releasing<rp::Context> handle;
  bool busy = false;
};

void start(const std::string& device) {
  Call call(find_device(device));
  call.run([&](rp_stream* handle) { return rp_freeze_start(handle, nullptr, 0); });
  call.thread().recorder = call.stream().shared_from_this();
}

// Returns a number as the recording tracks it. Other threads may go on using the caller's arrays.
nb::object add_input(const std::string& name, nb::handle value) {
  Call call;
  rp_input input{name.c_str(), call.value(value)};
  const rp_input_options options{sizeof(options), /*shared=*/true};
  call.run_briefly([&](rp_stream* handle) { return rp_freeze_input(handle, &input, &options); });
  return input.value.kind == RP_KIND_BUFFER ? nb::none() : nb::cast(Symbol{input.value});
}

Small<const char*> c_texts(const Names& names) {
  Small<const char*> texts;
  for (const std::string& name : names) texts.push_back(name.c_str());
  return texts;
}

Recording stop_recording(const Names& input_order, const Names& names, const nb::list& arrays,
                         uint32_t disabled_passes, const std::string& metadata) {
  Call call;
  Small<rp_output> outputs;
  for (size_t i = 0; i < names.size(); ++i)
    outputs.push_back({names[i].c_str(), call.buffer(arrays[i])});
  const Small<const char*> order = c_texts(input_order);
  const rp_freeze_options options{sizeof(options), disabled_passes, metadata.c_str(), order.data()};
  rp_recording* made = nullptr;
  const std::shared_ptr<Stream> recorder = call.thread().recorder;
  call.stream();
  recorder->run(true, [&](rp_stream* stream) {
    return rp_freeze_stop(stream, outputs.data(), outputs.size(), &options, &made);
  });
  call.thread().recorder = nullptr;
  return Recording(made);
}

// Follows every start, also after a stop.
void abort_recording() {
  Thread& thread = Thread::current();
  if (const auto recorder = std::exchange(thread.recorder, nullptr)) {
    recorder->run(has_used_gpu, rp_freeze_abort);
  }
  Loan::end_released();
}

// Returns whether there was a recording to pause.
bool pause_recording() {
  Thread& thread = Thread::current();
  if (!thread.is_recording()) return false;
  thread.recorder->run(false, rp_freeze_pause);
  return true;
}

void resume() { Thread::current().any_stream(nullptr).run(false, rp_freeze_resume); }

Recording bind(const Recording& recording, const Names& names, const nb::list& arrays) {
  Call call;
  Small<rp_input> inputs;
  for (size_t i = 0; i < names.size(); ++i) {
    inputs.push_back({names[i].c_str(), rp_value_buffer(call.buffer(arrays[i]))});
  }
  rp_recording* made = nullptr;
  call.run([&](rp_stream* stream) {
    return rp_recording_bind(stream, recording.get(), inputs.data(), inputs.size(), &made);
  });
  return Recording(made);
}

void capture(nb::handle array) {
  Call call;
  rp_buffer* buffer = call.buffer(array);
  call.run([&](rp_stream* stream) { return rp_freeze_constant(stream, buffer); });
}

// A saved recording has exact scalar types, where Python has only int and float.
rp_value input_value(Call& call, nb::handle object, const rp_input_info& input) {
  if (input.kind == RP_KIND_BUFFER) return call.value(object);
  const std::optional<rp_value> number = number_value(object);
  // A bool there is most likely a flag of the frozen function, which its recording does not take.
  if (!number || (input.kind == RP_KIND_SIZE && PyBool_Check(object.ptr()))) {
    fail(RP_ERROR_TYPE, std::string(input.name) + " must be a number but is " + class_name(object));
  }
  if (number->kind == input.kind && (input.kind == RP_KIND_SIZE || number->type == input.type))
    return *number;
  if (input.kind == RP_KIND_SIZE) return rp_value_size(call.size(object));
  const nb::object bytes = call_package("_numbers", "pack", object, input.type, input.name);
  return rp_value_scalar(input.type, nb::cast<nb::bytes>(bytes).data());
}

void expect_inputs(const Recording& recording, const nb::tuple& args) {
  if (args.size() == recording.inputs().size()) return;
  fail(RP_ERROR_ARGUMENT, "the recording has " + std::to_string(recording.inputs().size()) +
                              " inputs but was given " + std::to_string(args.size()));
}

nb::object replay(Recording& recording, const nb::tuple& args, nb::handle recipe, nb::handle into,
                  Context* context) {
  expect_inputs(recording, args);
  Call call;
  Small<rp_value> inputs;
  for (size_t i = 0; i < args.size(); ++i)
    inputs.push_back(input_value(call, args[i], recording.inputs()[i]));
  Small<rp_buffer*> supplied;
  if (!into.is_none()) {
    for (const nb::handle array : into)
      supplied.push_back(array.is_none() ? nullptr : call.buffer_to_write(array));
    if (supplied.size() != rp_recording_output_count(recording.get())) {
      fail(RP_ERROR_ARGUMENT, "`into` needs one entry for each output");
    }
  }
  const rp_replay_options options{sizeof(options),
                                  context != nullptr ? context->handle.get() : nullptr,
                                  supplied.empty() ? nullptr : supplied.data()};
  if (context != nullptr && std::exchange(context->busy, true)) {
    fail(RP_ERROR_STATE, "another thread is replaying with this context");
  }
  const auto free_context = [](Context* used) { used->busy = false; };
  const std::unique_ptr<Context, decltype(free_context)> in_use(context);
  Small<nb::object> outputs;
  call.check(recording.replay(call, inputs, &options, outputs));
  return build(recipe, outputs, {});
}

// A buffer input may be given as its width, or as a tuple of its extents.
nb::tuple dry_run(const Recording& recording, const nb::tuple& args, const Text& device) {
  expect_inputs(recording, args);
  Call call;
  Small<rp_value> inputs;
  std::vector<rp_shape> input_shapes(args.size());
  for (size_t i = 0; i < args.size(); ++i) {
    const rp_input_info& input = recording.inputs()[i];
    const nb::handle arg = tuple_item(args, i);
    if (input.kind == RP_KIND_BUFFER && PyLong_Check(arg.ptr())) {
      inputs.push_back(rp_value_width(nb::cast<int64_t>(arg)));
    } else if (input.kind == RP_KIND_BUFFER && PyTuple_Check(arg.ptr())) {
      input_shapes[i] = plain_shape_of(nb::cast<std::vector<int64_t>>(arg));
      inputs.push_back(rp_value_shape(&input_shapes[i]));
    } else {
      inputs.push_back(input_value(call, arg, input));
    }
  }
  std::vector<int64_t> widths(rp_recording_output_count(recording.get()));
  std::vector<rp_shape> output_shapes(widths.size());
  const rp_dry_run_options options{sizeof(options), nullptr, device ? device->c_str() : nullptr,
                                   output_shapes.data()};
  rp_dry_run_report report = RP_INIT(rp_dry_run_report);
  {
    // An array's width may be on its way from the device.
    const Unlocked unlocked(has_used_gpu);
    rp::check(rp_freeze_dry_run(recording.get(), inputs.data(), inputs.size(), widths.data(),
                                widths.size(), &options, &report));
  }
  nb::list shapes;
  for (const rp_shape& shape : output_shapes) {
    shapes.append(tuple_of({shape.extents, static_cast<size_t>(shape.rank)}));
  }
  return nb::make_tuple(widths, shapes,
                        nb::make_tuple(report.scratch_bytes, report.output_bytes,
                                       report.input_bytes, report.constant_bytes));
}

nb::list inputs_of(const Recording& recording) {
  nb::list inputs;
  for (const rp_input_info& input : recording.inputs()) {
    inputs.append(nb::make_tuple(input.name, input.kind, input.type, input.written, input.rank));
  }
  return inputs;
}

nb::list outputs_of(const Recording& recording) {
  nb::list outputs;
  for (size_t i = 0; i < rp_recording_output_count(recording.get()); ++i) {
    rp_output_info output = RP_INIT(rp_output_info);
    rp::check(rp_recording_output(recording.get(), i, &output));
    outputs.append(nb::make_tuple(output.name, output.type, output.data_dependent, output.rank));
  }
  return outputs;
}

// Writes to `path` or, if that is None, returns the bytes.
nb::object save(const Recording& recording, nb::handle path, const Names& targets) {
  const Small<const char*> names = c_texts(targets);
  const rp_save_options options{sizeof(options), names.data(), names.size()};
  const char* file = path.is_none() ? nullptr : nb::cast<nb::bytes>(path).c_str();
  void* data = nullptr;
  size_t size = 0;
  {
    const Unlocked unlocked;
    rp::check(file != nullptr ? rp_recording_save(recording.get(), file, &options)
                              : rp_recording_save_memory(recording.get(), &options, &data, &size));
  }
  const Freed freed(data, rp_free);
  return file != nullptr ? nb::none() : nb::object(nb::bytes(data, size));
}

Recording load(const nb::bytes& source, bool is_path) {
  const char* data = source.c_str();
  const size_t size = source.size();
  rp_recording* made = nullptr;
  const Unlocked unlocked;
  rp::check(is_path ? rp_recording_load(data, &made) : rp_recording_load_memory(data, size, &made));
  return Recording(made);
}

nb::str describe(const Recording& recording, const Text& device, bool ops, bool plan,
                 bool sources) {
  const rp_describe_options options{sizeof(options), device ? device->c_str() : nullptr, ops, plan,
                                    sources};
  char* json = nullptr;
  rp::check(rp_recording_describe(recording.get(), &options, &json));
  const Freed freed(json, rp_free);
  return nb::str(json);
}

Context make_context(const Recording& recording) {
  rp_context* made = nullptr;
  rp::check(rp_context_create(recording.get(), &made));
  return {Releasing(rp::Context(made))};
}

struct ResultBuilder {
  nb::object build(nb::handle recipe);

  std::span<const nb::object> outputs;
  std::span<const nb::object> slots;
  // By the detail of a kShared step.
  std::vector<nb::object> shared;
};

nb::object ResultBuilder::build(nb::handle recipe) {
  if (PyLong_CheckExact(recipe.ptr())) return outputs[PyLong_AsSize_t(recipe.ptr())];
  const auto step = static_cast<Step>(PyLong_AsLong(tuple_item(recipe, 0)));
  PyObject* detail = tuple_item(recipe, 1);
  if (step == kLiteral) return nb::borrow(detail);
  if (step == kSlot) return slots[PyLong_AsSize_t(detail)];

  const size_t count = length_of(recipe) - 2;
  const auto part = [&](size_t i) { return build(tuple_item(recipe, i + 2)); };
  if (step == kShared) {
    const size_t number = PyLong_AsSize_t(detail);
    shared.resize(std::max(shared.size(), number + 1));
    if (!shared[number].is_valid()) shared[number] = part(0);
    return shared[number];
  }
  if (step == kDict) {
    nb::dict result;
    for (size_t i = 0; i < count; ++i) result[nb::handle(tuple_item(detail, i))] = part(i);
    return result;
  }
  if (step == kList) {
    nb::object result = owned(PyList_New(count));
    for (size_t i = 0; i < count; ++i) set_list_item(result, i, part(i));
    return result;
  }
  nb::object parts = owned(PyTuple_New(count));
  for (size_t i = 0; i < count; ++i) set_tuple_item(parts, i, part(i));
  if (step == kTuple) return parts;
  return owned(outlasting_exit([&] { return PyObject_Call(detail, parts.ptr(), nullptr); }));
}

}  // namespace

Recording::Recording(rp_recording* handle)
    : handle_(rp::Recording(handle)),
      inputs_(rp_recording_input_count(handle), RP_INIT(rp_input_info)),
      output_count_(rp_recording_output_count(handle)) {
  for (size_t i = 0, buffers = 0; i < inputs_.size(); ++i) {
    rp::check(rp_recording_input(handle, i, &inputs_[i]));
    if (inputs_[i].written) written_.push_back(buffers);
    buffers += inputs_[i].kind == RP_KIND_BUFFER;
  }
}

void Recording::check_copies(const Call& call) const {
  Small<const rp_input_info*> buffers;
  for (const rp_input_info& input : inputs_) {
    if (input.kind == RP_KIND_BUFFER) buffers.push_back(&input);
  }
  for (const size_t i : written_) {
    const Array& written = as_array(call.arrays()[i]);
    for (size_t j = 0; j < buffers.size(); ++j) {
      const Array& read = as_array(call.arrays()[j]);
      // A copy cannot be written, and the library says so.
      if (!read.is_copy() || written.is_copy() || !read.overlaps(written)) continue;
      fail(RP_ERROR_ARGUMENT,
           std::string(buffers[j]->name) +
               " is misaligned, so it is read from a copy, which would miss the writes to " +
               buffers[i]->name + " in the same memory");
    }
  }
}

Recording::Load Recording::load_of(const Stream& stream, std::span<const rp_value> inputs) {
  Load load;
  for (const rp_value& input : inputs) {
    if (input.kind == RP_KIND_SCALAR) continue;
    rp_size size = input.as.size;
    if (input.kind == RP_KIND_BUFFER) rp_buffer_width(stream.handle(), input.as.buffer, &size);
    uint64_t& largest = input.kind == RP_KIND_BUFFER ? load.widths : load.sizes;
    largest = std::max<uint64_t>(largest, std::max<int64_t>(size.bits_, 0));
  }
  return load;
}

rp_status Recording::replay(Call& call, std::span<const rp_value> inputs,
                            const rp_replay_options* options, Small<nb::object>& outputs) {
  Stream& stream = call.stream();
  // The library refuses inputs of the wrong kind.
  if (!written_.empty() &&
      std::ranges::equal(inputs, inputs_, {}, &rp_value::kind, &rp_input_info::kind)) {
    if (call.has_copies() && !call.thread().is_recording()) check_copies(call);
    for (const size_t index : written_) announce_write(call.arrays()[index]);
  }
  // A call to a GPU's driver may block, and is never brief.
  const bool timed = stream.on_host() && call.thread().recorder == nullptr;
  const Load load = timed ? load_of(stream, inputs) : Load{};
  const bool brief =
      timed && brief_ && load.widths / 2 <= brief_->widths && load.sizes / 2 <= brief_->sizes;

  Small<rp_buffer*> made(output_count_);
  const bool measures = timed && (!brief || ++brief_replays_ % kBetweenMeasurements == 0);
  Clock::duration elapsed{};
  const rp_status status = stream.attempt(!brief, [&](rp_stream* handle) {
    const auto begin = measures ? Clock::now() : Clock::time_point();
    const rp_status result = rp_freeze_replay(handle, get(), inputs.data(), inputs.size(),
                                              made.data(), made.size(), options);
    if (measures) elapsed = Clock::now() - begin;
    return result;
  });
  if (status != RP_OK) return status;

  if (measures && elapsed < kBriefReplay) {
    const Load known = brief_.value_or(Load{});
    brief_ = {std::max(known.widths, load.widths), std::max(known.sizes, load.sizes)};
  } else if (measures && brief) {
    brief_.reset();
  }
  Small<rp::Buffer> buffers(made.begin(), made.end());
  for (rp::Buffer& buffer : buffers) outputs.push_back(make_array(std::move(buffer), &stream));
  return RP_OK;
}

nb::object build(nb::handle recipe, std::span<const nb::object> outputs,
                 std::span<const nb::object> slots) {
  return ResultBuilder{outputs, slots}.build(recipe);
}

void bind_recording(nb::module_& module) {
  const auto any = nb::arg().none();
  nb::class_<Context>(module, "Context", "The sizes and scratch memory of one replay at a time.")
      .attr("__module__") = "reprise";
  nb::class_<Recording>(module, "Recording")
      .def_static("load", load)
      .def("save", save, any, any)
      .def("inputs", inputs_of)
      .def("outputs", outputs_of)
      .def("op_count", [](const Recording& self) { return rp_recording_op_count(self.get()); })
      .def("metadata",
           [](const Recording& self) { return nb::bytes(rp_recording_metadata(self.get())); })
      .def("bind", bind)
      .def("replay", replay, any, any, any, any)
      .def("dry_run", dry_run, any, any)
      .def("describe", describe, any, any, any, any)
      .def("check_copies",
           [](const Recording& self, const nb::list& inputs) {
             Call call;
             for (const nb::handle input : inputs) call.value(input);
             if (call.has_copies()) self.check_copies(call);
           })
      .def("context", make_context);

  module.def("start", start);
  module.def("add_input", add_input);
  module.def("stop", stop_recording);
  module.def("abort", abort_recording);
  module.def("pause", pause_recording);
  module.def("resume", resume);
  module.def("is_recording", [] { return Thread::current().is_recording(); });
  module.def("capture", capture);
  module.def("build",
             [](nb::handle recipe, const std::vector<nb::object>& outputs,
                const std::vector<nb::object>& slots) { return build(recipe, outputs, slots); });
}

}  // namespace reprise::python
