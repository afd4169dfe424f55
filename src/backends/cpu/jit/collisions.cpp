#include "backends/cpu/jit/collisions.h"

#include <map>
#include <optional>

#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

#include "backends/cpu/jit/element_loop.h"
#include "backends/cpu/jit/evolution.h"
#include "backends/cpu/jit/updates.h"

namespace reprise::cpu {
namespace {

using llvm::Instruction;
using llvm::SCEV;
using llvm::Value;

// How often an update in an inner loop is taken to run.
constexpr float kTripsOfAnUpdate = 32;
// An index that is computed in 32 bits is taken not to overflow, unless its stride in bytes is a
// constant past this, as in a hash.
constexpr int64_t kLongestStride = 1 << 16;
// Such an index is compared without its sign bit, which LLVM drops from some of a positive number's
// uses.
constexpr unsigned kNarrowBits = 31;

// An update or an atomic.
struct SharedAccess {
  Instruction* instruction;
  Value* address;
};

// The address that a good index gives.
Value* without_dummy(Value* address, const Value* dummy) {
  if (!llvm::isa<llvm::SelectInst, llvm::PHINode>(address)) return address;
  llvm::SmallPtrSet<Value*, 2> others;
  for (Value* operand : llvm::cast<Instruction>(address)->operands()) {
    if (operand->getType()->isPointerTy() && operand != dummy) others.insert(operand);
  }
  return others.size() == 1 ? *others.begin() : address;
}

class Ownership {
 public:
  explicit Ownership(Evolution& of_entry) : loops_(of_entry.loops), evolution_(*of_entry) {}

  // The loop over elements around an instruction of the entry, or null.
  const llvm::Loop* element_loop(const Instruction& instruction) const {
    const llvm::Loop* loop = loops_.getLoopFor(instruction.getParent());
    while (loop != nullptr && !is_element_loop(loop)) loop = loop->getParentLoop();
    return loop;
  }

  // Whether all that one element reaches lies within one stride, when offsets have `bits` bits.
  bool holds(llvm::ArrayRef<SharedAccess> accesses, const llvm::Loop& loop, unsigned bits) {
    llvm::Type* type = llvm::IntegerType::get(loop.getHeader()->getContext(), bits);
    std::vector<Footprint> footprints;
    for (const SharedAccess& access : accesses) {
      const std::optional<Footprint> footprint = footprint_of(access, loop, type);
      if (!footprint) return false;
      footprints.push_back(*footprint);
    }
    const auto distance = [&](const Footprint& from, const Footprint& to) {
      return llvm::dyn_cast<llvm::SCEVConstant>(evolution_.getMinusSCEV(to.first, from.first));
    };
    const Footprint* lowest = footprints.data();
    for (const Footprint& footprint : footprints) {
      const llvm::SCEVConstant* gap = distance(*lowest, footprint);
      if (gap == nullptr) return false;
      if (gap->getAPInt().isNegative()) lowest = &footprint;
    }
    return llvm::all_of(footprints, [&](const Footprint& footprint) {
      const llvm::SCEVConstant* gap = distance(*lowest, footprint);
      return gap != nullptr && fits_in_stride(footprint, gap);
    });
  }

 private:
  // An element's accesses start from `first` to `first + extent`, in bytes.
  struct Footprint {
    const llvm::SCEVAddRecExpr* first;
    const SCEV* extent;
    const llvm::Loop* innermost;
  };

  std::optional<Footprint> footprint_of(const SharedAccess& access, const llvm::Loop& loop,
                                        llvm::Type* type) {
    const SCEV* address = evolution_.getSCEV(access.address);
    if (!evolution_.isLoopInvariant(evolution_.getPointerBase(address), &loop)) return {};
    const SCEV* offset = evolution_.getTruncateOrNoop(evolution_.removePointerBase(address), type);
    const SCEV* extent = evolution_.getZero(type);
    while (const auto* walk = llvm::dyn_cast<llvm::SCEVAddRecExpr>(offset)) {
      if (!walk->isAffine() || !loop.contains(walk->getLoop())) return {};
      if (walk->getLoop() == &loop) {
        return Footprint{walk, extent, loops_.getLoopFor(access.instruction->getParent())};
      }
      const SCEV* steps = evolution_.getSymbolicMaxBackedgeTakenCount(walk->getLoop());
      const SCEV* step = walk->getStepRecurrence(evolution_);
      if (llvm::isa<llvm::SCEVCouldNotCompute>(steps) || !evolution_.isKnownPositive(step))
        return {};
      extent = evolution_.getAddExpr(
          extent, evolution_.getMulExpr(step, evolution_.getTruncateOrZeroExtend(steps, type)));
      offset = walk->getStart();
    }
    return {};
  }

