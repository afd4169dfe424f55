#include "backends/cpu/jit/lanes/exchanges.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Local.h>

namespace reprise::cpu {
namespace {

using llvm::Value;

class PairSplitter {
 public:
  Value* part_of(Value* pair, unsigned index) {
    if (auto* constant = llvm::dyn_cast<llvm::Constant>(pair))
      return constant->getAggregateElement(index);
    if (auto* insertion = llvm::dyn_cast<llvm::InsertValueInst>(pair);
        insertion != nullptr && insertion->getNumIndices() == 1) {
      return insertion->getIndices()[0] == index ? insertion->getInsertedValueOperand()
                                                 : part_of(insertion->getAggregateOperand(), index);
    }
    if (Value* known = parts_.lookup({pair, index})) return known;
    auto* phi = llvm::dyn_cast<llvm::PHINode>(pair);
    if (phi == nullptr) {
      llvm::IRBuilder<> builder(llvm::cast<llvm::Instruction>(pair)->getNextNode());
      return parts_[{pair, index}] = builder.CreateExtractValue(pair, index);
    }
    llvm::PHINode* made =
        llvm::IRBuilder<>(phi).CreatePHI(pair->getType()->getStructElementType(index), 2);
    parts_[{pair, index}] = made;
    for (llvm::Use& incoming : phi->incoming_values()) {
      made->addIncoming(part_of(incoming, index), phi->getIncomingBlock(incoming));
    }
    return made;
  }

 private:
  llvm::DenseMap<std::pair<Value*, unsigned>, Value*> parts_;
};

}  // namespace

void split_exchange_results(llvm::Function& body) {
  std::vector<llvm::ExtractValueInst*> parts;
  std::vector<llvm::WeakVH> phis;
  for (llvm::Instruction& instruction : llvm::instructions(body)) {
    auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction);
    if (part != nullptr && part->getNumIndices() == 1 &&
        llvm::isa<llvm::PHINode, llvm::AtomicCmpXchgInst>(part->getAggregateOperand()) &&
        part->getAggregateOperand()->getType()->isStructTy())
      parts.push_back(part);
    if (llvm::isa<llvm::PHINode>(instruction) && instruction.getType()->isStructTy())
      phis.emplace_back(&instruction);
  }
  PairSplitter splitter;
  for (llvm::ExtractValueInst* part : parts) {
    part->replaceAllUsesWith(splitter.part_of(part->getAggregateOperand(), part->getIndices()[0]));
    part->eraseFromParent();
  }
  for (Value* phi : phis) {
    if (phi != nullptr) llvm::RecursivelyDeleteDeadPHINode(llvm::cast<llvm::PHINode>(phi));
  }
}

}  // namespace reprise::cpu
