#include "graph/ops/kernel_operands.h"

namespace reprise {

void require_no_races(Declaration& op) {
  const std::vector<Operand>& operands = op.declared.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!writes(operands[i].access)) continue;
    op.charge(operands.size() / 4);
    for (size_t j = 0; j < operands.size(); ++j) {
      const bool also_written = writes(operands[j].access);
      if (!operands[j].is_buffer() || (also_written && j <= i)) continue;
      if (operands[i].may_overlap && operands[j].may_overlap) continue;
      const bool in_place = operands[i].per_element && operands[j].per_element && !also_written &&
                            operands[i].item_rank == operands[j].item_rank;
      op.require_apart(operands[i], operands[j], in_place);
    }
  }
}

Operand aggregate_for(const Declaration& op, size_t arg, const std::string& role) {
  const auto refuse = [&](const auto&... found) {
    op.fail(RP_ERROR_TYPE, role, " is for a struct, so it must be an aggregate, but ", found...);
  };
  if (op.kind(arg) != Kind::kBuffer) refuse("it is ", name_of(op.kind(arg)));
  const Operand buffer = op.buffer(arg, role);
  if (buffer.type != Type::kU8) {
    refuse(op.name(buffer) == role ? "it" : op.name(buffer), " holds ", name_of(buffer.type));
  }
  return buffer;
}

void use_struct(Declaration& op, size_t arg, const std::string& role, uint32_t bytes) {
  const Operand buffer = aggregate_for(op, arg, role);
  op.require(SizeOp::kRequireGe, buffer.size, op.constant(bytes), [&] {
    return Failure(RP_ERROR_GUARD, op.name(buffer), " has ", Blank::kFirst,
                   " bytes but the kernel's struct has ", Blank::kSecond);
  });
  const ExprId misalignment = op.apply(SizeOp::kRem, buffer.offset, op.constant(kStructAlignment));
  op.require(SizeOp::kRequireEq, misalignment, kZero, [&] {
    return Failure(RP_ERROR_GUARD, op.name(buffer), " is read as a struct, so it must start at a ",
                   "multiple of ", kStructAlignment, " bytes");
  });
  op.slot(buffer).read_as_struct = true;
  op.use_aggregate(buffer, Access::kRead);
}

void check_structs(Declaration& op, const std::shared_ptr<const Kernel>& kernel) {
  for (size_t i = 0; i < kernel->arguments().size(); ++i) {
    if (kernel->arguments()[i].kind != ParamKind::kStruct || op.declared.operands[i].per_element)
      continue;
    const StructUse use{kernel, kernel->element(i).layout, op.packing(op.declared.operands[i]),
                        absl::StrCat(op.title(), ": ", kernel->argument_title(i))};
    op.charge(check_struct(use, use.packing.get(), op.open_structs));
  }
  for (const StructUse& use : op.open_structs) {
    op.charge(sizeof(use) + use.where.size() + use.pointer.size());
  }
}

void finish_kernel_operands(Declaration& op, const KernelBase& kernel) {
  std::vector<Operand> targets;
  for (size_t i = 0; i < kernel.arguments().size(); ++i) {
    if (kernel.arguments()[i].kind == ParamKind::kStruct && op.declared.operands[i].is_buffer()) {
      op.add_targets(op.slot(op.declared.operands[i]).targets, targets);
    }
  }
  if (!targets.empty()) {
    op.declared.first_unpassed = static_cast<uint32_t>(op.declared.operands.size());
    op.declared.is_unchecked = true;
  }
  for (const Operand& target : targets) op.use_aggregate(target, target.access);
  require_no_races(op);
}

}  // namespace reprise
