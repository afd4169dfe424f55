#include "backends/cpu/jit/dummy_element.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Value;

// The operand that says where an instruction writes, or null.
llvm::Use* written_address(Instruction& instruction) {
  if (llvm::isa<llvm::StoreInst>(instruction)) return &instruction.getOperandUse(1);
  if (llvm::isa<llvm::MemIntrinsic, llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction)) {
    return &instruction.getOperandUse(0);
  }
  return nullptr;
}

// What an access gives when memory holds zeros.
Value* result_on_zeros(Instruction& access) {
  Value* zero = llvm::Constant::getNullValue(access.getType());
  auto* exchange = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&access);
  if (exchange == nullptr) return zero;
  llvm::IRBuilder<> builder(&access);
  return builder.CreateInsertValue(zero, builder.CreateIsNull(exchange->getCompareOperand()), 1);
}

void access_only_if(Value* good, Instruction& access) {
  Value* otherwise = access.getType()->isVoidTy() ? nullptr : result_on_zeros(access);
  llvm::BasicBlock* before = access.getParent();
  Instruction* branch = llvm::SplitBlockAndInsertIfThen(good, &access, false);
  llvm::BasicBlock* after = access.getParent();
  access.moveBefore(branch);
  if (otherwise == nullptr) return;
  llvm::PHINode* value = llvm::PHINode::Create(access.getType(), 2, "", after->begin());
  access.replaceAllUsesWith(value);
  value->addIncoming(&access, branch->getParent());
  value->addIncoming(otherwise, before);
}

// Nearly every use is a load or store right through the choice between an element and the dummy.
void bypass_choice(llvm::SelectInst& choice, const Value& dummy) {
  const bool inverted = choice.getTrueValue() == &dummy;
  for (llvm::Use& use : llvm::make_early_inc_range(choice.uses())) {
    auto& access = *llvm::cast<Instruction>(use.getUser());
    if (!llvm::isa<llvm::LoadInst>(access) && written_address(access) != &use) continue;
    Value* good = choice.getCondition();
    if (inverted) good = llvm::IRBuilder<>(&access).CreateNot(good);
    use.set(choice.getOperand(inverted ? 2 : 1));
    access_only_if(good, access);
  }
}

// The addresses that may be within the dummy.
struct Reach {
  llvm::SetVector<const Value*> addresses;
  // One of them went into memory, an integer or another function, so any address may be.
  bool has_escaped = false;
};

Reach reach_of(const Value& dummy) {
  Reach reach;
  reach.addresses.insert(&dummy);
  for (size_t i = 0; i < reach.addresses.size(); ++i) {
    for (const llvm::Use& use : reach.addresses[i]->uses()) {
      llvm::User* user = use.getUser();
      if (llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst, llvm::GEPOperator>(user)) {
        reach.addresses.insert(user);
      } else if (!llvm::isa<llvm::LoadInst, llvm::ICmpInst>(user)) {
        auto* instruction = llvm::dyn_cast<Instruction>(user);
        reach.has_escaped |= instruction == nullptr || written_address(*instruction) != &use;
      }
    }
  }
  return reach;
}

// Tests the base of the address, which an inner loop seldom changes.
void guard_write(Instruction& write, llvm::GlobalVariable& dummy) {
  Value* base = llvm::getUnderlyingObject(written_address(write)->get());
  if (llvm::isa<llvm::AllocaInst>(base)) return;
  if (base == &dummy && write.use_empty()) {
    write.eraseFromParent();
    return;
  }
  llvm::IRBuilder<> builder(&write);
  Value* offset = builder.CreatePtrDiff(builder.getInt8Ty(), base, &dummy);
  Value* size = builder.getInt64(dummy.getValueType()->getArrayNumElements());
  access_only_if(builder.CreateICmpUGE(offset, size), write);
}

}  // namespace

void choose_members(llvm::Module& module) {
  llvm::GlobalVariable* dummy = module.getNamedGlobal("rp_dummy");
  if (dummy == nullptr) return;
  llvm::SetVector<llvm::User*> choices(dummy->user_begin(), dummy->user_end());
  for (size_t i = 0; i < choices.size(); ++i) {
    auto* choice = llvm::dyn_cast<llvm::SelectInst>(choices[i]);
    if (choice == nullptr) continue;
    const unsigned element = choice->getTrueValue() == dummy ? 2 : 1;
    for (llvm::User* user : llvm::make_early_inc_range(choice->users())) {
      auto* member = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
      if (member == nullptr || member->getType() != choice->getType()) continue;
      Instruction* narrowed = choice->clone();
      narrowed->insertAfter(member);
      member->replaceAllUsesWith(narrowed);
      member->setOperand(0, choice->getOperand(element));
      narrowed->setOperand(element, member);
      choices.insert(narrowed);
    }
  }
}

void bypass_dummy(llvm::Module& module) {
  llvm::GlobalVariable* dummy = module.getNamedGlobal("rp_dummy");
  if (dummy == nullptr) return;
  dummy->removeDeadConstantUsers();
  const std::vector<llvm::User*> users(dummy->user_begin(), dummy->user_end());
  for (llvm::User* user : users) {
    if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(user)) bypass_choice(*choice, *dummy);
  }

  const Reach reach = reach_of(*dummy);
  std::vector<Instruction*> writes;
  for (llvm::Function& function : module) {
    for (Instruction& instruction : llvm::instructions(function)) {
      const llvm::Use* address = written_address(instruction);
      if (address != nullptr && (reach.has_escaped || reach.addresses.contains(address->get()))) {
        writes.push_back(&instruction);
      }
    }
  }
  for (Instruction* write : writes) guard_write(*write, *dummy);
}

}  // namespace reprise::cpu
