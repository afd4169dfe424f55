// What an op calls to state how it uses its arguments and how their sizes relate. Ordering,
// liveness, guards and the checks of a direct call all derive from that one statement.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/arrangement.h"
#include "graph/attributes.h"
#include "graph/operand.h"
#include "graph/role.h"
#include "graph/struct_check.h"

namespace reprise {

// What the planner and the back ends ask of an op, in place of its kind.
struct Traits {
  enum class Fusion : uint8_t {
    kNever,
    kElements,   // It runs a kernel on each element, and can share that loop with others.
    kReduction,  // It can take its input from such a loop.
  };

  // The data can make it fail, so it runs even when nothing reads what it writes.
  bool can_fault = false;
  // It indexes memory with no check, so it must not run once an earlier op has failed.
  bool is_unchecked = false;
  // It writes to the standard output, so it keeps its order with the others that do.
  bool prints = false;
  // It sets variables of its code, so it never runs beside another that does.
  bool sets_constants = false;
  // It needs scratch of its own, of a size that the back end gives.
  bool needs_workspace = false;
  // It marks a region, and no work crosses it.
  bool is_control = false;
  Fusion fusion = Fusion::kNever;
};

// What was declared. `operands` are in the order of the use() calls, and back ends index them so.
struct Declared : Traits {
  std::vector<Operand> operands;
  // From this one on they are reached through addresses, and so are not passed. kNone if none is.
  uint32_t first_unpassed = kNone;
  // How many elements it runs over, for a launch, or if its last buffer does not tell.
  ExprId width = kNone;
  // A launch's, as contiguous axes.
  AxesId shape = kFlat;
  // The run-time count that the op produces.
  ExprId count = kNone;
  // What a built-in op reports when its data is bad.
  std::shared_ptr<const Failure> failure;
  std::vector<Rivals> rivals;
};

// What an op's optional `settle` is told once a plan has placed its operands.
struct Placement {
  std::span<const Operand> operands;
  const Slots& slots;
  const Sizes& sizes;
  const std::string& title;
  // Distinct inputs may share memory.
  bool inputs_overlap;
};

class Declaration {
 public:
  using Number = ExprId;

  // `title` opens every message. New values are appended to `results`.
  Declaration(Sizes& sizes, Slots& slots, std::span<const Operand> args, const std::string& title,
              std::vector<Operand>& results)
      : sizes_(sizes), slots_(slots), args_(args), title_(title), results_(results) {}

  // Arguments, checked for their kind. `role` names one in a message.
  void expect_args(size_t count) const;
  // The builder calls this for an op that does not declare `kTakesRecords`.
  void refuse_records() const;
  size_t arg_count() const { return args_.size(); }
  Kind kind(size_t arg) const { return args_[arg].kind; }
  const Operand& argument(size_t arg) const { return args_[arg]; }
  Operand buffer(size_t arg, const std::string& role) const;
  Operand buffer(size_t arg, const std::string& role, Type type) const;
  ExprId size(size_t arg, const std::string& role) const;
  Operand number(size_t arg, const std::string& role) const;
  Operand number(size_t arg, const std::string& role, Type type);
  // The given buffer, guarded to `width`, or a new one.
  Operand destination(size_t arg, const std::string& role, Type type, ExprId width);

  // Results.
  Operand new_buffer(Type type, ExprId width, AxesId shape = kFlat);
  Operand new_buffer(Type type, const Extents& extents);
  ExprId new_count(ExprId bound, bool never_negative);
  void yield(const Operand& result) { results_.push_back(result); }

  // The axes of a contiguous buffer with the shape of this one.
  AxesId shape_of(const Operand& buffer);
  // The buffer with its elements elsewhere in its slot.
  Operand arranged(Operand buffer, const Arrangement<ExprId>& arrangement);
  // Guards a destination to a shape. One with a single axis needs only the width.
  void require_shape(const Operand& buffer, const Extents& extents);

  // Operands.
  // A temporary that only this op uses.
  Operand new_scratch(Type type, ExprId width);
  void use(Operand buffer, Access access, bool per_element = false);
  void use(const Operand& number) { declared.operands.push_back(number); }
  void use_size(ExprId size) { use({.kind = Kind::kSize, .size = size}); }
  // Uses a buffer that may be an aggregate with addresses in it.
  void use_aggregate(Operand buffer, Access access);
  // Those of operand.h and Sizes, for work that grows faster than the arguments do.
  void add_targets(std::span<const Operand> more, std::vector<Operand>& targets);
  void charge(uint64_t units) { sizes_.charge(units); }

  // The data can make the op fail so. The back end gives the numbers.
  void may_fail(Failure failure);

  // Sizes and guards.
  ExprId constant(int64_t value) { return sizes_.constant(value); }
  ExprId apply(SizeOp op, ExprId a, ExprId b);
  ExprId apply(TypedOp typed, ExprId a, ExprId b, Sizes::Wording wording);
  void require(SizeOp guard, ExprId a, ExprId b, Sizes::Wording wording) {
    apply({guard}, a, b, wording);
  }
  void require_not_negative(ExprId size, const char* role);
  void require_width_at_most(const Operand& buffer, int64_t limit);
  // Guards two views of one slot against overlap. Distinct slots are checked when they are bound,
  // and carried ones before the op.
  void require_apart(const Operand& a, const Operand& b, bool or_identical = false);

  const Sizes& sizes() const { return sizes_; }
  Slot& slot(const Operand& buffer) { return slots_[buffer.slot]; }
  std::string name(const Operand& buffer) const;
  const std::string& title() const { return title_; }
  // A part of an aggregate is plain bytes.
  std::shared_ptr<const Packing> packing(const Operand& buffer) {
    return is_whole(buffer, slot(buffer)) ? slot(buffer).packing : nullptr;
  }

  template <class... Parts>
  [[noreturn]] void fail(rp_status status, const Parts&... parts) const {
    reprise::fail(status, title_, ": ", parts...);
  }

  Declared declared;
  // An earlier trip of a loop may have written the slots below this one.
  SlotId first_slot_of_trip = 0;
  // See check_struct().
  std::vector<StructUse> open_structs;

 private:
  void require_distinct_elements(const Operand& buffer);

  Sizes& sizes_;
  Slots& slots_;
  std::span<const Operand> args_;
  const std::string& title_;
  std::vector<Operand>& results_;
};

// "x", or "a view of x".
std::string name_of(const Operand& buffer, const Slots& slots);

// "a buffer", "a scalar", "a size".
const char* name_of(Kind kind);

}  // namespace reprise
