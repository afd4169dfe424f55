// Runs calls directly, and also records them between start() and stop(). Each call is recorded
// before it runs, so one that breaks a recording rule writes nothing.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "record/recorder.h"
#include "record/shard_number.h"
#include "replay/frozen.h"

namespace reprise {

// Arguments are well formed: no null buffer, and no unknown kind or type.
class alignas(64) Stream {
 public:
  Stream(Device& device, const rp_stream_options& options);
  ~Stream();

  const Executor& executor() const { return executor_; }
  void set_label(std::string label);

  // Returns the buffers that the op made.
  Results issue(const OpKind& op, const Arguments& args);
  void upload(Buffer& out, const void* data, int64_t width);

  // Sizes and scalars: stream_sizes.cpp.
  rp_size width(Buffer& buffer);
  // All arithmetic on sizes and scalars.
  rp_value compute(const Arithmetic& arithmetic, std::span<const rp_value> operands);
  // A guard that the caller reads or branches on cannot take a run-time count.
  void guard(Guard guard, const rp_value& a, const rp_value& b);
  rp_size size_from_element(Buffer& buffer, rp_size index, rp_size bound);

  // Buffers.
  BufferRef create(Type type, rp_size width);
  void read(Buffer& buffer, void* data, int64_t width);
  void* address(Buffer& buffer);

  // Views and axes: stream_views.cpp.
  BufferRef view(Buffer& buffer, rp_size offset, rp_size width);
  BufferRef rearrange(const Rearrange& change, Buffer& buffer, std::span<const rp_size> sizes);
  // Writes a size for each axis.
  void measure(Buffer& buffer, Measure what, rp_size* sizes);
  // The buffer if it is contiguous, or else a copy that no recording sees.
  BufferRef packed(Buffer& buffer);

  std::unique_ptr<Event> record_event(bool is_timed);
  void follow(const Event& event);

  // Loops and branches: stream_control.cpp.
  OwnedValues loop(const LoopCall& call);
  OwnedValues branch(const OwnedValue& condition, Body on_true, Body on_false);
  // Whether a call is being made from inside a body.
  bool is_in_body() const { return depth_ > 0; }

  // Recording: stream_freeze.cpp.
  bool is_recording() const { return recorder_ != nullptr && pauses_ == 0; }
  void start(std::span<rp_input> inputs);
  void add_input(rp_input& input, bool is_shared);
  void constant(Buffer& buffer);
  // Another recording's, whose bytes this one shares however often it is given.
  BufferRef constant(const Constant& constant);
  void pause();
  void resume();
  void abort() noexcept;
  // Forgets the label, and drops the recording in progress unless paused. stop() reports why.
  void fail_call(rp_status status, const char* message) noexcept;
  // Call abort() afterwards, whether or not it succeeded.
  std::shared_ptr<const Frozen> stop(std::span<const rp_output> outputs,
                                     const rp_freeze_options& options);

  std::shared_ptr<const Frozen> bind(const Frozen& frozen, std::span<const rp_input> values);

  // As rp_freeze_replay. `context` and `into` may be null.
  void replay(const Frozen& frozen, Context* context, std::span<const rp_value> inputs,
              rp_buffer* const* into, rp_buffer** outputs) {
    if (is_recording() || into != nullptr || traced_depth_ > 0 || has_strided(inputs))
        [[unlikely]] {
      return replay_with_copies(frozen, context, inputs, into, outputs);
    }
    label_.clear();
    if (Reservations::any()) [[unlikely]] {
      check_writes(frozen.recording(), inputs, nullptr);
    }
    if (context != nullptr) {
      return frozen.replayer(*context, executor_).run(executor_, inputs, nullptr, outputs);
    }
    const Frozen::Lease lease(frozen, shard_.number());
    frozen.replayer(*lease, executor_).run(executor_, inputs, nullptr, outputs);
  }

 private:
  static bool has_strided(std::span<const rp_value> inputs) {
    return std::ranges::any_of(inputs, [](const rp_value& input) {
      return input.kind == RP_KIND_BUFFER && input.as.buffer != nullptr &&
             from_handle(input.as.buffer)->is_strided();
    });
  }
  void replay_strided(const Recording& recording, Replayer& replayer,
                      std::span<const rp_value> inputs, rp_buffer* const* into,
                      rp_buffer** outputs);
  void replay_with_copies(const Frozen& frozen, Context* context, std::span<const rp_value> inputs,
                          rp_buffer* const* into, rp_buffer** outputs);
  void replay_nested(const Frozen& frozen, Context& context, std::span<const rp_value> inputs,
                     const std::string& label, rp_buffer** outputs);
  void check_writes(const Recording& recording, std::span<const rp_value> inputs,
                    rp_buffer* const* into) const;
  std::shared_ptr<const Frozen> prepare(Recording recording, uint32_t disabled_passes);
  Constant contents(Buffer& buffer);
  BufferRef copy_into(Buffer& out, Buffer& result, bool may_be_wider);
  // Whether calls are being recorded into a body, and so do not run.
  bool is_tracing() const { return traced_depth_ > 0 && is_recording(); }
  // Records such a call, and returns the buffers that stand in for its results.
  Results trace(Action action, Arguments args, const std::string& label = {});
  // For the values from `first` on.
  OwnedValues stand_ins(ValueId first);
  // `trace_region` returns the region's first result.
  OwnedValues in_region(absl::FunctionRef<OwnedValues()> on_host,
                        absl::FunctionRef<ValueId()> trace_region);
  OwnedValues call_body(Body body, const OwnedValues& state);
  OwnedValues run_traced(ValueId first);
  // For a call that is about to run.
  void check_direct(std::span<const Argument> args) const;

  // Runs an op. If recording, it is the one that was added last.
  Results run(const OpKind& op, const Arguments& args, const std::string& label);
  // Adds a statement if recording, and returns its first result.
  ValueId record(Action action, const Arguments& args, const std::string& label = {});
  rp_size derived(int64_t bits, ValueId id) const;
  void drop(rp_status status, const char* message) noexcept;
  void check_device(const Buffer& buffer) const;
  void refuse_while_recording(const char* what, const char* advice) const;

  const std::shared_ptr<Queue> queue_;
  const Pool::Owner pool_;
  const Executor executor_;
  const ShardNumber shard_;
  DirectPlans plans_;
  std::unique_ptr<Recorder> recorder_;
  // The queue's position when the recording started.
  uint64_t started_at_ = 0;
  int64_t pauses_ = 0;
  // The loops and branches that calls are inside of, and how many of those are being traced.
  size_t depth_ = 0;
  size_t traced_depth_ = 0;
  // Why the last recording was dropped.
  rp_status dropped_ = RP_OK;
  std::string dropped_message_;
  std::string label_;
};

// The direct forms of arithmetic and guards, which need no stream.
rp_value compute_now(const Arithmetic& arithmetic, std::span<const rp_value> operands);
void require_now(SizeOp guard, int64_t a, int64_t b, const std::string& label);

}  // namespace reprise
