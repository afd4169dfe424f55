// Loads and stores for a whole vector. A lane that does not run touches no buffer.
#pragma once

#include "backends/cpu/jit/lanes/access_groups.h"
#include "backends/cpu/jit/lanes/wide_values.h"

namespace reprise::cpu {

class Accesses {
 public:
  Accesses(LaneBuilder& builder, WideValues& values, const Variance& variance,
           const AccessGroups& groups)
      : builder_(builder), values_(values), variance_(variance), groups_(groups) {}

  // The access is plain, and some operand is not uniform.
  void widen(llvm::Instruction& access, const Mask& mask);

 private:
  // For each slot of a group of loads, the variable that gets its vector.
  using Results = llvm::SmallVector<llvm::AllocaInst*, 4>;

  bool can_mask(const llvm::Instruction& access) const;
  void widen_group(const AccessGroup& group, const Mask& mask);
  void move_together(const AccessGroup& group, llvm::Value* bits, const Results& results);
  void move_apart(const AccessGroup& group, const Mask& mask, const Results& results);
  // At `offset` bytes from `address`. A load gives its vector.
  llvm::Value* move_scattered(llvm::Instruction& access, llvm::Value* address, int64_t offset,
                              const Mask& mask);
  llvm::Value* addresses(llvm::Value* address, int64_t offset, bool is_near);

  LaneBuilder& builder_;
  WideValues& values_;
  const Variance& variance_;
  const AccessGroups& groups_;
};

}  // namespace reprise::cpu
