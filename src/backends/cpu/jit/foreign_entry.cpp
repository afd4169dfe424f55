#include "backends/cpu/jit/foreign_entry.h"

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/jit/foreign_structs.h"
#include "backends/pipeline.h"
#include "graph/foreign_evidence.h"
#include "graph/ops/foreign_launch.h"
#include "graph/plain_names.h"

namespace reprise::cpu {
namespace {

using llvm::Attribute;

llvm::Function& find_function(llvm::Module& module, const std::string& name) {
  std::vector<std::string> symbols;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) symbols.push_back(function.getName().str());
  }
  return *module.getFunction(
      symbols[find_symbol(symbols, name, "the code defines no function named " + name)]);
}

// IR has no signed types, but a narrow parameter says how it is extended.
bool holds(const llvm::Argument& argument, Type type) {
  const llvm::Type& actual = *argument.getType();
  switch (type) {
    case Type::kBool: return actual.isIntegerTy(1) || actual.isIntegerTy(8);
    case Type::kF16: return actual.isHalfTy();
    case Type::kBF16: return actual.isBFloatTy();
    case Type::kF32: return actual.isFloatTy();
    case Type::kF64: return actual.isDoubleTy();
    default:
      return actual.isIntegerTy(8 * size_of(type)) &&
             !(is_signed_integer(type) ? argument.hasZExtAttr() : argument.hasSExtAttr());
  }
}

void check_parameter(const llvm::Argument& argument, const ForeignSource& source) {
  const ForeignParam& param = source.params[argument.getArgNo()];
  const auto refuse = [&](const auto&... parts) {
    refuse_parameter(source, argument.getArgNo(), parts...);
  };
  if (argument.hasPointeeInMemoryValueAttr()) {
    refuse("a struct passed by value, so declare it as one");
  }
  const bool is_pointer = argument.getType() == llvm::PointerType::get(argument.getContext(), 0);
  if (param.is_pointer() ? !is_pointer : !holds(argument, param.type)) {
    std::string actual = argument.hasSExtAttr()   ? "signed "
                         : argument.hasZExtAttr() ? "unsigned "
                                                  : "";
    llvm::raw_string_ostream(actual) << *argument.getType();
    refuse(actual, " but is declared as ",
           param.is_pointer() ? "a buffer" : info_of(param.type).name);
  }
  // An optimising front end says what it saw the function do.
  if (param.kind == ForeignKind::kOut && argument.onlyReadsMemory()) {
    refuse("never written but is declared as an output");
  }
}

void check_function(const llvm::Function& function, const ForeignSource& source) {
  const std::vector<ForeignParam>& params = source.params;
  if (function.isVarArg() || function.arg_size() != params.size()) {
    fail(RP_ERROR_TYPE, source.name, " has ", function.arg_size(),
         function.isVarArg() ? " or more" : "", " parameters but ", params.size(), " are declared");
  }
  for (const llvm::Argument& argument : function.args()) {
    check_parameter(argument, source);
  }
}

// From the bits of a frame's cell.
llvm::Value* converted(llvm::IRBuilder<>& builder, llvm::Value* bits, llvm::Type* type) {
  if (type->isPointerTy()) return builder.CreateIntToPtr(bits, type);
  return builder.CreateBitCast(
      builder.CreateTrunc(bits, builder.getIntNTy(type->getPrimitiveSizeInBits())), type);
}

void call(llvm::IRBuilder<>& builder, llvm::Function& function,
          llvm::ArrayRef<llvm::Value*> arguments) {
  builder.CreateCall(&function, arguments)->setCallingConv(function.getCallingConv());
}

// `rp_loop` takes the function's parameters, with the first index for the index, and then the end.
// The optimiser treats a loop in a function of that name as one over independent elements.
llvm::Function& add_loop(llvm::Function& function, size_t index_parameter) {
  llvm::LLVMContext& context = function.getContext();
  llvm::IRBuilder<> builder(context);
  llvm::SmallVector<llvm::Type*> types(function.getFunctionType()->params());
  types[index_parameter] = builder.getInt64Ty();
  types.push_back(builder.getInt64Ty());
  llvm::Function& loop =
      *llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), types, false),
                              llvm::Function::InternalLinkage, "rp_loop", function.getParent());
  loop.addFnAttr(Attribute::AlwaysInline);
  auto* start = llvm::BasicBlock::Create(context, "", &loop);
  auto* body = llvm::BasicBlock::Create(context, "", &loop);
  auto* done = llvm::BasicBlock::Create(context, "", &loop);
  builder.SetInsertPoint(start);
  builder.CreateBr(body);

  builder.SetInsertPoint(body);
  llvm::PHINode* index = builder.CreatePHI(builder.getInt64Ty(), 2);
  llvm::SmallVector<llvm::Value*> arguments(llvm::make_pointer_range(loop.args()));
  llvm::Value* end = arguments.pop_back_val();
  index->addIncoming(arguments[index_parameter], start);
  // The launch's guard on its width makes a narrow index exact, which keeps accesses contiguous.
  arguments[index_parameter] =
      builder.CreateTrunc(index, function.getArg(index_parameter)->getType(), "", /*IsNUW=*/true);
  call(builder, function, arguments);
  llvm::Value* next = builder.CreateAdd(index, builder.getInt64(1), "", true, true);
  index->addIncoming(next, body);
  builder.CreateCondBr(builder.CreateICmpSLT(next, end), body, done);

  builder.SetInsertPoint(done);
  builder.CreateRetVoid();
  return loop;
}

