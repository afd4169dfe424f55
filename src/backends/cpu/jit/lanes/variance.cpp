#include "backends/cpu/jit/lanes/variance.h"

#include <set>

#include "backends/cpu/jit/checks.h"

namespace reprise::cpu {
namespace {

constexpr Shape kVarying{.is_varying = true};
constexpr const char* kHighestPrefix = "rp_highest_";

Shape either_shape(const Shape& a, const Shape& b) {
  if (a.is_varying || b.is_varying || a.stride != b.stride) return kVarying;
  return {false, a.stride, a.is_guarded || b.is_guarded};
}

// Whether it is enough that one lane runs it, if all would do the same.
bool is_repeatable(const llvm::Instruction& instruction) {
  if (instruction.isAtomic() || instruction.isVolatile()) return false;
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return call == nullptr || !call->mayHaveSideEffects() || is_check(*call) || is_raise(*call);
}

}  // namespace

bool is_lane_number(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&value);
  return call != nullptr && call->getCalledOperand()->getName() == kLaneNumber;
}

llvm::Value* call_highest_of_lanes(llvm::IRBuilderBase& builder, llvm::Value* number) {
  llvm::Type* type = number->getType();
  const std::string name = kHighestPrefix + std::to_string(type->getIntegerBitWidth());
  return builder.CreateCall(
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, type, type), number);
}

bool is_highest_of_lanes(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&value);
  return call != nullptr && call->getCalledOperand()->getName().starts_with(kHighestPrefix);
}

// It starts from the best case, which what comes round a loop can only make worse.
Variance::Variance(llvm::Function& function, const Structure& structure)
    : structure_(structure), paths_(structure.size()) {
  shapes_[function.getArg(0)] = {.stride = 1};
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (unsigned block = 0; block < structure.size(); ++block) has_changed |= revise(block);
  }
}

bool Variance::revise(unsigned block) {
  bool has_changed = false;
  for (llvm::Instruction& instruction : *structure_[block].block) {
    auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction);
    const Shape found = phi != nullptr ? shape_of(*phi, block) : shape_of(instruction);
    const auto [known, is_new] = shapes_.try_emplace(&instruction, found);
    const Shape merged = either_shape(known->second, found);
    has_changed |= is_new || merged != known->second;
    known->second = merged;
  }
  const auto* branch = llvm::dyn_cast<llvm::BranchInst>(structure_[block].block->getTerminator());
  if (branch != nullptr && branch->isConditional() && !paths_[block].has_varying_branch &&
      !(*this)[branch->getCondition()].is_uniform()) {
    part_lanes(block);
    has_changed = true;
  }
  return has_changed;
}

Shape Variance::shape_of(llvm::PHINode& phi, unsigned block) const {
  if (is_join(block)) return kVarying;
  std::optional<Shape> shape;
  for (const llvm::Value* incoming : phi.incoming_values()) {
    if (llvm::isa<llvm::Instruction>(incoming) && !shapes_.contains(incoming)) continue;
    shape = either_shape(shape.value_or((*this)[incoming]), (*this)[incoming]);
  }
  return shape.value_or(Shape());
}

Shape Variance::shape_of(llvm::Instruction& instruction) const {
  if (is_lane_number(instruction)) return {.stride = 1};
  if (is_highest_of_lanes(instruction)) return {};
  if (!is_repeatable(instruction)) return kVarying;
  Shape all;
  for (const llvm::Value* operand : instruction.operands()) {
    const Shape shape = (*this)[operand];
    if (shape.is_varying) return kVarying;
    all.stride |= shape.stride;
    all.is_guarded |= shape.is_guarded;
  }
  if (all.is_uniform()) return all;
  const std::optional<Stride> stride =
      all.stride == 0 ? std::nullopt
                      : stride_of(instruction, [&](llvm::Value* of) { return (*this)[of].stride; });
  return stride ? Shape{false, stride->step, all.is_guarded || stride->limited_by != nullptr}
                : kVarying;
}

// Marks the blocks up to where the lanes are together again. One whose parent comes after the
// branch is reached through that parent, so the branch makes no difference between the two.
void Variance::part_lanes(unsigned branch) {
  paths_[branch].has_varying_branch = true;
  const Structure::Node& from = structure_[branch];
  std::set<unsigned> pending(from.successors.begin(), from.successors.end());
  for (const unsigned block : pending) {
    const Structure::Node& node = structure_[block];
    const bool is_apart = block != from.rejoin;
    if (node.parent <= branch) {
      paths_[block].is_join = true;
      paths_[block].is_split |= is_apart;
    }
    if (is_apart) pending.insert(node.successors.begin(), node.successors.end());
    if (is_apart && node.is_latch() && node.loop->contains(from.block)) {
      paths_[structure_.number_of(node.loop->getHeader())].is_divergent = true;
    }
  }
}

}  // namespace reprise::cpu
