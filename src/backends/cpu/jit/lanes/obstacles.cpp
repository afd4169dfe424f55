#include "backends/cpu/jit/lanes/obstacles.h"

#include <absl/strings/str_cat.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "backends/cpu/jit/evolution.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;

constexpr const char* kRetries = "reprise.retries";
// These keep compile time linear.
constexpr unsigned kMostInstructions = 20'000;
constexpr unsigned kMostBlocks = 2'000;

bool has_lanes(const llvm::Type* type) {
  return type->isVoidTy() || type->isLabelTy() || type->isPointerTy() || type->isIntegerTy() ||
         type->isHalfTy() || type->isFloatTy() || type->isDoubleTy();
}

const char* obstacle_in(const Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    const llvm::Function* callee = call->getCalledFunction();
    if (callee == nullptr) return "it calls through a pointer";
    if (callee->getName() == "rp_print") return "it prints";
    if (!callee->isDeclaration())
      return "it calls a function that is recursive or too large to inline";
    if (llvm::isa<llvm::MemIntrinsic>(call)) return "it copies or fills a block of unknown length";
  }
  if (llvm::isa<llvm::IndirectBrInst>(instruction)) return "it has a computed goto";
  const auto* part = llvm::dyn_cast<llvm::ExtractValueInst>(&instruction);
  if (llvm::isa<llvm::AtomicCmpXchgInst>(part != nullptr ? part->getAggregateOperand()
                                                         : &instruction))
    return nullptr;
  const auto is_plain = [](const llvm::Value* value) { return has_lanes(value->getType()); };
  if (is_plain(&instruction) && llvm::all_of(instruction.operands(), is_plain)) return nullptr;
  return "it uses a type that has no vector form";
}

// What another element may change while this one looks.
bool is_shared_read(const Instruction& instruction) {
  if (instruction.use_empty() || !(instruction.isAtomic() || instruction.isVolatile()))
    return false;
  return !llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(instruction.getOperand(0)));
}

// A lane that holds a lock would wait for the others to leave the loop in which they wait for it.
bool may_wait(Evolution& evolution, const Instruction& instruction) {
  if (!is_shared_read(instruction)) return false;
  for (const llvm::Loop* loop = evolution.loops[instruction.getParent()]; loop != nullptr;
       loop = loop->getParentLoop()) {
    if (!llvm::getBooleanLoopAttribute(loop, kRetries) &&
        llvm::isa<llvm::SCEVCouldNotCompute>(evolution->getSymbolicMaxBackedgeTakenCount(loop))) {
      return true;
    }
  }
  return false;
}

const Instruction* find_jump_into_loop(llvm::Function& body,
                                       const llvm::DominatorTree& dominators) {
  llvm::SmallPtrSet<const llvm::BasicBlock*, 32> seen;
  for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&body)) {
    seen.insert(block);
    for (const llvm::BasicBlock* next : llvm::successors(block)) {
      if (seen.contains(next) && !dominators.dominates(next, block)) return block->getTerminator();
    }
  }
  return nullptr;
}

}  // namespace

void mark_retry_loop(Instruction& branch) {
  llvm::LLVMContext& context = branch.getContext();
  llvm::MDNode* mark = llvm::MDNode::get(context, llvm::MDString::get(context, kRetries));
  branch.setMetadata(llvm::LLVMContext::MD_loop,
                     llvm::makePostTransformationMetadata(context, nullptr, {}, {mark}));
}

void mark_retry_loops(llvm::Module& module) {
  for (llvm::Function& function : module) {
    const llvm::StringRef name = function.getName();
    const bool is_ours = name.starts_with("_ZN2rp6detail") || name.starts_with("_ZNK2rp6detail");
    if (!is_ours || function.isDeclaration() || !name.contains("atomic_")) continue;
    const llvm::DominatorTree dominators(function);
    for (const llvm::Loop* loop : llvm::LoopInfo(dominators)) {
      mark_retry_loop(*loop->getLoopLatch()->getTerminator());
    }
  }
}

std::string find_obstacle(llvm::Function& body) {
  if (body.getInstructionCount() > kMostInstructions || body.size() > kMostBlocks)
    return "it is too long";
  Evolution evolution(body);
  for (const Instruction& instruction : llvm::instructions(body)) {
    if (const char* reason = obstacle_in(instruction)) return reason + place_of(instruction);
    if (may_wait(evolution, instruction)) {
      return "a loop with an atomic may wait for another element" + place_of(instruction);
    }
  }
  const Instruction* jump = find_jump_into_loop(body, evolution.dominators);
  return jump != nullptr ? "it jumps into a loop" + place_of(*jump) : "";
}

// The user's source has its kernel's name in place of a file's.
std::string place_of(const Instruction& instruction) {
  for (const llvm::DILocation* at = instruction.getDebugLoc(); at != nullptr;
       at = at->getInlinedAt()) {
    const llvm::StringRef file = at->getFilename();
    if (at->getLine() != 0 && !file.contains('/') && !file.ends_with(".cpp") &&
        file != "<generated>") {
      return absl::StrCat(", on line ", at->getLine(), " of ", file.str());
    }
  }
  return "";
}

}  // namespace reprise::cpu
