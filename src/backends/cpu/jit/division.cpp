#include "backends/cpu/jit/division.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

#include "backends/cpu/jit/element_loop.h"

namespace reprise::cpu {
namespace {

using llvm::ConstantInt;
using llvm::Instruction;
using llvm::Value;

bool is_signed_division(const Instruction& division) {
  return division.getOpcode() == Instruction::SDiv || division.getOpcode() == Instruction::SRem;
}

bool is_risky_division(const Instruction& instruction) {
  if (!instruction.isIntDivRem()) return false;
  const auto* divisor = llvm::dyn_cast<ConstantInt>(instruction.getOperand(1));
  return divisor == nullptr || divisor->isZero() ||
         (divisor->isMinusOne() && is_signed_division(instruction));
}

// `sign` is 0 or -1.
Value* negated_if(llvm::IRBuilder<>& builder, Value* sign, Value* value) {
  return builder.CreateSub(builder.CreateXor(value, sign), sign);
}

// Free of branches, so that a loop around it can be vectorised. `flag` may be null.
void replace_division(Instruction& division, Value* flag) {
  llvm::IRBuilder<> builder(&division);
  llvm::Type* type = division.getType();
  const auto opcode = static_cast<Instruction::BinaryOps>(division.getOpcode());
  Value* a = division.getOperand(0);
  Value* b = division.getOperand(1);
  Value* by_zero = builder.CreateIsNull(b);
  Value* by_minus_one = is_signed_division(division)
                            ? builder.CreateICmpEQ(b, ConstantInt::getSigned(type, -1))
                            : ConstantInt::getFalse(by_zero->getType());
  if (flag != nullptr) {
    Value* fails = by_zero;
    // The remainder by -1 is 0, which fits.
    if (opcode == Instruction::SDiv) {
      const auto lowest = llvm::APInt::getSignedMinValue(type->getScalarSizeInBits());
      fails = builder.CreateOr(
          fails,
          builder.CreateAnd(builder.CreateICmpEQ(a, ConstantInt::get(type, lowest)), by_minus_one));
    }
    if (type->isVectorTy()) fails = builder.CreateOrReduce(fails);
    Value* has_failed = builder.CreateLoad(builder.getInt32Ty(), flag);
    builder.CreateStore(
        builder.CreateOr(has_failed, builder.CreateZExt(fails, builder.getInt32Ty())), flag);
  }
  // It depends on `b` alone, and so is as fixed as that.
  Value* divisor =
      builder.CreateSelect(builder.CreateOr(by_zero, by_minus_one), ConstantInt::get(type, 1), b);
  Value* result = builder.CreateBinOp(opcode, a, divisor);
  if (opcode == Instruction::SDiv)
    result = negated_if(builder, builder.CreateSExt(by_minus_one, type), result);
  division.replaceAllUsesWith(builder.CreateSelect(by_zero, ConstantInt::get(type, 0), result));
  division.eraseFromParent();
}

llvm::FunctionType* with_pointer_last(llvm::FunctionType* type) {
  llvm::SmallVector<llvm::Type*> parameters(type->params());
  parameters.push_back(llvm::PointerType::getUnqual(type->getContext()));
  return llvm::FunctionType::get(type->getReturnType(), parameters, type->isVarArg());
}

// Replaces the function with one that has a further parameter, and returns that parameter.
llvm::Argument* add_pointer_parameter(llvm::Function& function) {
  llvm::Function* longer = llvm::Function::Create(with_pointer_last(function.getFunctionType()),
                                                  function.getLinkage(), "", function.getParent());
  longer->copyAttributesFrom(&function);
  longer->takeName(&function);
  longer->splice(longer->begin(), &function);
  for (llvm::Argument& argument : function.args()) {
    argument.replaceAllUsesWith(longer->getArg(argument.getArgNo()));
  }
  function.replaceAllUsesWith(longer);
  function.eraseFromParent();
  return longer->getArg(longer->arg_size() - 1);
}

void add_pointer_argument(llvm::CallInst& call, Value* pointer) {
  const unsigned place = call.getFunctionType()->getNumParams();
  const llvm::AttributeList attributes = call.getAttributes();
  llvm::SmallVector<Value*> arguments(call.args());
  llvm::SmallVector<llvm::AttributeSet> of_arguments;
  for (unsigned i = 0; i < call.arg_size(); ++i)
    of_arguments.push_back(attributes.getParamAttrs(i));
  arguments.insert(arguments.begin() + place, pointer);
  of_arguments.insert(of_arguments.begin() + place, llvm::AttributeSet());

  llvm::CallInst* longer = llvm::IRBuilder<>(&call).CreateCall(
      with_pointer_last(call.getFunctionType()), call.getCalledOperand(), arguments);
  longer->setAttributes(llvm::AttributeList::get(call.getContext(), attributes.getFnAttrs(),
                                                 attributes.getRetAttrs(), of_arguments));
  // It may have been declared const or pure.
  longer->removeFnAttr(llvm::Attribute::Memory);
  call.replaceAllUsesWith(longer);
  call.eraseFromParent();
}

// The flag is a variable of the body, whose address every other function takes as its last
// parameter. Inlining then leaves it in a register. Returns the address within each function.
llvm::DenseMap<llvm::Function*, Value*> pass_flag(llvm::Module& module, llvm::Function& getter) {
  llvm::DenseMap<llvm::Function*, Value*> flags;
  std::vector<llvm::Function*> others;
  for (llvm::Function& function : module) {
    if (function.getName() == kBody || function.getName() == "rp_entry") {
      llvm::IRBuilder<> builder(&function.getEntryBlock().front());
      flags[&function] = builder.CreateAlloca(builder.getInt32Ty());
    } else if (!function.isDeclaration()) {
      others.push_back(&function);
    }
  }
  for (llvm::Function* function : others) {
    function->removeFnAttr(llvm::Attribute::Memory);
    llvm::Argument* flag = add_pointer_parameter(*function);
    flags[flag->getParent()] = flag;
  }

  for (llvm::Function& function : module) {
    for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call == nullptr) continue;
      const auto* callee = llvm::dyn_cast<llvm::Function>(call->getCalledOperand());
      if (callee == &getter) {
        call->replaceAllUsesWith(flags[&function]);
        call->eraseFromParent();
      } else if (callee == nullptr || !callee->isDeclaration()) {
        add_pointer_argument(*call, flags[&function]);
      }
    }
  }
  return flags;
}

