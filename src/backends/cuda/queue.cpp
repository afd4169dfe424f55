#include "backends/cuda/queue.h"

#include <absl/cleanup/cleanup.h>

#include "backends/cuda/context_graphs.h"
#include "backends/cuda/event.h"
#include "backends/cuda/ordering.h"
#include "backends/cuda/timing.h"

namespace reprise::cuda {
namespace {

template <class... Parts>
[[noreturn]] void refuse_in_capture(const Parts&... parts) {
  fail(RP_ERROR_STATE, "the stream is being captured into a CUDA graph, ", parts...);
}

}  // namespace

// A Scope, after whose end the call lets go of the runs that it found to be over.
class CudaQueue::Call {
 public:
  // A caller who has the native stream uses CUDA too, and so may have reset the device.
  explicit Call(CudaQueue& queue, bool is_hot = false)
      : moves_{queue.mover_},
        sweep_(queue.backlog_),
        scope_(queue.gpu_.context(), !is_hot || queue.stream_->is_shared()) {}

  // It has waited for the stream, so it may also wait for the results that have to move.
  void note_wait() { moves_.waits = true; }

  Captures::Entries entries;

 private:
  struct Moves {
    ~Moves() { mover.retire(waits); }
    Mover& mover;
    bool waits = false;
  };

