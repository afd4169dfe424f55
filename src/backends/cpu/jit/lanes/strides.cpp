#include "backends/cpu/jit/lanes/strides.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace reprise::cpu {
namespace {

using llvm::APInt;
using llvm::CmpInst;
using llvm::Instruction;
using llvm::Value;

// A lower mask would wrap within most vectors.
constexpr uint64_t kLeastMask = 255;

// 0 for a type that has no strides.
unsigned counting_bits(const llvm::Type* type) {
  if (type->isPointerTy()) return 64;
  return type->isIntegerTy() && type->getIntegerBitWidth() <= 64 ? type->getIntegerBitWidth() : 0;
}

bool is_disjoint_or(const Instruction& instruction) {
  const auto* either = llvm::dyn_cast<llvm::PossiblyDisjointInst>(&instruction);
  return either != nullptr && either->isDisjoint();
}

bool extends_sign(const Instruction& instruction) {
  return llvm::isa<llvm::SExtInst>(instruction) ||
         (llvm::isa<llvm::ZExtInst>(instruction) && instruction.hasNonNeg());
}

std::optional<Stride> stride_of_address(llvm::GetElementPtrInst& address, StrideOf operands) {
  llvm::MapVector<Value*, APInt> terms;
  APInt constant(64, 0);
  if (!address.collectOffset(address.getDataLayout(), 64, terms, constant)) return {};
  APInt sum(64, operands(address.getPointerOperand()));
  for (const auto& [index, scale] : terms) {
    if (operands(index) != 0 && !index->getType()->isIntegerTy(64)) return {};
    sum += scale * operands(index);
  }
  return Stride{sum.getSExtValue()};
}

// It may have bits past those of the type.
std::optional<Stride> unwrapped_stride(Instruction& instruction, StrideOf operands) {
  if (auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction)) {
    return stride_of_address(*address, operands);
  }
  const auto stride = [&](unsigned i) { return uint64_t(operands(instruction.getOperand(i))); };
  const auto exactly = [](uint64_t step) { return Stride{static_cast<int64_t>(step)}; };
  const auto limited = [&](unsigned i, unsigned shift = 0) {
    return Stride{static_cast<int64_t>(stride(i)) >> shift, instruction.getOperand(i)};
  };
  if (llvm::isa<llvm::MinMaxIntrinsic>(instruction)) {
    if (stride(0) != 0 && stride(1) != 0) return {};
    return limited(stride(0) != 0 ? 0 : 1);
  }
  switch (instruction.getOpcode()) {
    case Instruction::Add: return exactly(stride(0) + stride(1));
    case Instruction::Sub: return exactly(stride(0) - stride(1));
    case Instruction::Trunc:
    case Instruction::Freeze: return exactly(stride(0));
    case Instruction::SExt:
    case Instruction::ZExt: return limited(0);
    case Instruction::Select:
      if (stride(0) != 0 || stride(1) != stride(2)) return {};
      return exactly(stride(1));
    default: break;
  }
  if (is_disjoint_or(instruction)) return exactly(stride(0) + stride(1));

  const auto* constant = instruction.isBinaryOp()
                             ? llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(1))
                             : nullptr;
  if (constant == nullptr) return {};
  const APInt& by = constant->getValue();
  if (instruction.isShift() && by.uge(by.getBitWidth())) return {};
  switch (instruction.getOpcode()) {
    case Instruction::Mul: return exactly(stride(0) * by.getZExtValue());
    case Instruction::Shl: return exactly(stride(0) << by.getZExtValue());
    case Instruction::Xor:
      if (!by.isAllOnes()) return {};
      return exactly(-stride(0));
    case Instruction::AShr:
    case Instruction::LShr:
      if (by.ugt(llvm::countr_zero(stride(0)))) return {};
      return limited(0, by.getZExtValue());
    case Instruction::And:
      if (!by.isMask() || by.ult(kLeastMask)) return {};
      return limited(0);
    default: return {};
  }
}

