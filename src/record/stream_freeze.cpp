// Starting and ending a recording, and the replays that take more than a Replayer.
#include <absl/cleanup/cleanup.h>

#include "graph/rewrite.h"
#include "record/packed_inputs.h"
#include "record/reissue.h"
#include "record/stream.h"

namespace reprise {
namespace {

void check_kind(const Input& input, const rp_value& value) {
  const bool is_null = value.kind == RP_KIND_BUFFER && value.as.buffer == nullptr;
  if (static_cast<Kind>(value.kind) != input.value.kind || is_null ||
      OwnedValue(value).type() != input.value.type) {
    fail(RP_ERROR_TYPE, input.name, " must be ", name_of(input.value.kind), " of ",
         name_of(input.value.type));
  }
  if (value.kind != RP_KIND_BUFFER || input.rank == kAnyRank) return;
  if (const size_t rank = from_handle(value.as.buffer)->rank(); rank != input.rank) {
    fail(RP_ERROR_TYPE, input.name, " has rank ", rank, " but was recorded with rank ",
         int{input.rank});
  }
}

// All that can be checked of inputs that may be stand-ins.
void check_kinds(const Recording& recording, std::span<const rp_value> inputs) {
  if (inputs.size() != recording.inputs.size()) {
    fail(RP_ERROR_ARGUMENT, "the recording has ", recording.inputs.size(), " inputs but was given ",
         inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) check_kind(recording.inputs[i], inputs[i]);
}

}  // namespace

void Stream::start(std::span<rp_input> inputs) {
  if (recorder_ != nullptr) fail(RP_ERROR_STATE, "the stream is already recording");
  if (traced_depth_ > 0)
    fail(RP_ERROR_STATE, "cannot start recording inside a body that was being recorded");
  if (pauses_ > 0) fail(RP_ERROR_STATE, "the stream is paused; resume it before recording");
  for (const rp_input& input : inputs) {
    if (input.value.kind == RP_KIND_BUFFER) check_device(*from_handle(input.value.as.buffer));
  }
  auto recorder = std::make_unique<Recorder>(*queue_);
  std::vector<rp_value> tracked;
  tracked.reserve(inputs.size());
  for (const rp_input& input : inputs) tracked.push_back(recorder->add_input(input, false));
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].value = tracked[i];
  recorder_ = std::move(recorder);
  started_at_ = queue_->position();
  dropped_ = RP_OK;
  label_.clear();
}

void Stream::add_input(rp_input& input, bool is_shared) {
  if (!is_recording()) fail(RP_ERROR_STATE, "the stream is not recording, or is paused");
  if (input.value.kind == RP_KIND_BUFFER) check_device(*from_handle(input.value.as.buffer));
  input.value = recorder_->add_input(input, is_shared);
}

Constant Stream::contents(Buffer& buffer) {
  check_device(buffer);
  if (buffer.holds_addresses()) {
    fail(RP_ERROR_ARGUMENT, "the buffer holds addresses, which cannot enter a recording");
  }
  auto bytes = std::make_shared<std::string>(buffer.bytes(), '\0');
  queue_->read(bytes->data(), *packed(buffer));
  Constant constant{buffer.type(), std::move(bytes), buffer.rank() != 1};
  for (size_t k = 0; constant.is_shaped && k < buffer.rank(); ++k) {
    constant.extents.push_back(buffer.axis(k).extent);
  }
  return constant;
}

void Stream::constant(Buffer& buffer) {
  if (recorder_ == nullptr || !recorder_->may_lack_contents(buffer)) return;
  const Constant captured = contents(buffer);
  try {
    recorder_->capture(buffer, captured, /*may_change=*/pauses_ > 0);
  } catch (...) {
    // Even while paused: the builder is spent.
    drop(RP_ERROR_STATE, "a constant could not be added");
    throw;
  }
}

BufferRef Stream::constant(const Constant& constant) {
  const int64_t bytes = std::ssize(*constant.bytes);
  BufferRef buffer = pool_->create(constant.type, bytes / size_of(constant.type));
  queue_->write(*buffer, constant.bytes->data());
  if (constant.is_shaped) {
    PlainMath math("constant");
    buffer = pool_->view(*buffer, Arranger(math).contiguous(constant.extents));
  }
  recorder_->track(*buffer, recorder_->add_constant(constant));
  return buffer;
}

void Stream::pause() {
  ++pauses_;
  if (recorder_ != nullptr) recorder_->pause();
}

void Stream::resume() {
  if (pauses_ == 0) fail(RP_ERROR_STATE, "the stream is not paused");
  if (--pauses_ == 0 && recorder_ != nullptr) recorder_->resume();
}

void Stream::abort() noexcept {
  recorder_.reset();
  pauses_ = 0;
  dropped_ = RP_OK;
  label_.clear();
}

void Stream::fail_call(rp_status status, const char* message) noexcept {
  label_.clear();
  if (is_recording()) drop(status, message);
}

void Stream::drop(rp_status status, const char* message) noexcept {
  recorder_.reset();
  dropped_ = status;
  try {
    dropped_message_ = message;
  } catch (const std::bad_alloc&) {
    dropped_message_.clear();
  }
}

std::shared_ptr<const Frozen> Stream::stop(std::span<const rp_output> outputs,
                                           const rp_freeze_options& options) {
  if (dropped_ != RP_OK) fail(dropped_, "the recording was dropped: ", dropped_message_);
  if (recorder_ == nullptr) fail(RP_ERROR_STATE, "the stream is not recording");
  if (pauses_ > 0) fail(RP_ERROR_STATE, "the recording is paused; resume it before stopping");
  Recording recording = std::move(*recorder_).finish(outputs, options);
  recorder_.reset();
  // A data error of the recorded run drops the recording, also where it is reported late.
  if (!queue_->is_capturing()) queue_->wait(started_at_);
  return prepare(std::move(recording), options.disabled_passes);
}

std::shared_ptr<const Frozen> Stream::prepare(Recording recording, uint32_t disabled_passes) {
  auto frozen = std::make_shared<const Frozen>(std::move(recording), executor_.device.name(),
                                               disabled_passes, std::nullopt);
  frozen->prepare(executor_);
  return frozen;
}

std::shared_ptr<const Frozen> Stream::bind(const Frozen& frozen, std::span<const rp_input> values) {
  refuse_while_recording("bind a recording's inputs", "do so before or after");
  const Recording& recording = frozen.recording();
  std::vector<const char*> names;
  names.reserve(values.size());
  for (const rp_input& value : values) names.push_back(value.name);
  std::vector<Rewritten> inputs(recording.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i].input = i;
  const rp_input* given = values.data();
  for (const size_t index : find_inputs(recording, names)) {
    const rp_value& value = given++->value;
    const Input& input = recording.inputs[index];
    Buffer* buffer = value.kind == RP_KIND_BUFFER ? from_handle(value.as.buffer) : nullptr;
    check_kind(input, value);
    if (buffer == nullptr) require_value(value.as.size);
    if (buffer != nullptr && recording.slots[input.value.slot].written) {
      fail(RP_ERROR_ARGUMENT, input.name, " is written, so it cannot be a constant");
    }
    if (buffer == nullptr) {
      inputs[index].fixed = literal_of(value);
      continue;
    }
    const Constant fixed = contents(*buffer);
    inputs[index].fixed = input.rank == kAnyRank ? Constant{fixed.type, fixed.bytes} : fixed;
  }
  return prepare(with_inputs(recording, inputs), frozen.disabled_passes());
}

BufferRef Stream::copy_into(Buffer& out, Buffer& result, bool may_be_wider) {
  BufferRef range =
      may_be_wider ? view(out, rp_size_constant(0), width(result)) : BufferRef::share(out);
  if (range->is_flat() && result.rank() != 1) {
    std::array<rp_size, kMaxRank> extents{};
    measure(result, {.strides = false}, extents.data());
    range = rearrange({Rearrange::How::kReshape}, *range, std::span(extents).first(result.rank()));
  }
  issue(Copy{}, {{value_of(*range), "the supplied buffer"}, {value_of(result), "the output"}});
  return range;
}

void Stream::replay_nested(const Frozen& frozen, Context& context, std::span<const rp_value> inputs,
                           const std::string& label, rp_buffer** outputs) {
  const Recording& inner = frozen.recording();
  if (is_tracing()) {
    check_kinds(inner, inputs);
  } else {
    try {
      frozen.checker(context, &executor_.device.backend()).check(inputs, &executor_.device);
    } catch (const Error&) {
      // Its guards take the inputs to be contiguous, so that may be the cause.
      check_packing_is_unseen(inner, inputs);
      throw;
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inner.inputs[i];
    const Operand operand = recorder_->operand(inputs[i], "input " + input.name);
    if (input.same_as != kNone &&
        !operand.same_range(recorder_->operand(inputs[input.same_as], {}))) {
      throw not_the_same(inner, i);
    }
  }
  std::vector<rp_value> seen(inputs.begin(), inputs.end());
  std::vector<BufferRef> flattened;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = inner.inputs[i];
    if (input.rank != kAnyRank || from_handle(inputs[i].as.buffer)->rank() == 1) continue;
    Buffer& buffer = *from_handle(inputs[i].as.buffer);
    if (buffer.is_strided() && inner.slots[input.value.slot].written) {
      fail(RP_ERROR_ARGUMENT, input.name, " is written as one axis, so it must be contiguous");
    }
    seen[i] =
        input.same_as != kNone
            ? seen[input.same_as]
            : value_of(*flattened.emplace_back(view(buffer, rp_size_constant(0), width(buffer))));
  }
  std::vector<BufferRef> results = reissue(*this, inner, seen, label);
  for (size_t i = 0; i < results.size(); ++i) outputs[i] = to_handle(results[i].detach());
}

// Arguments that do not fit are left for the replay to refuse.
void Stream::check_writes(const Recording& recording, std::span<const rp_value> inputs,
                          rp_buffer* const* into) const {
  for (size_t i = 0; i < std::min(inputs.size(), recording.inputs.size()); ++i) {
    const Operand& input = recording.inputs[i].value;
    if (input.is_buffer() && recording.slots[input.slot].written &&
        inputs[i].kind == RP_KIND_BUFFER && inputs[i].as.buffer != nullptr) {
      Reservations::check_write(*from_handle(inputs[i].as.buffer), *queue_);
    }
  }
  for (size_t i = 0; into != nullptr && i < recording.outputs.size(); ++i) {
    if (into[i] != nullptr) Reservations::check_write(*from_handle(into[i]), *queue_);
  }
}

void Stream::replay_strided(const Recording& recording, Replayer& replayer,
                            std::span<const rp_value> inputs, rp_buffer* const* into,
                            rp_buffer** outputs) {
  check_packing_is_unseen(recording, inputs);
  replayer.check(executor_, inputs, into);
  PackedInputs packed(*this, recording, replayer.plan(), inputs);
  try {
    replayer.run(executor_, packed.inputs(), into, outputs);
  } catch (const Error& error) {
    // The ops before the one that failed have taken effect.
    if (error.status() == RP_ERROR_DATA) packed.unpack();
    throw;
  }
  const std::span results(outputs, recording.outputs.size());
  absl::Cleanup release_results = [&] {
    for (rp_buffer* result : results) from_handle(result)->release();
  };
  packed.unpack();
  packed.restore_views(results);
  std::move(release_results).Cancel();
}

void Stream::replay_with_copies(const Frozen& frozen, Context* context,
                                std::span<const rp_value> inputs, rp_buffer* const* into,
                                rp_buffer** outputs) {
  if (into != nullptr && into == outputs) {
    fail(RP_ERROR_ARGUMENT, "outputs and into must be different arrays");
  }
  const std::string label = std::exchange(label_, {});
  std::optional<Frozen::Lease> lease;
  if (context == nullptr) context = &*lease.emplace(frozen, shard_.number());
  const Replayer* replayer = nullptr;
  if (is_recording()) {
    replay_nested(frozen, *context, inputs, label, outputs);
  } else {
    check_direct({});
    if (Reservations::any()) check_writes(frozen.recording(), inputs, into);
    Replayer& used = frozen.replayer(*context, executor_);
    has_strided(inputs) ? replay_strided(frozen.recording(), used, inputs, into, outputs)
                        : used.run(executor_, inputs, into, outputs);
    replayer = &used;
  }

  const Recording& recording = frozen.recording();
  const std::span results(outputs, recording.outputs.size());
  absl::Cleanup release_results = [&] {
    for (rp_buffer* result : results) from_handle(result)->release();
  };
  for (size_t i = 0; into != nullptr && i < results.size(); ++i) {
    if (into[i] == nullptr || (replayer != nullptr && replayer->writes_directly(i, into))) continue;
    const bool may_be_wider = recording.sizes[recording.outputs[i].value.size].stage > 0;
    BufferRef copy = copy_into(*from_handle(into[i]), *from_handle(results[i]), may_be_wider);
    from_handle(std::exchange(results[i], to_handle(copy.detach())))->release();
  }
  std::move(release_results).Cancel();
}

}  // namespace reprise
