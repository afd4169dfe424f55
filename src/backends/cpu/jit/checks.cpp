#include "backends/cpu/jit/checks.h"

#include <array>

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "backends/kernel_fault.h"

namespace reprise::cpu {
namespace {

using llvm::CallInst;
using llvm::Instruction;
using llvm::Value;

// The arguments of a check. An index and an extent come for each axis, and last a vector form's
// mask.
enum : unsigned { kGood, kSite, kFirstIndex };
constexpr unsigned kMostLanes = 64;
// Of the symbols of all forms.
constexpr const char* kCheckPrefix = "_Z8rp_check";

Value* mask_of(const CallInst& check) { return check.getArgOperand(check.arg_size() - 1); }

llvm::FunctionCallee raise_function(llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  return module.getOrInsertFunction("rp_raise", types.getInt32Ty(), types.getInt32Ty(),
                                    types.getInt64Ty(), types.getInt64Ty());
}

llvm::FunctionCallee check_function(llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  return module.getOrInsertFunction(kCheckPrefix + std::string("assert"), types.getVoidTy(),
                                    types.getInt1Ty(), types.getInt32Ty(), types.getInt64Ty(),
                                    types.getInt64Ty());
}

// Blames the first axis that is bad. `lane` is null for a scalar check.
void raise_for(CallInst& check, Value* lane, llvm::IRBuilder<>& builder) {
  const auto argument = [&](unsigned i) {
    Value* value = check.getArgOperand(i);
    Value* same = lane != nullptr ? llvm::getSplatValue(value) : value;
    return same != nullptr ? same : builder.CreateExtractElement(value, lane);
  };
  Value* first_site = argument(kSite);
  std::array<Value*, 3> blamed{};
  for (unsigned axis = (check.arg_size() - kFirstIndex) / 2; axis-- > 0;) {
    Value* index = argument(kFirstIndex + 2 * axis);
    Value* extent = argument(kFirstIndex + 2 * axis + 1);
    const std::array own = {
        builder.CreateAdd(first_site, builder.getInt32(axis << KernelFault::kLineBits)), index,
        extent};
    Value* is_bad = blamed[0] != nullptr ? builder.CreateICmpUGE(index, extent) : nullptr;
    for (size_t i = 0; i < own.size(); ++i) {
      blamed[i] = is_bad != nullptr ? builder.CreateSelect(is_bad, own[i], blamed[i]) : own[i];
    }
  }
  builder.CreateCall(raise_function(*check.getModule()), blamed)->addFnAttr(llvm::Attribute::Cold);
}

// Moves it, and the arithmetic that only it uses, out of the way of good elements.
void sink_with_operands(Instruction& instruction, Instruction& place) {
  instruction.moveBefore(&place);
  for (Value* operand : instruction.operands()) {
    auto* source = llvm::dyn_cast<Instruction>(operand);
    if (source != nullptr && source->hasOneUse() &&
        llvm::isa<llvm::SelectInst, llvm::BinaryOperator, llvm::CastInst, llvm::CmpInst>(source)) {
      sink_with_operands(*source, instruction);
    }
  }
}

// A branch on the same condition mostly follows, around the access. Then it serves for both.
void expand_scalar(CallInst& check) {
  llvm::MDBuilder weights(check.getContext());
  Value* good = check.getArgOperand(kGood);
  auto* branch = llvm::dyn_cast<llvm::BranchInst>(check.getParent()->getTerminator());
  Instruction* place = nullptr;
  if (branch != nullptr && branch->isConditional() && branch->getCondition() == good &&
      branch->getSuccessor(0) != branch->getSuccessor(1)) {
    branch->setMetadata(llvm::LLVMContext::MD_prof, weights.createLikelyBranchWeights());
    place = &*llvm::SplitEdge(check.getParent(), branch->getSuccessor(1))->getFirstInsertionPt();
  } else {
    place =
        llvm::SplitBlockAndInsertIfElse(good, &check, false, weights.createLikelyBranchWeights());
  }
  sink_with_operands(check, *place);
  llvm::IRBuilder<> builder(place);
  raise_for(check, nullptr, builder);
}

// The consecutive load or store that the check's condition alone masks, or null.
llvm::IntrinsicInst* masked_access(CallInst& check) {
  const auto* running = llvm::dyn_cast<llvm::Constant>(mask_of(check));
  if (running == nullptr || !running->isAllOnesValue()) return nullptr;
  for (Instruction* next = check.getNextNode(); next != nullptr; next = next->getNextNode()) {
    auto* access = llvm::dyn_cast<llvm::IntrinsicInst>(next);
    const llvm::Intrinsic::ID id = access != nullptr ? access->getIntrinsicID() : 0;
    if (id != llvm::Intrinsic::masked_load && id != llvm::Intrinsic::masked_store) continue;
    const unsigned mask = id == llvm::Intrinsic::masked_load ? 2 : 3;
    if (access->getArgOperand(mask) == check.getArgOperand(kGood)) return access;
  }
  return nullptr;
}

// Where all lanes are good the access needs no mask, which more than pays for the test.
void unmask(llvm::IntrinsicInst& access, Instruction& if_bad, Instruction& if_good) {
  const auto alignment = [&](unsigned operand) {
    return llvm::cast<llvm::ConstantInt>(access.getArgOperand(operand))->getAlignValue();
  };
  llvm::BasicBlock* after = access.getParent();
  access.moveBefore(&if_bad);
  llvm::IRBuilder<> builder(&if_good);
  if (access.getType()->isVoidTy()) {
    builder.CreateAlignedStore(access.getArgOperand(0), access.getArgOperand(1), alignment(2));
    return;
  }
  llvm::PHINode* value = llvm::PHINode::Create(access.getType(), 2, "", after->begin());
  access.replaceAllUsesWith(value);
  value->addIncoming(&access, if_bad.getParent());
  value->addIncoming(
      builder.CreateAlignedLoad(access.getType(), access.getArgOperand(0), alignment(1)),
      if_good.getParent());
}

// The access that it masks, mostly. In a later block that would have to work out its mask again.
Instruction* last_use_of_condition(CallInst& check) {
  Instruction* last = &check;
  const auto note = [&](llvm::User* user) {
    auto* use = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (use != nullptr && use->getParent() == check.getParent() && last->comesBefore(use))
      last = use;
  };
  if (llvm::isa<llvm::Constant>(check.getArgOperand(kGood))) return last;
  for (llvm::User* user : check.getArgOperand(kGood)->users()) {
    note(user);
    llvm::for_each(user->users(), note);
  }
  return last;
}

// Loops over the lanes that run and are bad.
void expand_vector(CallInst& check, unsigned lanes, bool has_mask_registers) {
  llvm::IntrinsicInst* access = masked_access(check);
  Instruction* last = has_mask_registers ? last_use_of_condition(check) : &check;
  Instruction* place = access != nullptr ? access : last->getNextNode();
  llvm::IRBuilder<> builder(place);
  const auto running_among = [&](Value* some) {
    return builder.CreateBitCast(builder.CreateLogicalAnd(mask_of(check), some),
                                 builder.getIntNTy(lanes));
  };
  Value* good = check.getArgOperand(kGood);
  // To negate a mask register, the code generator would compare again.
  Value* all =
      has_mask_registers
          ? builder.CreateXor(running_among(good),
                              builder.CreateBitCast(mask_of(check), builder.getIntNTy(lanes)))
          : running_among(builder.CreateNot(good));
  Instruction* if_bad = nullptr;
  Instruction* if_good = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(
      builder.CreateIsNotNull(all), place, &if_bad, &if_good,
      llvm::MDBuilder(check.getContext()).createUnlikelyBranchWeights());
  llvm::BasicBlock* before = if_bad->getParent();
  llvm::BasicBlock* loop = before->splitBasicBlock(if_bad);
  llvm::BasicBlock* after = loop->splitBasicBlock(if_bad);
  loop->getTerminator()->eraseFromParent();
  if (access != nullptr) unmask(*access, *if_bad, *if_good);
  sink_with_operands(check, *before->getTerminator());

  builder.SetInsertPoint(loop);
  llvm::PHINode* pending = builder.CreatePHI(all->getType(), 2);
  Value* lane = builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, pending, builder.getTrue());
  raise_for(check, builder.CreateZExtOrTrunc(lane, builder.getInt32Ty()), builder);
  Value* rest = builder.CreateAnd(pending, builder.CreateSub(pending, builder.getIntN(lanes, 1)));
  builder.CreateCondBr(builder.CreateIsNotNull(rest), loop, after);
  pending->addIncoming(all, before);
  pending->addIncoming(rest, loop);
}

// rp_raise returns the lowest code so far. If other functions call it too, the entry has to ask.
void return_raised_code(llvm::Function& entry, llvm::Function& raise) {
  llvm::IRBuilder<> builder(&entry.getEntryBlock().front());
  Value* lowest = builder.CreateAlloca(builder.getInt32Ty());
  builder.CreateStore(builder.getInt32(kNoFault), lowest);
  bool must_ask = false;
  for (llvm::User* user : raise.users()) {
    auto* call = llvm::dyn_cast<CallInst>(user);
    if (call == nullptr || call->getFunction() != &entry) {
      must_ask = true;
    } else {
      llvm::IRBuilder<>(call->getNextNode()).CreateStore(call, lowest);
    }
  }
  for (llvm::BasicBlock& block : entry) {
    auto* exit = llvm::dyn_cast<llvm::ReturnInst>(block.getTerminator());
    if (exit == nullptr) continue;
    builder.SetInsertPoint(exit);
    Value* raised = builder.CreateLoad(builder.getInt32Ty(), lowest);
    if (must_ask) {
      raised = builder.CreateCall(
          &raise, {builder.getInt32(kNoFault), builder.getInt64(0), builder.getInt64(0)});
    }
    exit->setOperand(
        0, builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, exit->getReturnValue(), raised));
  }
}

}  // namespace

