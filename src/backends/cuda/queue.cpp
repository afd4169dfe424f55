#include "backends/cuda/queue.h"

#include <chrono>

#include <absl/cleanup/cleanup.h>
#include <nvtx3/nvToolsExt.h>

namespace reprise::cuda {
namespace {

// Of the device's memory, so that most of it stays free for other libraries.
constexpr int64_t kPoolShare = 8;

CUdeviceptr device_address(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

void check_native(CUstream stream, const Gpu& gpu) {
  if (stream == CU_STREAM_PER_THREAD) {
    fail(RP_ERROR_ARGUMENT, "CU_STREAM_PER_THREAD is not one stream, so it cannot be wrapped");
  }
  CUcontext context = nullptr;
  RP_CUDA(cuStreamGetCtx, stream, &context);
  if (context != gpu.context()) {
    fail(RP_ERROR_ARGUMENT,
         "the native stream is not in the primary context of cuda:", gpu.ordinal());
  }
}

}  // namespace

struct CudaQueue::State final : RunState {
  std::shared_ptr<Graph> graph;
  // The context's latest run. A run on another stream must follow it, as they share scratch.
  std::shared_ptr<Completion> latest;
  const CudaQueue* latest_queue = nullptr;
};

CudaQueue::CudaQueue(Gpu& gpu, const rp_stream_options& options)
    : gpu_(gpu),
      own_stream_(gpu.context()),
      stream_(static_cast<CUstream>(options.native)),
      plain_launches_(options.plain_launches),
      frame_(gpu) {
  const Scope scope(gpu.context());
  if (stream_ != nullptr) {
    check_native(stream_, gpu);
  } else {
    RP_CUDA(cuStreamCreate, own_stream_.out(), CU_STREAM_NON_BLOCKING);
    stream_ = own_stream_.get();
  }
}

int64_t CudaQueue::default_pool_bytes() const { return gpu_.memory_bytes() / kPoolShare; }

// Asking about the legacy stream fails while a blocking stream is capturing.
bool CudaQueue::is_capturing() const noexcept {
  if (own_stream_.get() != nullptr) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver().cuStreamIsCapturing(stream_, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void CudaQueue::refuse_capture() const {
  if (is_capturing()) {
    fail(RP_ERROR_STATE, "the native stream is being captured into another CUDA graph");
  }
}

std::byte* CudaQueue::allocate(int64_t bytes) {
  const Scope scope(gpu_.context());
  CUdeviceptr memory = 0;
  const CUresult result = driver().cuMemAlloc(&memory, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  check(result, "cuMemAlloc");
  return reinterpret_cast<std::byte*>(memory);
}

// cuMemFree usually waits for the whole device, but does not promise to.
void CudaQueue::deallocate(std::byte* memory, int64_t) noexcept {
  const Scope scope(gpu_.context(), std::nothrow);
  const std::lock_guard lock(mutex_);
  if (is_open_ && is_capturing()) return parked_.push_back(device_address(memory));
  if (is_open_) drain(stream_);
  driver().cuMemFree(device_address(memory));
  free_parked();
}

void CudaQueue::free_parked() noexcept {
  for (const CUdeviceptr memory : parked_) driver().cuMemFree(memory);
  parked_.clear();
}

void CudaQueue::retire_oldest(Tickets& finished) {
  const Ticket& ticket = queued_.front();
  if (const std::optional<Fault> fault = ticket.completion->fault(); fault && !fault_) {
    fault_ = ticket.schedule->program().error(*fault);
  }
  finished.splice(finished.end(), queued_, queued_.begin());
}

void CudaQueue::release(Tickets& tickets) noexcept {
  for (Ticket& ticket : tickets) {
    ticket.completion.reset();
    ticket.graph.reset();
    ticket.schedule.reset();
    ticket.buffers.clear();
  }
  spare_.splice(spare_.begin(), tickets);
}

void CudaQueue::reclaim() {
  Tickets finished;
  const absl::Cleanup let_go = [&] { release(finished); };
  const Scope scope(gpu_.context());
  refuse_capture();
  RP_CUDA(cuStreamSynchronize, stream_);
  while (!queued_.empty()) retire_oldest(finished);
  const std::lock_guard lock(mutex_);
  free_parked();
}

void CudaQueue::wait() {
  reclaim();
  if (fault_) throw Error(*std::exchange(fault_, std::nullopt));
}

void CudaQueue::close() noexcept {
  {
    const Scope scope(gpu_.context(), std::nothrow);
    const std::lock_guard lock(mutex_);
    if (!is_capturing()) {
      drain(stream_);
    } else if (!queued_.empty()) {
      driver().cuEventSynchronize(queued_.back().completion->event());
    }
    free_parked();
    own_stream_.reset();
    is_open_ = false;
  }
  frame_.reset();
  queued_.clear();
}

void CudaQueue::read(void* host, const std::byte* device, int64_t bytes) {
  if (bytes == 0) return;
  const Scope scope(gpu_.context());
  refuse_capture();
  RP_CUDA(cuMemcpyDtoHAsync, host, device_address(device), bytes, stream_);
  RP_CUDA(cuStreamSynchronize, stream_);
}

void CudaQueue::write(std::byte* device, const void* host, int64_t bytes) {
  if (bytes == 0) return;
  const Scope scope(gpu_.context());
  refuse_capture();
  RP_CUDA(cuMemcpyHtoDAsync, device_address(device), host, bytes, stream_);
  RP_CUDA(cuStreamSynchronize, stream_);
}

void CudaQueue::follow_earlier_run(const State& state) {
  if (state.latest == nullptr || state.latest_queue == this) return;
  RP_CUDA(cuStreamWaitEvent, stream_, state.latest->event(), CU_EVENT_WAIT_DEFAULT);
}

Binding CudaQueue::bind(const Schedule& schedule, const int64_t* frame, const int64_t* report) {
  if (!schedule.reports()) return {0, frame, schedule.report_cell()};
  if (!frame_->fits(schedule)) {
    if (frame_->address() != 0) RP_CUDA(cuStreamSynchronize, stream_);
    frame_->resize(schedule);
  }
  frame_->stage(schedule, 0, frame, report);
  frame_->visit_loads(0, schedule.fault_cell() + 1,
                      [&](const auto& call) { launch(call, stream_); });
  return {frame_->address(), frame, schedule.report_cell()};
}

bool CudaQueue::catch_up(const Schedule& schedule, int64_t* frame) {
  const auto* cells = reinterpret_cast<const std::byte*>(frame_->address());
  constexpr int64_t kWord = sizeof(int64_t);
  u64 key = 0;
  read(&key, cells + schedule.fault_cell() * kWord, kWord);
  if (key == kNoFaultKey) read(frame, cells, schedule.report_cell() * kWord);
  return key == kNoFaultKey;
}

void CudaQueue::launch_steps(const Schedule& schedule, int64_t* frame, const int64_t* report,
                             StepWrapper around) {
  const std::vector<Step>& steps = schedule.program().steps;
  const Binding binding = bind(schedule, frame, report);
  const auto launch_step = [&](uint32_t step) {
    schedule.visit_step(step, binding, scratch_, [&](const auto& call) { launch(call, stream_); });
  };
  for (uint32_t step = 0; step < steps.size(); ++step) {
    if (schedule.waits_before(step) && !catch_up(schedule, frame)) break;
    around(step, [&] {
      const auto foreign = schedule.foreign_calls().find(step);
      if (foreign != schedule.foreign_calls().end()) {
        foreign->second.check(frame);
        if (foreign->second.is_empty(frame)) return;
      }
      const Upload* upload = schedule.lone_upload();
      if (upload == nullptr || upload->bytes->empty()) return launch_step(step);
      RP_CUDA(cuMemcpyHtoDAsync, frame[steps[0].args[Upload::kOut].value], upload->bytes->data(),
              upload->bytes->size(), stream_);
    });
  }
  launch_step(steps.size());
}

void CudaQueue::issue(const Run& run, Ticket& ticket) {
  const Schedule& schedule = *ticket.schedule;
  const int64_t* report = ticket.completion->report();
  State* state = nullptr;
  if (run.state != nullptr) {
    if (*run.state == nullptr) *run.state = std::make_unique<State>();
    state = static_cast<State*>(run.state->get());
    follow_earlier_run(*state);
  }

  if (state != nullptr && !plain_launches_ && schedule.fits_graph()) {
    if (state->graph == nullptr) {
      state->graph = std::make_shared<Graph>(gpu_, ticket.schedule, run.frame);
    }
    ticket.graph = state->graph;
    ticket.graph->launch(stream_, run.frame, report);
  } else {
    launch_steps(schedule, run.frame, report, [](uint32_t, auto launch_step) { launch_step(); });
  }
  RP_CUDA(cuEventRecord, ticket.completion->event(), stream_);
  if (state == nullptr) return;
  state->latest = ticket.completion;
  state->latest_queue = this;
}

std::shared_ptr<LateSizes> CudaQueue::run(const Run& run) {
  auto schedule = std::static_pointer_cast<const Schedule>(run.executable);
  if (schedule->program().steps.empty()) return nullptr;
  for (const auto& [step, call] : schedule->foreign_calls()) {
    if (schedule->waits_before(step)) break;
    call.check(run.frame);
  }
  const bool exports_late = schedule->reports() && !schedule->program().exports.empty();

  // The new run's ticket comes first, and stays here only if the run fails.
  Tickets finished;
  const absl::Cleanup let_go = [&] { release(finished); };
  if (spare_.empty()) spare_.emplace_back();
  finished.splice(finished.end(), spare_, spare_.begin());
  Ticket& ticket = finished.front();

  const Scope scope(gpu_.context());
  refuse_capture();
  while (!queued_.empty()) {
    const CUresult result = driver().cuEventQuery(queued_.front().completion->event());
    if (result == CUDA_ERROR_NOT_READY) break;
    check(result, "cuEventQuery");
    retire_oldest(finished);
  }

  ticket.completion = gpu_.completions().make(schedule->report_words());
  ticket.schedule = std::move(schedule);
  for (Buffer* buffer : run.foreign) ticket.buffers.push_back(BufferRef::share(*buffer));
  try {
    issue(run, ticket);
  } catch (...) {
    drain(stream_);
    throw;
  }
  queued_.splice(queued_.end(), finished, finished.begin());
  return exports_late ? ticket.completion : nullptr;
}

void CudaQueue::run_timed(const Run& run, std::span<TimedStep> steps) {
  const auto& schedule = static_cast<const Schedule&>(*run.executable);
  reclaim();
  const Scope scope(gpu_.context());
  if (run.state != nullptr && *run.state != nullptr) {
    follow_earlier_run(static_cast<const State&>(**run.state));
  }
  const std::shared_ptr<Completion> completion = gpu_.completions().make(schedule.report_words());
  // The first is the origin. Then each step has two.
  std::vector<OwnedEvent> events;
  while (events.size() < 2 * steps.size() + 1) {
    RP_CUDA(cuEventCreate, events.emplace_back(gpu_.context()).out(), CU_EVENT_DEFAULT);
  }

  const absl::Cleanup finish = [&] { drain(stream_); };
  RP_CUDA(cuEventRecord, events[0].get(), stream_);
  RP_CUDA(cuEventSynchronize, events[0].get());
  const std::chrono::nanoseconds origin = std::chrono::steady_clock::now().time_since_epoch();
  launch_steps(schedule, run.frame, completion->report(), [&](uint32_t step, auto launch_step) {
    nvtxRangePushA(steps[step].label);
    const absl::Cleanup end_range = [] { nvtxRangePop(); };
    RP_CUDA(cuEventRecord, events[2 * step + 1].get(), stream_);
    launch_step();
    RP_CUDA(cuEventRecord, events[2 * step + 2].get(), stream_);
  });
  RP_CUDA(cuStreamSynchronize, stream_);
  if (const std::optional<Fault> fault = completion->fault()) {
    throw schedule.program().error(*fault);
  }
  if (schedule.reports()) catch_up(schedule, run.frame);

  const auto time_of = [&](size_t event) {
    float milliseconds = 0;
    RP_CUDA(cuEventElapsedTime, &milliseconds, events[0].get(), events[event].get());
    return origin.count() + static_cast<int64_t>(milliseconds * 1e6);
  };
  for (size_t step = 0; step < steps.size(); ++step) {
    steps[step].begin = time_of(2 * step + 1);
    steps[step].end = time_of(2 * step + 2);
  }
}

}  // namespace reprise::cuda
