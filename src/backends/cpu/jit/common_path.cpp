#include "backends/cpu/jit/common_path.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/IR/ProfDataUtils.h>

namespace reprise::cpu {
namespace {

using llvm::Value;

// Of a branch's two weights.
constexpr uint64_t kLeastLikelyOdds = 100;

// Calls go through a function that saves the registers which an ordinary one may overwrite.
void preserve_registers_around(llvm::Function& callee) {
  const llvm::SmallVector<llvm::User*> users(callee.users());
  llvm::Function* saver =
      llvm::Function::Create(callee.getFunctionType(), llvm::Function::InternalLinkage,
                             callee.getName() + "_saving", callee.getParent());
  saver->setCallingConv(llvm::CallingConv::PreserveMost);
  saver->setDoesNotThrow();
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(callee.getContext(), "", saver));
  const llvm::SmallVector<Value*> arguments(llvm::make_pointer_range(saver->args()));
  builder.CreateRet(builder.CreateCall(&callee, arguments));
  for (llvm::User* user : users) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(user);
    if (call == nullptr || call->getCalledOperand() != &callee) continue;
    call->setCalledFunction(saver);
    call->setCallingConv(llvm::CallingConv::PreserveMost);
    call->setTailCall(false);
  }
}

// A comparison and its branch are one instruction to the processor, and its flag as a value two.
void split_if_likely(llvm::BranchInst& branch) {
  namespace match = llvm::PatternMatch;
  uint64_t weights[2] = {};
  if (!branch.isConditional() || branch.getSuccessor(0) == branch.getSuccessor(1) ||
      !llvm::extractBranchWeights(branch, weights[0], weights[1]))
    return;
  const unsigned rare = weights[0] < weights[1] ? 0 : 1;
  if (weights[1 - rare] < kLeastLikelyOdds * weights[rare]) return;

  llvm::BasicBlock* const block = branch.getParent();
  Value* whole = branch.getCondition();
  match::match(whole, match::m_OneUse(match::m_Freeze(match::m_Value(whole))));
  Value* a = nullptr;
  Value* b = nullptr;
  const bool has_parts =
      rare == 1 ? match::match(whole, match::m_LogicalAnd(match::m_Value(a), match::m_Value(b)))
                : match::match(whole, match::m_LogicalOr(match::m_Value(a), match::m_Value(b)));
  if (!has_parts || !whole->hasOneUse() ||
      llvm::cast<llvm::Instruction>(whole)->getParent() != block)
    return;

  llvm::BasicBlock* const second = block->splitBasicBlock(&branch);
  block->getTerminator()->eraseFromParent();
  auto* const first = llvm::cast<llvm::BranchInst>(branch.clone());
  first->insertInto(block, block->end());
  first->setSuccessor(1 - rare, second);
  for (llvm::PHINode& phi : branch.getSuccessor(rare)->phis())
    phi.addIncoming(phi.getIncomingValueForBlock(second), block);

  auto* const old = llvm::cast<llvm::Instruction>(branch.getCondition());
  first->setCondition(a);
  branch.setCondition(b);
  if (old != whole) old->eraseFromParent();
  llvm::cast<llvm::Instruction>(whole)->eraseFromParent();
  for (llvm::BranchInst* part : {first, &branch}) {
    // The code generator joins only a comparison in the branch's own block with it.
    auto* const test = llvm::dyn_cast<llvm::Instruction>(part->getCondition());
    if (llvm::isa_and_nonnull<llvm::CmpInst, llvm::SelectInst, llvm::BinaryOperator>(test) &&
        test->hasOneUse() && test->getParent() == block)
      test->moveBefore(part);
    if (!llvm::isa<llvm::FreezeInst>(part->getCondition()))
      part->setCondition(llvm::IRBuilder<>(part).CreateFreeze(part->getCondition()));
    split_if_likely(*part);
  }
}

}  // namespace

void shorten_common_path(llvm::Module& module) {
  if (llvm::Function* raise = module.getFunction("rp_raise")) preserve_registers_around(*raise);
  for (llvm::Function& function : module) {
    for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function))) {
      if (auto* branch = llvm::dyn_cast<llvm::BranchInst>(block->getTerminator()))
        split_if_likely(*branch);
    }
  }
}

}  // namespace reprise::cpu
