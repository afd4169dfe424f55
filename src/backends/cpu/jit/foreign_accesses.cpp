#include "backends/cpu/jit/foreign_accesses.h"

#include <bitset>

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Operator.h>

#include "graph/limits.h"

namespace reprise::cpu {
namespace {

// The parameters that a value may be derived from, and then any other address.
using Origins = std::bitset<limits::kForeignParams + 1>;
constexpr size_t kOtherOrigin = limits::kForeignParams;

// Whether the result is an address within the same buffer, if the operand is one.
bool carries_address(const llvm::Use& use) {
  using llvm::Instruction;
  switch (llvm::cast<Instruction>(use.getUser())->getOpcode()) {
    case Instruction::GetElementPtr: return use.getOperandNo() == 0;
    case Instruction::Add:
    case Instruction::And:
    case Instruction::BitCast:
    case Instruction::ExtractElement:
    case Instruction::ExtractValue:
    case Instruction::Freeze:
    case Instruction::InsertElement:
    case Instruction::InsertValue:
    case Instruction::IntToPtr:
    case Instruction::Or:
    case Instruction::PHI:
    case Instruction::PtrToInt:
    case Instruction::Select:
    case Instruction::ShuffleVector:
    case Instruction::Sub: return true;
    default: return false;
  }
}

// Clang's name for the type of an access, as the source has it.
llvm::StringRef source_type(const llvm::Instruction& access) {
  const llvm::MDNode* tag = access.getMetadata(llvm::LLVMContext::MD_tbaa);
  if (tag == nullptr || tag->getNumOperands() < 2) return {};
  const auto* type = llvm::dyn_cast_or_null<llvm::MDNode>(tag->getOperand(1));
  if (type == nullptr || type->getNumOperands() == 0) return {};
  const auto* name = llvm::dyn_cast_or_null<llvm::MDString>(type->getOperand(0));
  return name != nullptr ? name->getString() : "";
}

// Bytes are left out, as are vectors of integers: both stand for any memory.
void add_numbers_in(llvm::Type* whole, Evidence& evidence) {
  llvm::SmallSetVector<llvm::Type*, 8> types;
  types.insert(whole);
  for (size_t i = 0; i < types.size(); ++i) {
    llvm::Type* type = types[i];
    if (type->isVectorTy() && type->isIntOrIntVectorTy()) continue;
    types.insert(type->subtype_begin(), type->subtype_end());
    const unsigned bits = type->getScalarSizeInBits();
    if (type->isIEEELikeFPTy() && !type->isBFloatTy()) evidence.add_number(true, bits / 8);
    if (type->isIntegerTy() && bits > 8) evidence.add_number(false, bits / 8);
  }
}

class AccessFinder {
 public:
  AccessFinder(llvm::Function& function, const std::vector<ForeignParam>& params)
      : function_(function), params_(params), dominators_(function), found_(params.size()) {}

  std::vector<BufferAccesses> run() && {
    trace_origins();
    for (llvm::Instruction& instruction : llvm::instructions(function_)) {
      if (!dominators_.isReachableFromEntry(instruction.getParent())) continue;
      for (const llvm::Use& use : instruction.operands()) {
        const Origins origins = origins_.lookup(use);
        for (size_t i = 0; origins.any() && i < params_.size(); ++i) {
          if (origins[i]) note(use, origins, found_[i]);
        }
      }
    }
    return std::move(found_);
  }

 private:
  void trace_origins() {
    std::vector<const llvm::Value*> changed;
    const auto add = [&](const llvm::Value* value, Origins more) {
      Origins& known = origins_[value];
      if ((more & ~known).any()) changed.push_back(value);
      known |= more;
    };
    const auto add_if_address = [&](const llvm::Value& value) {
      const llvm::Type* type = value.getType()->getScalarType();
      if (type->isPointerTy() || type->isIntegerTy(64) || type->isAggregateType()) {
        add(&value, Origins().set(kOtherOrigin));
      }
    };
    for (size_t i = 0; i < params_.size(); ++i) {
      const llvm::Argument& argument = *function_.getArg(i);
      if (params_[i].is_pointer()) add(&argument, Origins().set(i));
      if (params_[i].kind == ForeignKind::kValue) add_if_address(argument);
      read_only_[i] = params_[i].is_read_only();
    }
    for (const llvm::Instruction& instruction : llvm::instructions(function_)) {
      if (llvm::isa<llvm::LoadInst, llvm::CallBase, llvm::AllocaInst>(instruction)) {
        add_if_address(instruction);
      }
      for (const llvm::Use& use : instruction.operands()) {
        if (llvm::isa<llvm::GlobalValue, llvm::ConstantExpr>(use) && carries_address(use)) {
          add_if_address(instruction);
        }
      }
    }
    while (!changed.empty()) {
      const llvm::Value* value = changed.back();
      changed.pop_back();
      for (const llvm::Use& use : value->uses()) {
        if (carries_address(use)) add(use.getUser(), origins_.lookup(value));
      }
    }
  }

