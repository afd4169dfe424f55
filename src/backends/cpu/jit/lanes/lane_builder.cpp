#include "backends/cpu/jit/lanes/lane_builder.h"

#include <llvm/IR/MDBuilder.h>

namespace reprise::cpu {

using llvm::Value;

LaneBuilder::LaneBuilder(llvm::Function& function, unsigned lanes, const Host& host)
    : IRBuilder(function.getContext()), lanes(lanes), host(host), function_(function) {
  SetInsertPoint(new_block());
}

llvm::FixedVectorType* LaneBuilder::wide(llvm::Type* type) const {
  return llvm::FixedVectorType::get(type, lanes);
}

llvm::Constant* LaneBuilder::steps(llvm::Type* type, int64_t stride) const {
  llvm::SmallVector<llvm::Constant*> values;
  for (uint64_t lane = 0; lane < lanes; ++lane) {
    values.push_back(llvm::ConstantInt::get(type, lane * stride));
  }
  return llvm::ConstantVector::get(values);
}

Value* LaneBuilder::bits_of(const Mask& mask) {
  return mask.bits != nullptr ? mask.bits : splat(getTrue());
}

Value* LaneBuilder::among(const Mask& mask, Value* condition) {
  return mask.bits != nullptr ? CreateAnd(mask.bits, CreateFreeze(condition)) : condition;
}

Value* LaneBuilder::last_lane(const Mask& mask) {
  if (mask.bits == nullptr) return getInt64(lanes - 1);
  Value* word = CreateZExt(as_integer(mask.bits), getInt64Ty());
  return CreateXor(CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, word, getTrue()), 63);
}

void LaneBuilder::prefetch(Value* address) {
  CreateIntrinsic(
      getVoidTy(), llvm::Intrinsic::prefetch,
      {address, /*writes=*/getInt32(0), /*locality=*/getInt32(2), /*is_data=*/getInt32(1)});
}

llvm::AllocaInst* LaneBuilder::variable(llvm::Type* type) {
  llvm::BasicBlock& first = function_.getEntryBlock();
  return IRBuilder(&first, first.begin()).CreateAlloca(type);
}

llvm::BasicBlock* LaneBuilder::new_block() {
  return llvm::BasicBlock::Create(getContext(), "", &function_);
}

void LaneBuilder::only_if(Value* condition, Action action) {
  llvm::BasicBlock* then = new_block();
  llvm::BasicBlock* after = new_block();
  CreateCondBr(condition, then, after);
  SetInsertPoint(then);
  action();
  after->moveAfter(CreateBr(after)->getParent());
  SetInsertPoint(after);
}

void LaneBuilder::either(Value* likely, Action action, Action otherwise) {
  llvm::BasicBlock* first = new_block();
  llvm::BasicBlock* second = new_block();
  llvm::BasicBlock* after = new_block();
  CreateCondBr(CreateFreeze(likely), first, second,
               llvm::MDBuilder(getContext()).createLikelyBranchWeights());
  for (const auto& [block, run] : {std::pair(first, action), std::pair(second, otherwise)}) {
    SetInsertPoint(block);
    run();
    CreateBr(after);
  }
  SetInsertPoint(after);
}

Value* LaneBuilder::lane_by_lane(const Mask& mask, llvm::Type* type,
                                 llvm::function_ref<Value*(Value*)> action) {
  llvm::AllocaInst* results = type->isVoidTy() ? nullptr : variable(wide(type));
  if (results != nullptr) CreateStore(llvm::Constant::getNullValue(wide(type)), results);
  llvm::AllocaInst* pending = variable(getInt64Ty());
  Value* running = CreateZExt(as_integer(bits_of(mask)), getInt64Ty());
  CreateStore(running, pending);
  only_if(mask.may_be_empty ? CreateIsNotNull(running) : getTrue(), [&] {
    llvm::BasicBlock* loop = new_block();
    CreateBr(loop);
    SetInsertPoint(loop);
    Value* left = read(pending);
    Value* lane = CreateBinaryIntrinsic(llvm::Intrinsic::cttz, left, getTrue());
    Value* result = action(lane);
    if (results != nullptr) {
      // An insertion at a place that varies would go through memory.
      llvm::Type* counter = getIntNTy(std::clamp(type->getScalarSizeInBits(), 8U, 32U));
      Value* is_its = CreateICmpEQ(splat(CreateTrunc(lane, counter)), steps(counter, 1));
      CreateStore(CreateSelect(is_its, splat(result), read(results)), results);
    }
    left = CreateAnd(left, CreateSub(left, getInt64(1)));
    CreateStore(left, pending);
    llvm::BasicBlock* done = new_block();
    CreateCondBr(CreateIsNotNull(left), loop, done);
    SetInsertPoint(done);
  });
  return results != nullptr ? read(results) : nullptr;
}

}  // namespace reprise::cpu