void add_entry(llvm::Function& function, const ForeignSource& source) {
  llvm::LLVMContext& context = function.getContext();
  llvm::IRBuilder<> builder(context);
  llvm::Type* i32 = builder.getInt32Ty();
  llvm::Type* i64 = builder.getInt64Ty();
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Function& entry = *llvm::Function::Create(
      llvm::FunctionType::get(i32, {pointer, pointer, i64, i64, pointer, pointer}, false),
      llvm::Function::ExternalLinkage, "rp_entry", function.getParent());
  llvm::Value* begin = entry.getArg(2);
  llvm::Value* end = entry.getArg(3);
  auto* start = llvm::BasicBlock::Create(context, "", &entry);
  auto* work = llvm::BasicBlock::Create(context, "", &entry);
  auto* done = llvm::BasicBlock::Create(context, "", &entry);
  builder.SetInsertPoint(start);
  builder.CreateCondBr(builder.CreateICmpSLT(begin, end), work, done);

  builder.SetInsertPoint(work);
  // frame[ports[k].value]
  const auto port = [&](size_t k) {
    llvm::Value* cell =
        builder.CreateLoad(i32, builder.CreateConstGEP1_64(i32, entry.getArg(1), 2 * k));
    return builder.CreateLoad(
        i64, builder.CreateGEP(i64, entry.getArg(0), builder.CreateZExt(cell, i64)));
  };
  llvm::SmallVector<llvm::Value*> arguments;
  std::optional<size_t> index_parameter;
  size_t next_port = 0;
  for (const ForeignParam& param : source.params) {
    llvm::Type* type = function.getArg(arguments.size())->getType();
    llvm::Value* bits = param.kind == ForeignKind::kEnd ? end : begin;
    if (param.takes_argument()) bits = port(next_port++);
    if (param.kind == ForeignKind::kWidth)
      bits = port(std::ranges::count_if(source.params, &ForeignParam::takes_argument) +
                  Geometry::kWidth);
    if (param.kind == ForeignKind::kIndex) index_parameter = arguments.size();
    arguments.push_back(param.kind == ForeignKind::kIndex ? bits : converted(builder, bits, type));
  }
  if (index_parameter) arguments.push_back(end);
  // A function with loops of its own stays a call, which tells the cost model that it may be long.
  function.removeFnAttr(index_parameter ? Attribute::NoInline : Attribute::AlwaysInline);
  function.addFnAttr(index_parameter ? Attribute::AlwaysInline : Attribute::NoInline);
  call(builder, index_parameter ? add_loop(function, *index_parameter) : function, arguments);
  builder.CreateBr(done);

  builder.SetInsertPoint(done);
  builder.CreateRet(builder.getInt32(kNoFault));
}

}  // namespace

llvm::Function& add_foreign_entry(llvm::Module& module, const ForeignSource& source) {
  if (source.has_constants()) {
    fail(RP_ERROR_ARGUMENT, "only CUDA has constants; pass a function for the CPU a span");
  }
  llvm::Function& function = with_members_as_parameters(find_function(module, source.name), source);
  check_function(function, source);
  for (llvm::GlobalValue& symbol : module.global_values()) {
    if (symbol.getName().starts_with("rp_")) symbol.setName("foreign." + symbol.getName().str());
  }
  // A front end that does not optimise marks its functions so that nothing else will.
  for (llvm::Function& other : module) {
    if (!other.hasOptNone()) continue;
    other.removeFnAttr(Attribute::OptimizeNone);
    other.removeFnAttr(Attribute::NoInline);
  }
  add_entry(function, source);
  return function;
}

}  // namespace reprise::cpu
