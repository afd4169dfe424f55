// Finds how values and paths differ between the lanes of a vector.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/jit/lanes/strides.h"
#include "backends/cpu/jit/lanes/structure.h"

namespace reprise::cpu {

// Of a value, among the lanes that compute it.
struct Shape {
  bool is_varying = false;
  // Otherwise it has this stride: always, or only if a *guard* holds for the vector at hand.
  int64_t stride = 0;
  bool is_guarded = false;

  bool is_uniform() const { return *this == Shape(); }
  bool operator==(const Shape&) const = default;
};

// A call of this gives the number of the lane.
inline constexpr const char* kLaneNumber = "rp_lane";
bool is_lane_number(const llvm::Value& value);

// A call that gives the highest of an unsigned number among the lanes that run.
llvm::Value* call_highest_of_lanes(llvm::IRBuilderBase& builder, llvm::Value* number);
bool is_highest_of_lanes(const llvm::Value& value);

// The function's first parameter counts the elements, and the rest are the same for all.
class Variance {
 public:
  Variance(llvm::Function& function, const Structure& structure);

  Shape operator[](const llvm::Value* value) const { return shapes_.lookup(value); }
  // Only some of the lanes that run the block's parent may run it.
  bool is_split(unsigned block) const { return paths_[block].is_split; }
  // Lanes may reach it by different edges, or on different trips.
  bool is_join(unsigned block) const { return paths_[block].is_join; }
  // Lanes may leave that header's loop on different trips.
  bool is_divergent(unsigned header) const { return paths_[header].is_divergent; }

 private:
  struct Paths {
    bool is_split = false;
    bool is_join = false;
    bool is_divergent = false;
    bool has_varying_branch = false;
  };

  bool revise(unsigned block);
  Shape shape_of(llvm::Instruction& instruction) const;
  Shape shape_of(llvm::PHINode& phi, unsigned block) const;
  void part_lanes(unsigned branch);

  const Structure& structure_;
  llvm::DenseMap<const llvm::Value*, Shape> shapes_;
  std::vector<Paths> paths_;
};

}  // namespace reprise::cpu
