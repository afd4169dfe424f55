#include "backends/cpu/jit/updates.h"

#include <optional>

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "backends/cpu/jit/lanes/obstacles.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Value;

Instruction* next_memory_access(Instruction& from) {
  Instruction* next = from.getNextNode();
  while (next != nullptr && !next->mayReadOrWriteMemory()) next = next->getNextNode();
  return next;
}

// Clang computes the address of a compound assignment once, and any other assignment's again.
bool starts_compound_assignment(Instruction& instruction) {
  auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
  if (load == nullptr ||
      llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(load->getPointerOperand()))) {
    return false;
  }
  const auto* store = llvm::dyn_cast_or_null<llvm::StoreInst>(next_memory_access(*load));
  const llvm::Type* type = load->getType();
  return store != nullptr && store->getPointerOperand() == load->getPointerOperand() &&
         store->getValueOperand()->getType() == type && !type->isVectorTy() &&
         llvm::is_contained({8U, 16U, 32U, 64U}, type->getScalarSizeInBits());
}

void promote_pointers(llvm::Function& function) {
  std::vector<llvm::AllocaInst*> variables;
  for (Instruction& instruction : function.getEntryBlock()) {
    auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    if (variable != nullptr && variable->getAllocatedType()->isPointerTy() &&
        llvm::isAllocaPromotable(variable)) {
      variables.push_back(variable);
    }
  }
  if (variables.empty()) return;
  llvm::DominatorTree dominators(function);
  llvm::PromoteMemToReg(variables, dominators);
}

// Adds the values that an address becomes through this use. Returns false if it cannot tell.
bool follow(const llvm::Use& use, llvm::SetVector<const Value*>& addresses) {
  const llvm::User* user = use.getUser();
  if (llvm::isa<llvm::PHINode, llvm::SelectInst, llvm::GEPOperator>(user)) {
    addresses.insert(user);
    return true;
  }
  if (const auto* exit = llvm::dyn_cast<llvm::ReturnInst>(user)) {
    addresses.insert(exit->getFunction()->user_begin(), exit->getFunction()->user_end());
    return !exit->getFunction()->hasAddressTaken();
  }
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(user)) {
    const llvm::Function* callee = call->getCalledFunction();
    if (callee == nullptr || use.getOperandNo() >= callee->arg_size()) return false;
    addresses.insert(callee->getArg(use.getOperandNo()));
    return true;
  }
  return llvm::isa<llvm::LoadInst, llvm::ICmpInst>(user) ||
         (llvm::isa<llvm::StoreInst>(user) && use.getOperandNo() == 1);
}

// The addresses that a mutable [i] may have given, or nothing if any may be. Each starts as the
// choice between an element and the dummy.
std::optional<llvm::SetVector<const Value*>> element_addresses(llvm::GlobalVariable& dummy) {
  for (llvm::Function& function : *dummy.getParent()) {
    if (!function.isDeclaration()) promote_pointers(function);
  }
  llvm::SetVector<const Value*> addresses;
  addresses.insert(&dummy);
  for (size_t i = 0; i < addresses.size(); ++i) {
    for (const llvm::Use& use : addresses[i]->uses()) {
      if (!follow(use, addresses)) return std::nullopt;
    }
  }
  return addresses;
}

// The one instruction that can do the update, if there is one.
std::optional<llvm::AtomicRMWInst::BinOp> atomic_operation(const llvm::LoadInst& load,
                                                           const llvm::StoreInst& store) {
  const auto* value = llvm::dyn_cast<llvm::BinaryOperator>(store.getValueOperand());
  if (value == nullptr || value != load.getNextNode() || value->getOperand(0) != &load) return {};
  switch (value->getOpcode()) {
    case Instruction::Add: return llvm::AtomicRMWInst::Add;
    case Instruction::Sub: return llvm::AtomicRMWInst::Sub;
    case Instruction::And: return llvm::AtomicRMWInst::And;
    case Instruction::Or: return llvm::AtomicRMWInst::Or;
    case Instruction::Xor: return llvm::AtomicRMWInst::Xor;
    default: return {};
  }
}

