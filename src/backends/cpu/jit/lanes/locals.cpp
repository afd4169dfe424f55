#include "backends/cpu/jit/lanes/locals.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/Utils/Local.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "backends/cpu/jit/lanes/access_groups.h"

namespace reprise::cpu {
namespace {

using llvm::AllocaInst;
using llvm::Instruction;
using llvm::Value;

constexpr const char* kOwnSlot = "reprise.own_slot";
constexpr uint64_t kMostUnrolledMoves = 16;

uint64_t bytes_of_local(const AllocaInst& local) {
  return llvm::alignTo(*local.getAllocationSize(local.getDataLayout()), local.getAlign());
}

std::vector<AllocaInst*> locals_of(llvm::Function& function) {
  std::vector<AllocaInst*> locals;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (auto* local = llvm::dyn_cast<AllocaInst>(&instruction)) locals.push_back(local);
  }
  return locals;
}

struct LocalUses {
  // The variable, and the addresses that are made from it.
  llvm::SetVector<Value*> addresses;
  std::vector<Instruction*> accesses;
  // The largest size that divides every access's size and offset, but those of lone members.
  uint64_t unit = 8;
  // There is no other use, and the addresses can point nowhere else.
  bool is_closed = true;
};

// The offset of an access that is always at one aligned place, such as a count beside an array.
std::optional<uint64_t> member_offset(const Instruction& access) {
  int64_t offset = 0;
  const Value* base = llvm::GetPointerBaseWithConstantOffset(
      llvm::getLoadStorePointerOperand(&access), offset, access.getDataLayout());
  const bool is_member =
      llvm::isa<AllocaInst>(base) && offset >= 0 && offset % bytes_of_access(access) == 0;
  return is_member ? std::optional<uint64_t>(offset) : std::nullopt;
}

LocalUses uses_of(AllocaInst& local) {
  LocalUses uses;
  uses.addresses.insert(&local);
  for (size_t i = 0; i < uses.addresses.size(); ++i) {
    for (llvm::Use& use : uses.addresses[i]->uses()) {
      auto* user = llvm::cast<Instruction>(use.getUser());
      if (llvm::isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst, llvm::ICmpInst>(
              user)) {
        // A comparison is followed no further.
        if (!llvm::isa<llvm::ICmpInst>(uses.addresses[i])) uses.addresses.insert(user);
      } else if (is_plain_access(*user) && use.getOperandNo() == user->getNumOperands() - 1) {
        uses.accesses.push_back(user);
      } else if (!llvm::isa<llvm::ICmpInst>(uses.addresses[i])) {
        uses.is_closed = false;
      }
    }
  }
  for (Value* address : uses.addresses) {
    for (Value* operand : llvm::cast<Instruction>(address)->operands()) {
      uses.is_closed &= !operand->getType()->isPointerTy() || uses.addresses.contains(operand);
    }
  }
  const auto is_member = [](const Instruction* each) { return member_offset(*each).has_value(); };
  const bool has_elements = !llvm::all_of(uses.accesses, is_member);
  for (Instruction* access : uses.accesses) {
    if (has_elements && is_member(access)) continue;
    uses.unit = std::min<uint64_t>(
        {uses.unit, bytes_of_access(*access), llvm::getLoadStoreAlignment(access).value()});
  }
  uses.unit = std::min(uses.unit, local.getAlign().value());
  return uses;
}

void expand_move(llvm::MemIntrinsic& move, uint64_t unit) {
  const uint64_t count = llvm::cast<llvm::ConstantInt>(move.getLength())->getZExtValue() / unit;
  auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&move);
  llvm::IRBuilder<> builder(&move);
  llvm::Type* type = builder.getIntNTy(8 * unit);
  const auto read = [&](Value* place) -> Value* {
    if (copy == nullptr) {
      return builder.CreateMul(builder.CreateZExt(move.getArgOperand(1), type),
                               builder.getInt(llvm::APInt::getSplat(8 * unit, llvm::APInt(8, 1))));
    }
    return builder.CreateAlignedLoad(
        type, builder.CreateGEP(type, copy->getRawSource(), place),
        llvm::commonAlignment(copy->getSourceAlign().valueOrOne(), unit));
  };
  const auto write = [&](Value* value, Value* place) {
    builder.CreateAlignedStore(value, builder.CreateGEP(type, move.getRawDest(), place),
                               llvm::commonAlignment(move.getDestAlign().valueOrOne(), unit));
  };
  if (count > kMostUnrolledMoves && !llvm::isa<llvm::MemMoveInst>(move)) {
    const auto [body, place] =
        llvm::SplitBlockAndInsertSimpleForLoop(builder.getInt64(count), &move);
    builder.SetInsertPoint(body);
    write(read(place), place);
  } else {
    llvm::SmallVector<Value*> values;
    for (uint64_t place = 0; place < count; ++place)
      values.push_back(read(builder.getInt64(place)));
    for (uint64_t place = 0; place < count; ++place) write(values[place], builder.getInt64(place));
  }
  move.eraseFromParent();
}

