#include "backends/cpu/jit/check_hoisting.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>
#include <llvm/Transforms/Utils/LoopUtils.h>
#include <llvm/Transforms/Utils/ScalarEvolutionExpander.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/evolution.h"

namespace reprise::cpu {
namespace {

using llvm::CmpInst;
using llvm::Instruction;
using llvm::Loop;
using llvm::SCEV;
using llvm::Value;

// The product of a step and of trips below this does not overflow.
constexpr uint64_t kLeastHugeCount = 1 << 30;
// Of a counter, which may have only 8 bits.
constexpr uint64_t kLeastHugeStep = 64;
constexpr unsigned kMostExpressionSize = 32;

// Bounds the indices in one loop nest, by code at the end of its preheader.
class LoopBounds {
 public:
  LoopBounds(Loop& loop, llvm::ScalarEvolution& evolution)
      : loop_(loop),
        evolution_(evolution),
        expander_(evolution, loop.getHeader()->getDataLayout(), ""),
        builder_(loop.getLoopPreheader()->getTerminator()) {}

  // The parts of checks' conditions that it can decide.
  llvm::SetVector<Value*> decidable() {
    llvm::SetVector<Value*> found;
    for (llvm::BasicBlock* block : loop_.blocks()) {
      for (Instruction& instruction : *block) {
        if (is_check(instruction)) add_parts(instruction.getOperand(0), found);
      }
    }
    return found;
  }

  // Adds conditions under which they hold on every trip.
  void decide(llvm::ArrayRef<Value*> parts) {
    std::vector<Comparison> comparisons;
    for (Value* part : parts) {
      if (loop_.isLoopInvariant(part)) {
        require(builder_.CreateFreeze(part));
        continue;
      }
      // One index often serves several spans.
      const Comparison next = *comparison_of(part);
      const auto same = llvm::find_if(comparisons, [&](const Comparison& each) {
        return each.index == next.index && each.predicate == CmpInst::ICMP_ULT &&
               next.predicate == CmpInst::ICMP_ULT;
      });
      if (same == comparisons.end()) {
        comparisons.push_back(next);
      } else {
        same->bound = evolution_.getUMinExpr(same->bound, next.bound);
      }
    }
    for (const auto& [predicate, index, bound] : comparisons) {
      const Range range = range_of(index);
      Value* high = last_of(range, CmpInst::isSigned(predicate));
      const bool is_below = llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isLE(predicate);
      require(builder_.CreateICmp(predicate, is_below ? high : range.low, expand(bound)));
    }
  }

  const std::vector<Value*>& conditions() const { return conditions_; }

 private:
  struct Comparison {
    CmpInst::Predicate predicate;
    const SCEV* index;
    const SCEV* bound;
  };

  // From `low` to `low + span`, which may wrap around. The span is an i64.
  struct Range {
    Value* low;
    Value* span;
  };

  // A loop goes on while its counter, which has risen by a constant, is below a bound.
  struct Counter {
    const llvm::SCEVAddRecExpr* walk;
    CmpInst::Predicate predicate;
    const SCEV* bound;
  };

  void add_parts(Value* condition, llvm::SetVector<Value*>& parts) {
    namespace match = llvm::PatternMatch;
    Value* a = nullptr;
    Value* b = nullptr;
    if (llvm::isa<llvm::Constant>(condition)) return;
    if (loop_.isLoopInvariant(condition) || comparison_of(condition)) {
      parts.insert(condition);
    } else if (match::match(condition, match::m_LogicalAnd(match::m_Value(a), match::m_Value(b)))) {
      add_parts(a, parts);
      add_parts(b, parts);
    }
  }

  std::optional<Comparison> comparison_of(Value* condition) {
    const auto* compare = llvm::dyn_cast<llvm::ICmpInst>(condition);
    if (compare == nullptr || compare->isEquality() ||
        !compare->getOperand(0)->getType()->isIntegerTy())
      return {};
    Comparison found{compare->getPredicate(), evolution_.getSCEV(compare->getOperand(0)),
                     evolution_.getSCEV(compare->getOperand(1))};
    if (!is_fixed(found.bound)) found = {compare->getSwappedPredicate(), found.bound, found.index};
    const bool is_known = is_fixed(found.bound) &&
                          found.index->getExpressionSize() <= kMostExpressionSize &&
                          has_range(found.index);
    return is_known ? std::optional(found) : std::nullopt;
  }

  bool is_fixed(const SCEV* value) {
    return !llvm::isa<llvm::SCEVCouldNotCompute>(value) &&
           evolution_.isLoopInvariant(value, &loop_) && value->getType()->isIntegerTy() &&
           value->getType()->getIntegerBitWidth() <= 64 &&
           expander_.isSafeToExpandAt(value, &*builder_.GetInsertPoint());
  }

