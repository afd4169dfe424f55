#include "backends/cpu/jit/lanes/accesses.h"

#include <numeric>

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Analysis/VectorUtils.h>

#include "backends/cpu/jit/lanes/locals.h"

namespace reprise::cpu {

using llvm::Instruction;
using llvm::Value;

// Lanes this far apart go through memory in an order that the processor cannot foresee, so each
// asks for its place in the next vector.
constexpr int64_t kLeastFetchedStride = 128;

void Accesses::widen(Instruction& access, const Mask& mask) {
  Value* address = llvm::getLoadStorePointerOperand(&access);
  if (const AccessGroup* group = groups_.find(access)) {
    if (group->leader == &access) widen_group(*group, mask);
  } else if (variance_[address].is_uniform()) {
    Value* last = builder_.CreateExtractElement(values_.vector(access.getOperand(0)),
                                                builder_.last_lane(mask));
    builder_.CreateAlignedStore(last, values_.base(address), llvm::getLoadStoreAlignment(&access));
  } else {
    values_.define(&access, {.vector = move_scattered(access, address, 0, mask)});
  }
}

bool Accesses::can_mask(const Instruction& access) const {
  return builder_.host.vector_bits == 512 ||
         (builder_.host.vector_bits == 256 && bytes_of_access(access) >= 4);
}

void Accesses::widen_group(const AccessGroup& group, const Mask& mask) {
  Instruction& leader = *group.leader;
  Value* address = llvm::getLoadStorePointerOperand(&leader);
  const bool loads = llvm::isa<llvm::LoadInst>(leader);
  // The other lanes' slots are there too, and are the kernel's own.
  if (is_in_own_slot(leader) && !mask.may_be_empty &&
      variance_[address] == Shape{.stride = bytes_of_access(leader)}) {
    const auto load = [&] {
      return builder_.CreateAlignedLoad(builder_.wide(leader.getAccessType()),
                                        values_.base(address),
                                        llvm::getLoadStoreAlignment(&leader));
    };
    if (loads) return values_.define(&leader, {.vector = load()});
    Value* stored = values_.vector(leader.getOperand(0));
    if (!mask.is_outermost) stored = builder_.CreateSelect(mask.bits, stored, load());
    builder_.CreateAlignedStore(stored, values_.base(address),
                                llvm::getLoadStoreAlignment(&leader));
    return;
  }

  Results results;
  for (const Instruction* member : group.members) {
    results.push_back(
        loads && member != nullptr ? builder_.variable(builder_.wide(member->getType())) : nullptr);
  }
  const auto apart = [&] { move_apart(group, mask, results); };
  const auto whole = [&] { move_together(group, nullptr, results); };
  const auto masked = [&] {
    can_mask(leader) ? move_together(group, mask.bits, results) : apart();
  };
  const auto in_line = [&] {
    if (group.has_gaps()) return masked();
    if (mask.bits == nullptr) return whole();
    // Before AVX-512, some processors take tens of cycles for a masked store.
    if (builder_.host.vector_bits == 512 || (loads && can_mask(leader))) return masked();
    builder_.either(builder_.all(mask.bits), whole, masked);
  };
  variance_[address].is_guarded ? builder_.either(values_.guard(address), in_line, apart)
                                : in_line();
  for (const auto& [member, result] : llvm::zip(group.members, results)) {
    if (result != nullptr) values_.define(member, {.vector = builder_.read(result)});
  }
}

void Accesses::move_together(const AccessGroup& group, Value* bits, const Results& results) {
  Instruction& leader = *group.leader;
  const unsigned lanes = builder_.lanes;
  const unsigned slots = group.members.size();
  const int64_t bytes = bytes_of_access(leader);
  llvm::FixedVectorType* part = builder_.wide(leader.getAccessType());
  auto* whole = llvm::FixedVectorType::get(leader.getAccessType(), lanes * slots);
  const llvm::Align alignment = llvm::commonAlignment(llvm::getLoadStoreAlignment(&leader), bytes);
  const int64_t before = group.is_reversed ? lanes - 1 : group.slot_of_leader();
  Value* first = builder_.CreatePtrAdd(values_.base(llvm::getLoadStorePointerOperand(&leader)),
                                       builder_.getInt64(-before * bytes));
  const auto ordered = [&](Value* vector) {
    return group.is_reversed ? builder_.CreateVectorReverse(vector) : vector;
  };
  // A pointer becomes a float by way of an integer.
  const auto converted = [&](Value* vector, llvm::Type* type) {
    if (vector->getType() == type) return vector;
    llvm::Type* words = builder_.wide(builder_.getIntNTy(8 * bytes));
    return builder_.CreateBitOrPointerCast(builder_.CreateBitOrPointerCast(vector, words), type);
  };

  if (bits != nullptr) {
    bits = builder_.CreateShuffleVector(ordered(bits), llvm::createReplicatedMask(slots, lanes));
  }
  if (group.has_gaps()) {
    llvm::SmallVector<llvm::Constant*> filled;
    for (unsigned i = 0; i < lanes * slots; ++i) {
      filled.push_back(builder_.getInt1(group.members[i % slots] != nullptr));
    }
    Value* pattern = llvm::ConstantVector::get(filled);
    bits = bits != nullptr ? builder_.CreateAnd(bits, pattern) : pattern;
  }

  if (llvm::isa<llvm::LoadInst>(leader)) {
    Value* all = bits == nullptr
                     ? static_cast<Value*>(builder_.CreateAlignedLoad(whole, first, alignment))
                     : builder_.CreateMaskedLoad(whole, first, alignment, bits,
                                                 llvm::Constant::getNullValue(whole));
    for (unsigned slot = 0; slot < slots; ++slot) {
      if (results[slot] == nullptr) continue;
      Value* one = builder_.CreateShuffleVector(all, llvm::createStrideMask(slot, slots, lanes));
      builder_.CreateStore(converted(ordered(one), results[slot]->getAllocatedType()),
                           results[slot]);
    }
    return;
  }
  llvm::SmallVector<Value*> parts;
  for (Instruction* member : group.members) {
    parts.push_back(member != nullptr
                        ? ordered(converted(values_.vector(member->getOperand(0)), part))
                        : llvm::PoisonValue::get(part));
  }
  Value* all = slots == 1 ? parts[0]
                          : builder_.CreateShuffleVector(llvm::concatenateVectors(builder_, parts),
                                                         llvm::createInterleaveMask(lanes, slots));
  if (bits == nullptr) {
    builder_.CreateAlignedStore(all, first, alignment);
  } else {
    builder_.CreateMaskedStore(all, first, alignment, bits);
  }
}

void Accesses::move_apart(const AccessGroup& group, const Mask& mask, const Results& results) {
  for (int64_t slot = 0; slot < std::ssize(group.members); ++slot) {
    if (group.members[slot] == nullptr) continue;
    const int64_t offset = (slot - group.slot_of_leader()) * bytes_of_access(*group.leader);
    Value* moved = move_scattered(*group.members[slot],
                                  llvm::getLoadStorePointerOperand(group.leader), offset, mask);
    if (results[slot] != nullptr) builder_.CreateStore(moved, results[slot]);
  }
}

Value* Accesses::move_scattered(Instruction& access, Value* address, int64_t offset,
                                const Mask& mask) {
  const bool loads = llvm::isa<llvm::LoadInst>(access);
  const llvm::Align alignment = llvm::getLoadStoreAlignment(&access);
  llvm::FixedVectorType* type = builder_.wide(access.getAccessType());
  Value* stored = loads ? nullptr : values_.vector(access.getOperand(0));
  const auto move_one = [&](Value* place, Value* lane) -> Value* {
    if (loads) return builder_.CreateAlignedLoad(access.getType(), place, alignment);
    return builder_.CreateAlignedStore(builder_.CreateExtractElement(stored, lane), place,
                                       alignment);
  };

  const Shape shape = variance_[address];
  const bool is_even = !shape.is_varying && !shape.is_guarded;
  const auto even_place = [&](Value* lane) {
    Value* along = builder_.CreateMul(lane, builder_.getInt64(shape.stride));
    return builder_.CreatePtrAdd(values_.base(address),
                                 builder_.CreateAdd(along, builder_.getInt64(offset)));
  };
  if (is_even && mask.bits == nullptr) {
    const bool is_local = llvm::isa<llvm::AllocaInst>(llvm::getUnderlyingObject(address));
    Value* all = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < builder_.lanes; ++lane) {
      Value* one = move_one(even_place(builder_.getInt64(lane)), builder_.getInt64(lane));
      if (loads) all = builder_.CreateInsertElement(all, one, lane);
      if (std::abs(shape.stride) >= kLeastFetchedStride && !is_local) {
        builder_.prefetch(even_place(builder_.getInt64(lane + builder_.lanes)));
      }
    }
    return all;
  }

