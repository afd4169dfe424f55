#include "backends/cpu/jit/element_loop.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "backends/cpu/jit/cost.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Loop;

constexpr const char* kElementLoop = "reprise.elements";
constexpr const char* kKept = "reprise.kept";
constexpr const char* kRunsRows = "reprise.rows";

void declare_independent(Loop& loop) {
  llvm::LLVMContext& context = loop.getHeader()->getContext();
  llvm::MDNode* group = llvm::MDNode::getDistinct(context, {});
  for (llvm::BasicBlock* block : loop.blocks()) {
    for (Instruction& instruction : *block) {
      if (instruction.mayReadOrWriteMemory()) {
        instruction.setMetadata(llvm::LLVMContext::MD_access_group, group);
      }
    }
  }
  llvm::MDNode* parallel = llvm::MDNode::get(
      context, {llvm::MDString::get(context, "llvm.loop.parallel_accesses"), group});
  loop.setLoopID(llvm::makePostTransformationMetadata(context, loop.getLoopID(), {}, {parallel}));
}

void set_loop_flags(Instruction& branch,
                    std::initializer_list<std::pair<const char*, bool>> flags) {
  llvm::LLVMContext& context = branch.getContext();
  llvm::SmallVector<llvm::MDNode*> nodes;
  for (const auto& [name, value] : flags) {
    nodes.push_back(llvm::MDNode::get(
        context, {llvm::MDString::get(context, name),
                  llvm::ConstantAsMetadata::get(llvm::ConstantInt::getBool(context, value))}));
  }
  branch.setMetadata(llvm::LLVMContext::MD_loop,
                     llvm::makePostTransformationMetadata(
                         context, branch.getMetadata(llvm::LLVMContext::MD_loop), {}, nodes));
}

// It is called once, or not at all.
void inline_and_erase(llvm::Function& function) {
  for (llvm::User* user : llvm::make_early_inc_range(function.users())) {
    llvm::InlineFunctionInfo unused;
    llvm::InlineFunction(*llvm::cast<llvm::CallInst>(user), unused);
  }
  function.eraseFromParent();
}

}  // namespace

bool is_element_loop(const Loop* loop) { return llvm::getBooleanLoopAttribute(loop, kElementLoop); }

void mark_rows(llvm::Module& module) {
  llvm::Function* loop = module.getFunction(kRowLoop);
  if (loop == nullptr) return;
  loop->setName(kLoop);
  module.getOrInsertNamedMetadata(kRunsRows);
}

bool runs_rows(const llvm::Module& module) { return module.getNamedMetadata(kRunsRows) != nullptr; }

llvm::SmallVector<llvm::Value*> body_arguments(llvm::Function& loop, llvm::Value* element,
                                               llvm::Value* run_start) {
  llvm::SmallVector<llvm::Value*> arguments{element, run_start};
  llvm::append_range(arguments, llvm::make_pointer_range(llvm::drop_begin(loop.args())));
  return arguments;
}

void inline_loop(llvm::Function& loop, Passes& passes, const char* pipeline) {
  llvm::SmallVector<llvm::Function*> callees;
  for (Instruction& instruction : llvm::instructions(loop)) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call != nullptr && !call->getCalledFunction()->isDeclaration())
      callees.push_back(call->getCalledFunction());
  }
  // What holds for one element's pointers holds for all, but only a definition has the attribute.
  const llvm::Function& body = *callees.back();
  loop.addFnAttrs(llvm::AttrBuilder(
      loop.getContext(), body.getParent()->getFunction("rp_entry")->getAttributes().getFnAttrs()));
  for (llvm::Argument& argument : llvm::drop_begin(loop.args())) {
    if (body.hasParamAttribute(argument.getArgNo() + 1, llvm::Attribute::NoAlias))
      argument.addAttr(llvm::Attribute::NoAlias);
  }
  for (llvm::Function* callee : callees) inline_and_erase(*callee);
  passes.run(loop, pipeline);
  inline_and_erase(loop);
}

void inline_scalar_loop(llvm::Module& module, Passes& passes, bool may_vectorise) {
  llvm::Function& loop = *module.getFunction(kLoop);
  const auto new_block = [&] { return llvm::BasicBlock::Create(module.getContext(), "", &loop); };
  llvm::IRBuilder<> builder(new_block());
  llvm::BasicBlock* top = new_block();
  llvm::BasicBlock* after = new_block();
  builder.CreateBr(top);
  builder.SetInsertPoint(top);
  llvm::PHINode* element = builder.CreatePHI(builder.getInt64Ty(), 2);
  builder.CreateCall(module.getFunction(kBody), body_arguments(loop, element, element));
  element->addIncoming(builder.getInt64(0), &loop.getEntryBlock());
  element->addIncoming(builder.CreateNSWAdd(element, builder.getInt64(1)), top);
  Instruction& back = *builder.CreateCondBr(
      builder.CreateICmpNE(element->getIncomingValue(1), loop.getArg(0)), top, after);
  set_loop_flags(back, {{kElementLoop, true}});
  if (!may_vectorise) set_loop_flags(back, {{"llvm.loop.vectorize.enable", false}});
  builder.SetInsertPoint(after);
  builder.CreateRetVoid();
  inline_loop(loop, passes,
              "simplifycfg,loop-mssa(licm,simple-loop-unswitch),instcombine<no-verify-fixpoint>,"
              "early-cse<memssa>,simplifycfg");
}

void keep_loop_as_it_is(Instruction& branch) {
  set_loop_flags(
      branch,
      {{kKept, true}, {"llvm.loop.vectorize.enable", false}, {"llvm.loop.unroll.disable", true}});
}

bool is_kept_as_it_is(const Loop& loop) { return llvm::getBooleanLoopAttribute(&loop, kKept); }

void mark_foreign_loop(llvm::Module& module) {
  llvm::Function* function = module.getFunction(kLoop);
  if (function == nullptr) return;
  const llvm::DominatorTree dominators(*function);
  for (Loop* loop : llvm::LoopInfo(dominators))
    llvm::addStringMetadataToLoop(loop, kElementLoop, 1);
}

void prepare_foreign_loop(llvm::Function& entry, const Host& host) {
  // Local arrays are shared by all iterations once they are inlined.
  if (llvm::any_of(llvm::instructions(entry), llvm::IsaPred<llvm::AllocaInst>)) return;
  const llvm::DominatorTree dominators(entry);
  const llvm::LoopInfo loops(dominators);
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (!is_element_loop(loop) || !loop->isInnermost()) continue;
    declare_independent(*loop);
    llvm::addStringMetadataToLoop(loop, "llvm.loop.interleave.count",
                                  is_long_chain(loop->getBlocks()) ? 4 : 1);
    // A masked last iteration keeps small and odd widths fast, and the code short.
    if (host.vector_bits == 512)
      llvm::addStringMetadataToLoop(loop, "llvm.loop.vectorize.predicate.enable", 1);
  }
}

}  // namespace reprise::cpu
