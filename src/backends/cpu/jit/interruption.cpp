#include "backends/cpu/jit/interruption.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/evolution.h"
#include "backends/pipeline.h"

namespace reprise::cpu {
namespace {

using Blocks = llvm::SmallVector<llvm::BasicBlock*>;

// Looking would slow a tight loop down, so short ones do not.
constexpr uint64_t kMostUnwatchedTrips = 1024;

bool calls_own_function(const llvm::BasicBlock* block) {
  return llvm::any_of(*block, [](const llvm::Instruction& each) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&each);
    return call != nullptr &&
           (call->getCalledFunction() == nullptr || !call->getCalledFunction()->isDeclaration());
  });
}

// Adds the latches of the loops that must look, and returns the most trips that go by unwatched.
uint64_t find_long_loops(const llvm::Loop& loop, llvm::ScalarEvolution& evolution,
                         Blocks& latches) {
  uint64_t inner = 1;
  for (const llvm::Loop* child : loop) {
    inner = std::max(inner, find_long_loops(*child, evolution, latches));
  }
  // It is 0 if there is no known bound.
  const uint64_t trips = inner * evolution.getSmallConstantMaxTripCount(&loop);
  if (trips != 0 && trips <= kMostUnwatchedTrips) return trips;
  // It is left to the loop around it.
  if (llvm::getBooleanLoopAttribute(&loop, "llvm.loop.isvectorized"))
    return kMostUnwatchedTrips + 1;
  // A launch runs in slices, which are short if its elements are.
  if (is_element_loop(&loop) && inner <= kMostUnwatchedTrips &&
      llvm::none_of(loop.blocks(), calls_own_function))
    return 1;
  loop.getLoopLatches(latches);
  return 1;
}

Blocks latches_to_watch(llvm::Function& function) {
  Evolution evolution(function);
  Blocks latches;
  for (const llvm::Loop* loop : evolution.loops) find_long_loops(*loop, *evolution, latches);
  return latches;
}

}  // namespace

void make_interruptible(llvm::Function& entry) {
  const Blocks latches = latches_to_watch(entry);
  llvm::LLVMContext& context = entry.getContext();
  llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "", &entry));
  llvm::BasicBlock* const stop = builder.CreateRet(builder.getInt32(kNoFault))->getParent();
  llvm::Argument* const cancellation = entry.getArg(entry.arg_size() - 1);
  // The optimiser saw no use of it, and no way out of an endless loop.
  cancellation->removeAttr(llvm::Attribute::ReadNone);
  entry.removeFnAttr(llvm::Attribute::Memory);
  entry.removeFnAttr(llvm::Attribute::NoReturn);

  for (llvm::BasicBlock* latch : latches) {
    llvm::BasicBlock* const rest = latch->splitBasicBlock(latch->getTerminator());
    latch->getTerminator()->eraseFromParent();
    builder.SetInsertPoint(latch);
    llvm::Value* const mark =
        builder.CreateLoad(builder.getPtrTy(), cancellation, /*isVolatile=*/true);
    builder.CreateCondBr(builder.CreateICmpEQ(cancellation, mark), stop, rest,
                         llvm::MDBuilder(context).createUnlikelyBranchWeights());
  }
}

}  // namespace reprise::cpu