// Moves a variable to `[N][lanes]`, where each of the N is a unit of it.
class Interleaving {
 public:
  Interleaving(const LocalUses& uses, AllocaInst& rows, Value* lane, unsigned lanes)
      : uses_(uses), rows_(rows), lane_(lane), lanes_(lanes), builder_(rows.getContext()) {}

  void run() {
    for (Instruction* access : uses_.accesses)
      bytes_of_access(*access) < uses_.unit ? move_within_unit(*access) : rewrite(*access);
    for (Value* address : uses_.addresses) {
      auto* comparison = llvm::dyn_cast<llvm::ICmpInst>(address);
      for (unsigned i = 0; comparison != nullptr && i < 2; ++i) {
        comparison->setOperand(i, offset_of(comparison->getOperand(i)));
      }
    }
    for (Value* address : uses_.addresses) {
      if (!address->getType()->isPointerTy()) continue;
      address->replaceAllUsesWith(llvm::PoisonValue::get(address->getType()));
      llvm::cast<Instruction>(address)->eraseFromParent();
    }
  }

 private:
  // In bytes, from the start of the variable.
  Value* offset_of(Value* address) {
    if (llvm::isa<AllocaInst>(address)) return builder_.getInt64(0);
    if (Value* known = offsets_.lookup(address)) return known;
    llvm::IRBuilder<> builder(llvm::cast<Instruction>(address));
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(address)) {
      llvm::PHINode* made = builder.CreatePHI(builder.getInt64Ty(), phi->getNumIncomingValues());
      offsets_[address] = made;
      for (llvm::Use& incoming : phi->incoming_values()) {
        made->addIncoming(offset_of(incoming), phi->getIncomingBlock(incoming));
      }
      return made;
    }
    Value* made = nullptr;
    if (auto* choice = llvm::dyn_cast<llvm::SelectInst>(address)) {
      made = builder.CreateSelect(choice->getCondition(), offset_of(choice->getTrueValue()),
                                  offset_of(choice->getFalseValue()));
    } else {
      auto* step = llvm::cast<llvm::GetElementPtrInst>(address);
      Value* from = offset_of(step->getPointerOperand());
      made =
          builder.CreateAdd(from, llvm::emitGEPOffset(&builder, step->getDataLayout(), step, true));
    }
    return offsets_[address] = made;
  }

  void move_within_unit(Instruction& access) {
    const uint64_t unit = uses_.unit;
    const uint64_t offset = *member_offset(access);
    builder_.SetInsertPoint(&access);
    Value* row = builder_.CreatePtrAdd(
        &rows_, builder_.getInt64((offset - offset % unit) * lanes_ + offset % unit));
    access.setOperand(access.getNumOperands() - 1,
                      builder_.CreateGEP(builder_.getIntNTy(8 * unit), row, lane_));
    const llvm::Align alignment(bytes_of_access(access));
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&access)) return load->setAlignment(alignment);
    llvm::cast<llvm::StoreInst>(access).setAlignment(alignment);
  }

  void rewrite(Instruction& access) {
    const uint64_t unit = uses_.unit;
    const uint64_t parts = bytes_of_access(access) / unit;
    Value* offset = offset_of(llvm::getLoadStorePointerOperand(&access));
    builder_.SetInsertPoint(&access);
    llvm::Type* word = builder_.getIntNTy(8 * unit * parts);
    llvm::Type* part = parts == 1 ? access.getAccessType() : builder_.getIntNTy(8 * unit);
    const bool loads = llvm::isa<llvm::LoadInst>(access);
    Value* whole = loads ? llvm::Constant::getNullValue(word) : access.getOperand(0);
    for (uint64_t k = 0; k < parts; ++k) {
      Value* row = builder_.CreateMul(builder_.CreateAdd(offset, builder_.getInt64(k * unit)),
                                      builder_.getInt64(lanes_));
      // As a count of units, so that a gather can scale it.
      Value* place = builder_.CreateGEP(
          part,
          builder_.CreateGEP(part, &rows_, builder_.CreateExactSDiv(row, builder_.getInt64(unit))),
          lane_);
      Instruction* made = nullptr;
      if (loads) {
        made = builder_.CreateAlignedLoad(part, place, llvm::Align(unit));
        whole = parts == 1
                    ? made
                    : builder_.CreateOr(
                          whole, builder_.CreateShl(builder_.CreateZExt(made, word), 8 * unit * k));
      } else {
        Value* value = parts == 1
                           ? whole
                           : builder_.CreateTrunc(
                                 builder_.CreateLShr(builder_.CreateBitOrPointerCast(whole, word),
                                                     8 * unit * k),
                                 part);
        made = builder_.CreateAlignedStore(value, place, llvm::Align(unit));
      }
      made->setMetadata(kOwnSlot, llvm::MDNode::get(access.getContext(), {}));
    }
    if (loads) access.replaceAllUsesWith(builder_.CreateBitOrPointerCast(whole, access.getType()));
    access.eraseFromParent();
  }

  const LocalUses& uses_;
  AllocaInst& rows_;
  Value* const lane_;
  const unsigned lanes_;
  llvm::IRBuilder<> builder_;
  llvm::DenseMap<Value*, llvm::WeakTrackingVH> offsets_;
};

}  // namespace

