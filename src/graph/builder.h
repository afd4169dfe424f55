// Checks statements one by one and derives a Recording from them. It trusts nothing about them.
// After it has thrown, it is only fit to be destroyed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/hash_map.h"
#include "graph/recording.h"

namespace reprise {

class Builder {
 public:
  Builder() = default;
  // See Sizes::charge().
  explicit Builder(uint64_t effort_limit) { recording_.sizes.limit_effort(effort_limit); }

  // For the single op of a direct call. Its names may repeat and addresses may cross its boundary.
  // `number` is the op's number in the recording in progress, if there is one.
  static Builder for_direct_call(std::optional<size_t> number);

  // It accepts an input after other statements. Only with_inputs() can use such a recording.
  static Builder taking_late_inputs();
  bool has_late_inputs() const { return has_late_inputs_; }

  // The statement's results are numbered from the returned id up to value_count().
  ValueId add(Statement statement);
  void add_output(std::string name, ValueId id);
  void set_metadata(std::string text);

  // Tells a direct call that the input `aggregate` addresses the input `target`.
  void add_target(ValueId aggregate, ValueId target, bool is_mutable);
  void set_packing(SlotId input, std::shared_ptr<const Packing> packing) {
    recording_.slots[input].packing = std::move(packing);
  }

  // What messages would call the statement if it were added next.
  std::string title_of(const Statement& statement, size_t ops_before = 0) const;

  ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  const Operand& value(ValueId id) const { return values_[id]; }
  // Refuses a value that the next statement may not use.
  Operand resolve(ValueId id) const;
  const Recording& recording() const { return recording_; }
  Recording finish() &&;

  // The number of regions that have not ended, and the last of them.
  size_t depth() const { return open_.size(); }
  const Region& innermost() const { return recording_.regions[open_.back()]; }

  // A point before a region begins, to go back to until it has ended.
  struct Mark {
    size_t statements, values, inputs, slots, ops, regions, open_structs, constants, depth;
    Sizes::Mark sizes;
  };
  Mark mark() const;
  void roll_back(const Mark& mark);

 private:
  void check_name(const std::string& name, const char* what, HashSet<std::string>& used);
  void check_ended() const;
  void add_op(const OpKind& kind, Declaration& scope, std::string& title);
  void push_op(Op op);
  uint32_t open_region() const { return open_.empty() ? kNone : open_.back(); }
  SlotId first_slot_of_trip() const;

  // Strided buffers, for statements that need them contiguous: builder_packing.cpp.
  size_t count_packs(const Statement& statement, std::span<const Operand> args);
  // Returns the pairs of destination and source that are to be copied after the op.
  std::vector<std::pair<Operand, Operand>> pack_operands(Declaration& scope, uint32_t stage);
  Operand packed_to_reshape(const Operand& buffer, const Statement& statement);
  Operand room_to_pack(const Operand& buffer, Declaration& scope);
  void add_packing_copy(const Operand& out, const Operand& in, uint32_t stage);
  Operand input_axes(const TakeInput& input, Operand buffer, Declaration& scope);

  void define(const TakeInput& input, const Statement& statement, Declaration& scope);
  void define(const Constant& constant, Declaration& scope);

  Recording recording_;
  std::vector<Operand> values_;
  // For each value, the scope of Sizes that it may be used in. Those past the end have none.
  std::vector<uint32_t> value_scopes_;
  std::vector<uint32_t> open_;
  // For a value that cannot be an output itself, its copy.
  HashMap<ValueId, ValueId> output_copies_;
  HashSet<std::string> input_names_;
  HashSet<std::string> output_names_;
  size_t constant_count_ = 0;
  bool direct_ = false;
  bool takes_late_inputs_ = false;
  bool has_late_inputs_ = false;
  std::optional<size_t> first_number_ = 0;
};

// How a message cites a guard's label: ` at "whole rows"`, or for a source line ` at model.py:12`.
std::string place_of(const std::string& label);

}  // namespace reprise
