#include "backends/cpu/jit/lanes/lane_form.h"

#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "backends/cpu/jit/check_hoisting.h"
#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/division.h"
#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/lanes/countdowns.h"
#include "backends/cpu/jit/lanes/exchanges.h"
#include "backends/cpu/jit/lanes/lane_cost.h"
#include "backends/cpu/jit/lanes/lane_loop.h"
#include "backends/cpu/jit/lanes/locals.h"
#include "backends/cpu/jit/lanes/obstacles.h"
#include "backends/cpu/jit/lanes/runs.h"
#include "backends/cpu/jit/lanes/widener.h"

namespace reprise::cpu {
namespace {

// Of all lanes' variables: half the limit of the stack, and what the first-level cache should keep.
constexpr uint64_t kMostLocalBytes = 128 << 10;
constexpr uint64_t kMostInterleavedBytes = 40 << 10;
// A longer function gains too little from a copy without masks.
constexpr unsigned kMostUnmaskedSize = 200;

// They speak of one element.
void drop_hints(llvm::Function& body) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(body))) {
    instruction.setAAMetadata(llvm::AAMDNodes());
    if (llvm::isa<llvm::LifetimeIntrinsic, llvm::AssumeInst, llvm::NoAliasScopeDeclInst>(
            instruction)) {
      instruction.eraseFromParent();
    }
  }
}

bool has_open_loop(llvm::Function& body) {
  Evolution evolution(body);
  return llvm::any_of(evolution.loops.getLoopsInPreorder(), [&](const llvm::Loop* loop) {
    return evolution->getSmallConstantTripCount(loop) == 0;
  });
}

// For code that runs too seldom to repay the time that copies take to compile.
void keep_loops_rolled(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  const llvm::LoopInfo loops(dominators);
  for (const llvm::Loop* loop : loops.getLoopsInPreorder()) {
    if (loop->getLoopLatch() != nullptr) keep_loop_as_it_is(*loop->getLoopLatch()->getTerminator());
  }
}

llvm::Function& copy_of(llvm::Function& function) {
  llvm::ValueToValueMapTy copies;
  return *llvm::CloneFunction(&function, copies);
}

llvm::Function& copy_for_lanes(llvm::Function& body, unsigned lanes) {
  llvm::Function& copy = copy_of(body);
  spread_locals(copy, lanes);
  align_countdowns(copy);
  return copy;
}

}  // namespace

LaneForm::LaneForm(std::unique_ptr<llvm::Module> module, Passes& passes, const Host& host)
    : module_(std::move(module)),
      passes_(passes),
      host_(host),
      body_(*module_->getFunction(kBody)) {
  drop_hints(body_);
  expand_block_moves(body_);
  split_exchange_results(body_);
  remark_ = find_obstacle(body_);
  if (!remark_.empty()) return;

  run_body_ = &copy_of(body_);
  run_length_ = specialise_for_runs(*run_body_, hoist_checks(*run_body_, passes_));
  if (run_length_ == nullptr) {
    run_body_->eraseFromParent();
    run_body_ = &body_;
  } else {
    remove_passed_checks(*run_body_);
    passes_.run(*run_body_, "simplifycfg,instcombine<no-verify-fixpoint>,simplifycfg,early-cse");
    remove_passed_checks(*run_body_);
    finish_scalar_code(*run_body_);
    // Simplifying it may have made one.
    remark_ = find_obstacle(*run_body_);
    if (!remark_.empty()) return;
  }
  finish_scalar_code(body_);

  llvm::Function& trial = copy_for_lanes(*run_body_, 16);
  const LaneCost cost = estimate_lanes(LaneAnalysis(trial), host);
  const uint64_t bytes = local_bytes(body_) * cost.lanes;
  if (bytes > kMostLocalBytes) {
    remark_ = "its local variables are too large";
    return;
  }
  remark_ = "that is faster, given what would cost most in lanes" + place_of(*cost.costliest);
  lanes_ = cost.lanes;
  interleave_ = bytes * cost.interleave <= kMostInterleavedBytes ? cost.interleave : 1;
  has_loops_ = cost.has_loops;
  has_open_loops_ = has_loops_ && has_open_loop(trial);
  weight_ = cost.weight;
  ratio_ = cost.ratio;
  trial.eraseFromParent();
}

void LaneForm::finish_scalar_code(llvm::Function& body) {
  multiply_to_divide(body, /*in_lanes=*/true);
  narrow_checks(body);
  split_exchange_results(body);
  passes_.run(body, "lower-switch");
}

llvm::Function& LaneForm::widen(llvm::Function& body, unsigned lanes, bool is_masked) {
  llvm::Function& spread = copy_for_lanes(body, lanes);
  llvm::Function& wide = widen_function(LaneAnalysis(spread), lanes, is_masked, host_);
  spread.eraseFromParent();
  passes_.run(wide, "mem2reg,instsimplify,simplifycfg,early-cse");
  return wide;
}

std::unique_ptr<llvm::Module> LaneForm::build() && {
  llvm::StripDebugInfo(*module_);
  LaneLoop loop{
      .masked = &widen(body_, lanes_, true), .masked_lanes = lanes_, .run_length = run_length_};
  if (run_length_ != nullptr || interleave_ > 1 ||
      body_.getInstructionCount() <= kMostUnmaskedSize) {
    loop.whole_lanes = lanes();
    loop.whole = &widen(*run_body_, lanes(), false);
    keep_loops_rolled(*loop.masked);
  }
  if (run_body_ != &body_) run_body_->eraseFromParent();
  body_.eraseFromParent();
  llvm::Function& function = *module_->getFunction(kLoop);
  define_lane_loop(function, loop);
  inline_loop(function, passes_,
              "instcombine<no-verify-fixpoint>,jump-threading,simplifycfg,loop-mssa(licm),early-"
              "cse<memssa>,adce");
  return std::move(module_);
}

}  // namespace reprise::cpu
