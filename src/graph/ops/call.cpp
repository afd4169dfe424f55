#include "graph/ops/call.h"

#include "graph/ops/kernel_operands.h"
#include "graph/ops/matmul.h"

namespace reprise {

void Call::declare(Declaration& op) const {
  using enum Access;
  constexpr Access kAccesses[] = {kRead, kWrite, kScatter, kWrite};
  op.expect_args(arg_count() + 1);
  if (matmul::is_called(*site)) return matmul::declare(*site, op);
  if (site->name.empty()) op.fail(RP_ERROR_ARGUMENT, "the name is empty");
  for (size_t i = 0; i < arg_count(); ++i) {
    const rp_access access = site->access(i);
    if (access < 0 || op.kind(i) == Kind::kNew) {
      op.fail(RP_ERROR_ARGUMENT, "argument ", i, " is malformed");
    }
    if (access == RP_ACCESS_READ && op.kind(i) != Kind::kBuffer) {
      op.use(op.argument(i));
      continue;
    }
    Operand buffer = op.buffer(i, absl::StrCat("argument ", i, ", which is written,"));
    buffer.takes_strides = site->takes_strides;
    op.use(buffer, kAccesses[access]);
  }
  if (!site->may_overlap) require_no_races(op);
  if (op.kind(arg_count()) != Kind::kAbsent) {
    const ExprId bytes = op.size(arg_count(), "the scratch");
    op.require_not_negative(bytes, "the scratch");
    op.use(op.new_scratch(Type::kU8, bytes), kWrite);
  }
  op.declared.can_fault = op.declared.is_unchecked = true;
}

void Call::settle(const Placement& at) {
  Settled made{{}, at.title};
  for (size_t i = 0; i < arg_count(); ++i) {
    const Operand& arg = at.operands[i];
    made.args.push_back({static_cast<rp_kind>(arg.kind), static_cast<rp_type>(arg.type),
                         site->access(i),
                         arg.is_buffer() ? static_cast<int32_t>(rank_of(arg, at.sizes)) : 0});
  }
  settled = std::make_shared<const Settled>(std::move(made));
}

}  // namespace reprise
