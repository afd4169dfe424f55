#include "backends/cpu/jit/lanes/widener.h"

#include <llvm/Analysis/ValueTracking.h>

#include "backends/cpu/jit/lanes/accesses.h"
#include "backends/cpu/jit/lanes/lane_cost.h"

namespace reprise::cpu {
namespace {

using llvm::AllocaInst;
using llvm::Instruction;
using llvm::Value;

// Code of up to this weight runs even if no lane needs it, as a wrong guess at a branch costs more.
constexpr float kMostSpeculatedWeight = 24;
constexpr float kNever = std::numeric_limits<float>::infinity();

// Blocks are emitted in the order of the structure, each inside a test that some lane has reached
// it. What an edge passes to a block goes through variables.
class Widener {
 public:
  Widener(const LaneAnalysis& body, llvm::Function& wide, unsigned lanes, const Host& host)
      : body_(body),
        structure_(body.structure),
        variance_(body.variance),
        builder_(wide, lanes, host),
        values_(builder_, variance_),
        accesses_(builder_, values_, variance_, body.groups),
        entries_(structure_.size()) {
    for (llvm::Argument& argument : body.function.args()) {
      values_.define(&argument, {wide.getArg(argument.getArgNo())});
    }
    for (unsigned block = structure_.size(); block-- > 1;) {
      entries_[structure_[block].parent].weight += entries_[block].weight +=
          weight_to_speculate(block);
    }
  }

  void run(Value* mask) {
    emit(0, {mask});
    builder_.CreateRetVoid();
  }

 private:
  // How a block is entered.
  struct Entry {
    // The lanes that have reached it, if they may differ from its parent's.
    AllocaInst* mask = nullptr;
    // Otherwise whether they have, unless they always do.
    AllocaInst* is_reached = nullptr;
    // Of a header.
    llvm::BasicBlock* top = nullptr;
    // With its descendants.
    float weight = 0;
  };

  struct PhiVariables {
    AllocaInst* base = nullptr;
    AllocaInst* guard = nullptr;
    AllocaInst* vector = nullptr;
  };

  bool has_uniform_operands(const Instruction& instruction) const {
    return llvm::all_of(instruction.operands(),
                        [&](const Value* each) { return variance_[each].is_uniform(); });
  }

  float weight_to_speculate(unsigned block) const {
    if (structure_[block].is_latch()) return kNever;
    float weight = 0;
    for (const Instruction& instruction : *structure_[block].block) {
      if (llvm::isa<llvm::PHINode>(instruction) || instruction.isTerminator()) continue;
      const Value* address = llvm::getLoadStorePointerOperand(&instruction);
      const bool is_scalar =
          address != nullptr ? variance_[address].is_uniform() : has_uniform_operands(instruction);
      if (is_scalar && !llvm::isSafeToSpeculativelyExecute(&instruction)) return kNever;
      if (is_raise(instruction)) return kNever;
      weight += std::min(weight_in_lanes(body_, instruction, builder_.lanes, builder_.host),
                         address != nullptr ? kMostSpeculatedWeight / 3 : kNever);
    }
    return weight;
  }

  AllocaInst* start_variable(Value* initial) {
    AllocaInst* variable = builder_.variable(initial->getType());
    builder_.CreateStore(initial, variable);
    return variable;
  }

  // Comes before any edge to it, and on each trip of the loops around it.
  void prepare(unsigned block, bool is_certain) {
    if (variance_.is_split(block) || variance_.is_divergent(block)) {
      entries_[block].mask = start_variable(builder_.splat(builder_.getFalse()));
    } else if (!is_certain) {
      entries_[block].is_reached = start_variable(builder_.getFalse());
    }
    for (const llvm::PHINode& phi : structure_[block].block->phis()) {
      const Shape shape = variance_[&phi];
      const auto part = [&](bool is_needed, llvm::Type* type) {
        return is_needed ? start_variable(llvm::PoisonValue::get(type)) : nullptr;
      };
      phis_[&phi] = {part(!shape.is_varying, phi.getType()),
                     part(shape.is_guarded, builder_.getInt1Ty()),
                     shape.is_varying || shape.is_guarded ? part(true, builder_.wide(phi.getType()))
                                                          : nullptr};
    }
  }

  void enter(unsigned block, const Mask& of_parent) {
    const Entry& entry = entries_[block];
    if (variance_.is_split(block)) {
      const Mask mask{builder_.read(entry.mask), entry.weight <= kMostSpeculatedWeight, false};
      if (mask.may_be_empty) return emit(block, mask);
      builder_.only_if(builder_.any(mask.bits), [&] { emit(block, mask); });
    } else if (entry.is_reached != nullptr) {
      builder_.only_if(builder_.read(entry.is_reached), [&] { emit(block, of_parent); });
    } else {
      emit(block, of_parent);
    }
  }

