#include "backends/cpu/jit/lanes/runs.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/lanes/strides.h"

namespace reprise::cpu {
namespace {

namespace match = llvm::PatternMatch;
using llvm::CmpInst;
using llvm::Instruction;
using llvm::Value;

// Runs between the multiples of a smaller constant would be too short to pay.
constexpr uint64_t kLeastDivisor = 256;

// Within a run a value is `base + stride * (element - first element)`.
struct Affine {
  Value* base;
  int64_t stride = 0;
};

// Before AVX-512, vectors have no such conversion.
bool is_wide_conversion(const Instruction& instruction) {
  return llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(instruction) &&
         instruction.getOperand(0)->getType()->isIntegerTy(64);
}

// The instructions that those, addresses, branches and divisions follow from.
llvm::SmallPtrSet<const Value*, 32> steering_values(llvm::Function& body) {
  llvm::SmallPtrSet<const Value*, 32> found;
  std::vector<const Value*> pending;
  for (const Instruction& instruction : llvm::instructions(body)) {
    if (llvm::isa<llvm::GetElementPtrInst, llvm::BranchInst>(instruction) ||
        is_wide_conversion(instruction) || instruction.isIntDivRem() || is_check(instruction)) {
      pending.push_back(&instruction);
    }
  }
  while (!pending.empty()) {
    const auto* next = llvm::dyn_cast<Instruction>(pending.back());
    pending.pop_back();
    if (next == nullptr || !found.insert(next).second) continue;
    for (const Value* operand : next->operands()) {
      if (!operand->getType()->isFloatingPointTy()) pending.push_back(operand);
    }
  }
  return found;
}

// Works out bases, and how long its assumptions hold, in a block before the rest of the body.
class RunFinder {
 public:
  explicit RunFinder(llvm::Function& body) : body_(body), builder_(body.getContext()) {
    llvm::BasicBlock& first = body.getEntryBlock();
    first.splitBasicBlock(first.getFirstNonPHIOrDbgOrAlloca());
    builder_.SetInsertPoint(first.getTerminator());
    room_ = {builder_.getTrue(), builder_.getInt64(INT64_MAX - 1)};
    for (llvm::Argument& argument : body.args()) known_[&argument] = {&argument};
    known_[body.getArg(0)] = {body.getArg(1), 1};
  }

  llvm::Function* run(llvm::ArrayRef<Value*> expected) {
    const auto steering = steering_values(body_);
    const llvm::ReversePostOrderTraversal order(&body_);
    for (llvm::BasicBlock* block : llvm::drop_begin(order)) {
      for (Instruction& instruction : *block) {
        if (steering.contains(&instruction)) visit(instruction);
        if (llvm::is_contained(expected, &instruction)) assume(&instruction, true);
      }
    }
    if (simpler_.empty() && narrowed_.empty()) return nullptr;
    llvm::Function* length = make_length();
    for (const auto& [instruction, form] : simpler_) replace(*instruction, form);
    for (Instruction* conversion : narrowed_) {
      builder_.SetInsertPoint(conversion);
      Value* number = builder_.CreateTrunc(conversion->getOperand(0), builder_.getInt32Ty());
      conversion->replaceAllUsesWith(builder_.CreateSIToFP(number, conversion->getType()));
    }
    return length;
  }

 private:
  std::optional<Affine> find(Value* value) const {
    if (llvm::isa<llvm::Constant>(value)) return Affine{value};
    const auto found = known_.find(value);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }
  Value* base_of(Value* value) const { return find(value)->base; }
  bool is_uniform(Value* value) const { return find(value) && find(value)->stride == 0; }

  void require(const Room& room) {
    room_ = {builder_.CreateAnd(room_.holds, room.holds),
             builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, room_.further, room.further)};
  }
  void require(Value* holds) { room_.holds = builder_.CreateAnd(room_.holds, holds); }

  void simplify(Value* value, const Affine& form) {
    known_[value] = form;
    if (auto* instruction = llvm::dyn_cast<Instruction>(value)) simpler_[instruction] = form;
  }

  void visit(Instruction& instruction) {
    if (is_check(instruction)) {
      assume(instruction.getOperand(0), true);
    } else if (const auto* branch = llvm::dyn_cast<llvm::BranchInst>(&instruction)) {
      if (branch->isConditional()) settle(branch->getCondition());
    } else if (is_wide_conversion(instruction)) {
      visit_conversion(instruction);
    } else if (instruction.isIntDivRem()) {
      visit_division(instruction);
    } else if (llvm::isa<llvm::SelectInst>(instruction) && !instruction.getType()->isIntegerTy(1)) {
      visit_choice(llvm::cast<llvm::SelectInst>(instruction));
    } else {
      visit_arithmetic(instruction);
    }
  }

