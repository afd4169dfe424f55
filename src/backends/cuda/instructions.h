// The launches that compute cells of the frame on the device.
#pragma once

#include <optional>
#include <vector>

#include "backends/cuda/device/instructions_abi.h"
#include "backends/cuda/lowering.h"

namespace reprise::cuda {

class InstructionList {
 public:
  explicit InstructionList(const Program& program) : program_(program) {}

  void add(const Instruction& instruction) { entries_.push_back({instruction}); }
  // All that the step computes. Of the steps in one list, only the last may be a branch.
  void add_step(uint32_t step);
  // Makes it the test of a conditional node that runs unless an earlier step has faulted.
  void add_gate() { condition_ = kOneCell; }

  // Needs a Scope. With a handle, the last launch sets that to the branch's condition.
  std::vector<KernelLaunch> launches(Gpu& gpu,
                                     std::optional<CUgraphConditionalHandle> handle = {}) const;

 private:
  const Program& program_;
  std::vector<InstructionBatch::Entry> entries_;
  Cell condition_ = kZeroCell;
  uint32_t loop_step_ = 0;
};

}  // namespace reprise::cuda
