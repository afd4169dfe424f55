#include "backends/cpu/jit/lanes/selection.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backends/cpu/jit/lanes/gathers.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Value;

void repeat_beside(llvm::Use& use) {
  auto* source = llvm::dyn_cast<Instruction>(use);
  if (!llvm::isa_and_nonnull<llvm::GetElementPtrInst, llvm::SExtInst, llvm::ZExtInst>(source) ||
      !source->getType()->isVectorTy())
    return;
  llvm::IRBuilder<> builder(llvm::cast<Instruction>(use.getUser()));
  // A gather's narrow indices have a sign.
  const bool is_signed = llvm::isa<llvm::ZExtInst>(source) && source->hasNonNeg();
  Instruction* copy = builder.Insert(
      is_signed ? new llvm::SExtInst(source->getOperand(0), source->getType()) : source->clone());
  use = copy;
  if (llvm::isa<llvm::GetElementPtrInst>(copy)) repeat_beside(*std::prev(copy->op_end()));
}

bool is_mask(const Value& value) {
  return value.getType()->isVectorTy() && value.getType()->isIntOrIntVectorTy(1);
}

// Gives each mask a twin whose lanes are 0 or -1, and does all logic on the twins.
class MaskWidener {
 public:
  MaskWidener(llvm::Function& function, unsigned lane_bits)
      : lane_bits_(lane_bits), builder_(function.getContext()) {
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (Instruction& instruction : *block) {
        if (is_mask(instruction)) twins_[&instruction] = nullptr;
      }
    }
  }

  void run() {
    for (auto& [mask, twin] : twins_) twin = make_twin(*mask);
    for (const auto& [mask, twin] : twins_) {
      const auto* phi = llvm::dyn_cast<llvm::PHINode>(mask);
      for (unsigned i = 0; phi != nullptr && i < phi->getNumIncomingValues(); ++i) {
        llvm::cast<llvm::PHINode>(twin)->addIncoming(twin_of(phi->getIncomingValue(i)),
                                                     phi->getIncomingBlock(i));
      }
      for (llvm::Use& use : llvm::make_early_inc_range(mask->uses())) {
        auto* user = llvm::cast<Instruction>(use.getUser());
        if (is_logic(*user) || (!is_logic(*mask) && user->getParent() == mask->getParent()))
          continue;
        builder_.SetInsertPoint(user);
        use = builder_.CreateIsNeg(twin);
      }
    }
    for (const auto& [mask, twin] : twins_) {
      if (!is_logic(*mask)) continue;
      mask->replaceAllUsesWith(llvm::PoisonValue::get(mask->getType()));
      mask->eraseFromParent();
    }
  }

 private:
  static bool is_logic(const Instruction& instruction) {
    return is_mask(instruction) &&
           (instruction.isBitwiseLogicOp() ||
            llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::FreezeInst>(instruction));
  }

  Value* widened(Value* mask) {
    return builder_.CreateSExt(mask, mask->getType()->getWithNewBitWidth(lane_bits_));
  }
  Value* twin_of(Value* mask) {
    auto* made = llvm::dyn_cast<Instruction>(mask);
    if (made == nullptr) return widened(mask);
    // A block that is never reached has none.
    Value* twin = twins_.lookup(made);
    return twin != nullptr ? twin : widened(llvm::PoisonValue::get(mask->getType()));
  }

  Value* make_twin(Instruction& mask) {
    builder_.SetInsertPoint(is_logic(mask) ? &mask : mask.getNextNode());
    if (!is_logic(mask)) return widened(&mask);
    if (llvm::isa<llvm::PHINode>(mask))
      return builder_.CreatePHI(mask.getType()->getWithNewBitWidth(lane_bits_),
                                mask.getNumOperands());
    const auto operand = [&](unsigned i) { return twin_of(mask.getOperand(i)); };
    if (llvm::isa<llvm::FreezeInst>(mask)) return builder_.CreateFreeze(operand(0));
    if (mask.isBitwiseLogicOp())
      return builder_.CreateBinOp(llvm::cast<llvm::BinaryOperator>(mask).getOpcode(), operand(0),
                                  operand(1));
    if (!is_mask(*mask.getOperand(0)))
      return builder_.CreateSelect(mask.getOperand(0), operand(1), operand(2));
    // What a lane does not choose may be poison.
    const auto chosen = [&](unsigned i) {
      return llvm::isa<llvm::Constant>(mask.getOperand(i)) ? operand(i)
                                                           : builder_.CreateFreeze(operand(i));
    };
    Value* first = builder_.CreateAnd(operand(0), chosen(1));
    return builder_.CreateOr(first, builder_.CreateAnd(builder_.CreateNot(operand(0)), chosen(2)));
  }

  const unsigned lane_bits_;
  llvm::IRBuilder<> builder_;
  llvm::MapVector<Instruction*, Value*> twins_;
};

}  // namespace

void prepare_for_selection(llvm::Function& function, unsigned lane_bits, const Host& host) {
  if (host.vector_bits == 256) replace_full_gathers(function);
  for (Instruction& instruction : llvm::instructions(function)) {
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    const llvm::Intrinsic::ID id = call != nullptr ? call->getIntrinsicID() : 0;
    if (id == llvm::Intrinsic::masked_gather) repeat_beside(instruction.getOperandUse(0));
    if (id == llvm::Intrinsic::masked_scatter) repeat_beside(instruction.getOperandUse(1));
  }
  if (host.vector_bits < 512) MaskWidener(function, lane_bits).run();
}

}  // namespace reprise::cpu
