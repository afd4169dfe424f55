// Builds code that works on all the lanes of a vector.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/jit/host.h"

namespace reprise::cpu {

// The lanes that run. What the others hold is garbage, or poison.
struct Mask {
  // A vector of i1, or null for all.
  llvm::Value* bits = nullptr;
  // There may be none.
  bool may_be_empty = false;
  // The others have no element at all.
  bool is_outermost = true;
};

class LaneBuilder : public llvm::IRBuilder<> {
 public:
  using Action = llvm::function_ref<void()>;

  // Starts the function's first block.
  LaneBuilder(llvm::Function& function, unsigned lanes, const Host& host);

  llvm::FixedVectorType* wide(llvm::Type* type) const;
  llvm::Value* splat(llvm::Value* value) { return CreateVectorSplat(lanes, value); }
  // 0, stride, 2 * stride and so on.
  llvm::Constant* steps(llvm::Type* type, int64_t stride) const;

  llvm::Value* bits_of(const Mask& mask);
  // Those of the mask for which the vector of i1 is true.
  llvm::Value* among(const Mask& mask, llvm::Value* condition);
  llvm::Value* any(llvm::Value* bits) { return CreateIsNotNull(as_integer(bits)); }
  llvm::Value* all(llvm::Value* bits) { return CreateIsNull(CreateNot(as_integer(bits))); }
  // The mask is not empty.
  llvm::Value* last_lane(const Mask& mask);

  // Into the second-level cache. It is only a hint, so any address will do.
  void prefetch(llvm::Value* address);

  // It is promoted to a register later.
  llvm::AllocaInst* variable(llvm::Type* type);
  llvm::Value* read(llvm::AllocaInst* variable) {
    return CreateLoad(variable->getAllocatedType(), variable);
  }

  llvm::BasicBlock* new_block();
  void only_if(llvm::Value* condition, Action action);
  void either(llvm::Value* likely, Action action, Action otherwise);
  // Loops over the lanes that run, from the first. Returns the vector of the action's results, or
  // null if their type is void.
  llvm::Value* lane_by_lane(const Mask& mask, llvm::Type* type,
                            llvm::function_ref<llvm::Value*(llvm::Value* lane)> action);

  const unsigned lanes;
  const Host& host;

 private:
  llvm::Value* as_integer(llvm::Value* bits) { return CreateBitCast(bits, getIntNTy(lanes)); }

  llvm::Function& function_;
};

}  // namespace reprise::cpu
