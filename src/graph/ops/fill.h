#pragma once

#include "graph/declaration.h"

namespace reprise {

struct Fill {
  static constexpr const char* kName = "fill";
  static constexpr uint8_t kTag = 35;
  static constexpr bool kTakesRecords = true;
  static constexpr Role kRoles[] = {{"the destination"}, {"the value"}};
  enum { kOut, kValue };  // Arguments and operands.

  void declare(Declaration& op) const {
    op.expect_args(2);
    const Operand out = op.buffer(kOut, "the destination");
    op.use(out, Access::kWrite);
    const Operand value =
        op.number(kValue, "the value", is_record(out.type) ? Type::kI64 : out.type);
    op.use(value);
    if (!is_record(out.type)) return;
    op.require(SizeOp::kRequireEq, value.size, kZero, [] {
      return Failure(RP_ERROR_GUARD, "the value is ", Blank::kFirst, " but records take only 0");
    });
  }
};

}  // namespace reprise
