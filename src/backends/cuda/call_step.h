// A step that runs a registered function, which enqueues work of its own.
#pragma once

#include <optional>

#include "backends/bound_call.h"
#include "backends/cuda/gpu.h"

namespace reprise::cuda {

// Memory that functions have handed over. It must outlive the work that they enqueued.
class ReturnedMemory {
 public:
  ReturnedMemory() = default;
  ReturnedMemory(const ReturnedMemory&) = delete;
  ~ReturnedMemory() { release(); }

  int64_t bytes() const { return bytes_; }
  void release() noexcept;

 private:
  friend class CallStep;

  const PrimaryContext* context_ = nullptr;
  std::vector<Returned::Hold> holds_;
  int64_t bytes_ = 0;
};

// Immutable and shared.
class CallStep {
 public:
  // A function's work cannot stop for a fault, so something else may have to look first.
  enum class Gate : uint8_t { kNever, kIfInheriting, kAlways };

  // Needs a Scope.
  CallStep(Device& device, Gpu& gpu, const Program& program, uint32_t step, size_t index, Gate gate,
           bool is_late);
  CallStep(const CallStep&) = delete;
  ~CallStep();

  // Among the program's calls.
  size_t index() const { return index_; }
  const std::string& title() const { return bound_->title(); }
  bool runs_each_time() const { return bound_->runs_each_time(); }
  // All that can differ between two runs of the function, or keep it from running.
  const std::vector<Cell>& cells() const { return cells_; }
  bool needs_gate(bool inherits) const {
    return gate_ == Gate::kAlways || (gate_ == Gate::kIfInheriting && inherits);
  }
  // The device sets some of its cells.
  bool is_late() const { return is_late_; }
  // A size in a body around it has failed, so a run that got there would stop.
  bool is_unreachable(const int64_t* frame) const;

  // Needs a Scope. Runs the function on the true values in `frame`, and copies what it returns.
  void enqueue(const int64_t* frame, CUstream stream, bool is_captured, ReturnedMemory& kept) const;

 private:
  void copy(const Returned& returned, CUstream stream) const;

  Gpu& gpu_;
  std::optional<BoundCall> bound_;
  const size_t index_;
  const Gate gate_;
  const bool is_late_;
  std::vector<Cell> cells_;
  std::vector<Cell> deferred_failures_;
};

}  // namespace reprise::cuda