// Returns the old value. What lies between the load and the store repeats until it is still there.
Value* exchange_in_loop(llvm::LoadInst& load, llvm::StoreInst& store) {
  constexpr llvm::AtomicOrdering kRelaxed = llvm::AtomicOrdering::Monotonic;
  llvm::IRBuilder<> builder(&load);
  llvm::Type* word = builder.getIntNTy(load.getType()->getScalarSizeInBits());
  Value* address = load.getPointerOperand();
  llvm::LoadInst* first = builder.CreateAlignedLoad(word, address, load.getAlign());
  first->setAtomic(kRelaxed);
  llvm::BasicBlock* loop = load.getParent()->splitBasicBlock(&load);
  llvm::BasicBlock* after = loop->splitBasicBlock(&store);
  loop->getTerminator()->eraseFromParent();

  builder.SetInsertPoint(&load);
  llvm::PHINode* expected = builder.CreatePHI(word, 2);
  Value* old = builder.CreateBitCast(expected, load.getType());
  builder.SetInsertPoint(loop);
  Value* exchange = builder.CreateAtomicCmpXchg(
      address, expected, builder.CreateBitCast(store.getValueOperand(), word), load.getAlign(),
      kRelaxed, kRelaxed);
  expected->addIncoming(first, first->getParent());
  expected->addIncoming(builder.CreateExtractValue(exchange, 0), loop);
  mark_retry_loop(*builder.CreateCondBr(builder.CreateExtractValue(exchange, 1), after, loop));
  return old;
}

void make_atomic(llvm::LoadInst& load) {
  auto& store = *llvm::cast<llvm::StoreInst>(next_memory_access(load));
  Value* old = nullptr;
  if (const auto operation = atomic_operation(load, store)) {
    old = llvm::IRBuilder<>(&load).CreateAtomicRMW(
        *operation, load.getPointerOperand(), load.getNextNode()->getOperand(1), load.getAlign(),
        llvm::AtomicOrdering::Monotonic);
  } else {
    old = exchange_in_loop(load, store);
  }
  store.eraseFromParent();
  load.replaceAllUsesWith(old);
  load.eraseFromParent();
}

// It touches no memory that the kernel can see, so the code around it is optimised as ever.
llvm::Function* declare_marker(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  llvm::Function* marker = llvm::Function::Create(
      llvm::FunctionType::get(llvm::Type::getVoidTy(context),
                              {llvm::PointerType::getUnqual(context)}, false),
      llvm::Function::ExternalLinkage, "rp_update", module);
  marker->setOnlyAccessesInaccessibleMemory();
  marker->setDoesNotThrow();
  marker->setWillReturn();
  marker->addParamAttr(0, llvm::Attribute::NoCapture);
  return marker;
}

}  // namespace

bool mark_updates(llvm::Module& module) {
  llvm::GlobalVariable* dummy = module.getNamedGlobal("rp_dummy");
  if (dummy == nullptr) return false;
  std::vector<Instruction*> loads;
  for (llvm::Function& function : module) {
    for (Instruction& instruction : llvm::instructions(function)) {
      if (starts_compound_assignment(instruction)) loads.push_back(&instruction);
    }
  }
  if (const auto addresses = loads.empty() ? std::nullopt : element_addresses(*dummy)) {
    std::erase_if(loads, [&](auto* load) { return !addresses->contains(load->getOperand(0)); });
  }
  if (loads.empty()) return false;
  llvm::Function* marker = declare_marker(module);
  for (Instruction* load : loads) llvm::IRBuilder<>(load).CreateCall(marker, load->getOperand(0));
  return true;
}

void make_updates_atomic(llvm::Module& module) {
  for (llvm::User* marker : update_marker(module)->users()) {
    make_atomic(*llvm::cast<llvm::LoadInst>(llvm::cast<Instruction>(marker)->getNextNode()));
  }
  remove_update_markers(module);
}

void remove_update_markers(llvm::Module& module) {
  llvm::Function* marker = update_marker(module);
  if (marker == nullptr) return;
  while (!marker->use_empty()) llvm::cast<Instruction>(marker->user_back())->eraseFromParent();
  marker->eraseFromParent();
}

bool has_atomics(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function),
                      llvm::IsaPred<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>);
}

void make_atomics_plain(llvm::Function& function) {
  for (Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    if (auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&each)) {
      llvm::lowerAtomicRMWInst(update);
    } else if (auto* exchange = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&each)) {
      llvm::lowerAtomicCmpXchgInst(exchange);
    } else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&each)) {
      load->setAtomic(llvm::AtomicOrdering::NotAtomic);
    }
  }
}

}  // namespace reprise::cpu
