// A program as kernel launches, which a graph and a stream both take in the same form.
#pragma once

#include <set>

#include "backends/cuda/foreign.h"
#include "backends/cuda/lowering.h"

namespace reprise::cuda {

CUDA_KERNEL_NODE_PARAMS make_call(const Function& function, int64_t blocks, void** parameters);

// Where a run's kernels find their cells.
struct Binding {
  // The device's frame, or 0 to pass the cells by value.
  CUdeviceptr frame;
  // The host's frame, of which the first `known_cells` hold for every run that the calls serve.
  const int64_t* values;
  Cell known_cells;
};

class Schedule final : public Executable {
 public:
  // Needs a Scope.
  Schedule(Gpu& gpu, std::shared_ptr<const Program> program,
           std::vector<std::shared_ptr<const Code>> code);

  const Program& program() const { return *program_; }

  // A program that only uploads has no launches: the driver copies its bytes.
  const Upload* lone_upload() const;

  // By step.
  const std::map<uint32_t, ForeignCall>& foreign_calls() const { return foreign_calls_; }
  // A foreign kernel can neither read a count nor stop for a fault, so after a step that may give
  // one, the host has to look first.
  bool waits_before(uint32_t step) const { return waits_.contains(step); }
  bool fits_graph() const { return waits_.empty() && lone_upload() == nullptr; }

  // A program that counts or can fault needs a frame on the device, and ends in a report.
  bool reports() const { return reports_; }
  size_t report_words() const {
    return reports_ ? ReportWord::kExports + program_->exports.size() : 0;
  }

  // On the device the program's cells are followed by the report's address and by Header::fault.
  Cell report_cell() const { return static_cast<Cell>(program_->initial_frame.size()); }
  Cell fault_cell() const { return report_cell() + 1; }
  size_t frame_words() const { return fault_cell() + 1 + 2 * program_->steps.size(); }

  // The report counts as one more step. `scratch` only saves allocations.
  void visit_step(uint32_t step, const Binding& binding, std::vector<i64>& scratch,
                  CallVisitor visit) const;

 private:
  // Returns each step's address in `uploads_`.
  std::vector<CUdeviceptr> place_uploads(CUcontext context);

  std::shared_ptr<const Program> program_;
  std::vector<std::shared_ptr<const Code>> code_;
  CUdeviceptr spares_;
  OwnedMemory uploads_;
  std::vector<std::vector<KernelLaunch>> launches_;
  std::map<uint32_t, ForeignCall> foreign_calls_;
  std::set<uint32_t> waits_;
  uint32_t first_faulting_step_ = kNone;
  bool reports_ = false;
};

}  // namespace reprise::cuda
