#include "backends/cpu/jit/lanes/lane_loop.h"

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/jit/element_loop.h"

namespace reprise::cpu {
namespace {

using llvm::Value;

// Where runs are too short, it looks for them less and less often, down to once in so many vectors.
// It then starts afresh, or it might look only at the start of each row.
constexpr uint64_t kMostPatience = 16;

class LaneLoopWriter : llvm::IRBuilder<> {
 public:
  LaneLoopWriter(llvm::Function& function, const LaneLoop& loop)
      : IRBuilder(function.getContext()),
        function_(function),
        loop_(loop),
        count_(function.getArg(0)) {
    SetInsertPoint(new_block());
  }

  void write() {
    if (loop_.run_length != nullptr) {
      write_runs();
    } else {
      run_masked(loop_.whole != nullptr ? run_whole(getInt64(0), count_) : getInt64(0), count_);
    }
    CreateRetVoid();
  }

 private:
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(getContext(), "", &function_); }
  Value* least(Value* a, Value* b) { return CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b); }

  // Repeats `step` from `first` until it gives `end` or more, which this then gives.
  Value* repeat(Value* first, Value* end, llvm::function_ref<Value*(llvm::PHINode*)> step) {
    llvm::BasicBlock* before = GetInsertBlock();
    llvm::BasicBlock* top = new_block();
    llvm::BasicBlock* after = new_block();
    CreateCondBr(CreateICmpSLT(first, end), top, after);
    SetInsertPoint(top);
    llvm::PHINode* at = CreatePHI(getInt64Ty(), 2);
    at->addIncoming(first, before);
    Value* next = step(at);
    at->addIncoming(next, GetInsertBlock());
    keep_loop_as_it_is(*CreateCondBr(CreateICmpSLT(next, end), top, after));
    SetInsertPoint(after);
    llvm::PHINode* last = CreatePHI(getInt64Ty(), 2);
    for (llvm::BasicBlock* from : at->blocks())
      last->addIncoming(at->getIncomingValueForBlock(from), from);
    return last;
  }

  Value* run_whole(Value* first, Value* length) {
    Value* end = CreateNSWAdd(first, CreateAnd(length, -uint64_t{loop_.whole_lanes}));
    repeat(first, end, [&](Value* at) {
      CreateCall(loop_.whole, body_arguments(function_, at, first));
      return CreateNSWAdd(at, getInt64(loop_.whole_lanes));
    });
    return end;
  }

  Value* run_masked(Value* first, Value* end) {
    const unsigned lanes = loop_.masked_lanes;
    return repeat(first, end, [&](Value* at) {
      llvm::Type* counter = getIntNTy(lanes > 16 ? 8 : 32);
      Value* left = CreateTrunc(least(CreateNSWSub(count_, at), getInt64(lanes)), counter);
      llvm::SmallVector<Value*> arguments = body_arguments(function_, at, at);
      arguments.push_back(
          CreateICmpSLT(CreateStepVector(llvm::FixedVectorType::get(counter, lanes)),
                        CreateVectorSplat(lanes, left)));
      CreateCall(loop_.masked, arguments);
      return CreateNSWAdd(at, getInt64(lanes));
    });
  }

  void write_runs() {
    repeat(getInt64(0), count_, [&](llvm::PHINode* at) {
      llvm::PHINode* patience = CreatePHI(getInt64Ty(), 2);
      patience->addIncoming(getInt64(1), at->getIncomingBlock(0));
      Value* left = CreateNSWSub(count_, at);
      llvm::BasicBlock* start = GetInsertBlock();
      llvm::BasicBlock* look = new_block();
      llvm::BasicBlock* border = new_block();
      CreateCondBr(
          CreateICmpSGE(left, getInt64(std::max(loop_.whole_lanes, 2 * loop_.masked_lanes))), look,
          border);

      SetInsertPoint(look);
      Value* end = run_whole(
          at, least(CreateCall(loop_.run_length, body_arguments(function_, at, at)), left));
      llvm::BasicBlock* ran = CreateBr(border)->getParent();

      SetInsertPoint(border);
      llvm::PHINode* from = CreatePHI(getInt64Ty(), 2);
      from->addIncoming(at, start);
      from->addIncoming(end, ran);
      Value* has_failed = CreateICmpEQ(from, at);
      Value* vectors = CreateSelect(has_failed, patience, getInt64(1));
      Value* next = run_masked(
          from, least(CreateAdd(from, CreateMul(vectors, getInt64(loop_.masked_lanes))), count_));
      Value* waits_longer = CreateAnd(has_failed, CreateICmpULT(vectors, getInt64(kMostPatience)));
      patience->addIncoming(CreateSelect(waits_longer, CreateShl(vectors, 1), getInt64(1)),
                            GetInsertBlock());
      return next;
    });
  }

  llvm::Function& function_;
  const LaneLoop& loop_;
  Value* const count_;
};

}  // namespace

void define_lane_loop(llvm::Function& function, const LaneLoop& loop) {
  LaneLoopWriter(function, loop).write();
}

}  // namespace reprise::cpu
