// Integers and addresses that grow by a constant *stride* from each element to the next. The *base*
// of such a value is what it is for the first element.
#pragma once

#include <optional>

#include <llvm/IR/IRBuilder.h>

namespace reprise::cpu {

using StrideOf = llvm::function_ref<int64_t(llvm::Value*)>;
using BaseOf = llvm::function_ref<llvm::Value*(llvm::Value*)>;

struct Stride {
  int64_t step;
  // Unless it is null, the stride holds only until this operand wraps around or is clamped.
  llvm::Value* limited_by = nullptr;
};

// Of an instruction whose operands all have strides, and not all of 0.
std::optional<Stride> stride_of(llvm::Instruction& instruction, StrideOf operands);

// Computes its base, which is right even if the first element does not run the instruction.
llvm::Value* make_base(llvm::IRBuilderBase& builder, llvm::Instruction& instruction,
                       BaseOf operands);

// How long something stays true.
struct Room {
  // For the first element.
  llvm::Value* holds;
  // If so, then for at least this many more, as an unsigned i64.
  llvm::Value* further;
};

// For `base + stride * element` compared with the bound.
Room room_for(llvm::IRBuilderBase& builder, llvm::CmpInst::Predicate predicate, llvm::Value* base,
              int64_t stride, llvm::Value* bound);
Room room_to_wrap(llvm::IRBuilderBase& builder, llvm::Value* base, int64_t stride, bool is_signed);
// For the stride of an instruction that is limited by that operand.
Room room_for(llvm::IRBuilderBase& builder, llvm::Instruction& instruction, llvm::Value* limited_by,
              int64_t its_stride, BaseOf operands);

}  // namespace reprise::cpu
