#include "graph/ops/reducer.h"

#include "graph/accumulators.h"
#include "graph/ops/reduce.h"

namespace reprise {
namespace {

// The runs of the input's elements that each give a total.
struct Runs {
  bool are_columns() const { return inner != kNone; }

  // Of blocks, for which 0 means the whole array, or of columns.
  ExprId length;
  ExprId inner = kNone;
  ExprId outer = kNone;
};

Type result_type(Declaration& op, const Reducer& reducer, const Operand& in) {
  const bool counts = in.type == Type::kBool && reducer.kind == Operator::kAdd;
  const Type result = reducer.has_type() ? reducer.type : counts ? Type::kI64 : in.type;
  if (result != in.type && !is_widening(in.type, result)) {
    op.fail(RP_ERROR_TYPE, op.name(in), " holds ", name_of(in.type), ", so the result cannot be ",
            name_of(result), "; a result type must hold every value of the input's");
  }
  const bool is_bitwise = reducer.kind == Operator::kAnd || reducer.kind == Operator::kOr;
  if (is_bitwise ? is_float(result) : counts && result == Type::kBool) {
    op.fail(RP_ERROR_TYPE, reducer.has_type() ? "the result" : op.name(in), " holds ",
            name_of(result), ", which cannot be reduced by ", name_of(reducer.kind));
  }
  return result;
}

// Declares what does not depend on the sizes, and returns the type of the result.
Type declare_reducer(Declaration& op, const Reducer& reducer, const Operand& in) {
  const Type result = result_type(op, reducer, in);
  if (reducer.ignores_nan && !reducer.compares()) {
    op.fail(RP_ERROR_ARGUMENT, "only min and max can ignore NaNs");
  }
  if (reducer.has_axis() && op.kind(Reduce::kBlock) != Kind::kAbsent) {
    op.fail(RP_ERROR_ARGUMENT, "takes an axis or a block size, but not both");
  }
  op.declared.needs_workspace = true;
  if (checks_overflow(result, reducer.kind)) {
    const bool adds = reducer.kind == Operator::kAdd;
    op.may_fail(Failure(RP_ERROR_DATA, "a ", adds ? "sum" : "product", " of ", op.name(in),
                        " does not fit in ", name_of(result), "; ask for the result type ",
                        adds ? "i64 (dtype=np.int64" : "f64 (dtype=np.float64", " in Python)"));
  }
  return result;
}

Runs given_blocks(Declaration& op) {
  if (op.kind(Reduce::kBlock) == Kind::kAbsent) return {kZero};
  const ExprId block = op.size(Reduce::kBlock, "the block size");
  op.require(SizeOp::kRequireGe, block, kOne, [&] {
    return Failure(RP_ERROR_GUARD, "the block size is ", Blank::kFirst, " but must be at least 1");
  });
  return {block};
}

size_t axis_of(Declaration& op, const Reducer& reducer, const Operand& in) {
  const auto rank = static_cast<int32_t>(rank_of(in, op.sizes()));
  if (reducer.axis < -rank || reducer.axis >= rank) {
    op.fail(RP_ERROR_ARGUMENT, "the axis is ", reducer.axis, " but ", op.name(in), " has rank ",
            rank);
  }
  return reducer.axis < 0 ? reducer.axis + rank : reducer.axis;
}

// The choice rests on the rank alone. Were it to rest on an extent that happens to be a constant,
// a replay could add floats in another order than a direct call.
Runs runs_along(Declaration& op, const Reducer& reducer, const Operand& in, Type result) {
  const size_t axis = axis_of(op, reducer, in);
  const Extents extents = extents_of(in, op.sizes());
  if (extents.size() == 1) return {kZero};
  if (axis + 1 == extents.size()) return {op.apply(SizeOp::kMax, extents[axis], kOne)};

  if (reducer.kind == Operator::kAdd && checks_overflow(result, reducer.kind)) {
    op.require(SizeOp::kRequireLe, extents[axis], op.constant(kLongestExactColumn), [&] {
      return Failure(RP_ERROR_LIMIT, "the axis has extent ", Blank::kFirst, ", but a sum in ",
                     name_of(result), " takes at most ", Blank::kSecond);
    });
  }
  Runs columns{extents[axis], kOne, kOne};
  for (size_t k = extents.size(); k-- > 0;) {
    ExprId& product = k > axis ? columns.inner : columns.outer;
    if (k != axis) product = op.apply(SizeOp::kMul, product, extents[k]);
  }
  return columns;
}

Operand shaped_destination(Declaration& op, Type type, const Extents& extents) {
  if (op.kind(Reduce::kOut) == Kind::kNew) return op.new_buffer(type, extents);
  const ExprId width = Arranger(op).contiguous(extents).width;
  const Operand out = op.destination(Reduce::kOut, "the destination", type, width);
  op.require_shape(out, extents);
  return out;
}

Extents reduced_shape(Declaration& op, const Reducer& reducer, const Runs& runs,
                      const Operand& in) {
  if (!reducer.has_axis()) {
    return {runs.length == kZero ? kOne : op.apply(SizeOp::kCeilDiv, in.size, runs.length)};
  }
  Extents extents = extents_of(in, op.sizes());
  extents.erase(extents.begin() + axis_of(op, reducer, in));
  return extents;
}

// An empty last axis has results, but no blocks that would give them.
void use_identity(Declaration& op, Operator kind, const Operand& out, const Operand& in) {
  const Type type = accumulator_for(out.type);
  const ExprId extent = extents_of(in, op.sizes()).back();
  const ExprId is_empty = op.apply(SizeOp::kSub, kOne, op.apply(SizeOp::kMin, extent, kOne));
  op.use({.type = type, .kind = Kind::kScalar, .size = op.constant(identity_of(type, kind))});
  op.use_size(op.apply(SizeOp::kMul, out.size, is_empty));
}

void use_runs(Declaration& op, const Runs& runs, const Operand& out, const Operand& in) {
  op.use(out, Access::kWrite);
  op.use(in, Access::kRead);
  op.use_size(runs.length);
  if (!runs.are_columns()) return;
  op.use_size(runs.inner);
  op.use_size(runs.outer);
}

// Only the code for columns narrows as it goes.
void use_staging(Declaration& op, const Runs& runs, const Operand& out, const Operand& in) {
  const Type accumulator = accumulator_for(out.type);
  if (runs.are_columns() || accumulator == out.type) return;
  op.use(op.new_scratch(accumulator, out.size), Access::kWrite);
  op.declared.width = in.size;
}

}  // namespace

void Reducer::declare_reduction(Declaration& op) const {
  op.expect_args(3);
  const Operand in = op.buffer(Reduce::kIn, "the input");
  const Type result = declare_reducer(op, *this, in);
  const Runs runs = has_axis() ? runs_along(op, *this, in, result) : given_blocks(op);
  const Operand out = shaped_destination(op, result, reduced_shape(op, *this, runs, in));
  op.require_apart(out, in);
  use_runs(op, runs, out, in);
  if (has_axis() && !runs.are_columns() && runs.length != kZero) use_identity(op, kind, out, in);
  use_staging(op, runs, out, in);
  if (!runs.are_columns() && accumulator_for(result) == in.type) {
    op.declared.fusion = Traits::Fusion::kReduction;
  }
}

void Reducer::declare_scan(Declaration& op) const {
  op.expect_args(3);
  const Operand in = op.buffer(Reduce::kIn, "the input");
  const Type result = declare_reducer(op, *this, in);
  const Runs runs = has_axis() ? runs_along(op, *this, in, result) : given_blocks(op);
  const Operand out =
      shaped_destination(op, result, has_axis() ? extents_of(in, op.sizes()) : Extents{in.size});
  op.require_apart(out, in, /*or_identical=*/true);
  use_runs(op, runs, out, in);
  use_staging(op, runs, out, in);
}

void Reducer::settle(const Placement& at) {
  const auto has = [&](size_t operand, Kind wanted) {
    return operand < at.operands.size() && at.operands[operand].kind == wanted;
  };
  takes_columns = has(kInner, Kind::kSize);
  fills_empty_blocks = has(kIdentity, Kind::kScalar);
  input_type = at.operands[Reduce::kIn].type;
  const Type result = at.operands[Reduce::kOut].type;
  accumulator = takes_columns ? column_accumulator_for(result, kind) : accumulator_for(result);
  is_staged = !takes_columns && accumulator != result;
  if (result == Type::kBool) {
    kind = kind == Operator::kMax || kind == Operator::kOr ? Operator::kOr : Operator::kAnd;
  }
}

}  // namespace reprise
