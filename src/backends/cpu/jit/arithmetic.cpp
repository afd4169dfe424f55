#include "backends/cpu/jit/arithmetic.h"

#include <cmath>
#include <optional>

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backends/cpu/jit/vector_math.h"

namespace reprise::cpu {
namespace {

using llvm::ConstantFP;
using llvm::ConstantInt;
using llvm::Instruction;
using llvm::Value;

// The cast that the instruction is, or is the saturating form of.
std::optional<Instruction::CastOps> float_to_integer(const Instruction& instruction) {
  const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
  const llvm::Intrinsic::ID id = intrinsic != nullptr ? intrinsic->getIntrinsicID() : 0;
  if (llvm::isa<llvm::FPToSIInst>(instruction) || id == llvm::Intrinsic::fptosi_sat) {
    return Instruction::FPToSI;
  }
  if (llvm::isa<llvm::FPToUIInst>(instruction) || id == llvm::Intrinsic::fptoui_sat) {
    return Instruction::FPToUI;
  }
  return std::nullopt;
}

// LLVM's own saturating conversion is not vectorised on x86.
Value* saturating_conversion(Instruction& conversion, Instruction::CastOps cast,
                             llvm::IRBuilder<>& builder) {
  llvm::Type* type = conversion.getType();
  const bool is_signed = cast == Instruction::FPToSI;
  const unsigned bits = type->getScalarSizeInBits();
  Value* x = conversion.getOperand(0);
  if (x->getType()->isHalfTy()) x = builder.CreateFPExt(x, builder.getFloatTy());
  const double end = std::ldexp(1.0, static_cast<int>(is_signed ? bits - 1 : bits));
  Value* lowest = ConstantFP::get(x->getType(), is_signed ? -end : 0.0);
  Value* raised = builder.CreateSelect(builder.CreateFCmpOGT(x, lowest), x, lowest);
  Value* highest = ConstantInt::get(
      type, is_signed ? llvm::APInt::getSignedMaxValue(bits) : llvm::APInt::getMaxValue(bits));
  Value* result = builder.CreateSelect(builder.CreateFCmpOGE(x, ConstantFP::get(x->getType(), end)),
                                       highest, builder.CreateCast(cast, raised, type));
  if (!is_signed) return result;
  return builder.CreateSelect(builder.CreateFCmpUNO(x, x), ConstantInt::get(type, 0), result);
}

// Clang folds an operation on two constants before it can be given a value here.
void zero_poison(Instruction& instruction) {
  for (llvm::Use& operand : instruction.operands()) {
    if (llvm::isa<llvm::PoisonValue>(operand) && operand->getType()->isIntegerTy()) {
      operand = ConstantInt::get(operand->getType(), 0);
    }
  }
}

// The byte that the instruction turns into a bool, or null. Clang takes that byte to be 0 or 1, but
// a buffer may hold any.
llvm::LoadInst* loaded_bool(Instruction& instruction) {
  if (!llvm::isa<llvm::TruncInst>(instruction) || !instruction.getType()->isIntegerTy(1)) {
    return nullptr;
  }
  auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction.getOperand(0));
  const llvm::MDNode* range =
      load != nullptr ? load->getMetadata(llvm::LLVMContext::MD_range) : nullptr;
  return range != nullptr && llvm::getConstantRangeFromMetadata(*range).getUnsignedMax() == 1
             ? load
             : nullptr;
}

// Whether a NaN operand gives a NaN of the processor's choosing, or no float at all.
bool ignores_nan_bits(const Instruction& instruction) {
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    namespace id = llvm::Intrinsic;
    return llvm::is_contained(
        {id::fma, id::sqrt, id::floor, id::ceil, id::trunc, id::round, id::rint, id::is_fpclass},
        intrinsic->getIntrinsicID());
  }
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    return is_math_function(call->getCalledFunction());
  }
  if (llvm::isa<llvm::CastInst>(instruction)) {
    return llvm::isa<llvm::FPExtInst, llvm::FPTruncInst, llvm::FPToSIInst, llvm::FPToUIInst>(
        instruction);
  }
  return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::FCmpInst>(instruction);
}

