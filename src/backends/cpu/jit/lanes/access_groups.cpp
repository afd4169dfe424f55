#include "backends/cpu/jit/lanes/access_groups.h"

#include <map>

#include <llvm/Analysis/AliasAnalysis.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>

namespace reprise::cpu {
namespace {

using llvm::Instruction;

// With more, the shuffles cost as much as moving each element.
constexpr int64_t kMostSlots = 16;
constexpr int64_t kMostSlotsWithGaps = 4;
constexpr size_t kFurthestMember = 96;

llvm::Value* address_of(Instruction* access) { return llvm::getLoadStorePointerOperand(access); }

bool may_swap(Instruction* a, Instruction* b) {
  if (!a->mayWriteToMemory() && !b->mayWriteToMemory()) return true;
  if (!is_plain_access(*a) || !is_plain_access(*b)) return false;
  const llvm::Value* first = llvm::getUnderlyingObject(address_of(a));
  const llvm::Value* second = llvm::getUnderlyingObject(address_of(b));
  const auto is_root = [](const llvm::Value* object) {
    return llvm::isa<llvm::Argument>(object) || llvm::isIdentifiedObject(object);
  };
  return first != second && is_root(first) && is_root(second) &&
         (llvm::isIdentifiedFunctionLocal(first) || llvm::isIdentifiedFunctionLocal(second));
}

}  // namespace

bool is_plain_access(const Instruction& instruction) {
  if (!llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) return false;
  const uint64_t bits = instruction.getDataLayout().getTypeSizeInBits(instruction.getAccessType());
  return !instruction.isAtomic() && !instruction.isVolatile() &&
         llvm::is_contained({8U, 16U, 32U, 64U}, bits);
}

unsigned bytes_of_access(const Instruction& access) {
  return access.getDataLayout().getTypeStoreSize(access.getAccessType());
}

AccessGroups::AccessGroups(llvm::Function& function, const Variance& variance,
                           llvm::ScalarEvolution& evolution) {
  for (llvm::BasicBlock& block : function) {
    std::vector<Instruction*> accesses;
    for (Instruction& instruction : block) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call != nullptr ? !call->onlyAccessesInaccessibleMemory()
                          : instruction.mayReadOrWriteMemory()) {
        accesses.push_back(&instruction);
      }
    }
    // Loads move up to the first, and stores down to the last.
    for (const unsigned opcode : {Instruction::Load, Instruction::Store}) {
      for (llvm::ArrayRef rest(accesses); !rest.empty(); rest = rest.drop_front()) {
        Instruction* leader = rest.front();
        if (leader->getOpcode() != opcode || !is_plain_access(*leader) || places_.contains(leader))
          continue;
        const Shape shape = variance[address_of(leader)];
        if (!shape.is_varying)
          gather_members(rest.take_front(kFurthestMember), shape.stride, evolution);
      }
      std::ranges::reverse(accesses);
    }
  }
}

void AccessGroups::gather_members(llvm::ArrayRef<Instruction*> accesses, int64_t stride,
                                  llvm::ScalarEvolution& evolution) {
  Instruction* const leader = accesses.front();
  const int64_t bytes = bytes_of_access(*leader);
  const int64_t slots = stride == -bytes ? 1 : stride / bytes;
  if (stride % bytes != 0 || slots < 1 || slots > kMostSlots) return;

  // By the slot from the leader's.
  std::map<int64_t, Instruction*> found{{0, leader}};
  const auto slot_of = [&](Instruction* other) -> std::optional<int64_t> {
    if (other->getOpcode() != leader->getOpcode() || !is_plain_access(*other) ||
        bytes_of_access(*other) != bytes || places_.contains(other)) {
      return {};
    }
    const auto* distance = llvm::dyn_cast<llvm::SCEVConstant>(evolution.getMinusSCEV(
        evolution.getSCEV(address_of(other)), evolution.getSCEV(address_of(leader))));
    if (distance == nullptr || distance->getAPInt().srem(bytes) != 0) return {};
    const int64_t slot = distance->getAPInt().getSExtValue() / bytes;
    const bool fits = slot > found.rbegin()->first - slots && slot < found.begin()->first + slots;
    return fits && !found.contains(slot) ? std::optional(slot) : std::nullopt;
  };
  std::vector<Instruction*> passed;
  for (Instruction* other : accesses.drop_front()) {
    if (std::ssize(found) == slots) break;
    const std::optional<int64_t> slot = slot_of(other);
    if (slot && llvm::all_of(passed, [&](Instruction* each) { return may_swap(other, each); })) {
      found[*slot] = other;
    } else {
      passed.push_back(other);
    }
  }
  if (std::ssize(found) < slots && slots > kMostSlotsWithGaps) return;

  AccessGroup& group = groups_.emplace_back(AccessGroup{leader, {}, stride < 0});
  group.members.resize(slots);
  for (const auto& [slot, member] : found) {
    group.members[slot - found.begin()->first] = member;
    places_[member] = groups_.size() - 1;
  }
}

const AccessGroup* AccessGroups::find(const Instruction& access) const {
  const auto place = places_.find(&access);
  return place != places_.end() ? &groups_[place->second] : nullptr;
}

}  // namespace reprise::cpu