  void note(const llvm::Use& use, Origins origins, BufferAccesses& buffer) const {
    auto& user = *llvm::cast<llvm::Instruction>(use.getUser());
    const bool is_own = origins.count() == 1;
    const bool is_read_only = (origins & ~read_only_).none();
    Evidence& evidence = buffer.evidence;
    if (const auto* index = llvm::dyn_cast<llvm::GetElementPtrInst>(&user);
        index && carries_address(use)) {
      if (is_own) add_numbers_in(index->getSourceElementType(), evidence);
    } else if (llvm::isa<llvm::LoadInst>(user)) {
      buffer.may_be_read = true;
      evidence.is_read |= is_own;
      if (is_own) note_type(user, buffer);
    } else if (llvm::isa<llvm::StoreInst>(user) && use.getOperandNo() == 1) {
      buffer.may_be_written = true;
      evidence.is_written |= is_read_only;
      evidence.may_be_assigned = evidence.may_be_assigned || !is_update(user);
      if (is_own) note_type(user, buffer);
    } else if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(user) &&
               use.getOperandNo() == 0) {
      const auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&user);
      buffer.may_be_read = buffer.may_be_written = true;
      evidence.is_written |= is_read_only;
      evidence.is_read |= is_own;
      evidence.may_be_assigned |=
          update != nullptr && update->getOperation() == llvm::AtomicRMWInst::Xchg;
    } else if (llvm::isa<llvm::ICmpInst>(user)) {
      buffer.may_be_compared = true;
    } else if (!carries_address(use)) {
      buffer.may_be_read = buffer.may_be_written = evidence.may_be_assigned = true;
      buffer.may_be_compared |= !llvm::isa<llvm::IntrinsicInst>(user);
      buffer.is_followed |= is_own && llvm::isa<llvm::MemIntrinsic>(user);
      evidence.is_written |= is_read_only && is_written_by_call(use);
    }
  }

  static bool is_written_by_call(const llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call == nullptr || !call->isArgOperand(&use)) return false;
    const llvm::Intrinsic::ID id = call->getIntrinsicID();
    if (id == llvm::Intrinsic::masked_store || id == llvm::Intrinsic::masked_scatter) {
      return use.getOperandNo() == 1;
    }
    return call->paramHasAttr(use.getOperandNo(), llvm::Attribute::WriteOnly);
  }

  bool is_update(const llvm::Instruction& store) const {
    return llvm::any_of(llvm::getLoadStorePointerOperand(&store)->users(), [&](const auto* user) {
      const auto* load = llvm::dyn_cast<llvm::LoadInst>(user);
      return load != nullptr && dominators_.dominates(load, &store);
    });
  }

  void note_type(llvm::Instruction& access, BufferAccesses& buffer) const {
    buffer.own.push_back(&access);
    buffer.is_followed = true;
    Evidence& evidence = buffer.evidence;
    llvm::Type* type = llvm::getLoadStoreType(&access)->getScalarType();
    const unsigned bytes = type->getScalarSizeInBits() / 8;
    evidence.add_access(bytes);

    // From LLVM 21 on, an index says only how many bytes an element has.
    const auto* index =
        llvm::dyn_cast<llvm::GetElementPtrInst>(llvm::getLoadStorePointerOperand(&access));
    llvm::Type* as_bytes = llvm::ArrayType::get(llvm::Type::getInt8Ty(access.getContext()), bytes);
    if (index != nullptr && index->getSourceElementType() == as_bytes) evidence.add_size(bytes);

    // An optimiser gives an access whatever type suits its value, and floats are often moved as
    // integers.
    using Number = std::pair<bool, int>;
    const auto [is_real, size] = llvm::StringSwitch<Number>(source_type(access))
                                     .Case("double", {true, 8})
                                     .Case("float", {true, 4})
                                     .Case("_Float16", {true, 2})
                                     .Cases("long", "long long", {false, 8})
                                     .Case("int", {false, 4})
                                     .Case("short", {false, 2})
                                     .Cases("bool", "_Bool", {false, 1})
                                     .Default({false, 0});
    if (size != 0) {
      evidence.add_number(is_real, size);
    } else if (!is_from_clang_ && (type->isFloatingPointTy() || is_counted_with(access))) {
      add_numbers_in(type, evidence);
    } else if (type->isFloatingPointTy()) {
      // Clang leaves the source's type out where it copies bits, so this may be an integer's.
      evidence.add_size(bytes);
    }
  }

  static bool is_counted_with(const llvm::Instruction& load) {
    return llvm::any_of(load.users(), [](const llvm::User* user) {
      const auto* arithmetic = llvm::dyn_cast<llvm::OverflowingBinaryOperator>(user);
      return llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(user) ||
             (arithmetic != nullptr && arithmetic->getOpcode() != llvm::Instruction::Shl);
    });
  }

  llvm::Function& function_;
  const std::vector<ForeignParam>& params_;
  const llvm::DominatorTree dominators_;
  llvm::DenseMap<const llvm::Value*, Origins> origins_;
  Origins read_only_;
  const bool is_from_clang_ = function_.getParent()->getNamedMetadata("llvm.ident") != nullptr;
  std::vector<BufferAccesses> found_;
};

}  // namespace

std::vector<BufferAccesses> find_accesses(llvm::Function& function,
                                          const std::vector<ForeignParam>& params) {
  return AccessFinder(function, params).run();
}

}  // namespace reprise::cpu
