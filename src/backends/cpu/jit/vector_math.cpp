#include "backends/cpu/jit/vector_math.h"

#include <cfloat>

#include <absl/strings/str_cat.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/MDBuilder.h>

namespace reprise::cpu {
namespace {

const char* accuracy_of(const std::string& name) {
  if (name == "fmod") return "";
  return name == "hypot" ? "u05" : name == "erfc" ? "u15" : "u10";
}

// SLEEF's "finz" functions all give the same bits as each other, and so do its "cinz" ones.
std::string sleef_name(const std::string& name, bool is_float, unsigned lanes, const Host& host) {
  const unsigned bits = lanes * (is_float ? 32 : 64);
  const char* isa = host.has_fma ? "avx2128" : "sse2";
  if (lanes == 1) isa = host.has_fma ? "purecfma" : "purec";
  if (bits > 128) isa = bits == 256 ? "avx2" : "avx512f";
  return absl::StrCat(host.has_fma ? "Sleef_finz_" : "Sleef_cinz_", name, is_float ? "f" : "d",
                      lanes, "_", accuracy_of(name), isa);
}

// The `name` that sleef_name() was given.
llvm::StringRef plain_name(llvm::StringRef sleef_name) {
  const llvm::StringRef typed = sleef_name.split('_').second.split('_').second.split('_').first;
  return typed.rtrim("0123456789").drop_back();
}

// The lanes of a call whose result may be wrong, or null if SLEEF covers the function's whole
// range.
llvm::Value* doubtful_lanes(llvm::StringRef name, llvm::CallInst& call,
                            llvm::IRBuilder<>& builder) {
  llvm::Value* x = call.getArgOperand(0);
  const bool is_float = x->getType()->getScalarType()->isFloatTy();
  const auto number = [&](double for_float, double for_double) {
    return llvm::ConstantFP::get(x->getType(), is_float ? for_float : for_double);
  };
  const auto magnitude = [&](llvm::Value* value) {
    return builder.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, value);
  };
  const auto above = [&](llvm::Value* value, double for_float, double for_double) {
    return builder.CreateFCmpOGT(value, number(for_float, for_double));
  };

  if (name == "sinh" || name == "cosh") return above(magnitude(x), 88.72, 709.78);
  if (name == "asinh") return above(magnitude(x), 1.8e19, 1.3e154);
  if (name == "acosh") return above(x, 1.8e19, 1.3e154);
  if (name == "log1p") return above(x, 0.99e38, 0.99e307);
  if (name == "tgamma") return above(magnitude(x), 33, 170);
  if (name == "exp" && !is_float) return above(x, 0, 709.78);
  if (name == "pow" && !is_float) return above(magnitude(&call), 0, DBL_MAX);
  if (name == "fmod") {
    return builder.CreateAnd({builder.CreateFCmpUNO(&call, &call),
                              builder.CreateFCmpONE(call.getArgOperand(1), number(0, 0))});
  }
  if (name != "lgamma") return nullptr;
  // It also loses digits near its negative zeros.
  llvm::Value* is_near_zero =
      builder.CreateAnd({builder.CreateFCmpOLT(x, number(0, 0)),
                         builder.CreateFCmpOLT(magnitude(&call), number(0.05, 0.05))});
  return builder.CreateOr(above(x, 4e36, 2.5e305), is_near_zero);
}

// Computes in double.
llvm::Value* call_c_library(llvm::StringRef name, std::vector<llvm::Value*> arguments,
                            llvm::IRBuilder<>& builder) {
  llvm::Type* type = arguments[0]->getType();
  llvm::Function& function = *builder.GetInsertBlock()->getParent();
  for (llvm::Value*& x : arguments) x = builder.CreateFPCast(x, builder.getDoubleTy());
  if (name == "lgamma") {
    // The plain one sets a global variable.
    name = "lgamma_r";
    llvm::IRBuilder<> at_entry(&function.getEntryBlock().front());
    arguments.push_back(at_entry.CreateAlloca(builder.getInt32Ty()));
  }
  std::vector<llvm::Type*> types(arguments.size());
  llvm::transform(arguments, types.begin(), [](llvm::Value* x) { return x->getType(); });
  const llvm::FunctionCallee callee = function.getParent()->getOrInsertFunction(
      name, llvm::FunctionType::get(builder.getDoubleTy(), types, false));
  return builder.CreateFPCast(builder.CreateCall(callee, arguments), type);
}

// Follows the call with a loop over its doubtful lanes, of which there are nearly always none.
void redo_doubtful_lanes(llvm::StringRef name, llvm::CallInst& call) {
  llvm::SmallVector<llvm::Use*> uses(llvm::make_pointer_range(call.uses()));
  llvm::Instruction* next = call.getNextNode();
  llvm::IRBuilder<> builder(next);
  llvm::Value* doubtful = doubtful_lanes(name, call, builder);
  if (doubtful == nullptr) return;
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(call.getType());
  const unsigned lanes = vector != nullptr ? vector->getNumElements() : 1;
  llvm::Value* all = builder.CreateZExt(
      builder.CreateBitCast(builder.CreateFreeze(doubtful), builder.getIntNTy(lanes)),
      builder.getInt32Ty());

  llvm::BasicBlock* before = call.getParent();
  llvm::BasicBlock* after = before->splitBasicBlock(next);
  auto* loop = llvm::BasicBlock::Create(call.getContext(), "", call.getFunction());
  before->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(before);
  builder.CreateCondBr(builder.CreateIsNotNull(all), loop, after,
                       llvm::MDBuilder(call.getContext()).createUnlikelyBranchWeights());

  builder.SetInsertPoint(loop);
  llvm::PHINode* pending = builder.CreatePHI(all->getType(), 2);
  llvm::PHINode* so_far = builder.CreatePHI(call.getType(), 2);
  llvm::Value* lane =
      builder.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, pending, builder.getTrue());
  std::vector<llvm::Value*> arguments(call.arg_begin(), call.arg_end());
  for (llvm::Value*& x : arguments) {
    if (vector != nullptr) x = builder.CreateExtractElement(x, lane);
  }
  llvm::Value* redone = call_c_library(name, arguments, builder);
  if (vector != nullptr) redone = builder.CreateInsertElement(so_far, redone, lane);
  llvm::Value* rest = builder.CreateAnd(pending, builder.CreateSub(pending, builder.getInt32(1)));
  builder.CreateCondBr(builder.CreateIsNotNull(rest), loop, after);

