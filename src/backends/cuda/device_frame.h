// A frame in device memory, and the launches that fill it.
#pragma once

#include "backends/cuda/schedule.h"

namespace reprise::cuda {

// Its methods need a Scope, and it must outlive the work that uses it.
class DeviceFrame {
 public:
  explicit DeviceFrame(Gpu& gpu) : gpu_(gpu), memory_(gpu.context()) {}

  CUdeviceptr address() const { return memory_.get(); }
  bool fits(const Schedule& schedule) const { return schedule.frame_words() <= words_; }
  // Frees the memory it had.
  void resize(const Schedule& schedule);

  // Takes a run's cells from `first` on. Returns whether any differs from the last run's.
  bool stage(const Schedule& schedule, Cell first, const int64_t* frame, const int64_t* report);
  // The launches that carry the staged cells [first, end) to the device, as their parameters.
  void visit_loads(Cell first, Cell end, CallVisitor visit);

 private:
  Gpu& gpu_;
  OwnedMemory memory_;
  size_t words_ = 0;
  std::vector<int64_t> staged_;
  std::vector<Function> loads_;
};

}  // namespace reprise::cuda
