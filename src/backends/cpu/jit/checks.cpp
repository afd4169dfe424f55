#include "backends/cpu/jit/checks.h"

#include <array>

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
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
// Their indices take registers until the test.
constexpr size_t kMostChecksInTest = 4;
// How far back the arithmetic of a bad lane's index is done again, so that no vector is kept for
// it.
constexpr int kMostRedoneSteps = 3;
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

std::string vector_name(const llvm::Function& scalar, unsigned lanes) {
  return (scalar.getName() + "_" + llvm::Twine(lanes)).str();
}

// No extent is negative.
void narrow_comparisons(Value* index, Value* extent) {
  namespace match = llvm::PatternMatch;
  Value* narrow = nullptr;
  if (!match::match(index, match::m_ZExtOrSExt(match::m_Value(narrow))) ||
      !narrow->getType()->isIntegerTy(32))
    return;
  for (llvm::User* user : llvm::make_early_inc_range(index->users())) {
    llvm::CmpInst::Predicate predicate{};
    if (!match::match(user, match::m_c_ICmp(predicate, match::m_Specific(index),
                                            match::m_Specific(extent))) ||
        predicate != llvm::CmpInst::ICMP_ULT) {
      continue;
    }
    llvm::IRBuilder<> builder(llvm::cast<Instruction>(user));
    const auto at_most = [&](Value* value, uint64_t limit) {
      return builder.CreateTrunc(
          builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, value, builder.getInt64(limit)),
          narrow->getType());
    };
    user->replaceAllUsesWith(
        match::match(index, match::m_SExtLike(match::m_Value()))
            ? builder.CreateICmpULT(narrow, at_most(extent, uint64_t{1} << 31))
            : builder.CreateAnd(
                  builder.CreateICmpULE(
                      narrow, at_most(builder.CreateSub(extent, builder.getInt64(1)), UINT32_MAX)),
                  builder.CreateIsNotNull(extent)));
    llvm::cast<Instruction>(user)->eraseFromParent();
  }
}

Value* in_lane(Value* vector, Value* lane, llvm::IRBuilder<>& builder,
               int steps = kMostRedoneSteps) {
  if (Value* same = llvm::getSplatValue(vector)) return same;
  const auto operand = [&](unsigned i) {
    return in_lane(llvm::cast<Instruction>(vector)->getOperand(i), lane, builder, steps - 1);
  };
  if (steps > 0 && llvm::isa<llvm::SExtInst, llvm::ZExtInst>(vector)) {
    return builder.CreateIntCast(operand(0), vector->getType()->getScalarType(),
                                 llvm::isa<llvm::SExtInst>(vector));
  }
  if (steps > 0 && llvm::isa<llvm::AddOperator>(vector) && llvm::isa<Instruction>(vector)) {
    Value* first = operand(0);
    return builder.CreateAdd(first, operand(1));
  }
  return builder.CreateExtractElement(vector, lane);
}

