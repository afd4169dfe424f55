// A program on the CPU: its steps in order, with runs of independent ones side by side if that
// pays.
#pragma once

#include <optional>
#include <vector>

#include "backends/bound_call.h"
#include "backends/cpu/flow_code.h"
#include "backends/cpu/launch.h"

namespace reprise::cpu {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Device& device, std::shared_ptr<const Program> program,
                std::vector<std::shared_ptr<const Code>> code);

  // Throws the fault of the first step that has one, or stops if the call is cancelled.
  void run(int64_t* frame, const Cancellation& cancellation) const;
  void run_timed(int64_t* frame, StepObserver& observer) const;

 private:
  // All that a small launch needs, kept dense.
  struct Task {
    Entry entry = nullptr;
    const Arg* ports = nullptr;
    // Up to this width the task is one call of `entry`, whatever follows it. Otherwise -1.
    int64_t plain_width = -1;
    Cell width = 0;
    // This step and those before `wave_end` do not depend on each other.
    uint32_t wave_end : 29 = 0;
    uint32_t is_call : 1 = 0;
    uint32_t is_shaped : 1 = 0;
    uint32_t is_control : 1 = 0;
  };

  void find_waves();
  bool is_flat(size_t step, const int64_t* frame) const {
    const std::optional<BoundPipeline>& pipeline = pipelines_[step];
    return pipeline && pipeline->is_flat(frame);
  }
  float nanoseconds(size_t step, const int64_t* frame) const;
  void check(const std::optional<Fault>& fault, const int64_t* frame,
             const Cancellation& cancellation) const;
  size_t run_wave(size_t first, int64_t* frame, const Cancellation& cancellation) const;
  // `run_call(step)` runs a call.
  void run_tasks(int64_t* frame, const Cancellation& cancellation, auto run_call) const;
  void run_with_calls(int64_t* frame, const Cancellation& cancellation) const;
  std::optional<Fault> run_step(size_t index, int64_t* frame) const;

  const std::shared_ptr<const Program> program_;
  const std::vector<std::shared_ptr<const Code>> code_;
  const FlowCode flows_{*program_, /*is_stepwise=*/false};
  std::vector<Task> tasks_;
  // For each step.
  std::vector<std::optional<BoundPipeline>> pipelines_;
  // Likewise, unless there is no call.
  std::vector<std::unique_ptr<const BoundCall>> calls_;
};

}  // namespace reprise::cpu
