#include "backends/cpu/jit/lanes/countdowns.h"

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "backends/cpu/jit/evolution.h"
#include "backends/cpu/jit/lanes/variance.h"

namespace reprise::cpu {
namespace {

using llvm::BasicBlock;
using llvm::PHINode;
using llvm::SCEV;
using llvm::Value;

struct Countdown {
  BasicBlock* preheader;
  BasicBlock* header;
  // It has the only test, and leads to the latch or to the exit.
  BasicBlock* exiting;
  BasicBlock* latch;
  BasicBlock* exit;
  PHINode* counter = nullptr;
  // Of a lane: how often it goes round, and its counter on the last trip.
  Value* returns = nullptr;
  Value* last = nullptr;
};

// The phi that a value follows from, if nothing else in it differs between lanes.
PHINode* only_varying_phi(Value* value, const Variance& variance) {
  while (llvm::isa<llvm::CmpInst, llvm::CastInst, llvm::BinaryOperator>(value)) {
    value = llvm::find_singleton<Value>(
        llvm::cast<llvm::Instruction>(value)->operands(),
        [&](Value* each, bool) { return variance[each].is_uniform() ? nullptr : each; });
    if (value == nullptr) return nullptr;
  }
  return llvm::dyn_cast<PHINode>(value);
}

// Adds its numbers to the preheader.
std::optional<Countdown> countdown_of(const llvm::Loop& loop, llvm::ScalarEvolution& evolution,
                                      const Variance& variance) {
  Countdown found{loop.getLoopPreheader(), loop.getHeader(), loop.getExitingBlock(),
                  loop.getLoopLatch(), loop.getExitBlock()};
  if (found.exit == nullptr || found.exiting == nullptr || found.latch->size() != 1 ||
      found.latch->getSinglePredecessor() != found.exiting)
    return {};
  // Lanes that start at different times would come to differ in any other variable.
  const auto varies = [&](const PHINode& phi) { return variance[&phi].is_varying; };
  if (!llvm::all_of(found.header->phis(), varies)) return {};
  found.counter = only_varying_phi(found.exiting->getTerminator()->getOperand(0), variance);
  if (found.counter == nullptr || !found.counter->getType()->isIntegerTy()) return {};

  const auto* walk = llvm::dyn_cast<llvm::SCEVAddRecExpr>(evolution.getSCEV(found.counter));
  const SCEV* const returns = evolution.getBackedgeTakenCount(&loop);
  llvm::Instruction* const place = found.preheader->getTerminator();
  llvm::SCEVExpander expander(evolution, found.header->getDataLayout(), "");
  if (walk == nullptr || walk->getLoop() != &loop || found.counter->getParent() != found.header ||
      !walk->getStepRecurrence(evolution)->isAllOnesValue() ||
      llvm::isa<llvm::SCEVCouldNotCompute>(returns) || !expander.isSafeToExpandAt(returns, place))
    return {};
  // Expanding it would add a counter to that loop, which may be about to change.
  const auto is_of_finished_loop = [&](const SCEV* part) {
    const auto* other = llvm::dyn_cast<llvm::SCEVAddRecExpr>(part);
    return other != nullptr && !other->getLoop()->contains(&loop);
  };
  if (llvm::SCEVExprContains(returns, is_of_finished_loop)) return {};
  llvm::IRBuilder<> builder(place);
  found.returns = builder.CreateFreeze(expander.expandCodeFor(returns, returns->getType(), place));
  found.last = builder.CreateFreeze(
      builder.CreateSub(found.counter->getIncomingValueForBlock(found.preheader),
                        builder.CreateZExtOrTrunc(found.returns, found.counter->getType())));
  return found;
}

// All lanes count down from the highest count, and each skips the body until that is its own.
// Should their counters end at different values after all, the lanes of each value take a turn.
void align(const Countdown& loop) {
  llvm::Function& function = *loop.header->getParent();
  const auto new_block = [&] { return BasicBlock::Create(function.getContext(), "", &function); };
  BasicBlock* const turn = new_block();
  BasicBlock* const top = new_block();
  BasicBlock* const bottom = new_block();
  BasicBlock* const after_turn = new_block();
  loop.preheader->getTerminator()->setSuccessor(0, turn);
  loop.latch->getTerminator()->setSuccessor(0, top);

  llvm::IRBuilder<> builder(turn);
  Value* const last = call_highest_of_lanes(builder, loop.last);
  Value* const has_turn = builder.CreateICmpEQ(loop.last, last);
  llvm::Type* const type = loop.returns->getType();
  Value* const most = call_highest_of_lanes(
      builder, builder.CreateSelect(has_turn, loop.returns, llvm::ConstantInt::get(type, 0)));
  builder.CreateCondBr(has_turn, top, after_turn);

  builder.SetInsertPoint(top);
  PHINode* const left = builder.CreatePHI(type, 2);
  loop.counter->replaceAllUsesWith(
      builder.CreateAdd(last, builder.CreateZExtOrTrunc(left, last->getType())));
  loop.counter->eraseFromParent();
  builder.CreateCondBr(builder.CreateICmpULE(left, loop.returns), loop.header, bottom);

  const auto join = [](BasicBlock* block, Value* value, BasicBlock* from, Value* otherwise,
                       BasicBlock* other) {
    PHINode* joined = llvm::IRBuilder<>(block).CreatePHI(value->getType(), 2);
    joined->addIncoming(value, from);
    joined->addIncoming(otherwise, other);
    return joined;
  };
  for (PHINode& phi : llvm::make_early_inc_range(loop.header->phis())) {
    phi.moveBefore(left);
    phi.replaceIncomingBlockWith(loop.preheader, turn);
    phi.setIncomingValueForBlock(loop.latch, join(bottom, phi.getIncomingValueForBlock(loop.latch),
                                                  loop.exiting, &phi, top));
  }
  // No lane waits on the last trip.
  for (PHINode& phi : loop.exit->phis()) {
    Value* const unused = llvm::PoisonValue::get(phi.getType());
    Value* const result = join(bottom, phi.getIncomingValue(0), loop.exiting, unused, top);
    phi.setIncomingValue(0, join(after_turn, result, bottom, unused, turn));
    phi.setIncomingBlock(0, after_turn);
  }
  loop.exiting->getTerminator()->eraseFromParent();
  llvm::BranchInst::Create(bottom, loop.exiting);

  builder.SetInsertPoint(bottom);
  left->addIncoming(most, turn);
  left->addIncoming(builder.CreateSub(left, llvm::ConstantInt::get(type, 1)), loop.latch);
  builder.CreateCondBr(builder.CreateIsNull(left), after_turn, loop.latch);
  llvm::BranchInst::Create(loop.exit, turn, has_turn, after_turn);
}

}  // namespace

void align_countdowns(llvm::Function& function) {
  std::vector<Countdown> loops;
  {
    const Structure structure(function);
    if (llvm::none_of(structure, std::mem_fn(&Structure::Node::is_header))) return;
    const Variance variance(function, structure);
    Evolution evolution(function);
    for (const llvm::Loop* loop : evolution.loops.getLoopsInPreorder()) {
      if (!loop->isInnermost() || !variance.is_divergent(structure.number_of(loop->getHeader())))
        continue;
      if (const std::optional<Countdown> found = countdown_of(*loop, *evolution, variance))
        loops.push_back(*found);
    }
  }
  for (const Countdown& loop : loops) align(loop);
}

}  // namespace reprise::cpu