  void emit(unsigned block, Mask mask) {
    const Structure::Node& node = structure_[block];
    if (node.is_header()) {
      builder_.CreateBr(entries_[block].top = builder_.new_block());
      builder_.SetInsertPoint(entries_[block].top);
      if (variance_.is_divergent(block)) mask = {builder_.read(entries_[block].mask), false, false};
    }
    for (Instruction& instruction : *node.block) {
      if (!instruction.isTerminator()) widen(instruction, mask);
    }
    unsigned certain = node.rejoin;
    for (unsigned child = block + 1; child < node.end; child = structure_[child].end) {
      while (certain < child) certain = structure_[certain].rejoin;
      prepare(child, certain == child);
    }
    leave(node, mask);
    for (unsigned child = block + 1; child < node.end; child = structure_[child].end)
      enter(child, mask);
  }

  void widen(Instruction& instruction, const Mask& mask) {
    if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction)) {
      const auto read = [&](AllocaInst* part) {
        return part != nullptr ? builder_.read(part) : nullptr;
      };
      const PhiVariables& parts = phis_.at(phi);
      values_.define(phi, {read(parts.base), read(parts.guard), read(parts.vector)});
    } else if (is_plain_access(instruction) && !has_uniform_operands(instruction)) {
      accesses_.widen(instruction, mask);
    } else {
      values_.widen(instruction, mask);
    }
  }

  void leave(const Structure::Node& node, const Mask& mask) {
    const auto* branch = llvm::dyn_cast<llvm::BranchInst>(node.block->getTerminator());
    if (branch == nullptr) return;
    if (node.is_latch()) return go_round(node, mask);
    if (branch->isUnconditional()) return follow(node, 0, mask, builder_.getTrue());
    Value* condition = branch->getCondition();
    if (variance_[condition].is_uniform()) {
      Value* is_true = builder_.CreateFreeze(values_.base(condition));
      follow(node, 0, mask, is_true);
      follow(node, 1, mask, builder_.CreateNot(is_true));
    } else {
      Value* taken = builder_.among(mask, values_.vector(condition));
      follow(node, 0, {taken}, builder_.getTrue());
      follow(node, 1, {builder_.CreateXor(builder_.bits_of(mask), taken)}, builder_.getTrue());
    }
  }

  // Those lanes take the edge, if the scalar condition holds.
  void follow(const Structure::Node& from, unsigned edge, const Mask& lanes, Value* condition) {
    const unsigned block = from.successors[edge];
    const Entry& entry = entries_[block];
    Value* taken = builder_.CreateSelect(condition, builder_.bits_of(lanes),
                                         builder_.splat(builder_.getFalse()));
    for (const auto& [variable, more] :
         {std::pair(entry.mask, taken), {entry.is_reached, condition}}) {
      if (variable != nullptr)
        builder_.CreateStore(builder_.CreateOr(builder_.read(variable), more), variable);
    }
    pass_values(from, block, variance_.is_join(block) ? taken : nullptr);
  }

  // Where no lane gets to the latch, the code falls out of the loop.
  void go_round(const Structure::Node& latch, const Mask& mask) {
    const unsigned header = structure_.number_of(latch.loop->getHeader());
    pass_values(latch, header, nullptr);
    if (variance_.is_divergent(header)) builder_.CreateStore(mask.bits, entries_[header].mask);
    builder_.CreateBr(entries_[header].top);
    builder_.SetInsertPoint(builder_.new_block());
  }

  // To the phis of the block, for those lanes or else for all.
  void pass_values(const Structure::Node& from, unsigned block, Value* lanes) {
    for (const llvm::PHINode& phi : structure_[block].block->phis()) {
      Value* value = phi.getIncomingValueForBlock(from.block);
      const PhiVariables& parts = phis_.at(&phi);
      if (parts.base != nullptr) builder_.CreateStore(values_.base(value), parts.base);
      if (parts.guard != nullptr) builder_.CreateStore(values_.guard(value), parts.guard);
      if (parts.vector == nullptr) continue;
      Value* vector = values_.vector(value);
      if (lanes != nullptr)
        vector = builder_.CreateSelect(lanes, vector, builder_.read(parts.vector));
      builder_.CreateStore(vector, parts.vector);
    }
  }

  const LaneAnalysis& body_;
  const Structure& structure_;
  const Variance& variance_;
  LaneBuilder builder_;
  WideValues values_;
  Accesses accesses_;
  std::vector<Entry> entries_;
  llvm::DenseMap<const llvm::PHINode*, PhiVariables> phis_;
};

}  // namespace

llvm::Function& widen_function(const LaneAnalysis& body, unsigned lanes, bool is_masked,
                               const Host& host) {
  llvm::Function& scalar = body.function;
  llvm::SmallVector<llvm::Type*> parameters(scalar.getFunctionType()->params());
  if (is_masked) {
    parameters.push_back(
        llvm::FixedVectorType::get(llvm::Type::getInt1Ty(scalar.getContext()), lanes));
  }
  llvm::Function& wide =
      *llvm::Function::Create(llvm::FunctionType::get(scalar.getReturnType(), parameters, false),
                              llvm::Function::InternalLinkage, "rp_wide", scalar.getParent());
  wide.setAttributes(scalar.getAttributes());
  Widener(body, wide, lanes, host).run(is_masked ? wide.getArg(parameters.size() - 1) : nullptr);
  return wide;
}

}  // namespace reprise::cpu