  bool has_range(const SCEV* value) {
    if (is_fixed(value)) return true;
    if (!value->getType()->isIntegerTy() || value->getType()->getIntegerBitWidth() > 64)
      return false;
    if (const auto* walk = llvm::dyn_cast<llvm::SCEVAddRecExpr>(value)) {
      return walk->isAffine() && loop_.contains(walk->getLoop()) && has_range(walk->getStart()) &&
             is_fixed(walk->getOperand(1)) &&
             (counted_steps(*walk->getLoop()) != nullptr || counter_of(*walk->getLoop()));
    }
    return llvm::isa<llvm::SCEVAddExpr, llvm::SCEVIntegralCastExpr, llvm::SCEVMinMaxExpr>(value) &&
           llvm::all_of(value->operands(), [&](const SCEV* part) { return has_range(part); });
  }

  // Null if LLVM has no bound, or only that of the counter's type.
  const SCEV* counted_steps(const Loop& loop) {
    const SCEV* steps = evolution_.getSymbolicMaxBackedgeTakenCount(&loop);
    return is_fixed(steps) && evolution_.getUnsignedRangeMin(steps).ult(kLeastHugeCount) ? steps
                                                                                         : nullptr;
  }

  // Integers wrap, so LLVM cannot count the trips of `for (int k = 0; k < x.size(); ++k)`.
  std::optional<Counter> counter_of(const Loop& loop) {
    const llvm::ICmpInst* test = loop.getLatchCmpInst();
    if (test == nullptr || !test->getOperand(0)->getType()->isIntegerTy()) return {};
    const bool goes_on = loop.getLoopLatch()->getTerminator()->getSuccessor(0) == loop.getHeader();
    Comparison found{goes_on ? test->getPredicate() : test->getInversePredicate(),
                     evolution_.getSCEV(test->getOperand(0)),
                     evolution_.getSCEV(test->getOperand(1))};
    if (!is_fixed(found.bound))
      found = {CmpInst::getSwappedPredicate(found.predicate), found.bound, found.index};
    const bool is_extended =
        llvm::isa<llvm::SCEVSignExtendExpr, llvm::SCEVZeroExtendExpr>(found.index);
    const auto* walk = llvm::dyn_cast<llvm::SCEVAddRecExpr>(is_extended ? found.index->operands()[0]
                                                                        : found.index);
    if (walk == nullptr || walk->getType()->getIntegerBitWidth() < 8 || walk->getLoop() != &loop ||
        !is_fixed(walk->getStart()) || !is_fixed(found.bound))
      return {};
    const auto* step = llvm::dyn_cast<llvm::SCEVConstant>(walk->getOperand(1));
    const bool rises = walk->isAffine() && step != nullptr &&
                       step->getAPInt().isStrictlyPositive() &&
                       step->getAPInt().ult(kLeastHugeStep);
    const bool is_below =
        llvm::ICmpInst::isLT(found.predicate) || llvm::ICmpInst::isLE(found.predicate);
    return rises && is_below ? std::optional(Counter{walk, found.predicate, found.bound})
                             : std::nullopt;
  }

  // How often the loop may go round.
  Value* most_steps(const Loop& loop) {
    llvm::Type* wide = builder_.getInt64Ty();
    if (const SCEV* counted = counted_steps(loop))
      return builder_.CreateZExt(expand(counted), wide);
    // While all is far from negative, signs make no difference.
    const auto [walk, predicate, bound] = *counter_of(loop);
    const uint64_t limit =
        (uint64_t{1} << (walk->getType()->getIntegerBitWidth() - 1)) - kLeastHugeStep;
    Value* first = builder_.CreateZExt(expand(walk->getStart()), wide);
    Value* end = builder_.CreateZExt(expand(bound), wide);
    require_below({first, end}, limit);
    const uint64_t step =
        llvm::cast<llvm::SCEVConstant>(walk->getOperand(1))->getAPInt().getZExtValue();
    end = builder_.CreateAdd(end,
                             builder_.getInt64(llvm::ICmpInst::isLE(predicate) ? step : step - 1));
    return builder_.CreateUDiv(
        builder_.CreateBinaryIntrinsic(llvm::Intrinsic::usub_sat, end, first),
        builder_.getInt64(step));
  }

  void require(Value* condition) { conditions_.push_back(condition); }

  void require_below(llvm::ArrayRef<Value*> numbers, uint64_t limit) {
    for (Value* each : numbers) require(builder_.CreateICmpULT(each, builder_.getInt64(limit)));
  }

