// Runs a schedule as plain launches. The host waits at each branch.
#pragma once

#include "backends/cuda/device_frame.h"

namespace reprise::cuda {

// Its runs take turns with one frame, so they are all on one stream. Its methods need a Scope, and
// it must outlive its launches.
class Launcher {
 public:
  // Is given each step's number and a function that launches it. The report counts as one more
  // step.
  using StepWrapper = absl::FunctionRef<void(uint32_t, absl::FunctionRef<void()>)>;

  explicit Launcher(Gpu& gpu) : gpu_(gpu), frame_(gpu), captured_bytes_(gpu.context()) {}

  void launch(const Schedule& schedule, int64_t* frame, const Completion& run,
              ReturnedMemory& returned, StepWrapper around);
  // Waits, copies the device's frame to `frame`, and returns whether no step has faulted.
  bool catch_up(const Schedule& schedule, int64_t* frame, const NativeStream& stream);

 private:
  Binding bind(const Schedule& schedule, const int64_t* frame, const Completion& run);
  uint32_t next_step(const Schedule& schedule, uint32_t step, int64_t* frame,
                     const Completion& run);
  void launch_foreign(const Schedule& schedule, uint32_t step, const Binding& binding,
                      CUstream stream);
  void upload(CUdeviceptr to, const std::string& bytes, const Completion& run);

  Gpu& gpu_;
  const ModuleOwner module_owner_;
  DeviceFrame frame_;
  OwnedMemory captured_bytes_;
  std::vector<i64> scratch_;
  std::vector<int64_t> bounds_;
};

}  // namespace reprise::cuda
