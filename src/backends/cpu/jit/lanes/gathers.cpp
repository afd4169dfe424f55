#include "backends/cpu/jit/lanes/gathers.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Value;

// Reading the lanes of an index from memory takes half the instructions that extracting them does.
// `step` has one address and a vector of indices.
Value* load_each_lane(llvm::IntrinsicInst& gather, llvm::GetElementPtrInst& step,
                      Instruction& place) {
  Value* indices = step.getOperand(1);
  const bool is_signed = !llvm::isa<llvm::ZExtInst>(indices);
  if (llvm::isa<llvm::SExtInst, llvm::ZExtInst>(indices))
    indices = llvm::cast<Instruction>(indices)->getOperand(0);
  llvm::IRBuilder<> builder(&gather.getFunction()->getEntryBlock().front());
  auto* const type = llvm::cast<llvm::FixedVectorType>(gather.getType());
  // A vector of any other width is laid out unlike an array.
  const unsigned bits = indices->getType()->getScalarSizeInBits() <= 32 ? 32 : 64;
  indices = llvm::IRBuilder<>(&place).CreateIntCast(
      indices, indices->getType()->getWithNewBitWidth(bits), is_signed);
  llvm::AllocaInst* const spilled = builder.CreateAlloca(indices->getType());
  const llvm::Align register_bytes(32);
  spilled->setAlignment(register_bytes);

  builder.SetInsertPoint(&place);
  builder.CreateAlignedStore(indices, spilled, register_bytes, /*isVolatile=*/true);
  llvm::Type* const index_type = indices->getType()->getScalarType();
  const llvm::Align alignment =
      llvm::cast<llvm::ConstantInt>(gather.getArgOperand(1))->getAlignValue();
  Value* all = llvm::PoisonValue::get(type);
  for (unsigned lane = 0; lane < type->getNumElements(); ++lane) {
    Value* index = builder.CreateLoad(
        index_type, builder.CreateConstGEP1_32(index_type, spilled, lane), /*isVolatile=*/true);
    Value* address =
        builder.CreateGEP(step.getSourceElementType(), step.getPointerOperand(),
                          builder.CreateIntCast(index, builder.getInt64Ty(), is_signed));
    all = builder.CreateInsertElement(
        all, builder.CreateAlignedLoad(type->getElementType(), address, alignment), lane);
  }
  return all;
}

void replace_when_full(llvm::IntrinsicInst& gather) {
  auto* const step = llvm::dyn_cast<llvm::GetElementPtrInst>(gather.getArgOperand(0));
  if (step == nullptr || step->getNumIndices() != 1 || step->getPointerOperandType()->isVectorTy())
    return;
  llvm::IRBuilder<> builder(&gather);
  Value* const mask = gather.getArgOperand(2);
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  Value* const is_full = builder.CreateIsNull(
      builder.CreateNot(builder.CreateBitCast(mask, builder.getIntNTy(lanes))));
  Instruction* full = nullptr;
  Instruction* partial = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(
      is_full, &gather, &full, &partial,
      llvm::MDBuilder(gather.getContext()).createLikelyBranchWeights());
  builder.SetInsertPoint(&gather);
  llvm::PHINode* const result = builder.CreatePHI(gather.getType(), 2);
  gather.replaceAllUsesWith(result);
  gather.moveBefore(partial);
  result->addIncoming(load_each_lane(gather, *step, *full), full->getParent());
  result->addIncoming(&gather, partial->getParent());
}

}  // namespace

void replace_full_gathers(llvm::Function& function) {
  std::vector<llvm::IntrinsicInst*> gathers;
  for (Instruction& instruction : llvm::instructions(function)) {
    auto* const call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::masked_gather)
      gathers.push_back(call);
  }
  for (llvm::IntrinsicInst* gather : gathers) replace_when_full(*gather);
}

}  // namespace reprise::cpu