  Value* sum_of_spans(Value* a, Value* b) {
    if (a != builder_.getInt64(0) && b != builder_.getInt64(0)) require_below({a, b}, INT64_MAX);
    return builder_.CreateAdd(a, b);
  }

  Value* expand(const SCEV* value) {
    return expander_.expandCodeFor(value, value->getType(), builder_.GetInsertPoint());
  }

  // Requires that the range does not wrap.
  Value* last_of(const Range& range, bool is_signed) {
    const unsigned bits = range.low->getType()->getIntegerBitWidth();
    if (bits < 64) require_below(range.span, uint64_t{1} << (bits - 1));
    Value* high =
        builder_.CreateAdd(range.low, builder_.CreateTrunc(range.span, range.low->getType()));
    require(
        builder_.CreateICmp(is_signed ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE, range.low, high));
    return high;
  }

  Range range_of(const SCEV* value) {
    if (is_fixed(value)) return {expand(value), builder_.getInt64(0)};
    if (const auto* walk = llvm::dyn_cast<llvm::SCEVAddRecExpr>(value)) return range_of_walk(*walk);
    Range range = range_of(value->operands()[0]);
    if (llvm::isa<llvm::SCEVIntegralCastExpr>(value)) {
      const bool is_signed = llvm::isa<llvm::SCEVSignExtendExpr>(value);
      if (!llvm::isa<llvm::SCEVTruncateExpr>(value)) last_of(range, is_signed);
      return {builder_.CreateIntCast(range.low, value->getType(), is_signed), range.span};
    }
    for (const SCEV* part : value->operands().drop_front()) {
      const Range other = range_of(part);
      range = llvm::isa<llvm::SCEVAddExpr>(value)
                  ? Range{builder_.CreateAdd(range.low, other.low),
                          sum_of_spans(range.span, other.span)}
                  : range_of_clamp(value->getSCEVType(), range, other);
    }
    return range;
  }

  Range range_of_walk(const llvm::SCEVAddRecExpr& walk) {
    llvm::Type* wide = builder_.getInt64Ty();
    const Range start = range_of(walk.getStart());
    Value* trips = most_steps(*walk.getLoop());
    Value* step = builder_.CreateSExt(expand(walk.getOperand(1)), wide);
    Value* falls = builder_.CreateIsNeg(step);
    Value* size = builder_.CreateSelect(falls, builder_.CreateNeg(step), step);
    if (size != builder_.getInt64(1)) require_below({trips, size}, kLeastHugeCount);
    Value* span = builder_.CreateMul(trips, size);
    Value* fall = builder_.CreateTrunc(builder_.CreateSelect(falls, span, builder_.getInt64(0)),
                                       walk.getType());
    return {builder_.CreateSub(start.low, fall), sum_of_spans(start.span, span)};
  }

  Range range_of_clamp(llvm::SCEVTypes kind, const Range& a, const Range& b) {
    namespace id = llvm::Intrinsic;
    const bool is_signed = kind == llvm::scSMaxExpr || kind == llvm::scSMinExpr;
    const bool is_max = kind == llvm::scSMaxExpr || kind == llvm::scUMaxExpr;
    const id::ID choose =
        is_signed ? (is_max ? id::smax : id::smin) : (is_max ? id::umax : id::umin);
    Value* low = builder_.CreateBinaryIntrinsic(choose, a.low, b.low);
    Value* high = last_of(a, is_signed);
    high = builder_.CreateBinaryIntrinsic(choose, high, last_of(b, is_signed));
    return {low, builder_.CreateZExt(builder_.CreateSub(high, low), builder_.getInt64Ty())};
  }