// The values that are the same for all of a launch's elements, and that a loop over them can hoist.
llvm::SmallPtrSet<const Value*, 32> fixed_values(llvm::Function& body) {
  llvm::SmallPtrSet<const Value*, 32> fixed;
  for (const llvm::Argument& argument : llvm::drop_begin(body.args())) fixed.insert(&argument);
  const auto is_fixed = [&](const Value* value) {
    return llvm::isa<llvm::Constant>(value) || fixed.contains(value);
  };
  for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&body)) {
    for (const Instruction& instruction : *block) {
      const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
      const auto* root =
          load != nullptr
              ? llvm::dyn_cast<llvm::Argument>(llvm::getUnderlyingObject(load->getPointerOperand()))
              : nullptr;
      const bool can_hoist = load != nullptr ? root != nullptr && root->hasNoAliasAttr() &&
                                                   root->onlyReadsMemory() && block->isEntryBlock()
                                             : llvm::isSafeToSpeculativelyExecute(&instruction);
      if (can_hoist && llvm::all_of(instruction.operands(), is_fixed)) fixed.insert(&instruction);
    }
  }
  return fixed;
}

// Vectors have no product of 128 bits.
Value* high_product(llvm::IRBuilder<>& builder, Value* a, Value* b, bool in_lanes) {
  const unsigned bits = a->getType()->getIntegerBitWidth();
  if (bits < 64 || !in_lanes) {
    llvm::Type* wide = builder.getIntNTy(2 * bits);
    Value* product = builder.CreateMul(builder.CreateZExt(a, wide), builder.CreateZExt(b, wide));
    return builder.CreateTrunc(builder.CreateLShr(product, bits), a->getType());
  }
  const auto low = [&](Value* x) { return builder.CreateAnd(x, UINT32_MAX); };
  const auto high = [&](Value* x) { return builder.CreateLShr(x, 32); };
  Value* first = builder.CreateAdd(builder.CreateMul(high(a), low(b)),
                                   high(builder.CreateMul(low(a), low(b))));
  Value* second = builder.CreateAdd(builder.CreateMul(low(a), high(b)), low(first));
  return builder.CreateAdd(builder.CreateMul(high(a), high(b)),
                           builder.CreateAdd(high(first), high(second)));
}

