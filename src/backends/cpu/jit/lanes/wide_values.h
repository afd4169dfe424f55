// What stands for each value of an element in the function for a whole vector.
#pragma once

#include "backends/cpu/jit/lanes/lane_builder.h"
#include "backends/cpu/jit/lanes/variance.h"

namespace reprise::cpu {

class WideValues {
 public:
  // A value has those that its shape needs, and the rest are null.
  struct Parts {
    // Unless it is varying.
    llvm::Value* base = nullptr;
    // If it is guarded.
    llvm::Value* guard = nullptr;
    // If it is either.
    llvm::Value* vector = nullptr;
  };

  WideValues(LaneBuilder& builder, const Variance& variance)
      : builder_(builder), variance_(variance) {}

  void define(const llvm::Value* value, const Parts& parts) { parts_[value] = parts; }
  llvm::Value* base(llvm::Value* value) const;
  // True if it has none.
  llvm::Value* guard(llvm::Value* value) const;
  llvm::Value* vector(llvm::Value* value);

  // Any instruction but a phi, a branch, or a load or a store that `Accesses` takes.
  void widen(llvm::Instruction& instruction, const Mask& mask);

 private:
  llvm::Value* copy_uniform(llvm::Instruction& instruction);
  llvm::Value* make_guard(llvm::Instruction& instruction);
  llvm::Value* make_vector(llvm::Instruction& instruction, const Mask& mask);
  llvm::Value* divide(llvm::Instruction& division, const Mask& mask);
  llvm::Value* call(llvm::CallInst& call, const Mask& mask);
  llvm::Value* call_intrinsic(llvm::CallInst& call);
  llvm::Value* call_math(llvm::CallInst& call, const Mask& mask);
  llvm::Value* lane_by_lane(llvm::Instruction& instruction, const Mask& mask);

  LaneBuilder& builder_;
  const Variance& variance_;
  llvm::DenseMap<const llvm::Value*, Parts> parts_;
};

}  // namespace reprise::cpu