Value* steps_within(llvm::IRBuilderBase& builder, Value* distance, int64_t stride) {
  return builder.CreateUDiv(builder.CreateZExt(distance, builder.getInt64Ty()),
                            builder.getInt(APInt(64, stride).abs()));
}

Value* steps_up_to(llvm::IRBuilderBase& builder, Value* base, int64_t stride, Value* last) {
  return steps_within(
      builder, stride > 0 ? builder.CreateSub(last, base) : builder.CreateSub(base, last), stride);
}

}  // namespace

std::optional<Stride> stride_of(Instruction& instruction, StrideOf operands) {
  const unsigned bits = counting_bits(instruction.getType());
  if (bits <= 1) return {};
  std::optional<Stride> stride = unwrapped_stride(instruction, operands);
  if (stride) stride->step = llvm::SignExtend64(stride->step, bits);
  return stride;
}

Value* make_base(llvm::IRBuilderBase& builder, Instruction& instruction, BaseOf operands) {
  const auto operand = [&](unsigned i) { return operands(instruction.getOperand(i)); };
  if (is_disjoint_or(instruction)) return builder.CreateAdd(operand(0), operand(1));
  if (extends_sign(instruction)) return builder.CreateSExt(operand(0), instruction.getType());
  Instruction* base = instruction.clone();
  for (llvm::Use& use : base->operands()) use = operands(use);
  base->dropPoisonGeneratingAnnotations();
  base->dropUBImplyingAttrsAndMetadata();
  return builder.Insert(base);
}

Room room_to_wrap(llvm::IRBuilderBase& builder, Value* base, int64_t stride, bool is_signed) {
  const unsigned bits = base->getType()->getIntegerBitWidth();
  const APInt highest = is_signed ? APInt::getSignedMaxValue(bits) : APInt::getMaxValue(bits);
  return {builder.getTrue(),
          steps_up_to(builder, base, stride, builder.getInt(stride > 0 ? highest : ~highest))};
}

Room room_for(llvm::IRBuilderBase& builder, CmpInst::Predicate predicate, Value* base,
              int64_t stride, Value* bound) {
  Value* holds = builder.CreateICmp(predicate, base, bound);
  if (predicate == CmpInst::ICMP_EQ) return {holds, builder.getInt64(0)};
  const bool is_below = llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isLE(predicate);
  if (predicate != CmpInst::ICMP_NE && is_below != (stride > 0)) {
    return {holds, room_to_wrap(builder, base, stride, CmpInst::isSigned(predicate)).further};
  }
  if (!CmpInst::isTrueWhenEqual(predicate)) {
    bound = builder.CreateAdd(bound,
                              llvm::ConstantInt::getSigned(bound->getType(), stride > 0 ? -1 : 1));
  }
  return {holds, steps_up_to(builder, base, stride, bound)};
}

Room room_for(llvm::IRBuilderBase& builder, Instruction& instruction, Value* limited_by,
              int64_t its_stride, BaseOf operands) {
  Value* base = operands(limited_by);
  if (const auto* clamp = llvm::dyn_cast<llvm::MinMaxIntrinsic>(&instruction)) {
    return room_for(builder, CmpInst::getNonStrictPredicate(clamp->getPredicate()), base,
                    its_stride, operands(clamp->getOperand(clamp->getLHS() == limited_by ? 1 : 0)));
  }
  if (instruction.getOpcode() == Instruction::And) {
    Value* mask = instruction.getOperand(1);
    Value* distance = builder.CreateAnd(its_stride > 0 ? builder.CreateNot(base) : base, mask);
    return {builder.getTrue(), steps_within(builder, distance, its_stride)};
  }
  return room_to_wrap(builder, base, its_stride,
                      extends_sign(instruction) || instruction.getOpcode() == Instruction::AShr);
}

}  // namespace reprise::cpu
