// Making a recording, and asking about its signature.
#include "capi/handles.h"
#include "graph/limits.h"

using namespace reprise;

namespace {

const Recording& contents(const rp_recording* recording) {
  return required(recording, "recording").frozen->recording();
}

void check_inputs(std::span<const rp_input> inputs) {
  if (inputs.size() > limits::kInputs) {
    fail(RP_ERROR_LIMIT, "a recording has at most ", limits::kInputs, " inputs");
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_value(inputs[i].value, [&] { return absl::StrCat("input ", i); }, false);
  }
}

}  // namespace

rp_status rp_freeze_start(rp_stream* stream, rp_input* inputs, size_t input_count) {
  return on_stream(stream, [&](Stream& self) {
    const std::span all = required(inputs, input_count, "inputs");
    check_inputs(all);
    self.start(all);
  });
}

rp_status rp_freeze_input(rp_stream* stream, rp_input* input, const rp_input_options* options) {
  return on_stream(stream, [&](Stream& self) {
    check_inputs({&required(input, "input"), 1});
    self.add_input(*input, read_options(options).shared);
  });
}

rp_status rp_freeze_constant(rp_stream* stream, rp_buffer* buffer) {
  return on_stream(stream, [&](Stream& self) { self.constant(required(buffer, "buffer")); });
}

rp_status rp_freeze_pause(rp_stream* stream) {
  return on_stream(stream, [](Stream& self) { self.pause(); });
}

rp_status rp_freeze_resume(rp_stream* stream) {
  return on_stream(stream, [](Stream& self) { self.resume(); });
}

rp_status rp_freeze_abort(rp_stream* stream) {
  return on_stream(stream, [](Stream& self) { self.abort(); });
}

bool rp_freeze_is_recording(const rp_stream* stream) {
  return stream != nullptr && stream->is_recording();
}

rp_status rp_freeze_stop(rp_stream* stream, const rp_output* outputs, size_t output_count,
                         const rp_freeze_options* options, rp_recording** recording) {
  clear(recording);
  const rp_status status = on_stream(stream, [&](Stream& self) {
    rp_recording*& result = required(recording, "recording");
    result = new rp_recording{
        self.stop(required(outputs, output_count, "outputs"), read_options(options))};
  });
  if (stream != nullptr) stream->abort();
  return status;
}

rp_status rp_recording_bind(rp_stream* stream, const rp_recording* recording,
                            const rp_input* inputs, size_t input_count, rp_recording** bound) {
  clear(bound);
  return on_stream(stream, [&](Stream& self) {
    rp_recording*& result = required(bound, "bound");
    const std::span values = required(inputs, input_count, "inputs");
    check_inputs(values);
    result = new rp_recording{self.bind(*required(recording, "recording").frozen, values)};
  });
}

void rp_freeze_destroy(rp_recording* recording) { delete recording; }

size_t rp_recording_input_count(const rp_recording* recording) {
  return recording != nullptr ? contents(recording).inputs.size() : 0;
}

size_t rp_recording_output_count(const rp_recording* recording) {
  return recording != nullptr ? contents(recording).outputs.size() : 0;
}

size_t rp_recording_op_count(const rp_recording* recording) {
  return recording != nullptr ? contents(recording).ops.size() : 0;
}

const char* rp_recording_metadata(const rp_recording* recording) {
  return recording != nullptr ? contents(recording).metadata.c_str() : "";
}

rp_status rp_recording_input(const rp_recording* recording, size_t index, rp_input_info* info) {
  return guarded([&] {
    const Recording& all = contents(recording);
    const Input& input = item(all.inputs, index, "inputs");
    write_info(info, "info",
               {0, input.name.c_str(), static_cast<rp_kind>(input.value.kind),
                static_cast<rp_type>(input.value.type),
                input.value.is_buffer() && all.slots[input.value.slot].written,
                input.rank == kAnyRank    ? -1
                : input.value.is_buffer() ? input.rank
                                          : 0});
  });
}

rp_status rp_recording_output(const rp_recording* recording, size_t index, rp_output_info* info) {
  return guarded([&] {
    const Recording& all = contents(recording);
    const Output& output = item(all.outputs, index, "outputs");
    write_info(info, "info",
               {0, output.name.c_str(), static_cast<rp_type>(output.value.type),
                depends_on_data(output.value, all.sizes),
                static_cast<int64_t>(rank_of(output.value, all.sizes))});
  });
}
