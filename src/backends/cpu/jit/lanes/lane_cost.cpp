#include "backends/cpu/jit/lanes/lane_cost.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>

#include "backends/cpu/jit/checks.h"
#include "backends/cpu/jit/cost.h"
#include "backends/cpu/jit/vector_math.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;

constexpr unsigned kMostLanes = 64;
constexpr float kAssumedTrips = 8;
// A divergent loop runs as long as its slowest lane.
constexpr float kIdleFactor = 1.5F;
// For each lane: of a gather or a scatter, and of the loop that takes lanes one by one.
constexpr float kScatteredWeight = 2.5F;
constexpr float kTurnWeight = 8;
// Past this many instructions, more vectors cost more in registers than they give back.
constexpr unsigned kMostLoopSize = 120;

unsigned register_bits(const Host& host) { return std::max(host.vector_bits, 128U); }

unsigned bits_of(const Instruction& instruction) {
  llvm::Type* type = instruction.getType();
  if (llvm::isa<llvm::StoreInst, llvm::CmpInst>(instruction))
    type = instruction.getOperand(0)->getType();
  return type->isPointerTy() ? 64 : type->getScalarSizeInBits();
}

bool is_scattered(const LaneAnalysis& body, const Instruction& instruction) {
  return is_plain_access(instruction) && body.groups.find(instruction) == nullptr &&
         !body.variance[llvm::getLoadStorePointerOperand(&instruction)].is_uniform();
}

bool takes_turns(const Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
    return !is_check(*call) && !is_raise(*call) && !is_math_function(call->getCalledFunction()) &&
           !llvm::isTriviallyVectorizable(call->getIntrinsicID());
  }
  if (instruction.isIntDivRem()) return bits_of(instruction) > 32;
  return instruction.mayReadOrWriteMemory() && !is_plain_access(instruction);
}

// Indices have 64 bits in most kernels, and do not count.
unsigned natural_lanes(const LaneAnalysis& body, bool has_loops, const Host& host) {
  unsigned widest = has_loops ? 32 : 8;
  for (const Instruction& instruction : llvm::instructions(body.function)) {
    if (!body.variance[&instruction].is_varying) continue;
    if (is_plain_access(instruction) || instruction.getType()->isFloatingPointTy()) {
      widest = std::max(widest, bits_of(instruction));
    }
  }
  return register_bits(host) / widest;
}

unsigned interleave_of(const LaneAnalysis& body, bool has_loops) {
  unsigned size = 0;
  unsigned carried = 0;
  for (unsigned block = 0; block < body.structure.size(); ++block) {
    for (const Instruction& instruction : *body.structure[block].block) {
      if (!body.variance[&instruction].is_varying) continue;
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction) ||
          (call != nullptr && is_math_function(call->getCalledFunction()))) {
        return 1;
      }
      if (body.structure[block].loop == nullptr) continue;
      ++size;
      carried += body.structure[block].is_header() && llvm::isa<llvm::PHINode>(instruction) ? 1 : 0;
    }
  }
  if (!has_loops) {
    return is_long_chain(llvm::map_to_vector(body.structure, std::mem_fn(&Structure::Node::block)))
               ? 4
               : 1;
  }
  if (size > kMostLoopSize) return 1;
  return carried <= 1 ? 4 : 2;
}

}  // namespace

float weight_in_lanes(const LaneAnalysis& body, const Instruction& instruction, unsigned lanes,
                      const Host& host) {
  const auto alone = static_cast<float>(weight_of(instruction));
  if (!body.variance[&instruction].is_varying || is_lane_number(instruction)) return alone;
  if (is_scattered(body, instruction)) return kScatteredWeight * float(lanes);
  if (takes_turns(instruction)) return (alone + kTurnWeight) * float(lanes);
  const float registers =
      std::max(1.0F, float(lanes * bits_of(instruction)) / float(register_bits(host)));
  const AccessGroup* group = body.groups.find(instruction);
  const bool is_slow = instruction.isIntDivRem() || (group != nullptr && group->members.size() > 1);
  return alone * registers * (is_slow ? 3.0F : 1.0F);
}

LaneCost estimate_lanes(const LaneAnalysis& body, const Host& host) {
  LaneCost cost{.has_loops =
                    llvm::any_of(body.structure, std::mem_fn(&Structure::Node::is_header))};
  cost.lanes = natural_lanes(body, cost.has_loops, host);
  cost.interleave = std::min(interleave_of(body, cost.has_loops), kMostLanes / cost.lanes);
  float alone = 0;
  float together = 0;
  float highest = -1;
  for (const Structure::Node& node : body.structure) {
    float trips = 1;
    float idle = 1;
    for (const llvm::Loop* loop = node.loop; loop != nullptr && trips < 1e6F;
         loop = loop->getParentLoop()) {
      trips *= kAssumedTrips;
      if (body.variance.is_divergent(body.structure.number_of(loop->getHeader())))
        idle = kIdleFactor;
    }
    for (const Instruction& instruction : *node.block) {
      const float weight = weight_in_lanes(body, instruction, cost.lanes, host) / float(cost.lanes);
      cost.weight += weight;
      together += trips * idle * weight;
      // These cost a scalar function nothing.
      if (!llvm::isa<llvm::PHINode, llvm::GetElementPtrInst, llvm::BranchInst, llvm::ZExtInst,
                     llvm::TruncInst>(instruction)) {
        alone += trips * float(weight_of(instruction));
      }
      if (trips * weight > highest)
        std::tie(highest, cost.costliest) = std::pair(trips * weight, &instruction);
    }
  }
  cost.ratio = together / alone;
  return cost;
}

}  // namespace reprise::cpu
