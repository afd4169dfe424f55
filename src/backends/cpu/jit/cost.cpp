#include "backends/cpu/jit/cost.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/element_loop.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Loop;

constexpr unsigned kCallWeight = 60;
constexpr unsigned kAtomicWeight = 30;
constexpr unsigned kDivisionWeight = 12;
// In float operations.
constexpr unsigned kLongChain = 8;
// Past this many instructions, copies cost more compile time than they give back.
constexpr unsigned kMostChainSize = 600;

unsigned lanes_of(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector != nullptr ? vector->getNumElements() : 1;
}

// How many elements one iteration covers: the largest constant step of a vector loop's counter.
unsigned elements_per_trip(const Loop& loop) {
  uint64_t stride = 1;
  if (!llvm::getBooleanLoopAttribute(&loop, "llvm.loop.isvectorized")) return 1;
  for (const llvm::PHINode& phi : loop.getHeader()->phis()) {
    for (const llvm::Value* incoming : phi.incoming_values()) {
      const auto* next = llvm::dyn_cast<llvm::BinaryOperator>(incoming);
      if (next == nullptr || next->getOperand(0) != &phi) continue;
      const auto* step = llvm::dyn_cast<llvm::ConstantInt>(next->getOperand(1));
      if (step != nullptr && step->getValue().ule(256)) {
        stride = std::max(stride, step->getZExtValue());
      }
    }
  }
  return static_cast<unsigned>(stride);
}

}  // namespace

unsigned weight_of(const Instruction& instruction) {
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    const llvm::Intrinsic::ID id = intrinsic->getIntrinsicID();
    if (id == llvm::Intrinsic::masked_gather || id == llvm::Intrinsic::masked_scatter) {
      return 4 * lanes_of(intrinsic->getArgOperand(0)->getType());
    }
    return id == llvm::Intrinsic::sqrt ? kDivisionWeight : 1;
  }
  if (llvm::isa<llvm::CallInst>(instruction))
    return is_check(instruction) || is_raise(instruction) ? 2 : kCallWeight;
  if (instruction.isAtomic()) return kAtomicWeight;
  if (instruction.isIntDivRem()) return kDivisionWeight * lanes_of(instruction.getType());
  return instruction.getOpcode() == Instruction::FDiv ? kDivisionWeight : 1;
}

Cost estimate_cost(llvm::Function& entry) {
  const llvm::DominatorTree dominators(entry);
  const llvm::LoopInfo loops(dominators);
  Cost cost{};
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    if (!is_element_loop(loop)) continue;
    if (!loop->isInnermost()) cost.is_open_ended = 1;
    unsigned weight = 0;
    for (const llvm::BasicBlock* block : loop->blocks()) {
      for (const Instruction& instruction : *block) weight += weight_of(instruction);
    }
    // Of a vector loop and its remainder, the first does most of the work.
    const float time = kNanosecondsPerWeight * float(weight) / float(elements_per_trip(*loop));
    cost.nanoseconds = cost.nanoseconds == 0 ? time : std::min(cost.nanoseconds, time);
  }
  for (const llvm::Function& function : *entry.getParent()) {
    if (&function != &entry && !function.isDeclaration()) cost.is_open_ended = 1;
  }
  // The loop went altogether.
  if (cost.nanoseconds == 0) cost.nanoseconds = kNanosecondsPerWeight;
  return cost;
}

bool is_long_chain(llvm::ArrayRef<llvm::BasicBlock*> blocks) {
  llvm::DenseMap<const llvm::Value*, unsigned> depths;
  unsigned longest = 0;
  for (const llvm::BasicBlock* block : blocks) {
    for (const Instruction& instruction : *block) {
      if (weight_of(instruction) >= kAtomicWeight) return false;
      unsigned depth = 0;
      for (const llvm::Value* operand : instruction.operands()) {
        depth = std::max(depth, depths.lookup(operand));
      }
      depths[&instruction] = depth += instruction.getType()->isFloatingPointTy() ? 1 : 0;
      longest = std::max(longest, depth);
    }
  }
  return longest >= kLongChain && depths.size() <= std::min(4 * longest, kMostChainSize);
}

}  // namespace reprise::cpu