  builder.SetInsertPoint(next);
  llvm::PHINode* result = builder.CreatePHI(call.getType(), 2);
  pending->addIncoming(all, before);
  pending->addIncoming(rest, loop);
  for (llvm::PHINode* value : {so_far, result}) {
    value->addIncoming(&call, before);
    value->addIncoming(redone, loop);
  }
  for (llvm::Use* use : uses) use->set(result);
}

}  // namespace

void bind_math(llvm::Module& module, const Host& host, llvm::StringSaver& names,
               llvm::TargetLibraryInfoImpl& library) {
  std::vector<llvm::VecDesc> forms;
  for (llvm::Function& function : module) {
    llvm::StringRef suffix = function.getName();
    if (!function.isDeclaration() || !suffix.consume_front("rp_math_")) continue;
    const bool is_float = function.getReturnType()->isFloatTy();
    const std::string name = suffix.drop_back(is_float ? 1 : 0).str();
    function.setName(sleef_name(name, is_float, 1, host));
    function.setSpeculatable();
    for (unsigned bits = 128; bits <= host.vector_bits; bits *= 2) {
      const unsigned lanes = bits / (is_float ? 32 : 64);
      const std::string abi =
          absl::StrCat("_ZGV_LLVM_N", lanes, std::string(function.arg_size(), 'v'));
      forms.emplace_back(names.save(function.getName()),
                         names.save(sleef_name(name, is_float, lanes, host)),
                         llvm::ElementCount::getFixed(lanes), false, names.save(abi));
    }
  }
  library.addVectorizableFunctions(forms);
}

llvm::Function& vector_math_function(llvm::Function& scalar, unsigned lanes, const Host& host) {
  llvm::Type* type = llvm::FixedVectorType::get(scalar.getReturnType(), lanes);
  const std::string name = sleef_name(plain_name(scalar.getName()).str(),
                                      scalar.getReturnType()->isFloatTy(), lanes, host);
  return *llvm::cast<llvm::Function>(
      scalar.getParent()
          ->getOrInsertFunction(
              name,
              llvm::FunctionType::get(type, llvm::SmallVector<llvm::Type*>(scalar.arg_size(), type),
                                      false),
              llvm::AttributeList::get(scalar.getContext(), scalar.getAttributes().getFnAttrs(), {},
                                       {}))
          .getCallee());
}

void extend_math_ranges(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (!is_math_function(&function)) continue;
    for (llvm::User* user : function.users()) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(user);
      if (call != nullptr) redo_doubtful_lanes(plain_name(function.getName()), *call);
    }
  }
}

}  // namespace reprise::cpu
