// Kernels that another compiler made. They cannot read a frame, so their arguments are passed.
#pragma once

#include <array>
#include <vector>

#include "backends/cuda/constants.h"
#include "backends/cuda/device/frame_abi.h"

namespace reprise::cuda {

// Refuses what is neither PTX nor a whole cubin, or shows that a declaration is wrong.
Image foreign_image(const ForeignSource& source);

// Needs a Scope. Checks the function against the image's parameters, and allows it all the dynamic
// shared memory that is left of `shared_limit`.
void admit_foreign(CudaCode& code, const Image& image, int shared_limit);

// A step that launches one.
class ForeignCall {
 public:
  using Grid = std::array<unsigned, 3>;

  ForeignCall(const CudaCode& code, const Program& program, const Step& step);

  // Its Geometry, then its arguments apart from constants.
  const std::vector<Cell>& cells() const { return cells_; }
  // Whether a run-time count decides its grid, or the rest of its geometry.
  bool has_counted_grid() const { return is_counted(Geometry::kGrid, Geometry::kBlock); }
  bool has_counted_block() const { return is_counted(Geometry::kBlock, Geometry::kArguments); }

  // Throws if the device cannot run this geometry. Unless the frame `has_counts`, what they decide
  // is left out.
  void check(const int64_t* frame, bool has_counts) const;
  bool is_empty(const int64_t* frame) const;
  Grid grid(const int64_t* frame) const;
  // The driver refuses an empty grid, so a node that may not run is made with this one.
  Grid least_grid() const { return code_.cluster; }
  // Needs a Scope. Gives `setter` the work that comes before a launch, and returns its function.
  CUfunction prepare(const ModuleOwner& owner, const ConstantSetter& setter) const;
  void visit(CUfunction function, const int64_t* frame, Grid grid, CallVisitor visit) const;

  // For a grid that the device checks, in the order of GridFailure.
  void add_failures(std::vector<Failure>& failures, size_t first_number);
  // All but the node's handle. Adds the arguments that can change to `parameters`.
  SteeredNode steered(uint32_t step, std::vector<SteeredParameter>& parameters) const;

 private:
  bool is_counted(uint32_t first, uint32_t end) const;
  Failure grid_failure(GridFailure kind, uint32_t axis) const;
  GridRule rule(uint32_t axis) const;

  const CudaCode& code_;
  const Program& program_;
  const ForeignKernel& kernel_;
  std::vector<Cell> cells_;
  // Where each argument lies among the function's parameters.
  std::vector<SteeredParameter> places_;
  size_t parameter_bytes_ = 0;
  std::vector<ConstantArgument> constants_;
  uint32_t first_failure_ = 0;
};

}  // namespace reprise::cuda
