#include "backends/cpu/jit/bfloat16.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

namespace reprise::cpu {
namespace {

using llvm::Value;

Value* widened(llvm::IRBuilder<>& builder, Value* x) {
  Value* bits =
      builder.CreateZExt(builder.CreateBitCast(x, builder.getInt16Ty()), builder.getInt32Ty());
  return builder.CreateBitCast(builder.CreateShl(bits, 16), builder.getFloatTy());
}

Value* rounded(llvm::IRBuilder<>& builder, Value* x) {
  Value* bits = builder.CreateBitCast(x, builder.getInt32Ty());
  Value* upper = builder.CreateLShr(bits, 16);
  Value* bias = builder.CreateAdd(builder.CreateAnd(upper, 1), builder.getInt32(0x7fff));
  Value* result = builder.CreateSelect(builder.CreateFCmpUNO(x, x), builder.CreateOr(upper, 0x40),
                                       builder.CreateLShr(builder.CreateAdd(bits, bias), 16));
  return builder.CreateBitCast(builder.CreateTrunc(result, builder.getInt16Ty()),
                               builder.getBFloatTy());
}

// Null if it needs none.
Value* replacement_of(llvm::Instruction& instruction) {
  if (!llvm::isa<llvm::FPExtInst, llvm::FPTruncInst, llvm::BinaryOperator>(instruction)) {
    return nullptr;
  }
  llvm::IRBuilder<> builder(&instruction);
  Value* x = instruction.getOperand(0);
  if (!x->getType()->isBFloatTy()) {
    const bool narrows = instruction.getType()->isBFloatTy() && x->getType()->isFloatTy();
    return narrows ? rounded(builder, x) : nullptr;
  }
  x = widened(builder, x);
  const auto* binary = llvm::dyn_cast<llvm::BinaryOperator>(&instruction);
  if (binary == nullptr) return builder.CreateFPExt(x, instruction.getType());
  Value* y = widened(builder, binary->getOperand(1));
  return rounded(builder, builder.CreateBinOp(binary->getOpcode(), x, y));
}

}  // namespace

void expand_bfloat16(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (Value* replacement = replacement_of(instruction)) {
      instruction.replaceAllUsesWith(replacement);
      instruction.eraseFromParent();
    }
  }
}

}  // namespace reprise::cpu
