#include "backends/cpu/jit/lanes/wide_values.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/vector_math.h"

namespace reprise::cpu {

using llvm::Instruction;
using llvm::Value;

Value* WideValues::base(Value* value) const {
  return llvm::isa<llvm::Constant>(value) ? value : parts_.at(value).base;
}

Value* WideValues::guard(Value* value) const {
  return variance_[value].is_guarded ? parts_.at(value).guard : builder_.getTrue();
}

Value* WideValues::vector(Value* value) {
  if (Value* made = parts_.lookup(value).vector) return made;
  const int64_t stride = variance_[value].stride;
  if (stride == 0) return builder_.splat(base(value));
  if (value->getType()->isPointerTy()) {
    return builder_.CreatePtrAdd(base(value), builder_.steps(builder_.getInt64Ty(), stride));
  }
  return builder_.CreateAdd(builder_.splat(base(value)), builder_.steps(value->getType(), stride));
}

void WideValues::widen(Instruction& instruction, const Mask& mask) {
  const Shape shape = variance_[&instruction];
  const auto is_uniform = [&](const Value* operand) { return variance_[operand].is_uniform(); };
  Parts parts;
  if (is_lane_number(instruction)) {
    parts.base = builder_.getInt64(0);
  } else if (is_highest_of_lanes(instruction)) {
    Value* numbers = vector(instruction.getOperand(0));
    parts.base = builder_.CreateIntMaxReduce(builder_.CreateSelect(
        builder_.bits_of(mask), numbers, llvm::Constant::getNullValue(numbers->getType())));
  } else if (!shape.is_varying) {
    parts.base = llvm::all_of(instruction.operands(), is_uniform)
                     ? copy_uniform(instruction)
                     : make_base(builder_, instruction, [&](Value* of) { return base(of); });
  }
  if (shape.is_guarded) parts.guard = make_guard(instruction);
  if (shape.is_varying || shape.is_guarded) parts.vector = make_vector(instruction, mask);
  define(&instruction, parts);
}

Value* WideValues::copy_uniform(Instruction& instruction) {
  Instruction* copy = instruction.clone();
  for (llvm::Use& use : copy->operands()) use = base(use);
  copy->dropUBImplyingAttrsAndMetadata();
  return builder_.Insert(copy);
}

Value* WideValues::make_guard(Instruction& instruction) {
  Value* all = builder_.getTrue();
  for (Value* operand : instruction.operands()) all = builder_.CreateAnd(all, guard(operand));
  Value* limited_by =
      stride_of(instruction, [&](Value* of) { return variance_[of].stride; })->limited_by;
  if (limited_by == nullptr) return all;
  const Room room = room_for(builder_, instruction, limited_by, variance_[limited_by].stride,
                             [&](Value* of) { return base(of); });
  return builder_.CreateAnd(
      {all, room.holds,
       builder_.CreateICmpUGE(room.further, builder_.getInt64(builder_.lanes - 1))});
}

Value* WideValues::make_vector(Instruction& instruction, const Mask& mask) {
  if (auto* called = llvm::dyn_cast<llvm::CallInst>(&instruction)) return call(*called, mask);
  if (instruction.mayReadOrWriteMemory()) return lane_by_lane(instruction, mask);
  // The vector of an exchange has only its old values.
  if (auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction)) {
    auto* exchange = llvm::cast<llvm::AtomicCmpXchgInst>(part->getAggregateOperand());
    if (part->getIndices()[0] == 0) return vector(exchange);
    return builder_.CreateICmpEQ(vector(exchange), vector(exchange->getCompareOperand()));
  }
  if (instruction.isIntDivRem() && !llvm::isa<llvm::Constant>(instruction.getOperand(1))) {
    return divide(instruction, mask);
  }
  Instruction* made = instruction.clone();
  made->dropUnknownNonDebugMetadata();
  made->mutateType(builder_.wide(instruction.getType()));
  for (llvm::Use& use : made->operands()) {
    const bool may_be_scalar = llvm::isa<llvm::GetElementPtrInst>(made) ||
                               (llvm::isa<llvm::SelectInst>(made) && use.getOperandNo() == 0);
    use = may_be_scalar && variance_[use].is_uniform() ? base(use) : vector(use);
  }
  return builder_.Insert(made);
}

