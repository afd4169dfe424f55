// A recording's sizes, scalars and guards: one table of expressions, each after its operands.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include <absl/functional/function_ref.h>

#include "graph/axes.h"
#include "graph/error.h"
#include "graph/hash_map.h"
#include "graph/size_op.h"

namespace reprise {

using ExprId = uint32_t;
inline constexpr ExprId kZero = 0;
inline constexpr ExprId kOne = 1;
inline constexpr uint32_t kNone = UINT32_MAX;

using Axis = AxisOf<ExprId>;
using Axes = AxesOf<ExprId>;
using Extents = ExtentsOf<ExprId>;
// Equal axes share an id.
using AxesId = uint32_t;
// One contiguous axis, of whatever width goes with it.
inline constexpr AxesId kFlat = 0;

// Shapes line up at their ends, where `back` is 1, and go on with extents of 1.
inline ExprId extent_from_end(const Extents& extents, size_t back) {
  return back <= extents.size() ? extents[extents.size() - back] : kOne;
}

struct Expr {
  // Inside a region, what the inputs decide is still worked out by the dry run, but may fail only
  // if the region runs. So it is two expressions.
  enum class Role : uint8_t {
    kPlain,
    kLenient,   // The value, which is 0 where it fails.
    kDeferred,  // The check. `constant` is the id of the value.
  };

  TypedOp typed;
  Role role = Role::kPlain;
  bool never_negative = false;
  ExprId a = kZero;
  ExprId b = kZero;
  // Each run-time count, and each op that marks a region, begins a stage. This is the one at whose
  // start it is evaluated. 0: known at the dry run.
  uint32_t stage = 0;
  // The first stage of the part of a region that checks it, or 0.
  uint32_t scope = 0;
  // For a leaf, its name; otherwise its failure, or kNone if it cannot fail.
  uint32_t note = kNone;
  int64_t constant = 0;
};

// Equal expressions share an id. Nothing is ever concluded from the values seen while recording.
class Sizes {
 public:
  using Wording = absl::FunctionRef<Failure()>;

  Sizes();

  ExprId constant(int64_t bits);
  ExprId input(std::string name, bool never_negative);
  // `bound` only sizes memory. Keeping the count within it is up to the op, or to a guard.
  ExprId count(std::string name, ExprId bound, bool never_negative);

  // A value that a region sets at the start of the latest stage. `a` and `b` bound it as `leaf`
  // says.
  ExprId carried(SizeOp leaf, std::string name, ExprId a, ExprId b);
  // Adds arithmetic or a guard. Throws at once if the operands are constants and it fails, unless
  // inside a region.
  ExprId apply(TypedOp typed, ExprId a, ExprId b, Wording wording) {
    return apply_in(scope(), typed, a, b, wording);
  }
  // A guard on what the inputs decide, which holds whether or not the region runs.
  void assume(SizeOp guard, ExprId a, ExprId b, Wording wording);

  AxesId axes_id(const Axes& axes);
  const Axes& axes(AxesId id) const { return axes_[id - 1]; }

  // A scope is work that may not run: a predicate, a body or a branch. It begins a stage, by which
  // it is known.
  void enter_scope() { scopes_.push_back(begin_stage()); }
  void leave_scope() { scopes_.pop_back(); }
  uint32_t begin_stage() { return ++stages_; }
  uint32_t scope() const { return scopes_.empty() ? 0 : scopes_.back(); }
  bool is_open(uint32_t scope) const {
    return scope == 0 || std::ranges::count(scopes_, scope) > 0;
  }

  struct Mark {
    size_t exprs, names, failures, scopes, axes;
    uint32_t stages;
    uint64_t effort;
  };
  Mark mark() const;
  // No scope that was open at the mark has been left.
  void roll_back(const Mark& mark);

  const Expr& operator[](ExprId id) const { return exprs_[id]; }
  ExprId size() const { return static_cast<ExprId>(exprs_.size()); }
  bool is_constant(ExprId id) const { return exprs_[id].typed.op == SizeOp::kConstant; }
  uint32_t stages() const { return stages_; }
  const Failure& failure(ExprId id) const { return failures_[exprs_[id].note]; }

  // As in "width(x) - 1". Very long expressions are cut short. Only a constant needs `type`.
  std::string text(ExprId id, Type type = Type::kI64) const;

  // Adds "(2, 3)" to a message.
  void show_shape(const Extents& extents, Failure& failure) const;

  // Counts what deriving a recording costs beyond a fixed amount for each argument, in units of
  // about a byte or 16 comparisons. Throws past the limit, which only loading a file sets.
  void charge(uint64_t units);
  void limit_effort(uint64_t units) { effort_limit_ = units; }
  uint64_t effort() const { return effort_; }

 private:
  ExprId add(const Expr& expr);
  ExprId apply_in(uint32_t scope, TypedOp typed, ExprId a, ExprId b, Wording wording);
  ExprId lenient(Expr expr);
  ExprId simplify(SizeOp op, ExprId a, ExprId b) const;
  bool fits(ExprId part, ExprId whole, int depth) const;
  bool is_at_most(ExprId a, ExprId b) const;
  void print(ExprId id, Type type, int outer_precedence, int depth, std::string& out) const;

  std::vector<Expr> exprs_;
  std::vector<std::string> names_;
  std::vector<Failure> failures_;
  HashMap<std::tuple<uint64_t, int64_t>, ExprId> known_;
  std::vector<Axes> axes_;
  HashMap<Axes, AxesId> known_axes_;
  std::vector<uint32_t> scopes_;
  uint32_t stages_ = 0;
  uint64_t effort_ = 0;
  uint64_t effort_limit_ = UINT64_MAX;
};

}  // namespace reprise