// Blames the first axis that is bad. `lane` is null for a scalar check.
void raise_for(CallInst& check, Value* lane, llvm::IRBuilder<>& builder) {
  const auto argument = [&](unsigned i) {
    Value* value = check.getArgOperand(i);
    return lane != nullptr ? in_lane(value, lane, builder) : value;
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

// The lanes that run and are bad.
Value* bad_lanes(const CallInst& check, llvm::IRBuilder<>& builder) {
  return builder.CreateLogicalAnd(mask_of(check), builder.CreateNot(check.getArgOperand(kGood)));
}

Value* as_word(Value* lanes, llvm::IRBuilder<>& builder) {
  return builder.CreateBitCast(
      lanes,
      builder.getIntNTy(llvm::cast<llvm::FixedVectorType>(lanes->getType())->getNumElements()));
}

void raise_for_bad_lanes(CallInst& check, Instruction& place) {
  llvm::IRBuilder<> builder(&place);
  Value* all = as_word(bad_lanes(check, builder), builder);
  llvm::BasicBlock* before = place.getParent();
  Instruction* back = llvm::SplitBlockAndInsertIfThen(builder.CreateIsNotNull(all), &place, false);
  builder.SetInsertPoint(back);
  llvm::PHINode* pending = builder.CreatePHI(all->getType(), 2);
  Value* lane = builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, pending, builder.getTrue());
  raise_for(check, builder.CreateZExtOrTrunc(lane, builder.getInt32Ty()), builder);
  Value* rest = builder.CreateAnd(
      pending, builder.CreateSub(pending, llvm::ConstantInt::get(all->getType(), 1)));
  builder.CreateCondBr(builder.CreateIsNotNull(rest), back->getParent(), place.getParent());
  pending->addIncoming(all, before);
  pending->addIncoming(rest, back->getParent());
  back->eraseFromParent();
}

// One test serves for all, which have as many lanes. A bad lane's access is masked, so it can wait.
void expand_vectors(llvm::ArrayRef<CallInst*> checks, Instruction& place) {
  llvm::IRBuilder<> builder(&place);
  llvm::SmallVector<Value*> bad;
  for (const CallInst* check : checks) bad.push_back(bad_lanes(*check, builder));
  Instruction* cold = llvm::SplitBlockAndInsertIfThen(
      builder.CreateIsNotNull(as_word(builder.CreateOr(bad), builder)), &place, false,
      llvm::MDBuilder(place.getContext()).createUnlikelyBranchWeights());
  for (CallInst* check : checks) {
    raise_for_bad_lanes(*check, *cold);
    check->eraseFromParent();
  }
}

void expand_in_block(llvm::BasicBlock& block) {
  std::vector<CallInst*> checks;
  for (Instruction& instruction : block) {
    if (is_check(instruction)) checks.push_back(llvm::cast<CallInst>(&instruction));
  }
  Instruction& end = *block.getTerminator();
  llvm::SmallVector<CallInst*> waiting;
  for (CallInst* check : checks) {
    const llvm::Type* type = check->getArgOperand(kGood)->getType();
    if (!type->isVectorTy()) {
      expand_scalar(*check);
      check->eraseFromParent();
      continue;
    }
    if (waiting.size() == kMostChecksInTest ||
        (!waiting.empty() && mask_of(*waiting[0])->getType() != type)) {
      expand_vectors(std::exchange(waiting, {}), *check);
    }
    waiting.push_back(check);
  }
  if (!waiting.empty()) expand_vectors(waiting, end);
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
          names.save(function.getName()), names.save(vector_name(function, lanes)),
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

bool is_raise(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<CallInst>(&instruction);
  return call != nullptr && call->getCalledOperand()->getName() == "rp_raise";
}

void narrow_checks(llvm::Function& function) {
  for (Instruction& instruction : llvm::instructions(function)) {
    if (!is_check(instruction)) continue;
    for (unsigned i = kFirstIndex; i + 1 < llvm::cast<CallInst>(instruction).arg_size(); i += 2) {
      narrow_comparisons(instruction.getOperand(i), instruction.getOperand(i + 1));
    }
  }
}

CallInst* check_lanes(llvm::IRBuilderBase& builder, const CallInst& check,
                      llvm::ArrayRef<Value*> arguments) {
  llvm::Function& scalar = *check.getCalledFunction();
  llvm::SmallVector<llvm::Type*> types;
  for (const Value* argument : arguments) types.push_back(argument->getType());
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(types.back())->getNumElements();
  return builder.CreateCall(
      scalar.getParent()->getOrInsertFunction(
          vector_name(scalar, lanes), llvm::FunctionType::get(builder.getVoidTy(), types, false),
          llvm::AttributeList::get(builder.getContext(), scalar.getAttributes().getFnAttrs(), {},
                                   {})),
      arguments);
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

void expand_checks(llvm::Function& entry) {
  llvm::Module& module = *entry.getParent();
  for (llvm::Function& function : module) {
    remove_passed_checks(function);
    for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(function)))
      expand_in_block(*block);
  }
  llvm::removeFromUsedLists(module, is_check_function);
  llvm::Function* raise = module.getFunction("rp_raise");
  if (raise != nullptr && entry.getReturnType()->isIntegerTy(32)) return_raised_code(entry, *raise);
}

}  // namespace reprise::cpu