bool is_check_function(const llvm::Value* value) {
  return llvm::isa<llvm::Function>(value) && value->getName().starts_with(kCheckPrefix);
}

void prepare_checks(llvm::Module& module, llvm::StringSaver& names,
                    llvm::TargetLibraryInfoImpl& library) {
  if (llvm::Function* assertion = module.getFunction("rp_assert")) {
    for (llvm::User* user : llvm::make_early_inc_range(assertion->users())) {
      auto* call = llvm::dyn_cast<CallInst>(user);
      if (call == nullptr) continue;
      llvm::IRBuilder<> builder(call);
      builder.CreateCall(check_function(module),
                         {call->getArgOperand(kGood), call->getArgOperand(kSite),
                          builder.getInt64(0), builder.getInt64(0)});
      call->eraseFromParent();
    }
  }
  std::vector<llvm::VecDesc> forms;
  for (llvm::Function& function : module) {
    if (!is_check_function(&function) && function.getName() != "rp_raise") continue;
    function.setOnlyAccessesInaccessibleMemory();
    function.setDoesNotThrow();
    function.setWillReturn();
    function.setNoSync();
    function.setDoesNotFreeMemory();
    if (!is_check_function(&function)) continue;
    // The vector forms take over its attributes.
    function.removeParamAttr(kGood, llvm::Attribute::ZExt);
    for (unsigned lanes = 2; lanes <= kMostLanes; lanes *= 2) {
      forms.emplace_back(
          names.save(function.getName()), names.save(function.getName() + "_" + llvm::Twine(lanes)),
          llvm::ElementCount::getFixed(lanes), /*Masked=*/true,
          names.save("_ZGV_LLVM_M" + llvm::Twine(lanes) + std::string(function.arg_size(), 'v')));
    }
  }
  library.addVectorizableFunctions(forms);
}