  // What is poison on a path that is not taken must not spoil the other assumptions.
  Value* compute_base(Instruction& instruction) {
    Value* base = make_base(builder_, instruction, [&](Value* of) { return base_of(of); });
    const auto* made = llvm::dyn_cast<llvm::Operator>(base);
    return made != nullptr && llvm::canCreatePoison(made) ? builder_.CreateFreeze(base) : base;
  }

  void visit_arithmetic(Instruction& instruction) {
    if (!instruction.getType()->isIntegerTy() || instruction.mayReadFromMemory() ||
        !llvm::isSafeToSpeculativelyExecute(&instruction) ||
        !llvm::all_of(instruction.operands(), [&](Value* each) { return find(each); })) {
      return;
    }
    if (llvm::all_of(instruction.operands(), [&](Value* each) { return is_uniform(each); })) {
      known_[&instruction] = {compute_base(instruction)};
      return;
    }
    const std::optional<Stride> stride =
        stride_of(instruction, [&](Value* of) { return find(of)->stride; });
    if (!stride) return;
    known_[&instruction] = {compute_base(instruction), stride->step};
    if (stride->limited_by == nullptr) return;
    require(room_for(builder_, instruction, stride->limited_by, find(stride->limited_by)->stride,
                     [&](Value* of) { return base_of(of); }));
    simplify(&instruction, *find(&instruction));
  }

  // Between an index that moves and one that does not, the second is for the border.
  void visit_choice(llvm::SelectInst& choice) {
    const std::optional<Affine> first = find(choice.getTrueValue());
    const std::optional<Affine> second = find(choice.getFalseValue());
    if (!first || !second) return;
    if (first->stride == second->stride) {
      if (settle(choice.getCondition())) known_[&choice] = {compute_base(choice), first->stride};
    } else if (first->stride == 0 || second->stride == 0) {
      const bool is_first = first->stride != 0;
      if (assume(choice.getCondition(), is_first)) simplify(&choice, is_first ? *first : *second);
    }
  }

  void visit_conversion(Instruction& conversion) {
    const std::optional<Affine> number = find(conversion.getOperand(0));
    if (!number || number->stride == 0) return;
    const bool is_signed = llvm::isa<llvm::SIToFPInst>(conversion);
    Value* lowest = llvm::ConstantInt::getSigned(builder_.getInt64Ty(), is_signed ? INT32_MIN : 0);
    require(room_for(builder_, CmpInst::ICMP_SGE, number->base, number->stride, lowest));
    require(room_for(builder_, CmpInst::ICMP_SLE, number->base, number->stride,
                     builder_.getInt64(INT32_MAX)));
    narrowed_.push_back(&conversion);
  }

  // A run ends where the quotient changes.
  void visit_division(Instruction& division) {
    const std::optional<Affine> dividend = find(division.getOperand(0));
    const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(division.getOperand(1));
    if (!dividend || dividend->stride < 0 || !is_uniform(division.getOperand(1)) ||
        (constant != nullptr && dividend->stride > 0 && constant->getValue().slt(kLeastDivisor))) {
      return;
    }
    Value* one = llvm::ConstantInt::get(division.getType(), 1);
    Value* divisor = base_of(division.getOperand(1));
    require(builder_.CreateICmpSGE(divisor, one));
    divisor = builder_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, divisor, one);
    const auto opcode = static_cast<Instruction::BinaryOps>(division.getOpcode());
    Value* base = builder_.CreateBinOp(opcode, dividend->base, divisor);
    if (dividend->stride == 0) return simplify(&division, {base});

    const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
    if (is_signed) require(builder_.CreateIsNotNeg(dividend->base));
    require(room_to_wrap(builder_, dividend->base, dividend->stride, is_signed));
    Value* rest = builder_.CreateBinOp(is_signed ? Instruction::SRem : Instruction::URem,
                                       dividend->base, divisor);
    require(room_for(builder_, CmpInst::ICMP_ULT, rest, dividend->stride, divisor));
    const bool is_rest = opcode == Instruction::SRem || opcode == Instruction::URem;
    simplify(&division, {base, is_rest ? dividend->stride : 0});
  }

