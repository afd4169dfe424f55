#pragma once

#include "graph/declaration.h"
#include "graph/limits.h"

namespace reprise {

// Argument: the mask. The indices' width is the op's count, and they have room for the mask's.
struct Compress {
  static constexpr const char* kName = "compress";
  enum { kIndices, kMask };  // Operands.

  void declare(Declaration& op) const {
    op.expect_args(1);
    const Operand mask = op.buffer(0, "the mask", Type::kBool);
    op.require_width_at_most(mask, limits::kIndexedWidth);
    const ExprId count = op.new_count(mask.size, /*never_negative=*/true);
    op.use(op.new_buffer(Type::kU32, count), Access::kWrite);
    op.use(mask, Access::kRead);
  }
};

}  // namespace reprise
