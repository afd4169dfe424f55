#pragma once

#include "graph/declaration.h"
#include "graph/limits.h"

namespace reprise {

// Arguments: the mask, and perhaps a buffer whose start is to hold the indices. Their width is the
// op's count, and they have room for the mask's.
struct Compress {
  static constexpr const char* kName = "compress";
  static constexpr uint8_t kTag = 38;
  static constexpr Role kRoles[] = {{"the mask"}, {"the destination"}};
  enum { kIndices, kMask };  // Operands.

  void declare(Declaration& op) const {
    if (op.arg_count() != 2) op.expect_args(1);
    const Operand mask = op.buffer(0, "the mask", Type::kBool);
    op.require_width_at_most(mask, limits::kIndexedWidth);
    op.use(
        op.arg_count() == 1 ? op.new_buffer(Type::kU32, count(op, mask)) : start_of_given(op, mask),
        Access::kWrite);
    op.use(mask, Access::kRead);
    op.declared.needs_workspace = true;
  }

  void settle(const Placement& at) {
    keeps_rest = !is_whole(at.operands[kIndices], at.slots[at.operands[kIndices].slot]);
  }

  // Settled: what lies past the count in the output can be seen, and must stay as it is.
  bool keeps_rest = false;

 private:
  static ExprId count(Declaration& op, const Operand& mask) {
    return op.new_count(mask.size, /*never_negative=*/true);
  }

  static Operand start_of_given(Declaration& op, const Operand& mask) {
    Operand out = op.buffer(1, "the destination", Type::kU32);
    if (out.is_strided()) op.fail(RP_ERROR_ARGUMENT, op.name(out), " is not contiguous");
    op.require(SizeOp::kRequireGe, out.size, mask.size, [&] {
      return Failure(RP_ERROR_GUARD, op.name(out), " has width ", Blank::kFirst,
                     " but needs room for ", Blank::kSecond, " indices");
    });
    out.size = count(op, mask);
    out.axes = kFlat;
    out.is_reshaped = op.slot(out).is_reshaped = true;
    op.yield(out);
    return out;
  }
};

}  // namespace reprise