bool is_choice(const Value* value) { return llvm::isa<llvm::PHINode, llvm::SelectInst>(value); }

bool is_fabs(const Value* value) {
  const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(value);
  return intrinsic != nullptr && intrinsic->getIntrinsicID() == llvm::Intrinsic::fabs;
}

// The floats whose NaNs all come from arithmetic. A choice among such values is one too, which
// keeps the fix out of loops and chains.
llvm::SetVector<Instruction*> computed_floats(llvm::Function& function) {
  llvm::SmallPtrSet<const Value*, 32> computed;
  std::vector<Instruction*> all;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (instruction.getType()->isFPOrFPVectorTy() &&
        (ignores_nan_bits(instruction) || is_choice(&instruction) || is_fabs(&instruction))) {
      computed.insert(&instruction);
      all.push_back(&instruction);
    }
  }
  const auto is_foreign = [&](const Value* value) {
    const auto* constant = llvm::dyn_cast<ConstantFP>(value);
    return value->getType()->isFPOrFPVectorTy() && !computed.contains(value) &&
           !llvm::isa<llvm::UndefValue, llvm::SIToFPInst, llvm::UIToFPInst>(value) &&
           (constant == nullptr || constant->isNaN());
  };
  for (std::vector<Value*> pending(all.begin(), all.end()); !pending.empty();) {
    auto* next = llvm::cast<Instruction>(pending.back());
    pending.pop_back();
    if ((is_choice(next) || is_fabs(next)) && llvm::any_of(next->operands(), is_foreign) &&
        computed.erase(next)) {
      pending.insert(pending.end(), next->user_begin(), next->user_end());
    }
  }
  llvm::SetVector<Instruction*> result;
  for (Instruction* instruction : all) {
    if (computed.contains(instruction)) result.insert(instruction);
  }
  return result;
}

using ValueSet = llvm::SmallPtrSet<const Value*, 32>;

// The instructions through which a float's bits can be seen, if no store in `hidden` is one.
ValueSet revealing_users(llvm::Function& function, const ValueSet& hidden) {
  ValueSet revealing;
  std::vector<const Instruction*> pending;
  for (const Instruction& instruction : llvm::instructions(function)) {
    if (ignores_nan_bits(instruction) || is_choice(&instruction) || is_fabs(&instruction)) continue;
    if (hidden.contains(&instruction)) continue;
    revealing.insert(&instruction);
    pending.push_back(&instruction);
  }
  while (!pending.empty()) {
    const Instruction* next = pending.back();
    pending.pop_back();
    for (const Value* operand : next->operands()) {
      if ((is_choice(operand) || is_fabs(operand)) && revealing.insert(operand).second) {
        pending.push_back(llvm::cast<Instruction>(operand));
      }
    }
  }
  return revealing;
}

// As an rp::Stack has one: an integer at the start of a variable, whose other parts all lie past
// it.
bool sets_leading_count(const llvm::StoreInst& store, const llvm::AllocaInst& local) {
  const llvm::Type* type = store.getValueOperand()->getType();
  if (store.getPointerOperand() != &local || !type->isIntegerTy()) return false;
  return llvm::all_of(local.users(), [&](const llvm::User* user) {
    llvm::APInt offset(64, 0);
    if (const auto* part = llvm::dyn_cast<llvm::GetElementPtrInst>(user)) {
      return part->accumulateConstantOffset(local.getDataLayout(), offset) &&
             offset.getSExtValue() * 8 >= type->getIntegerBitWidth();
    }
    const auto* other = llvm::dyn_cast<llvm::StoreInst>(user);
    return other != nullptr ? other->getValueOperand()->getType() == type
                            : llvm::isa<llvm::MemSetInst, llvm::LifetimeIntrinsic>(user);
  });
}