// By Granlund and Montgomery's "Division by invariant integers using multiplication", figure 4.1.
Value* unsigned_quotient(llvm::IRBuilder<>& builder, Value* a, Value* divisor, bool in_lanes) {
  llvm::Type* type = a->getType();
  const unsigned bits = type->getIntegerBitWidth();
  Value* one = ConstantInt::get(type, 1);
  auto* reciprocal = llvm::cast<llvm::Function>(
      builder.GetInsertBlock()
          ->getModule()
          ->getOrInsertFunction("rp_reciprocal", builder.getInt64Ty(), builder.getInt64Ty())
          .getCallee());
  reciprocal->setDoesNotAccessMemory();
  reciprocal->setDoesNotThrow();
  reciprocal->setWillReturn();
  reciprocal->setSpeculatable();
  Value* fraction =
      builder.CreateCall(reciprocal, builder.CreateZExt(divisor, builder.getInt64Ty()));
  Value* factor =
      builder.CreateAdd(builder.CreateTrunc(builder.CreateLShr(fraction, 64 - bits), type), one);
  Value* shift = builder.CreateSub(
      ConstantInt::get(type, bits),
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, builder.CreateSub(divisor, one),
                                    builder.getFalse()));
  Value* first_shift = builder.CreateBinaryIntrinsic(llvm::Intrinsic::umin, shift, one);
  Value* high = high_product(builder, a, factor, in_lanes);
  Value* sum = builder.CreateAdd(high, builder.CreateLShr(builder.CreateSub(a, high), first_shift));
  return builder.CreateLShr(sum, builder.CreateSub(shift, first_shift));
}

Value* without_division(Instruction& division, bool in_lanes) {
  llvm::IRBuilder<> builder(&division);
  const bool is_signed = is_signed_division(division);
  const unsigned bits = division.getType()->getIntegerBitWidth() > 32 ? 64 : 32;
  Value* a = builder.CreateIntCast(builder.CreateFreeze(division.getOperand(0)),
                                   builder.getIntNTy(bits), is_signed);
  Value* b = builder.CreateIntCast(division.getOperand(1), a->getType(), is_signed);
  const auto magnitude = [&](Value* x) {
    return is_signed ? builder.CreateBinaryIntrinsic(llvm::Intrinsic::abs, x, builder.getFalse())
                     : x;
  };
  Value* result = unsigned_quotient(builder, magnitude(a), magnitude(b), in_lanes);
  if (is_signed)
    result = negated_if(builder, builder.CreateAShr(builder.CreateXor(a, b), bits - 1), result);
  if (division.getOpcode() == Instruction::SRem || division.getOpcode() == Instruction::URem) {
    result = builder.CreateSub(a, builder.CreateMul(result, b));
  }
  return builder.CreateTrunc(result, division.getType());
}

}  // namespace

void multiply_to_divide(llvm::Function& body, bool in_lanes) {
  const auto fixed = fixed_values(body);
  std::vector<Instruction*> divisions;
  for (Instruction& instruction : llvm::instructions(body)) {
    if (instruction.isIntDivRem() && instruction.getType()->isIntegerTy() &&
        instruction.getType()->getIntegerBitWidth() <= 64 &&
        fixed.contains(instruction.getOperand(1)) && !fixed.contains(instruction.getOperand(0))) {
      divisions.push_back(&instruction);
    }
  }
  for (Instruction* division : divisions) {
    division->replaceAllUsesWith(without_division(*division, in_lanes));
    division->eraseFromParent();
  }
}

bool has_risky_division(const llvm::Module& module) {
  return llvm::any_of(module, [](const llvm::Function& function) {
    return llvm::any_of(llvm::instructions(function), is_risky_division);
  });
}

void define_division(llvm::Module& module) {
  llvm::DenseMap<llvm::Function*, Value*> flags;
  if (llvm::Function* getter = module.getFunction("rp_division_flag")) {
    flags = pass_flag(module, *getter);
  }
  for (llvm::Function& function : module) {
    for (Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (is_risky_division(instruction)) replace_division(instruction, flags.lookup(&function));
    }
  }
}

}  // namespace reprise::cpu
