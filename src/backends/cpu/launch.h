// Runs a pipeline over its width, on one thread or on all.
#pragma once

#include "backends/cpu/cpu_compiler.h"
#include "backends/cpu/shaped_launch.h"

namespace reprise::cpu {

// Work that takes less than this is not worth waking a worker for.
inline constexpr float kParallelNanoseconds = 15'000;

// A step's pipeline or foreign kernel, bound to its code. Each method returns the lowest fault,
// and returns early once the call is cancelled.
class BoundPipeline {
 public:
  BoundPipeline(const Program& program, const Step& step, const CpuCode& code);

  Entry entry() const { return lone_entry(code_.first); }
  const Arg* ports() const { return ports_; }
  // Up to this width, one call of entry() is all that run() does.
  int64_t plain_width() const;
  // Nor does it if the launch is shaped, unless it is flat in this frame.
  bool is_shaped() const { return shaped_.has_value(); }
  bool is_flat(const int64_t* frame) const { return !shaped_ || shaped_->is_flat(frame); }
  float nanoseconds(int64_t width) const {
    return element_nanoseconds(code_.form_for(width)) * float(width);
  }

  KernelFault run(const int64_t* frame) const;
  // For a step that reduces what the pipeline produces.
  KernelFault reduce(const int64_t* frame) const;

 private:
  // Of a foreign kernel.
  struct Output {
    Arg cells;
    Type type;
    // The code writes all of it.
    bool is_covered;
  };

  // For a launch on one thread.
  Entry lone_entry(const KernelForm& form) const {
    return needs_locks_ ? form.shared_entry : form.entry;
  }
  void zero_outputs(const int64_t* frame) const;
  float element_nanoseconds(const KernelForm& form) const {
    return std::max(form.nanoseconds, memory_nanoseconds_);
  }
  bool threads_pay(float each_nanoseconds) const;
  float run_timed(const KernelForm& form, const int64_t* frame, int64_t begin, int64_t end,
                  KernelFault& fault) const;
  int64_t try_both_forms(const int64_t* frame, int64_t width, KernelFault& fault) const;
  KernelFault run_range(Entry entry, const int64_t* frame, int64_t begin, int64_t end,
                        void* tile = nullptr) const;
  KernelFault run_parallel(const KernelForm& form, const int64_t* frame, int64_t begin,
                           int64_t end) const;

  const Step& step_;
  const CpuCode& code_;
  const Arg* ports_;
  // For each element.
  float memory_nanoseconds_ = 0;
  // Its atomics may meet those of another stream.
  bool needs_locks_;
  // What atomic updates add to an element's time when threads share a launch.
  float sharing_nanoseconds_;
  int64_t serial_width_;
  int64_t slice_width_;
  bool is_open_ended_;
  std::vector<Output> outputs_;
  std::optional<ShapedLaunch> shaped_;
};

}  // namespace reprise::cpu
