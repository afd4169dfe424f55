// The form of a kernel whose elements run in the lanes of vectors.
#pragma once

#include <memory>

#include "backends/cpu/jit/passes.h"

namespace reprise::cpu {

class LaneForm {
 public:
  // Takes a module whose rp_body is simplified, and looks at what lanes would make of it.
  LaneForm(std::unique_ptr<llvm::Module> module, Passes& passes, const Host& host);

  // If not, only remark() may be called.
  bool is_possible() const { return lanes_ != 0; }
  // What stands in the way, or else what costs most.
  const std::string& remark() const { return remark_; }

  // How many elements run at once.
  unsigned lanes() const { return lanes_ * interleave_; }
  // Of a register, for each lane.
  unsigned lane_bits() const { return std::max(host_.vector_bits, 128U) / lanes_; }
  bool has_loops() const { return has_loops_; }
  // Whether one of them has no constant number of trips.
  bool has_open_loops() const { return has_open_loops_; }
  // Guesses: for one element, and over the time without lanes.
  float weight() const { return weight_; }
  float ratio() const { return ratio_; }

  // Gives the module, with the loop in its rp_entry.
  std::unique_ptr<llvm::Module> build() &&;

 private:
  void finish_scalar_code(llvm::Function& body);
  llvm::Function& widen(llvm::Function& body, unsigned lanes, bool is_masked);

  std::unique_ptr<llvm::Module> module_;
  Passes& passes_;
  const Host& host_;
  llvm::Function& body_;
  // For runs, and their length if they have any limit.
  llvm::Function* run_body_ = nullptr;
  llvm::Function* run_length_ = nullptr;
  unsigned lanes_ = 0;
  unsigned interleave_ = 1;
  bool has_loops_ = false;
  bool has_open_loops_ = false;
  float weight_ = 0;
  float ratio_ = 0;
  std::string remark_;
};

}  // namespace reprise::cpu
