#include "backends/cpu/jit/element_loop.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/vector_math.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::Loop;

constexpr const char* kElementLoop = "reprise.elements";
constexpr const char* kRunsRows = "reprise.rows";
constexpr const char* kEntryVariable = "reprise.entry";

// A chain of float operations this long is bound by latency unless several vectors are in flight.
constexpr unsigned kLongChain = 8;
// Past this many instructions, copies of the body cost more compile time than they give back.
constexpr unsigned kMaxInterleavedSize = 600;

// Rough figures, for deciding whether threads pay.
constexpr float kNanosecondsPerInstruction = 0.15F;
constexpr unsigned kCallWeight = 60;
constexpr unsigned kAtomicWeight = 30;
constexpr unsigned kDivisionWeight = 12;

// Local arrays are shared by all iterations once they are inlined.
bool has_local_memory(llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const Instruction& instruction) {
    return llvm::isa<llvm::AllocaInst>(instruction) && !instruction.hasMetadata(kEntryVariable);
  });
}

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

// How many vectors to process at once, so that a long chain's latency is hidden.
unsigned interleave_count(const Loop& loop) {
  llvm::DenseMap<const llvm::Value*, unsigned> depths;
  unsigned size = 0;
  unsigned longest = 0;
  for (const llvm::BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      if (llvm::isa<llvm::CallInst>(instruction) && !llvm::isa<llvm::IntrinsicInst>(instruction) &&
          !is_check(instruction)) {
        return 1;
      }
      unsigned depth = 0;
      for (const llvm::Value* operand : instruction.operands()) {
        depth = std::max(depth, depths.lookup(operand));
      }
      depths[&instruction] = depth += instruction.getType()->isFloatingPointTy() ? 1 : 0;
      longest = std::max(longest, depth);
      ++size;
    }
  }
  return longest >= kLongChain && size <= std::min(4 * longest, kMaxInterleavedSize) ? 4 : 1;
}

// Whether it indexes an array of vectors or structs. Their parts are loaded together and shuffled,
// but under a mask LLVM would gather each.
bool steps_over_items(const Loop& loop) {
  return llvm::any_of(loop.blocks(), [](const llvm::BasicBlock* block) {
    return llvm::any_of(*block, [](const Instruction& instruction) {
      const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
      const auto* type = address != nullptr
                             ? llvm::dyn_cast<llvm::StructType>(address->getSourceElementType())
                             : nullptr;
      return type != nullptr && type->getNumElements() > 0 && type->getElementType(0)->isArrayTy();
    });
  });
}

unsigned lanes_of(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector != nullptr ? vector->getNumElements() : 1;
}

unsigned weight_of(const Instruction& instruction) {
  if (const auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    const llvm::Intrinsic::ID id = intrinsic->getIntrinsicID();
    if (id == llvm::Intrinsic::masked_gather || id == llvm::Intrinsic::masked_scatter) {
      return 4 * lanes_of(intrinsic->getArgOperand(0)->getType());
    }
    return id == llvm::Intrinsic::sqrt ? kDivisionWeight : 1;
  }
  if (llvm::isa<llvm::CallInst>(instruction)) return is_check(instruction) ? 2 : kCallWeight;
  if (instruction.isAtomic()) return kAtomicWeight;
  if (instruction.isIntDivRem()) return kDivisionWeight * lanes_of(instruction.getType());
  return instruction.getOpcode() == Instruction::FDiv ? kDivisionWeight : 1;
}

// How many elements one iteration covers: the largest constant step of a vector loop's counter.
unsigned stride_of(const Loop& loop) {
  uint64_t stride = 1;
  if (!llvm::getBooleanLoopAttribute(&loop, "llvm.loop.isvectorized")) return 1;
  for (const llvm::PHINode& phi : loop.getHeader()->phis()) {
    for (const llvm::Value* incoming : phi.incoming_values()) {
      const auto* next = llvm::dyn_cast<llvm::BinaryOperator>(incoming);
      if (next == nullptr || next->getOperand(0) != &phi) continue;
      const auto* step = llvm::dyn_cast<llvm::ConstantInt>(next->getOperand(1));
      if (step != nullptr && step->getValue().ule(256)) {
        stride = std::max(stride, step->getZExtValue());
      }
    }
  }
  return static_cast<unsigned>(stride);
}

}  // namespace

bool is_element_loop(const Loop* loop) { return llvm::getBooleanLoopAttribute(loop, kElementLoop); }

bool runs_rows(const llvm::Module& module) { return module.getNamedMetadata(kRunsRows) != nullptr; }

void mark_element_loop(llvm::Module& module) {
  llvm::Function* function = module.getFunction("rp_loop");
  if (function == nullptr) function = module.getFunction("rp_row_loop");
  if (function == nullptr) return;
  if (function->getName() == "rp_row_loop") module.getOrInsertNamedMetadata(kRunsRows);
  const llvm::DominatorTree dominators(*function);
  const llvm::LoopInfo loops(dominators);
  for (Loop* loop : loops) llvm::addStringMetadataToLoop(loop, kElementLoop, 1);
  for (Instruction& instruction : module.getFunction("rp_entry")->getEntryBlock()) {
    if (llvm::isa<llvm::AllocaInst>(instruction)) {
      instruction.setMetadata(kEntryVariable, llvm::MDNode::get(module.getContext(), {}));
    }
  }
}

void prepare_element_loop(llvm::Function& function, llvm::LoopInfo& loops, bool is_independent,
                          const Host& host) {
  if (has_local_memory(function)) return;
  for (Loop* loop : loops.getLoopsInPreorder()) {
    if (!is_element_loop(loop) || !loop->isInnermost()) continue;
    if (is_independent) declare_independent(*loop);
    llvm::addStringMetadataToLoop(loop, "llvm.loop.interleave.count", interleave_count(*loop));
    // A masked last iteration keeps small and odd widths fast, and the code short.
    if (host.vector_bits == 512 && !steps_over_items(*loop)) {
      llvm::addStringMetadataToLoop(loop, "llvm.loop.vectorize.predicate.enable", 1);
    }
  }
}

Cost estimate_cost(llvm::Function& entry) {
  const llvm::DominatorTree dominators(entry);
  const llvm::LoopInfo loops(dominators);
  Cost cost{};
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    if (!is_element_loop(loop)) continue;
    if (!loop->isInnermost()) cost.is_open_ended = 1;
    unsigned weight = 0;
    for (const llvm::BasicBlock* block : loop->blocks()) {
      for (const Instruction& instruction : *block) weight += weight_of(instruction);
    }
    // Of a vector loop and its remainder, the first does most of the work.
    const float time = kNanosecondsPerInstruction * float(weight) / float(stride_of(*loop));
    cost.nanoseconds = cost.nanoseconds == 0 ? time : std::min(cost.nanoseconds, time);
  }
  for (const llvm::Function& function : *entry.getParent()) {
    if (&function != &entry && !function.isDeclaration()) cost.is_open_ended = 1;
  }
  // The loop became a library call, or went altogether.
  if (cost.nanoseconds == 0) cost.nanoseconds = kNanosecondsPerInstruction;
  return cost;
}

}  // namespace reprise::cpu
