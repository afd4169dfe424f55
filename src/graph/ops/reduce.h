#pragma once

#include "graph/declaration.h"

namespace reprise {

inline void require_reducible(Declaration& op, Operator reducer, const Operand& in) {
  const bool bitwise = reducer == Operator::kAnd || reducer == Operator::kOr;
  const bool valid =
      in.type == Type::kBool ? bitwise : size_of(in.type) >= 4 && !(bitwise && is_float(in.type));
  if (!valid) {
    op.fail(RP_ERROR_TYPE, op.name(in), " holds ", name_of(in.type),
            ", which cannot be reduced by ", name_of(reducer));
  }
}

// An absent block size becomes 0, which back ends take as the whole array.
inline ExprId block_size(Declaration& op, size_t arg) {
  if (op.kind(arg) == Kind::kAbsent) return kZero;
  const ExprId block = op.size(arg, "the block size");
  op.require(SizeOp::kRequireGe, block, kOne, [&] {
    return Failure(RP_ERROR_GUARD, "the block size is ", Blank::kFirst, " but must be at least 1");
  });
  return block;
}

struct Reduce {
  static constexpr const char* kName = "reduce";
  enum { kOut, kIn, kBlock };  // Arguments and operands.

  Operator reducer;

  void declare(Declaration& op) const {
    op.expect_args(3);
    const Operand in = op.buffer(kIn, "the input");
    require_reducible(op, reducer, in);
    const ExprId block = block_size(op, kBlock);
    const ExprId blocks = block == kZero ? kOne : op.apply(SizeOp::kCeilDiv, in.size, block);
    const Operand out = op.destination(kOut, "the destination", in.type, blocks);
    op.require_apart(out, in);
    op.use(out, Access::kWrite);
    op.use(in, Access::kRead);
    op.use_size(block);
  }
};

}  // namespace reprise