  // Accesses are aligned, so those that start at different bytes do not overlap.
  bool fits_in_stride(const Footprint& footprint, const llvm::SCEVConstant* gap) {
    const SCEV* stride = footprint.first->getStepRecurrence(evolution_);
    const SCEV* last = evolution_.getAddExpr(gap, footprint.extent);
    if (const auto* constant = llvm::dyn_cast<llvm::SCEVConstant>(stride)) {
      const llvm::APInt bytes = constant->getAPInt().abs();
      return bytes.ule(kLongestStride) && evolution_.getUnsignedRangeMax(last).ult(bytes);
    }
    // A row: the stride is a fixed distance past its last access, if the loop over it runs at all.
    if (llvm::isa<llvm::SCEVConstant>(last)) return false;
    const auto guarded = [&](const SCEV* value) {
      return evolution_.applyLoopGuards(value, footprint.innermost);
    };
    const auto* spare = llvm::dyn_cast<llvm::SCEVConstant>(evolution_.getMinusSCEV(stride, last));
    if (spare == nullptr) {
      spare = llvm::dyn_cast<llvm::SCEVConstant>(
          evolution_.getMinusSCEV(guarded(stride), guarded(last)));
    }
    return spare != nullptr && spare->getAPInt().isStrictlyPositive();
  }

  llvm::LoopInfo& loops_;
  llvm::ScalarEvolution& evolution_;
};

std::vector<SharedAccess> shared_accesses(llvm::Module& module) {
  const Value* dummy = module.getNamedGlobal("rp_dummy");
  std::vector<SharedAccess> accesses;
  for (llvm::Function& function : module) {
    for (Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (!llvm::isa<llvm::AtomicRMWInst, llvm::AtomicCmpXchgInst>(instruction) &&
          (call == nullptr || call->getCalledOperand() != update_marker(module))) {
        continue;
      }
      Value* address = without_dummy(instruction.getOperand(0), dummy);
      const Value* object = llvm::getUnderlyingObject(address);
      if (object != dummy && !llvm::isa<llvm::AllocaInst>(object)) {
        accesses.push_back({&instruction, address});
      }
    }
  }
  return accesses;
}

bool is_update(const SharedAccess& access) { return llvm::isa<llvm::CallInst>(access.instruction); }

bool may_collide(const std::vector<SharedAccess>& accesses, llvm::Function& entry,
                 Evolution& evolution) {
  // Places that differ within a row may come again in the next.
  if (runs_rows(*entry.getParent())) return llvm::any_of(accesses, is_update);
  Ownership ownership(evolution);
  // A launch runs one copy of the loop. A written span, whose address comes from the frame as an
  // integer, overlaps no other. Two of a struct's references may be the same buffer.
  std::map<std::pair<const llvm::Loop*, const Value*>, std::vector<SharedAccess>> by_buffer;
  for (const SharedAccess& access : accesses) {
    if (access.instruction->getFunction() != &entry) return true;
    const llvm::Loop* loop = ownership.element_loop(*access.instruction);
    const Value* base = llvm::getUnderlyingObject(access.address);
    if (loop == nullptr || !llvm::isa<llvm::IntToPtrInst, llvm::LoadInst>(base)) return true;
    const bool is_span = llvm::isa<llvm::IntToPtrInst>(base);
    if (!is_span && loop->contains(llvm::cast<Instruction>(base))) return true;
    by_buffer[{loop, is_span ? base : nullptr}].push_back(access);
  }
  return llvm::any_of(by_buffer, [&](const auto& buffer) {
    const auto& [key, own] = buffer;
    return llvm::any_of(own, is_update) && !ownership.holds(own, *key.first, 64) &&
           !ownership.holds(own, *key.first, kNarrowBits);
  });
}

}  // namespace

float count_shared_updates(llvm::Module& module) {
  if (update_marker(module) == nullptr) return 0;
  const std::vector<SharedAccess> accesses = shared_accesses(module);
  llvm::Function& entry = *module.getFunction("rp_entry");
  Evolution evolution(entry);
  if (!may_collide(accesses, entry, evolution)) return 0;
  float count = 0;
  for (const SharedAccess& update : llvm::make_filter_range(accesses, is_update)) {
    const llvm::Loop* loop = evolution.loops[update.instruction->getParent()];
    count += loop == nullptr || is_element_loop(loop) ? 1 : kTripsOfAnUpdate;
  }
  return count;
}

}  // namespace reprise::cpu