uint64_t local_bytes(const llvm::Function& function) {
  uint64_t bytes = 0;
  for (const Instruction& instruction : llvm::instructions(function)) {
    if (const auto* local = llvm::dyn_cast<AllocaInst>(&instruction))
      bytes += bytes_of_local(*local);
  }
  return bytes;
}

void expand_block_moves(llvm::Function& function) {
  llvm::DenseMap<const Value*, uint64_t> units;
  for (AllocaInst* local : locals_of(function)) units[local] = uses_of(*local).unit;
  const auto unit_at = [&](const Value* address) {
    const uint64_t unit = units.lookup(llvm::getUnderlyingObject(address));
    return unit != 0 ? unit : 8;
  };
  std::vector<llvm::MemIntrinsic*> moves;
  for (Instruction& instruction : llvm::instructions(function)) {
    auto* move = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction);
    if (move != nullptr && llvm::isa<llvm::ConstantInt>(move->getLength())) moves.push_back(move);
  }
  for (llvm::MemIntrinsic* move : moves) {
    uint64_t unit =
        std::min(unit_at(move->getRawDest()), move->getDestAlign().valueOrOne().value());
    if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(move)) {
      unit = std::min(
          {unit, unit_at(copy->getRawSource()), copy->getSourceAlign().valueOrOne().value()});
    }
    expand_move(*move, llvm::MinAlign(
                           unit, llvm::cast<llvm::ConstantInt>(move->getLength())->getZExtValue()));
  }
}

void spread_locals(llvm::Function& function, unsigned lanes) {
  const std::vector<AllocaInst*> locals = locals_of(function);
  if (locals.empty()) return;
  llvm::IRBuilder<> builder(&function.getEntryBlock().front());
  Instruction* lane = builder.CreateCall(
      function.getParent()->getOrInsertFunction(kLaneNumber, builder.getInt64Ty()));
  for (AllocaInst* local : locals) {
    llvm::Type* one = llvm::ArrayType::get(builder.getInt8Ty(), bytes_of_local(*local));
    builder.SetInsertPoint(lane);
    AllocaInst* all = builder.CreateAlloca(llvm::ArrayType::get(one, lanes));
    all->setAlignment(std::max(local->getAlign(), llvm::Align(64)));
    const LocalUses uses = uses_of(*local);
    // A wide access would come apart into too many.
    const auto is_few_units = [&](const Instruction* access) {
      return bytes_of_access(*access) <= 2 * uses.unit;
    };
    if (uses.is_closed && llvm::all_of(uses.accesses, is_few_units)) {
      Interleaving(uses, *all, lane, lanes).run();
    } else {
      builder.SetInsertPoint(lane->getNextNode());
      local->replaceAllUsesWith(builder.CreateGEP(one, all, lane));
      local->eraseFromParent();
    }
  }
}

bool is_in_own_slot(const Instruction& access) { return access.hasMetadata(kOwnSlot); }

}  // namespace reprise::cpu