  // How long a comparison gives that result.
  std::optional<Room> room_of(Value* condition, bool result) {
    const auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(condition);
    if (comparison == nullptr) return {};
    std::optional<Affine> a = find(comparison->getOperand(0));
    std::optional<Affine> b = find(comparison->getOperand(1));
    if (!a || !b) return {};
    CmpInst::Predicate predicate =
        result ? comparison->getPredicate() : comparison->getInversePredicate();
    if (a->stride == 0) {
      std::swap(a, b);
      predicate = CmpInst::getSwappedPredicate(predicate);
    }
    if (a->stride != 0 && b->stride == 0)
      return room_for(builder_, predicate, a->base, a->stride, b->base);
    if (a->stride == 0 || a->stride != b->stride) return {};
    const auto further = [&](const Affine& side) {
      return room_to_wrap(builder_, side.base, side.stride, comparison->isSigned()).further;
    };
    return Room{builder_.CreateICmp(predicate, a->base, b->base),
                builder_.CreateBinaryIntrinsic(llvm::Intrinsic::umin, further(*a), further(*b))};
  }

  // Has runs end where the condition has the other result. Returns whether it could for all of it.
  bool assume(Value* condition, bool result) {
    Value* a = nullptr;
    Value* b = nullptr;
    const auto conjunction = match::m_LogicalAnd(match::m_Value(a), match::m_Value(b));
    const auto disjunction = match::m_LogicalOr(match::m_Value(a), match::m_Value(b));
    if (is_uniform(condition)) {
      require(result ? base_of(condition) : builder_.CreateNot(base_of(condition)));
    } else if (const std::optional<Room> room = room_of(condition, result)) {
      require(*room);
    } else if (match::match(condition, match::m_Not(match::m_Value(a)))) {
      if (!assume(a, !result)) return false;
    } else if (result ? match::match(condition, conjunction)
                      : match::match(condition, disjunction)) {
      const bool has_first = assume(a, result);
      if (!assume(b, result) || !has_first) return false;
    } else if (match::match(condition, conjunction) || match::match(condition, disjunction)) {
      if (is_uniform(b)) std::swap(a, b);
      if (!assume(a, result) && !assume(b, result)) return false;
    } else {
      return false;
    }
    simplify(condition, {builder_.getInt1(result)});
    return true;
  }

  // Has runs end where the condition changes, and returns likewise.
  bool settle(Value* condition) {
    if (is_uniform(condition)) return true;
    if (const std::optional<Room> if_true = room_of(condition, true)) {
      Value* further = builder_.CreateSelect(if_true->holds, if_true->further,
                                             room_of(condition, false)->further);
      require({builder_.getTrue(), further});
      simplify(condition, {if_true->holds});
      return true;
    }
    auto* logic = llvm::dyn_cast<Instruction>(condition);
    if (!llvm::isa_and_nonnull<llvm::BinaryOperator, llvm::SelectInst>(logic) ||
        !unsettled_.insert(logic).second)
      return false;
    bool is_settled = true;
    for (Value* operand : logic->operands()) is_settled &= settle(operand);
    if (is_settled) known_[logic] = {compute_base(*logic)};
    return is_settled;
  }

  llvm::Function* make_length() {
    Value* length = builder_.CreateSelect(
        room_.holds, builder_.CreateAdd(room_.further, builder_.getInt64(1)), builder_.getInt64(0));
    llvm::Function* function = llvm::Function::Create(
        llvm::FunctionType::get(length->getType(), body_.getFunctionType()->params(), false),
        llvm::Function::InternalLinkage, "rp_run_length", body_.getParent());
    llvm::ValueToValueMapTy copies;
    for (llvm::Argument& argument : body_.args())
      copies[&argument] = function->getArg(argument.getArgNo());
    llvm::BasicBlock* block = llvm::CloneBasicBlock(&body_.getEntryBlock(), copies, "", function);
    block->getTerminator()->eraseFromParent();
    llvm::IRBuilder<>(block).CreateRet(length);
    llvm::remapInstructionsInBlocks({block}, copies);
    return function;
  }

  void replace(Instruction& instruction, const Affine& form) {
    Value* value = form.base;
    if (form.stride != 0) {
      Value* along = builder_.CreateTrunc(builder_.CreateSub(body_.getArg(0), body_.getArg(1)),
                                          value->getType());
      value = builder_.CreateAdd(
          value,
          builder_.CreateMul(along, llvm::ConstantInt::getSigned(value->getType(), form.stride)));
    }
    instruction.replaceAllUsesWith(value);
    instruction.eraseFromParent();
  }

  llvm::Function& body_;
  llvm::IRBuilder<> builder_;
  Room room_;
  llvm::DenseMap<const Value*, Affine> known_;
  // Those that only an assumption makes affine.
  llvm::MapVector<Instruction*, Affine> simpler_;
  std::vector<Instruction*> narrowed_;
  llvm::SmallPtrSet<const Value*, 8> unsettled_;
};

}  // namespace

llvm::Function* specialise_for_runs(llvm::Function& body, llvm::ArrayRef<Value*> expected) {
  return RunFinder(body).run(expected);
}

}  // namespace reprise::cpu
