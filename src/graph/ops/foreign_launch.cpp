#include "graph/ops/foreign_launch.h"

#include "graph/ops/kernel_operands.h"

namespace reprise {
namespace {

constexpr int64_t kDefaultBlock = 256;

// `source` is set to the start of a phrase that ends in the width.
ExprId launch_width(Declaration& op, bool takes_width, std::span<const ForeignParam> arguments,
                    std::string& source) {
  if (op.kind(arguments.size()) != Kind::kAbsent) {
    const ExprId width = op.size(arguments.size(), "the width");
    op.require_not_negative(width, "the width");
    return width;
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].has_launch_width() || op.kind(i) != Kind::kBuffer) continue;
    const Operand buffer = op.buffer(i, {});
    source = op.name(buffer) + " has width ";
    return buffer.size;
  }
  if (takes_width || std::ranges::any_of(arguments, &ForeignParam::has_launch_width)) {
    op.fail(RP_ERROR_ARGUMENT, "no argument has the launch's width, so the width must be given");
  }
  return kOne;
}

void use_argument(Declaration& op, size_t arg, const std::string& role, const ForeignParam& param,
                  ExprId width, const std::string& source) {
  using enum Access;
  constexpr Access kAccess[] = {kAddress, kRead, kReadWrite, kWrite, kRead, kScatter};
  if (param.kind == ForeignKind::kValue) return op.use(op.number(arg, role, param.type));
  if (param.kind == ForeignKind::kStruct) return use_struct(op, arg, role, 0);
  const bool is_new = param.kind == ForeignKind::kOut && op.kind(arg) == Kind::kNew;
  const Operand buffer =
      is_new ? op.new_buffer(param.type, width) : op.buffer(arg, role, param.type);
  if (param.has_launch_width()) {
    op.require(SizeOp::kRequireEq, buffer.size, width, [&] {
      return Failure(RP_ERROR_GUARD, op.name(buffer), " has width ", Blank::kFirst, " but ", source,
                     Blank::kSecond);
    });
  }
  op.use(buffer, kAccess[static_cast<int>(param.kind)]);
}

void use_geometry(Declaration& op, size_t first_arg, ExprId width) {
  const auto is_given = [&](uint32_t index) {
    return first_arg + index < op.arg_count() && op.kind(first_arg + index) != Kind::kAbsent;
  };
  const auto extent = [&](uint32_t index, const std::string& role, int64_t least, auto otherwise) {
    if (!is_given(index)) return ExprId{otherwise()};
    const ExprId size = op.size(first_arg + index, role);
    op.require(SizeOp::kRequireGe, size, op.constant(least), [&] {
      return Failure(RP_ERROR_GUARD, role, " is ", Blank::kFirst, " but must be at least ", least);
    });
    return size;
  };
  std::array<ExprId, Geometry::kCount> sizes{width};
  for (uint32_t axis = 0; axis < 3; ++axis) {
    const ExprId block = extent(Geometry::kBlock + axis, absl::StrCat("block[", axis, "]"), 1,
                                [&] { return op.constant(axis == 0 ? kDefaultBlock : 1); });
    sizes[Geometry::kBlock + axis] = block;
    sizes[Geometry::kGrid + axis] =
        extent(Geometry::kGrid + axis, absl::StrCat("grid[", axis, "]"), 0,
               [&] { return axis == 0 ? op.apply(SizeOp::kCeilDiv, width, block) : kOne; });
  }
  sizes[Geometry::kSharedBytes] =
      extent(Geometry::kSharedBytes, "shared_bytes", 0, [] { return kZero; });
  sizes[Geometry::kGridIsFree] = is_given(Geometry::kGrid) ? kZero : kOne;
  for (const ExprId size : sizes) op.use_size(size);
}

}  // namespace

void ForeignLaunch::declare(Declaration& op) const {
  const std::vector<ForeignParam>& params = kernel->source().params;
  std::vector<ForeignParam> arguments;
  std::ranges::copy_if(params, std::back_inserter(arguments), &ForeignParam::takes_argument);
  if (op.arg_count() != arguments.size() + Geometry::kArguments)
    op.expect_args(arguments.size() + 1);

  std::string source = "the launch has width ";
  const ExprId width = launch_width(op, arguments.size() != params.size(), arguments, source);
  for (const ForeignParam& param : params) {
    if (param.takes_argument() || size_of(param.type) == 8) continue;
    const int64_t most = param.type == Type::kI32 ? INT32_MAX : int64_t{UINT32_MAX};
    op.require(SizeOp::kRequireLe, width, op.constant(most), [&] {
      return Failure(RP_ERROR_OVERFLOW, source, Blank::kFirst, ", which does not fit in ",
                     name_of(param.type));
    });
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    use_argument(op, i, kernel->argument_title(i), arguments[i], width, source);
  }
  use_geometry(op, arguments.size(), width);
  // A function that is called once is one element of work, even at width 0.
  op.declared.width = std::ranges::any_of(params, &ForeignParam::splits_width) ? width : kOne;
  op.declared.is_unchecked = true;
  finish_kernel_operands(op, *kernel);
}

}  // namespace reprise
