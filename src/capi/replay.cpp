// Contexts, replays and dry runs.
#include <atomic>

#include "capi/handles.h"
#include "record/packed_inputs.h"

using namespace reprise;

namespace {

Context* context_for(const Frozen& frozen, rp_context* context) {
  if (context == nullptr) return nullptr;
  if (context->frozen.get() != &frozen) {
    fail(RP_ERROR_ARGUMENT, "the context belongs to another recording");
  }
  return &context->context;
}

void check_output_count(const Frozen& frozen, size_t count) {
  if (count != frozen.recording().outputs.size()) [[unlikely]] {
    fail(RP_ERROR_ARGUMENT, "the recording has ", frozen.recording().outputs.size(),
         " outputs but was given room for ", count);
  }
}

// Streams take shards from the bottom, so threads that make dry runs take them from the top.
size_t dry_run_shard() {
  static std::atomic<size_t> threads{0};
  thread_local const size_t shard = Frozen::kShards - 1 - threads++ % (Frozen::kShards / 2);
  return shard;
}

}  // namespace

rp_status rp_context_create(const rp_recording* recording, rp_context** context) {
  clear(context);
  return guarded([&] {
    rp_context*& result = required(context, "context");
    result = new rp_context{required(recording, "recording").frozen};
  });
}

void rp_context_destroy(rp_context* context) { delete context; }

[[gnu::hot]] rp_status rp_freeze_replay(rp_stream* stream, const rp_recording* recording,
                                        const rp_value* inputs, size_t input_count,
                                        rp_buffer** outputs, size_t output_count,
                                        const rp_replay_options* options) {
  const rp_status status = on_stream(stream, [&](Stream& self) {
    const Frozen& frozen = *required(recording, "recording").frozen;
    check_output_count(frozen, output_count);
    const rp_replay_options chosen = read_options(options);
    self.replay(frozen, context_for(frozen, chosen.context),
                required(inputs, input_count, "inputs"), chosen.into,
                required(outputs, output_count, "outputs").data());
  });
  if (status != RP_OK && outputs != nullptr) [[unlikely]] {
    std::fill_n(outputs, output_count, nullptr);
  }
  return status;
}

rp_status rp_freeze_dry_run(const rp_recording* recording, const rp_value* inputs,
                            size_t input_count, int64_t* output_widths, size_t output_count,
                            const rp_dry_run_options* options, rp_dry_run_report* report) {
  return guarded([&] {
    const Frozen& frozen = *required(recording, "recording").frozen;
    if (output_count > 0) check_output_count(frozen, output_count);
    const std::span widths = required(output_widths, output_count, "output_widths");
    const rp_dry_run_options chosen = read_options(options);
    const Backend* backend =
        chosen.device != nullptr ? &backend_for_device(chosen.device) : nullptr;

    Context* context = context_for(frozen, chosen.context);
    std::optional<Frozen::Lease> lease;
    if (context == nullptr) context = &*lease.emplace(frozen, dry_run_shard());
    Checker& checker = frozen.checker(*context, backend);
    check_packing_is_unseen(frozen.recording(), required(inputs, input_count, "inputs"));
    const int64_t scratch = checker.check({inputs, input_count}, nullptr);
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = checker.width(checker.plan().outputs[i].extent);
    }
    for (size_t i = 0; chosen.output_shapes != nullptr && i < checker.plan().outputs.size(); ++i) {
      chosen.output_shapes[i] = checker.shape(checker.plan().outputs[i]);
    }
    if (report != nullptr) write_info(report, "report", checker.report(scratch));
  });
}