// Adds the stores to a local array to `hidden`, if all that is loaded from it goes into arithmetic.
void hide_stores(const llvm::AllocaInst& local, const ValueSet& revealing, ValueSet& hidden) {
  std::vector<const Value*> stores;
  llvm::Type* element = nullptr;
  const auto is_element = [&](llvm::Type* type) {
    if (element == nullptr) element = type->getScalarType();
    return element == type->getScalarType() && element->isFloatingPointTy();
  };
  for (std::vector<const Value*> addresses = {&local}; !addresses.empty();) {
    const Value* address = addresses.back();
    addresses.pop_back();
    for (const llvm::User* user : address->users()) {
      const auto* store = llvm::dyn_cast<llvm::StoreInst>(user);
      if (llvm::isa<llvm::GetElementPtrInst>(user)) {
        addresses.push_back(user);
      } else if (store != nullptr && sets_leading_count(*store, local)) {
        continue;
      } else if (store != nullptr && is_element(store->getValueOperand()->getType())) {
        stores.push_back(store);
      } else if (llvm::isa<llvm::LoadInst>(user) && is_element(user->getType())) {
        const auto reveals = [&](const Value* next) { return revealing.contains(next); };
        if (llvm::any_of(user->users(), reveals)) return;
      } else if (!llvm::isa<llvm::MemSetInst, llvm::LifetimeIntrinsic>(user)) {
        return;
      }
    }
  }
  hidden.insert(stores.begin(), stores.end());
}

// Each round follows values through one more local array, and any number of rounds is correct.
ValueSet revealing_users(llvm::Function& function) {
  constexpr int kRounds = 4;
  ValueSet hidden;
  for (int round = 0;; ++round) {
    ValueSet revealing = revealing_users(function, hidden);
    const size_t known = hidden.size();
    for (const Instruction& instruction : function.getEntryBlock()) {
      const auto* local = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
      if (local != nullptr) hide_stores(*local, revealing, hidden);
    }
    if (hidden.size() == known || round == kRounds) return revealing;
  }
}

}  // namespace

void define_integer_arithmetic(llvm::Function& function) {
  for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    zero_poison(instruction);
    llvm::IRBuilder<> builder(&instruction);
    Value* replacement = nullptr;
    if (instruction.isShift()) {
      const unsigned bits = instruction.getType()->getScalarSizeInBits();
      if (!llvm::isPowerOf2_32(bits)) continue;
      instruction.setOperand(1, builder.CreateAnd(instruction.getOperand(1), bits - 1));
    } else if (const std::optional<Instruction::CastOps> cast = float_to_integer(instruction)) {
      replacement = saturating_conversion(instruction, *cast, builder);
    } else if (llvm::LoadInst* load = loaded_bool(instruction)) {
      load->setMetadata(llvm::LLVMContext::MD_range, nullptr);
      replacement = builder.CreateIsNotNull(load);
    }
    if (replacement == nullptr) continue;
    instruction.replaceAllUsesWith(replacement);
    instruction.eraseFromParent();
  }
}

void canonicalise_nans(llvm::Function& function) {
  const llvm::SetVector<Instruction*> computed = computed_floats(function);
  const llvm::SmallPtrSet<const Value*, 32> revealing = revealing_users(function);
  for (Instruction* value : computed) {
    const auto reveals = [&](llvm::Use& use) {
      auto* user = llvm::cast<Instruction>(use.getUser());
      return revealing.contains(user) && !computed.contains(user);
    };
    if (llvm::none_of(value->uses(), reveals)) continue;
    llvm::IRBuilder<> builder(function.getContext());
    builder.SetInsertPoint(*value->getInsertionPointAfterDef());
    Value* fixed = builder.CreateSelect(builder.CreateFCmpUNO(value, value),
                                        ConstantFP::getQNaN(value->getType()), value);
    value->replaceUsesWithIf(fixed, reveals);
  }
}

}  // namespace reprise::cpu