  Loop& loop_;
  llvm::ScalarEvolution& evolution_;
  llvm::SCEVExpander expander_;
  llvm::IRBuilder<> builder_;
  std::vector<Value*> conditions_;
};

// Picks the outermost loops that lose as many checks as those inside them would. Returns how many.
size_t choose_loops(Loop& loop, llvm::ScalarEvolution& evolution, std::vector<Loop*>& chosen) {
  if (is_kept_as_it_is(loop)) return 0;
  const size_t before = chosen.size();
  size_t inner = 0;
  for (Loop* child : loop) inner += choose_loops(*child, evolution, chosen);
  const size_t own = loop.isLoopSimplifyForm() ? LoopBounds(loop, evolution).decidable().size() : 0;
  if (own == 0 || own < inner) return inner;
  chosen.resize(before);
  chosen.push_back(&loop);
  return own;
}

// The copy runs unless the condition holds.
void add_checked_copy(Loop& loop, Value* condition) {
  llvm::ValueToValueMapTy copies;
  llvm::SmallVector<llvm::BasicBlock*> blocks;
  for (llvm::BasicBlock* block : loop.blocks()) {
    copies[block] =
        blocks.emplace_back(llvm::CloneBasicBlock(block, copies, "", block->getParent()));
  }
  llvm::remapInstructionsInBlocks(blocks, copies);
  const auto copy_of = [&](llvm::BasicBlock* block) {
    return llvm::cast<llvm::BasicBlock>(copies[block]);
  };
  llvm::SmallVector<llvm::BasicBlock*> exits;
  loop.getUniqueExitBlocks(exits);
  for (llvm::BasicBlock* exit : exits) {
    for (llvm::PHINode& phi : exit->phis()) {
      for (unsigned i = phi.getNumIncomingValues(); i-- > 0;) {
        Value* copied = copies.lookup(phi.getIncomingValue(i));
        phi.addIncoming(copied != nullptr ? copied : phi.getIncomingValue(i),
                        copy_of(phi.getIncomingBlock(i)));
      }
    }
  }
  for (const Loop* each : loop.getLoopsInPreorder()) {
    if (each->getLoopLatch() != nullptr)
      keep_loop_as_it_is(*copy_of(each->getLoopLatch())->getTerminator());
  }
  Instruction* entry = loop.getLoopPreheader()->getTerminator();
  llvm::IRBuilder<>(entry).CreateCondBr(
      condition, loop.getHeader(), copy_of(loop.getHeader()),
      llvm::MDBuilder(entry->getContext()).createLikelyBranchWeights());
  entry->eraseFromParent();
}

// As in `k < starts[i + 1]`, whose load cannot leave the loop until its check has.
bool has_checked_bound(const Loop& loop) {
  return loop.isLoopSimplifyForm() && !loop.isRotatedForm() &&
         llvm::any_of(*loop.getHeader(), [&](const Instruction& each) {
           return is_check(each) && loop.isLoopInvariant(each.getOperand(0));
         });
}

void choose_for_bounds(Loop& loop, llvm::ScalarEvolution& evolution, std::vector<Loop*>& chosen) {
  if (has_checked_bound(loop)) return chosen.push_back(&loop);
  for (Loop* child : loop) choose_for_bounds(*child, evolution, chosen);
}

std::vector<Value*> hoist_from(llvm::Function& function, auto choose) {
  Evolution evolution(function);
  for (Loop* loop : std::vector(evolution.loops.begin(), evolution.loops.end())) {
    llvm::simplifyLoop(loop, &evolution.dominators, &evolution.loops, nullptr, nullptr, nullptr,
                       false);
  }
  for (Loop* loop : evolution.loops)
    llvm::formLCSSARecursively(*loop, evolution.dominators, &evolution.loops, nullptr);
  std::vector<Loop*> chosen;
  for (Loop* loop : evolution.loops) choose(*loop, *evolution, chosen);

  // The analyses do not outlast the first copy.
  std::vector<Value*> all;
  std::vector<std::pair<llvm::SetVector<Value*>, Value*>> plans;
  for (Loop* loop : chosen) {
    LoopBounds bounds(*loop, *evolution);
    llvm::SetVector<Value*> parts = bounds.decidable();
    bounds.decide(parts.getArrayRef());
    llvm::append_range(all, bounds.conditions());
    llvm::IRBuilder<> builder(loop->getLoopPreheader()->getTerminator());
    plans.emplace_back(std::move(parts),
                       builder.CreateFreeze(builder.CreateAnd(bounds.conditions())));
  }
  for (const auto& [loop, plan] : llvm::zip(chosen, plans)) {
    add_checked_copy(*loop, plan.second);
    for (Value* part : plan.first) {
      part->replaceUsesWithIf(llvm::ConstantInt::getTrue(function.getContext()),
                              [inside = loop](llvm::Use& use) {
                                return inside->contains(llvm::cast<Instruction>(use.getUser()));
                              });
    }
  }
  return all;
}

}  // namespace

std::vector<Value*> hoist_checks(llvm::Function& function, Passes& passes) {
  if (!hoist_from(function, choose_for_bounds).empty()) {
    remove_passed_checks(function);
    passes.run(function,
               "instsimplify,simplifycfg,loop-mssa(licm,loop-rotate),instcombine<no-verify-"
               "fixpoint>,loop(indvars),simplifycfg");
    remove_passed_checks(function);
  }
  return hoist_from(function, choose_loops);
}

}  // namespace reprise::cpu