bool is_check(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<CallInst>(&instruction);
  return call != nullptr && is_check_function(call->getCalledOperand());
}

bool remove_passed_checks(llvm::Function& function) {
  bool has_removed = false;
  for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (!is_check(instruction)) continue;
    const auto* good = llvm::dyn_cast<llvm::Constant>(instruction.getOperand(kGood));
    if (good == nullptr || !good->isAllOnesValue()) continue;
    instruction.eraseFromParent();
    has_removed = true;
  }
  return has_removed;
}

void expand_checks(llvm::Function& entry, const Host& host) {
  llvm::Module& module = *entry.getParent();
  std::vector<CallInst*> checks;
  for (llvm::Function& function : module) {
    remove_passed_checks(function);
    for (Instruction& instruction : llvm::instructions(function)) {
      if (is_check(instruction)) checks.push_back(llvm::cast<CallInst>(&instruction));
    }
  }
  for (CallInst* check : checks) {
    const auto* vector =
        llvm::dyn_cast<llvm::FixedVectorType>(check->getArgOperand(kGood)->getType());
    vector != nullptr ? expand_vector(*check, vector->getNumElements(), host.vector_bits == 512)
                      : expand_scalar(*check);
    check->eraseFromParent();
  }
  llvm::removeFromUsedLists(module, is_check_function);
  llvm::Function* raise = module.getFunction("rp_raise");
  if (raise != nullptr && entry.getReturnType()->isIntegerTy(32)) return_raised_code(entry, *raise);
}

}  // namespace reprise::cpu