  Moves moves_;
  Backlog::Sweep sweep_;
  Scope scope_;
};

CudaQueue::CudaQueue(Gpu& gpu, Captures& captures, Backlogs& backlogs, Mover& mover,
                     const rp_stream_options& options)
    : gpu_(gpu),
      captures_(captures),
      backlogs_(backlogs),
      mover_(mover),
      stream_(std::make_shared<NativeStream>(gpu.context(), static_cast<CUstream>(options.native))),
      plain_launches_(options.plain_launches),
      memory_(*stream_),
      launcher_(gpu),
      backlog_(backlogs) {}

std::byte* CudaQueue::allocate(int64_t bytes) {
  const Scope scope(gpu_.context());
  return StreamMemory::allocate(bytes);
}

void CudaQueue::deallocate(std::byte* memory, int64_t) noexcept {
  if (const Scope scope(gpu_.context(), std::nothrow); scope) memory_.free(memory);
}

void* CudaQueue::native() {
  stream_->share();
  return stream_->get();
}

bool CudaQueue::is_capturing() const {
  if (!stream_->is_shared()) return false;
  const Scope scope(gpu_.context());
  return stream_->capture().has_value();
}

void CudaQueue::refuse_capture(const char* what) const {
  if (stream_->capture()) refuse_in_capture("so it cannot be ", what);
}

void CudaQueue::synchronize(Call& call) {
  await(stream_->get());
  call.note_wait();
  backlog_.retire_all();
  captures_.collect(call.entries);
  memory_.free_parked();
}

void CudaQueue::reclaim() {
  std::vector<BufferRef> buffers;
  Call call(*this);
  if (!stream_->capture()) synchronize(call);
  backlogs_.take_buffers(buffers);
}

void CudaQueue::wait(uint64_t since) {
  Call call(*this);
  refuse_capture("waited for");
  synchronize(call);
  std::vector<std::shared_ptr<LateError>> errors = backlog_.unsettled_errors(since);
  if (since == kAllRuns) captures_.add_errors(*stream_, errors);
  const absl::Cleanup publish_settling = [&] {
    if (!errors.empty()) captures_.publish_settling();
  };
  LateError::settle(errors);
}

void CudaQueue::close() noexcept {
  if (const Scope scope(gpu_.context(), std::nothrow); scope) {
    try {
      if (!stream_->try_drain()) backlog_.wait_for_latest();
      backlog_.retire_all();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The runs are abandoned below.
    }
    memory_.free_parked();
  }
  backlog_.finish_late_memory();
  mover_.retire(/*waits=*/true);
  stream_->close();
  launcher_.reset();
  backlog_.clear();
}

// In a capture these two are for constants, which are no part of the graph.
void CudaQueue::read(void* host, Buffer& buffer) {
  Call call(*this);
  const bool is_captured = stream_->capture().has_value();
  if (!is_captured) synchronize(call);
  const Use use{&buffer, Effect::kRead};
  wait_for_uses({&use, 1});
  const CUdeviceptr from = device_address(buffer.data());
  if (!is_captured) return stream_->read(host, from, buffer.bytes());
  NativeStream(gpu_.context(), nullptr).read(host, from, buffer.bytes());
}

void CudaQueue::write(Buffer& buffer, const void* host) {
  const Call call(*this);
  const CUdeviceptr to = device_address(buffer.data());
  if (!stream_->capture()) {
    if (buffer.width() > 0) await(stream_->get());
    return stream_->write(to, host, buffer.bytes());
  }
  backlog_.wait_for_latest();
  NativeStream(gpu_.context(), nullptr).write(to, host, buffer.bytes());
}

std::unique_ptr<Event> CudaQueue::record_event(bool is_timed) {
  const Scope scope(gpu_.context());
  return std::make_unique<CudaEvent>(gpu_.context(), stream_, is_timed);
}

// The CPU's events are done as soon as they exist.
void CudaQueue::follow(const Event& event) {
  if (event.native() == nullptr) return;
  const Scope scope(gpu_.context());
  static_cast<const CudaEvent&>(event).order_before(*stream_);
}

void CudaQueue::fill(Ticket& ticket, const Run& run, CaptureId capture) {
  ticket.schedule = std::static_pointer_cast<const Schedule>(run.executable);
  ticket.sources = follow_uses(stream_->get(), capture, run.uses);
  ticket.completion =
      gpu_.completions().make({stream_, capture, ticket.schedule.get(), ticket.sources});
  for (const Use& use : run.uses) {
    // No log has the use of a constant, so another stream could overwrite it once it is reused.
    const bool is_logged = use.effect != Effect::kNone;
    if (capture || !use.is_own || !is_logged)
      ticket.buffers.push_back(BufferRef::share(*use.buffer));
    const bool is_callers = use.buffer->memory_pool() == nullptr;
    if (is_callers && use.effect > Effect::kRead) ticket.completion->is_exposed = true;
  }
}

void CudaQueue::publish(const Run& run, const Ticket& ticket) {
  RP_CUDA(cuEventRecord, ticket.completion->event(), stream_->get());
  for (const Use& use : run.uses) MemoryLog::add(use, ticket.completion);
}

// All refusals come before the graph is touched.
void CudaQueue::join_capture(const Run& run, CaptureId capture, Call& call) {
  if (run.needs_exports) {
    refuse_in_capture(
        "which cannot give an output whose width depends on data; record the ops that ",
        "use it too, or return the data and its count in buffers of fixed widths");
  }
  const auto& schedule = static_cast<const Schedule&>(*run.executable);
  if (!schedule.why_uncaptured().empty()) {
    refuse_in_capture("which cannot have ", schedule.why_uncaptured());
  }
  if (!schedule.program().flows.empty()) {
    refuse_in_capture(
        "and a loop or a branch needs a conditional node, which would restrict that graph");
  }
  Captures::Entry& entry = call.entries.emplace_back(captures_, gpu_);
  Ticket& ticket = entry.ticket;
  fill(ticket, run, capture);
  for (const Source& source : ticket.sources) {
    if (source.run->is_finished()) source.report_error();
  }
  if (ticket.schedule->needs_waits(!ticket.sources.empty())) {
    refuse_in_capture(
        "and a foreign kernel that follows a run-time count, mkperm, an i32 sum or a checked ",
        "kernel needs a device-updatable node, which would restrict that graph");
  }
  if (schedule.needs_gates(!ticket.sources.empty())) {
    refuse_in_capture(
        "and a call that follows mkperm, an i32 sum, a checked kernel or other work that can ",
        "fail needs a conditional node, which would restrict that graph");
  }
  captures_.attach(call.entries, stream_->get());
  launch_captured(entry, run.frame);
  publish(run, ticket);
}

Issued CudaQueue::run(const Run& run) {
  const auto& schedule = static_cast<const Schedule&>(*run.executable);
  if (schedule.program().steps.empty()) return {};
  for (const auto& [step, foreign] : schedule.foreign_calls())
    foreign.check(run.frame, /*has_counts=*/false);

  Call call(*this, /*is_hot=*/true);
  if (const CaptureId capture = stream_->capture()) {
    join_capture(run, capture, call);
    return {.is_captured = true};
  }
  Ticket& ticket = backlog_.begin();
  backlog_.retire_finished();
  captures_.collect(call.entries);
  fill(ticket, run, std::nullopt);
  try {
    if (run.state != nullptr && !plain_launches_) {
      if (*run.state == nullptr) *run.state = std::make_unique<ContextGraphs>();
      static_cast<ContextGraphs&>(**run.state).choose(gpu_, run.frame, ticket);
    }
    if (ticket.graph != nullptr) {
      ticket.graph->launch(run.frame, ticket.completion);
    } else {
      launcher_->launch(schedule, run.frame, *ticket.completion, ticket.returned,
                        [](uint32_t, auto launch) { launch(); });
    }
    publish(run, ticket);
  } catch (...) {
    drain(stream_->get());
    throw;
  }
  backlog_.commit();
  return {schedule.counts() ? ticket.completion : nullptr};
}

// The run is over when this returns, so its error is thrown here, as on the CPU.
void CudaQueue::run_timed(const Run& run, StepObserver& observer) {
  Call call(*this);
  refuse_capture("profiled");
  synchronize(call);
  wait_for_uses(run.uses);
  Ticket& ticket = backlog_.begin();
  ticket.schedule = std::static_pointer_cast<const Schedule>(run.executable);
  ticket.completion = gpu_.completions().make({stream_, std::nullopt, ticket.schedule.get()});
  time_steps(gpu_, *launcher_, *ticket.schedule, run.frame, *ticket.completion, ticket.returned,
             observer);
  for (const Use& use : run.uses) MemoryLog::add(use, nullptr);
}

}  // namespace reprise::cuda
