#include "backends/cpu/jit/small_vectors.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

namespace reprise::cpu {
namespace {

using llvm::Value;

// LLVM splits only the casts between two vectors.
void split_cast(llvm::BitCastInst& cast) {
  llvm::IRBuilder<> builder(&cast);
  const bool makes_vector = cast.getDestTy()->isVectorTy();
  auto* vector =
      llvm::cast<llvm::FixedVectorType>(makes_vector ? cast.getDestTy() : cast.getSrcTy());
  const unsigned bits = vector->getScalarSizeInBits();
  llvm::Type* part = builder.getIntNTy(bits);
  llvm::Type* word = builder.getIntNTy(bits * vector->getNumElements());
  Value* made = llvm::Constant::getNullValue(makes_vector ? vector : word);
  for (uint64_t k = 0; k < vector->getNumElements(); ++k) {
    if (makes_vector) {
      Value* one = builder.CreateTrunc(
          builder.CreateLShr(builder.CreateBitCast(cast.getOperand(0), word), k * bits), part);
      made = builder.CreateInsertElement(made, builder.CreateBitCast(one, vector->getElementType()),
                                         k);
    } else {
      Value* one = builder.CreateBitCast(builder.CreateExtractElement(cast.getOperand(0), k), part);
      made = builder.CreateOr(
          made, builder.CreateShl(builder.CreateZExt(builder.CreateFreeze(one), word), k * bits));
    }
  }
  cast.replaceAllUsesWith(builder.CreateBitCast(made, cast.getDestTy()));
  cast.eraseFromParent();
}

}  // namespace

void split_small_vectors(llvm::Function& function, Passes& passes) {
  bool has_vectors = false;
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    has_vectors |= instruction.getType()->isVectorTy() ||
                   llvm::any_of(instruction.operands(),
                                [](const Value* each) { return each->getType()->isVectorTy(); });
    auto* cast = llvm::dyn_cast<llvm::BitCastInst>(&instruction);
    if (cast != nullptr && cast->getSrcTy()->isVectorTy() != cast->getDestTy()->isVectorTy())
      split_cast(*cast);
  }
  if (has_vectors) passes.scalarise(function);
}

}  // namespace reprise::cpu
