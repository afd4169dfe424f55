// A program as kernel launches, which a graph and a stream both take in the same form.
#pragma once

#include <map>

#include "backends/cuda/call_step.h"
#include "backends/cuda/foreign.h"
#include "backends/cuda/lowering.h"

namespace reprise::cuda {

CUDA_KERNEL_NODE_PARAMS make_call(const Function& function, int64_t blocks, void** parameters);

// The blocks that have work at the widths or bounds in `frame`. 0 if the launch can be left out.
unsigned blocks_for(const KernelLaunch& launch, const int64_t* frame);

// The steps that no other follows.
Numbers last_steps(const Program& program);

// Where a run's kernels find their cells.
struct Binding {
  // The device's frame, or 0 to pass the cells by value from the host's.
  CUdeviceptr frame;
  const int64_t* values;
  // The run may start with a fault, which it inherits from one of its sources.
  bool inherits = false;
};

class Schedule final : public Executable {
 public:
  // Needs a Scope.
  Schedule(Device& device, Gpu& gpu, std::shared_ptr<const Program> program,
           std::vector<std::shared_ptr<const Code>> code);

  const Program& program() const { return *program_; }
  // A program that only uploads has no launches: the driver copies its bytes.
  const Upload* lone_upload() const;
  // Either needs a frame on the device, and a report.
  bool counts() const { return counts_; }
  bool can_fault() const { return first_faulting_step_ != kNone; }
  // As Program::error.
  Error error(const Fault& fault, absl::FunctionRef<int64_t(uint32_t)> exported) const;

  // By step.
  const std::map<uint32_t, ForeignCall>& foreign_calls() const { return foreign_calls_; }
  const ForeignCall* foreign_call(uint32_t step) const;
  // Whether one of Reprise's own steps makes a count or can fault.
  bool decides(uint32_t step) const { return decides_[step]; }
  // A foreign kernel can neither read a count nor stop for a fault. So unless the device steers it,
  // the host has to look first.
  bool waits_before(uint32_t step, bool inherits) const;
  bool needs_waits(bool inherits) const;

  // By step.
  const std::map<uint32_t, CallStep>& calls() const { return calls_; }
  const CallStep* call(uint32_t step) const;
  // Why a graph cannot have its calls, with the title of one. Empty if it can.
  const std::string& why_uncaptured() const { return why_uncaptured_; }
  bool needs_gates(bool inherits) const { return needs_gates_[inherits ? 1 : 0]; }
  bool needs_conditionals(bool inherits) const {
    return !program_->flows.empty() || needs_gates(inherits);
  }

  // On the device the program's cells are followed by the report's address and by Header::fault.
  Cell report_cell() const { return static_cast<Cell>(program_->initial_frame.size()); }
  Cell fault_cell() const { return report_cell() + 1; }
  size_t frame_words() const {
    return fault_cell() + 1 + 2 * size_t{device_step(launches_.size())};
  }

  // The report counts as one more step.
  Header header(uint32_t step, const Binding& binding) const;
  // Empty for a foreign kernel and for a call.
  const std::vector<KernelLaunch>& launches(uint32_t step) const { return launches_[step]; }
  // `scratch` only saves allocations.
  void visit(uint32_t step, const KernelLaunch& launch, const Binding& binding, unsigned blocks,
             std::vector<i64>& scratch, CallVisitor visit) const;

 private:
  // Returns each step's address in `uploads_`.
  std::vector<CUdeviceptr> place_uploads(const PrimaryContext& context);
  void add_call(Device& device, Gpu& gpu, uint32_t step, CallStep::Gate gate, const char* lateness);

  std::shared_ptr<const Program> program_;
  std::vector<std::shared_ptr<const Code>> code_;
  CUdeviceptr dummies_;
  OwnedMemory uploads_;
  std::vector<std::vector<KernelLaunch>> launches_;
  std::map<uint32_t, ForeignCall> foreign_calls_;
  std::map<uint32_t, CallStep> calls_;
  std::string why_uncaptured_;
  // Without and with sources.
  std::array<bool, 2> needs_gates_{};
  std::vector<bool> decides_;
  // The foreign steps that are the first after a step that decides.
  std::vector<uint32_t> waits_;
  // Those of foreign kernels' grids, which are numbered after the program's.
  std::vector<Failure> failures_;
  uint32_t first_faulting_step_ = kNone;
  bool counts_ = false;
};

}  // namespace reprise::cuda
