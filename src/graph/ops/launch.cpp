#include "graph/ops/launch.h"

#include <algorithm>

namespace reprise {
namespace {

std::string role_of(size_t arg) { return absl::StrCat("argument ", arg); }

bool is_per_element(const Param& param) { return param.kind <= ParamKind::kOut; }

// A written buffer cannot broadcast, so the first one settles the width. Otherwise the buffers that
// are read do. `source` is set to the start of a phrase that ends in the width.
ExprId implied_width(Declaration& op, const std::vector<Param>& params, std::string& source) {
  for (size_t i = 0; i < params.size(); ++i) {
    const bool written = params[i].kind == ParamKind::kInOut || params[i].kind == ParamKind::kOut;
    if (written && op.kind(i) == Kind::kBuffer) {
      const Operand buffer = op.buffer(i, {});
      source = op.name(buffer) + " has width ";
      return buffer.size;
    }
  }
  ExprId width = kNone;
  std::string names;
  for (size_t i = 0; i < params.size(); ++i) {
    if (!is_per_element(params[i]) || op.kind(i) != Kind::kBuffer) continue;
    const Operand buffer = op.buffer(i, {});
    const ExprId before = std::exchange(width, buffer.size);
    if (before != kNone) {
      width = op.apply({SizeOp::kBroadcast}, before, buffer.size, [&] {
        return Failure(RP_ERROR_GUARD, source, Blank::kFirst, " but ", op.name(buffer),
                       " has width ", Blank::kSecond);
      });
    }
    if (width == before) continue;
    const bool alone = width == buffer.size;
    names = alone ? op.name(buffer) : absl::StrCat(names, " and ", op.name(buffer));
    source = names + (alone ? " has width " : " broadcast to width ");
  }
  if (width == kNone) {
    op.fail(RP_ERROR_ARGUMENT, "no argument is a per-element buffer, so the width must be given");
  }
  return width;
}

void use_elements(Declaration& op, size_t arg, const Param& param, const std::string& source) {
  const ExprId width = op.declared.width;
  if (param.kind == ParamKind::kOut && op.kind(arg) == Kind::kNew) {
    return op.use(op.new_buffer(param.type, width), Access::kWrite, true);
  }
  const Operand buffer = op.buffer(arg, role_of(arg), param.type);
  const bool only_read = param.kind == ParamKind::kValue;
  op.require(only_read ? SizeOp::kRequireFits : SizeOp::kRequireEq, buffer.size, width, [&] {
    return Failure(RP_ERROR_GUARD, op.name(buffer), " has width ", Blank::kFirst, " but ", source,
                   Blank::kSecond);
  });
  const Access written = param.kind == ParamKind::kOut ? Access::kWrite : Access::kReadWrite;
  op.use(buffer, only_read ? Access::kRead : written, true);
}

// Elements run in any order and at once, so what one writes no other may see.
void require_no_races(Declaration& op) {
  const std::vector<Operand>& operands = op.declared.operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!writes(operands[i].access)) continue;
    op.charge(operands.size() / 4);
    for (size_t j = 0; j < operands.size(); ++j) {
      const bool also_written = writes(operands[j].access);
      if (!operands[j].is_buffer() || (also_written && j <= i)) continue;
      const bool in_place = operands[i].per_element && operands[j].per_element && !also_written;
      op.require_apart(operands[i], operands[j], in_place);
    }
  }
}

void use_arguments(Declaration& op, const std::vector<Param>& params) {
  op.expect_args(params.size() + 1);
  std::string source = "the launch has width ";
  if (op.kind(params.size()) == Kind::kAbsent) {
    op.declared.width = implied_width(op, params, source);
  } else {
    op.declared.width = op.size(params.size(), "the width");
    op.require_not_negative(op.declared.width, "the width");
  }

  for (size_t i = 0; i < params.size(); ++i) {
    const Param& param = params[i];
    if (param.kind == ParamKind::kStruct) {
      use_struct(op, i, param.struct_bytes);
    } else if (param.kind == ParamKind::kValue && op.kind(i) != Kind::kBuffer) {
      op.use(op.number(i, role_of(i), param.type));
    } else if (is_per_element(param)) {
      use_elements(op, i, param, source);
    } else {
      op.use(op.buffer(i, role_of(i), param.type),
             param.kind == ParamKind::kSpan ? Access::kRead : Access::kScatter);
    }
  }
}

}  // namespace

void use_struct(Declaration& op, size_t arg, uint32_t bytes) {
  const std::string role = role_of(arg);
  const auto refuse = [&](const auto&... found) {
    op.fail(RP_ERROR_TYPE, role, " is for a struct, so it must be an aggregate, but ", found...);
  };
  if (op.kind(arg) != Kind::kBuffer) refuse("it is ", name_of(op.kind(arg)));
  const Operand buffer = op.buffer(arg, role);
  if (buffer.type != Type::kU8) {
    refuse(op.name(buffer) == role ? "it" : op.name(buffer), " holds ", name_of(buffer.type));
  }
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

void Launch::declare(Declaration& op) const {
  const std::vector<Param>& params = kernel->arguments();
  op.declared.can_fault = kernel->can_fault();
  if (kernel->foreign() != nullptr) {
    use_foreign_arguments(op, *kernel);
  } else {
    use_arguments(op, params);
  }

  std::vector<Operand> targets;
  for (size_t i = 0; i < params.size(); ++i) {
    if (params[i].kind == ParamKind::kStruct) {
      op.add_targets(op.slot(op.declared.operands[i]).targets, targets);
    }
  }
  for (const Operand& target : targets) op.use_aggregate(target, target.access);
  require_no_races(op);
}

}  // namespace reprise
