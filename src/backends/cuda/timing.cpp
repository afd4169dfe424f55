#include "backends/cuda/timing.h"

#include <chrono>

#include <absl/cleanup/cleanup.h>
#include <nvtx3/nvToolsExt.h>

namespace reprise::cuda {

namespace {

// Times steps until it is asked for them, which waits.
class StepTimer {
 public:
  StepTimer(Gpu& gpu, CUstream stream) : gpu_(gpu), stream_(stream) {
    RP_CUDA(cuEventSynchronize, mark());
    origin_ = std::chrono::steady_clock::now().time_since_epoch();
  }

  void time(uint32_t step, absl::FunctionRef<void()> launch) {
    mark();
    launch();
    mark();
    steps_.push_back(step);
  }

  // The stream is idle.
  void report(StepObserver& observer) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      observer.add(steps_[i], time_of(2 * i + 1), time_of(2 * i + 2));
    }
    steps_.clear();
    used_ = 1;
  }

 private:
  CUevent mark() {
    if (used_ == events_.size()) {
      RP_CUDA(cuEventCreate, events_.emplace_back(gpu_.context()).out(), CU_EVENT_DEFAULT);
    }
    RP_CUDA(cuEventRecord, events_[used_].get(), stream_);
    return events_[used_++].get();
  }

  int64_t time_of(size_t event) const {
    float milliseconds = 0;
    RP_CUDA(cuEventElapsedTime, &milliseconds, events_[0].get(), events_[event].get());
    return origin_.count() + static_cast<int64_t>(milliseconds * 1e6);
  }

  Gpu& gpu_;
  CUstream stream_;
  // The first is the origin. Then each step has two.
  std::vector<OwnedEvent> events_;
  size_t used_ = 0;
  std::vector<uint32_t> steps_;
  std::chrono::nanoseconds origin_{};
};

}  // namespace

void time_steps(Gpu& gpu, Launcher& launcher, const Schedule& schedule, int64_t* frame,
                Completion& run, ReturnedMemory& returned, StepObserver& observer) {
  const NativeStream& stream = run.stream();
  const std::vector<Step>& steps = schedule.program().steps;
  StepTimer timer(gpu, stream.get());
  const absl::Cleanup finish = [&] { drain(stream.get()); };
  const auto report = [&] {
    RP_CUDA(cuStreamSynchronize, stream.get());
    if (schedule.counts()) launcher.catch_up(schedule, frame, stream);
    timer.report(observer);
  };
  launcher.launch(schedule, frame, run, returned, [&](uint32_t step, auto launch_step) {
    if (step == steps.size()) return launch_step();
    // It changes the cells of the steps before it.
    if (steps[step].traits.is_control) report();
    nvtxRangePushA(observer.label(step));
    const absl::Cleanup end_range = [] { nvtxRangePop(); };
    timer.time(step, launch_step);
  });
  report();
  run.finish();
  run.report_error();
}

}  // namespace reprise::cuda
