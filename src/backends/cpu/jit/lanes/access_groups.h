// Finds the loads or stores that together fill consecutive memory, as those of a vec3f's parts do.
#pragma once

#include <llvm/Analysis/ScalarEvolution.h>

#include "backends/cpu/jit/lanes/variance.h"

namespace reprise::cpu {

struct AccessGroup {
  // The first load or the last store. The whole group happens there.
  llvm::Instruction* leader;
  // One for each slot of the stride, by address, with null for a gap. All are of one size.
  llvm::SmallVector<llvm::Instruction*, 4> members;
  // Each lane comes before the last one in memory. There is then one member.
  bool is_reversed = false;

  unsigned slot_of_leader() const { return llvm::find(members, leader) - members.begin(); }
  bool has_gaps() const { return llvm::is_contained(members, nullptr); }
};

// Neither atomic nor volatile, and of a type that lies in a vector as it does in an array.
bool is_plain_access(const llvm::Instruction& instruction);
unsigned bytes_of_access(const llvm::Instruction& access);

class AccessGroups {
 public:
  AccessGroups(llvm::Function& function, const Variance& variance,
               llvm::ScalarEvolution& evolution);

  // Null for an access whose lanes are scattered, or share one address.
  const AccessGroup* find(const llvm::Instruction& access) const;

 private:
  // `accesses` start with a plain one, and go away from it in the direction that its members move
  // from.
  void gather_members(llvm::ArrayRef<llvm::Instruction*> accesses, int64_t stride,
                      llvm::ScalarEvolution& evolution);

  std::vector<AccessGroup> groups_;
  llvm::DenseMap<const llvm::Instruction*, size_t> places_;
};

}  // namespace reprise::cpu
