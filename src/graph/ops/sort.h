// Stable sorts, in the order that backends/key_order.h defines.
#pragma once

#include "graph/declaration.h"
#include "graph/limits.h"

namespace reprise {

// What sort and argsort share.
struct Sorting {
  static constexpr Role kRoles[] = {{"the destination", Role::kDestination}, {"the key buffer"}};
  enum { kOut, kKeys };  // Arguments and operands.

  bool descending;

  static void attributes(auto& io, auto& op) { io.flag("descending", op.descending); }

  void settle(const Placement& at) { key_type = at.operands[kKeys].type; }

  // Settled.
  Type key_type{};

 protected:
  static void declare(Declaration& op, bool gives_indices) {
    op.expect_args(2);
    const Operand keys = op.buffer(kKeys, "the keys");
    op.require_width_at_most(keys, limits::kIndexedWidth);
    const Operand out =
        op.destination(kOut, "the destination", gives_indices ? Type::kU32 : keys.type, keys.size);
    op.require_apart(out, keys, /*or_identical=*/!gives_indices);
    op.use(out, Access::kWrite);
    op.use(keys, Access::kRead);
    op.declared.needs_workspace = true;
  }
};

// The output is the keys' own range, or apart from it.
struct Sort : Sorting {
  static constexpr const char* kName = "sort";
  static constexpr uint8_t kTag = 50;

  static void declare(Declaration& op) { Sorting::declare(op, /*gives_indices=*/false); }
};

struct Argsort : Sorting {
  static constexpr const char* kName = "argsort";
  static constexpr uint8_t kTag = 51;

  static void declare(Declaration& op) { Sorting::declare(op, /*gives_indices=*/true); }
};

}  // namespace reprise