  Value* places = addresses(address, offset, is_in_own_slot(access));
  const bool is_native =
      bytes_of_access(access) >= 4 && builder_.host.vector_bits >= (loads ? 256 : 512);
  if (!is_native && mask.bits != nullptr) {
    return builder_.lane_by_lane(mask, access.getType(), [&](Value* lane) {
      return move_one(is_even ? even_place(lane) : builder_.CreateExtractElement(places, lane),
                      lane);
    });
  }
  if (!loads) return builder_.CreateMaskedScatter(stored, places, alignment, mask.bits);
  return builder_.CreateMaskedGather(type, places, alignment, mask.bits,
                                     llvm::Constant::getNullValue(type));
}

// In the form that the processor takes: one address, and a vector of indices with a scale. Those of
// a near address fit in 32 bits.
Value* Accesses::addresses(Value* address, int64_t offset, bool is_near) {
  llvm::MapVector<Value*, llvm::APInt> terms;
  llvm::APInt constant(64, offset);
  Value* root = address;
  while (!variance_[root].is_uniform()) {
    auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(root);
    if (step == nullptr || !step->collectOffset(step->getDataLayout(), 64, terms, constant)) {
      return builder_.CreatePtrAdd(values_.vector(address), builder_.getInt64(offset));
    }
    root = step->getPointerOperand();
  }

  Value* shared = builder_.getInt(constant);
  uint64_t unit = 8;
  for (const auto& [index, scale] : terms) {
    if (!variance_[index].is_uniform()) {
      unit = std::gcd(unit, scale.getZExtValue());
      continue;
    }
    Value* term = builder_.CreateSExtOrTrunc(values_.base(index), builder_.getInt64Ty());
    shared = builder_.CreateAdd(shared, builder_.CreateMul(term, builder_.getInt(scale)));
  }
  llvm::Type* type = builder_.wide(builder_.getIntNTy(is_near ? 32 : 64));
  Value* indices = llvm::Constant::getNullValue(type);
  for (const auto& [index, scale] : terms) {
    if (variance_[index].is_uniform()) continue;
    Value* term = builder_.CreateSExtOrTrunc(values_.vector(index), type);
    indices = builder_.CreateAdd(
        indices, builder_.CreateMul(term, llvm::ConstantInt::getSigned(
                                              type, scale.getSExtValue() / int64_t(unit))));
  }
  return builder_.CreateGEP(builder_.getIntNTy(8 * unit),
                            builder_.CreatePtrAdd(values_.base(root), shared), indices);
}

}  // namespace reprise::cpu