// x86 has no vector division of integers, but that of doubles is exact for 32 bits.
Value* WideValues::divide(Instruction& division, const Mask& mask) {
  if (division.getType()->getIntegerBitWidth() > 32) return lane_by_lane(division, mask);
  const unsigned opcode = division.getOpcode();
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  Value* a = vector(division.getOperand(0));
  Value* b = vector(division.getOperand(1));
  const auto as_double = [&](Value* x) {
    return builder_.CreateCast(is_signed ? Instruction::SIToFP : Instruction::UIToFP, x,
                               builder_.wide(builder_.getDoubleTy()));
  };
  Value* quotient =
      builder_.CreateCast(is_signed ? Instruction::FPToSI : Instruction::FPToUI,
                          builder_.CreateFDiv(as_double(a), as_double(b)), a->getType());
  if (opcode == Instruction::SDiv || opcode == Instruction::UDiv) return quotient;
  return builder_.CreateSub(a, builder_.CreateMul(quotient, b));
}

Value* WideValues::call(llvm::CallInst& call, const Mask& mask) {
  if (is_check(call)) {
    llvm::SmallVector<Value*> arguments;
    for (Value* argument : call.args()) arguments.push_back(vector(argument));
    arguments.push_back(builder_.bits_of(mask));
    return check_lanes(builder_, call, arguments);
  }
  Value* made =
      is_math_function(call.getCalledFunction()) ? call_math(call, mask) : call_intrinsic(call);
  return made != nullptr ? made : lane_by_lane(call, mask);
}

// Null if it has no vector form.
Value* WideValues::call_intrinsic(llvm::CallInst& call) {
  const llvm::Intrinsic::ID id = call.getIntrinsicID();
  if (!llvm::isTriviallyVectorizable(id)) return nullptr;
  llvm::SmallVector<Value*> arguments;
  for (llvm::Use& argument : call.args()) {
    const bool is_scalar = llvm::isVectorIntrinsicWithScalarOpAtArg(id, arguments.size());
    if (is_scalar && !variance_[argument].is_uniform()) return nullptr;
    arguments.push_back(is_scalar ? base(argument) : vector(argument));
  }
  return builder_.CreateIntrinsic(builder_.wide(call.getType()), id, arguments,
                                  llvm::isa<llvm::FPMathOperator>(call) ? &call : nullptr);
}

// Likewise. Garbage in an idle lane could send the library down its slow path.
Value* WideValues::call_math(llvm::CallInst& call, const Mask& mask) {
  const unsigned bits = call.getType()->getScalarSizeInBits();
  const unsigned at_once = std::min(builder_.lanes, builder_.host.vector_bits / bits);
  if (at_once * bits < 128) return nullptr;
  llvm::Function& function =
      vector_math_function(*call.getCalledFunction(), at_once, builder_.host);
  llvm::SmallVector<Value*> results;
  for (unsigned first = 0; first < builder_.lanes; first += at_once) {
    llvm::SmallVector<Value*> arguments;
    for (Value* argument : call.args()) {
      Value* all = builder_.CreateSelect(builder_.bits_of(mask), vector(argument),
                                         llvm::ConstantFP::get(builder_.wide(call.getType()), 1));
      arguments.push_back(
          builder_.CreateShuffleVector(all, llvm::createSequentialMask(first, at_once, 0)));
    }
    results.push_back(builder_.CreateCall(&function, arguments));
  }
  return results.size() == 1 ? results[0] : llvm::concatenateVectors(builder_, results);
}

Value* WideValues::lane_by_lane(Instruction& instruction, const Mask& mask) {
  llvm::SmallVector<Value*> operands;
  for (Value* operand : instruction.operands()) {
    operands.push_back(variance_[operand].is_uniform() ? base(operand) : vector(operand));
  }
  const bool exchanges = llvm::isa<llvm::AtomicCmpXchgInst>(instruction);
  llvm::Type* type = exchanges ? instruction.getOperand(1)->getType() : instruction.getType();
  return builder_.lane_by_lane(mask, type, [&](Value* lane) -> Value* {
    Instruction* one = instruction.clone();
    for (auto [use, all] : llvm::zip(one->operands(), operands)) {
      use = all->getType()->isVectorTy() ? builder_.CreateExtractElement(all, lane) : all;
    }
    builder_.Insert(one)->dropUnknownNonDebugMetadata();
    if (!exchanges) return one;
    llvm::cast<llvm::AtomicCmpXchgInst>(one)->setWeak(false);
    return builder_.CreateExtractValue(one, 0);
  });
}

}  // namespace reprise::cpu
