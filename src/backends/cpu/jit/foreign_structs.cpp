#include "backends/cpu/jit/foreign_structs.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace reprise::cpu {
namespace {

// A front end passes a struct in memory, or as a value for each of its words if it is this small.
constexpr uint64_t kMostBytesInRegisters = 16;
constexpr uint64_t kWordBytes = 8;

llvm::Type* member_type(llvm::IRBuilder<>& builder, const ForeignParam& member) {
  if (member.is_pointer()) return builder.getPtrTy();
  switch (member.type) {
    case Type::kF16: return builder.getHalfTy();
    case Type::kBF16: return builder.getBFloatTy();
    case Type::kF32: return builder.getFloatTy();
    case Type::kF64: return builder.getDoubleTy();
    default: return builder.getIntNTy(8 * member.bytes());
  }
}

class StructPasser {
 public:
  StructPasser(llvm::Function& callee, const ForeignSource& source)
      : callee_(callee), source_(source), builder_(callee.getContext()) {}

  llvm::Function& run() && {
    llvm::SmallVector<llvm::Type*> types;
    llvm::SmallVector<llvm::AttributeSet> attributes;
    std::vector<unsigned> firsts{0};
    for (size_t k = 0; k < groups_.size(); ++k) {
      const unsigned first = firsts.back();
      firsts.push_back(groups_[k].is_struct ? end_of_struct(k, first) : first + 1);
      for (uint32_t i = groups_[k].first; i < groups_[k].end(); ++i) {
        const bool is_member = groups_[k].is_struct;
        types.push_back(is_member ? member_type(builder_, source_.params[i])
                                  : argument(first).getType());
        attributes.push_back(is_member ? llvm::AttributeSet() : attributes_of(first));
      }
    }
    if (callee_.isVarArg() || firsts.back() != callee_.arg_size()) refuse_count("more");

    caller_ = llvm::Function::Create(llvm::FunctionType::get(builder_.getVoidTy(), types, false),
                                     llvm::Function::InternalLinkage, "with.members",
                                     callee_.getParent());
    caller_->setAttributes(llvm::AttributeList::get(callee_.getContext(), {}, {}, attributes));
    builder_.SetInsertPoint(llvm::BasicBlock::Create(callee_.getContext(), "", caller_));
    for (size_t k = 0; k < groups_.size(); ++k) pass(groups_[k], firsts[k + 1]);
    llvm::CallInst* call = builder_.CreateCall(&callee_, passed_);
    call->setCallingConv(callee_.getCallingConv());
    call->setAttributes(callee_.getAttributes().removeFnAttributes(callee_.getContext()));
    builder_.CreateRetVoid();
    callee_.removeFnAttr(llvm::Attribute::OptimizeNone);
    callee_.removeFnAttr(llvm::Attribute::NoInline);
    callee_.addFnAttr(llvm::Attribute::AlwaysInline);
    return *caller_;
  }

 private:
  [[noreturn]] void refuse_count(const char* how) const {
    fail(RP_ERROR_TYPE, source_.name, " has ", how, " parameters than are declared, or a struct ",
         "of another size");
  }
  const llvm::Argument& argument(unsigned index) const {
    if (index >= callee_.arg_size()) refuse_count("fewer");
    return *callee_.getArg(index);
  }
  llvm::AttributeSet attributes_of(unsigned index) const {
    return callee_.getAttributes().getParamAttrs(index);
  }
  uint64_t bytes_of(llvm::Type* type) const {
    const llvm::DataLayout& layout = callee_.getParent()->getDataLayout();
    return type->isSized() ? layout.getTypeAllocSize(type).getKnownMinValue() : 0;
  }
  uint64_t words_of(llvm::Type* type) const { return llvm::divideCeil(bytes_of(type), kWordBytes); }

  // The argument after the last that stands for it.
  unsigned end_of_struct(size_t group, unsigned next) const {
    const uint64_t declared = groups_[group].bytes;
    const auto refuse = [&](const auto&... actual) {
      fail(RP_ERROR_TYPE, "parameter ", group, " of ", source_.name, " has ", actual...,
           " bytes but is declared with ", declared);
    };
    if (llvm::Type* in_memory = argument(next).getParamByValType()) {
      if (bytes_of(in_memory) != declared) refuse(bytes_of(in_memory));
      return next + 1;
    }
    if (declared > kMostBytesInRegisters && bytes_of(argument(next).getType()) != declared) {
      refuse("at most ", kMostBytesInRegisters);
    }
    uint64_t words = 0;
    while (words * kWordBytes < declared) {
      if (argument(next).hasPointeeInMemoryValueAttr()) refuse("fewer");
      words += words_of(argument(next++).getType());
    }
    if (words != llvm::divideCeil(declared, kWordBytes)) refuse(words * kWordBytes);
    return next;
  }

  // Adds the callee's arguments up to `end`.
  void pass(const ForeignGroup& group, unsigned end) {
    if (!group.is_struct) return passed_.push_back(caller_->getArg(group.first));
    const uint64_t bytes = llvm::alignTo(group.bytes, kWordBytes);
    llvm::AllocaInst* memory =
        builder_.CreateAlloca(llvm::ArrayType::get(builder_.getInt8Ty(), bytes));
    memory->setAlignment(std::max(llvm::Align(kMostBytesInRegisters),
                                  argument(passed_.size()).getParamAlign().valueOrOne()));
    const auto at = [&](uint64_t offset) {
      return builder_.CreateConstInBoundsGEP1_64(builder_.getInt8Ty(), memory, offset);
    };
    builder_.CreateMemSet(memory, builder_.getInt8(0), bytes, memory->getAlign());
    for (uint32_t i = group.first; i < group.end(); ++i) {
      builder_.CreateAlignedStore(caller_->getArg(i), at(source_.params[i].offset), llvm::Align(1));
    }
    if (argument(passed_.size()).hasByValAttr()) return passed_.push_back(memory);
    for (uint64_t offset = 0; passed_.size() < end;) {
      llvm::Type* type = argument(passed_.size()).getType();
      passed_.push_back(builder_.CreateAlignedLoad(type, at(offset), llvm::Align(kWordBytes)));
      offset += words_of(type) * kWordBytes;
    }
  }

  llvm::Function& callee_;
  const ForeignSource& source_;
  const std::vector<ForeignGroup> groups_ = source_.groups();
  llvm::IRBuilder<> builder_;
  llvm::Function* caller_ = nullptr;
  llvm::SmallVector<llvm::Value*> passed_;
};

}  // namespace

llvm::Function& with_members_as_parameters(llvm::Function& function, const ForeignSource& source) {
  return source.structs.empty() ? function : StructPasser(function, source).run();
}

}  // namespace reprise::cpu
