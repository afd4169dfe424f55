#pragma once

#include "graph/declaration.h"

namespace reprise {

// Makes a run-time count of an integer element. Arguments: the buffer, the index and the bound.
// The op only loads the element, as graph/number.h holds it; guards then check it.
struct ReadCount {
  static constexpr const char* kName = "size from element";
  static constexpr uint8_t kTag = 41;
  enum { kElement };  // Operand, of width 1.

  void declare(Declaration& op) const {
    op.expect_args(3);
    const Operand buffer = op.buffer(0, "the buffer");
    if (!is_integer(buffer.type)) {
      op.fail(RP_ERROR_TYPE, op.name(buffer), " holds ", name_of(buffer.type), ", not integers");
    }
    const ExprId index = op.size(1, "the index");
    op.require_not_negative(index, "the index");
    op.require(SizeOp::kRequireLt, index, buffer.size, [&] {
      return Failure(RP_ERROR_GUARD, "the index is ", Blank::kFirst, " but ", op.name(buffer),
                     " has width ", Blank::kSecond);
    });
    const ExprId bound = op.size(2, "the bound");
    op.require_not_negative(bound, "the bound");

    const ExprId offset = Arranger(op).offset_of(arrangement_of(buffer, op.sizes()), index);
    op.use(op.arranged(buffer, {offset, kOne, {{kOne, kOne}}}), Access::kRead);

    const ExprId count = op.new_count(bound, /*never_negative=*/false);
    op.require(SizeOp::kRequireGe, count, kZero, [&] {
      return Failure(RP_ERROR_DATA, "the element of ", op.name(buffer), " is ", Blank::kFirst,
                     ", which is not a count")
          .showing(buffer.type == Type::kU64 ? Type::kU64 : Type::kI64);
    });
    op.require(SizeOp::kRequireLe, count, bound, [&] {
      return Failure(RP_ERROR_DATA, "the element of ", op.name(buffer), " is ", Blank::kFirst,
                     " but its bound is ", Blank::kSecond);
    });
    op.yield({.kind = Kind::kSize, .size = count});
  }
};

}  // namespace reprise
