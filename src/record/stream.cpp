#include "record/stream.h"

#include "graph/limits.h"

namespace reprise {
namespace {

constexpr const char* kBufferAdvice =
    "pass the buffer to an op, or return it and read it afterwards";

constexpr const char* kEventAdvice = "do so before or after the recording and each of its replays";

// By default most of a device's memory stays free for other libraries, however many streams it has.
Pool::Limits pool_limits(const rp_stream_options& options, const Device& device) {
  if (options.pool_bytes == 0) return {device.memory_bytes() / 8, device.memory_bytes() / 4};
  return {static_cast<int64_t>(std::min<uint64_t>(options.pool_bytes, INT64_MAX)), 0};
}

// Only a copy between contiguous buffers is a memmove by itself.
bool copies_within_strided(const OpKind& op, const Arguments& args) {
  const auto is_buffer = [](const Argument& arg) { return arg.value.kind == RP_KIND_BUFFER; };
  if (!std::holds_alternative<Copy>(op) || args.size() != 2 ||
      !std::ranges::all_of(args, is_buffer))
    return false;
  Buffer& out = args[Copy::kOut].buffer();
  Buffer& in = args[Copy::kIn].buffer();
  return out.is_strided() != in.is_strided() && !are_apart(out, in);
}

}  // namespace

Stream::Stream(Device& device, const rp_stream_options& options)
    : queue_(device.open_queue(options)),
      pool_(Pool::open(device, queue_, pool_limits(options, device))),
      executor_{device, *queue_, *pool_} {}

Stream::~Stream() { queue_->close(); }

void Stream::set_label(std::string label) {
  limits::check_name(label);
  label_ = std::move(label);
}

ValueId Stream::record(Action action, const Arguments& args, const std::string& label) {
  return is_recording() ? recorder_->add(std::move(action), args, label) : kAbsentValue;
}

void Stream::check_direct(std::span<const Argument> args) const {
  if (traced_depth_ > 0 && pauses_ == 0) [[unlikely]] {
    fail(RP_ERROR_STATE,
         "the recording was dropped inside a loop or a branch, whose body must return");
  }
  for (const Argument& arg : args) {
    if (arg.value.kind == RP_KIND_SIZE || arg.value.kind == RP_KIND_SCALAR)
      require_value(arg.value.as.size);
  }
}

Results Stream::issue(const OpKind& op, const Arguments& args) {
  const std::string label = std::exchange(label_, {});
  if (is_tracing()) return trace(op, args, label);
  ValueId id = kAbsentValue;
  if (is_recording()) {
    id = recorder_->add(op, args, label);
  } else {
    check_direct(args);
  }
  Results results = run(op, args, label);
  for (size_t i = 0; is_recording() && i < results.size(); ++i) recorder_->track(*results[i], id++);
  return results;
}

Results Stream::run(const OpKind& op, const Arguments& args, const std::string& label) {
  if (copies_within_strided(op, args)) [[unlikely]] {
    const Arguments aside = {{{.kind = RP_KIND_NEW}}, args[Copy::kIn]};
    const BufferRef source = plans_.run(executor_, op, aside, label, nullptr)[0];
    const Arguments back = {args[Copy::kOut], {value_of(*source), args[Copy::kIn].name}};
    return plans_.run(executor_, op, back, label, nullptr);
  }
  if (!is_recording()) return plans_.run(executor_, op, args, label, nullptr);
  const auto renamed_args = [&] { return recorder_->renamed(args); };
  const DirectPlans::Recorded recorded{recorder_->last_op(), renamed_args};
  return recorder_->plans().run(executor_, op, args, label, &recorded);
}

void Stream::upload(Buffer& out, const void* data, int64_t width) {
  const int64_t bytes = checked_bytes(out.type(), width);
  if (!is_tracing() && out.width() != width) {
    fail(RP_ERROR_GUARD, "the destination has width ", out.width(),
         " but is to be written with width ", width);
  }
  const auto* begin = static_cast<const char*>(data);
  issue(Upload{std::make_shared<const std::string>(begin, begin + bytes)},
        {{value_of(out), "the destination"}});
}

BufferRef Stream::create(Type type, rp_size width) {
  if (is_tracing()) return trace(Create{type}, {{rp_value_size(width), "the width"}})[0];
  const ValueId id = record(Create{type}, {{rp_value_size(width), "the width"}});
  require_value(width);
  BufferRef buffer = pool_->create(type, width.bits_);
  if (is_recording()) recorder_->track(*buffer, id);
  return buffer;
}

void Stream::read(Buffer& buffer, void* data, int64_t width) {
  refuse_while_recording("read a buffer on the host", kBufferAdvice);
  check_device(buffer);
  if (queue_->is_capturing()) {
    fail(RP_ERROR_STATE,
         "cannot read a buffer while the stream is being captured into a CUDA graph");
  }
  if (buffer.width() != width) {
    fail(RP_ERROR_GUARD, "the buffer has width ", buffer.width(), " but is read with width ",
         width);
  }
  queue_->read(data, *packed(buffer));
}

void* Stream::address(Buffer& buffer) {
  refuse_while_recording("take a buffer's address", kBufferAdvice);
  buffer.device().expose(buffer);
  return buffer.data();
}

std::unique_ptr<Event> Stream::record_event(bool is_timed) {
  refuse_while_recording("record an event", kEventAdvice);
  return queue_->record_event(is_timed);
}

void Stream::follow(const Event& event) {
  refuse_while_recording("wait for an event", kEventAdvice);
  queue_->follow(event);
}

void Stream::check_device(const Buffer& buffer) const {
  if (&buffer.device() == &executor_.device) return;
  fail(RP_ERROR_ARGUMENT, "the buffer is on ", buffer.device().name(), " but the stream is on ",
       executor_.device.name());
}

void Stream::refuse_while_recording(const char* what, const char* advice) const {
  if (!is_recording()) return;
  fail(RP_ERROR_STATE, "cannot ", what, " while recording, as a replay could not repeat what is ",
       "done with it; ", advice);
}

}  // namespace reprise
