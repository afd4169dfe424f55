#pragma once

#include "graph/declaration.h"

namespace reprise {

// Behaves as memmove.
struct Copy {
  static constexpr const char* kName = "memcpy";
  static constexpr uint8_t kTag = 33;
  static constexpr bool kTakesRecords = true;
  static constexpr Role kRoles[] = {{"the destination", Role::kDestination}, {"the source"}};
  enum { kOut, kIn };  // Arguments and operands.

  // If one side is strided, the extent and the stride of each of its axes follow.
  enum { kAxes = 2 };

  void declare(Declaration& op) const {
    op.expect_args(2);
    const Operand in = op.buffer(kIn, "the source");
    if (op.kind(kOut) == Kind::kNew) {
      const Operand out = op.new_buffer(in.type, in.size, op.shape_of(in));
      op.slot(out).packing = op.packing(in);
      return use_with_strides(op, out, in);
    }
    const Operand out = op.destination(kOut, "the destination", in.type, in.size);
    op.require_shape(out, extents_of(in, op.sizes()));
    const bool are_apart = out.slot != in.slot && op.slot(out).origin != Slot::Origin::kCarried &&
                           op.slot(in).origin != Slot::Origin::kCarried;
    if (are_apart || (out.is_strided() && in.is_strided())) return use_with_strides(op, out, in);
    op.use(out, Access::kWrite);
    op.use(in, Access::kRead);
  }

  // For buffers that share no memory, or are both strided, in which case the source is packed.
  static void use_with_strides(Declaration& op, Operand out, Operand in) {
    Operand& strided = out.is_strided() ? out : in;
    strided.takes_strides = true;
    op.use(out, Access::kWrite);
    op.use(in, Access::kRead);
    if (!strided.is_strided()) return;
    for (const Axis& axis : axes_of(strided, op.sizes())) {
      op.use_size(axis.extent);
      op.use_size(axis.stride);
    }
  }

  void settle(const Placement& at) {
    for (const int side : {kIn, kOut}) {
      if (at.operands[side].is_strided()) strided_side = side;
    }
    if (strided_side) return;
    // Any further operands are what carried ones may point at, and list shared memory only once.
    const auto is_carried = [&](int operand) {
      return at.slots[at.operands[operand].slot].origin == Slot::Origin::kCarried;
    };
    const auto is_met_again = [&](int operand) {
      return std::ranges::count(at.operands, at.operands[operand].slot, &Operand::slot) > 1;
    };
    may_overlap = at.inputs_overlap || is_met_again(kOut) || is_met_again(kIn) ||
                  (is_carried(kOut) && is_carried(kIn));
  }

  // Settled.
  bool may_overlap = false;
  std::optional<int> strided_side;
};

}  // namespace reprise
