#include "graph/ops/foreign_launch.h"

#include <numeric>

#include "graph/ops/kernel_operands.h"

namespace reprise {
namespace {

constexpr int64_t kDefaultBlock = 256;

// `source` is set to the start of a phrase that ends in the width.
ExprId launch_width(Declaration& op, bool takes_width,
                    std::span<const ForeignParam* const> arguments, std::string& source) {
  if (op.kind(arguments.size()) != Kind::kAbsent) {
    const ExprId width = op.size(arguments.size(), "the width");
    op.require_not_negative(width, "the width");
    return width;
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i]->has_launch_width() || op.kind(i) != Kind::kBuffer) continue;
    const Operand buffer = op.buffer(i, {});
    source = op.name(buffer) + " has width ";
    return buffer.size;
  }
  if (takes_width || std::ranges::any_of(arguments, &ForeignParam::has_launch_width)) {
    op.fail(RP_ERROR_ARGUMENT, "no argument has the launch's width, so the width must be given");
  }
  return kOne;
}

// Declares one operand.
class ArgumentUse {
 public:
  ArgumentUse(Declaration& op, const ForeignKernel& kernel, size_t arg, size_t param)
      : op_(op),
        kernel_(kernel),
        arg_(arg),
        role_(kernel.argument_title(arg)),
        param_(kernel.source().params[param]),
        finding_(kernel.findings()[param]) {}

  void declare(ExprId width, const std::string& source) {
    if (param_.kind == ForeignKind::kValue) return op_.use(op_.number(arg_, role_, param_.type));
    if (param_.is_constant()) return use_constant();
    if (op_.kind(arg_) == Kind::kAbsent) return use_null();
    if (param_.kind == ForeignKind::kStruct) {
      use_struct(op_, arg_, role_, 0);
    } else {
      use_buffer(width, source);
    }
    require_alignment(op_.declared.operands.back());
  }

 private:
  static bool is_packed(const Operand& buffer) {
    return buffer.is_strided() && !buffer.takes_strides;
  }

  Access access() const {
    switch (kernel_.arguments()[arg_].kind) {
      case ParamKind::kInOut: return Access::kReadWrite;
      case ParamKind::kOut: return Access::kWrite;
      case ParamKind::kMutableSpan: return Access::kScatter;
      default: return Access::kRead;
    }
  }

  void use_null() {
    if (finding_.needs_address != 0 && !param_.is_optional) {
      op_.fail(RP_ERROR_ARGUMENT, role_, " is null, but the code uses it and never tests it; ",
               "declare it as optional if something else keeps the code from it");
    }
    op_.use_size(kZero);
  }

  void use_constant() {
    if (op_.kind(arg_) == Kind::kAbsent) op_.fail(RP_ERROR_ARGUMENT, role_, " is not set");
    const int64_t most = finding_.bytes / size_of(param_.type);
    if (op_.kind(arg_) != Kind::kBuffer && most == 1 && !is_record(param_.type)) {
      return op_.use(op_.number(arg_, role_, param_.type));
    }
    const Operand buffer = op_.buffer(arg_, role_, param_.type);
    const auto misfit = [&] {
      return Failure(RP_ERROR_GUARD, role_, " is given ", Blank::kFirst,
                     " elements but takes from 1 to ", most);
    };
    op_.require(SizeOp::kRequireGe, buffer.size, kOne, misfit);
    op_.require(SizeOp::kRequireLe, buffer.size, op_.constant(most), misfit);
    op_.use_aggregate(buffer, Access::kRead);
  }

  void use_buffer(ExprId width, const std::string& source) {
    const bool is_output = param_.kind == ForeignKind::kOut;
    Operand buffer = is_output && op_.kind(arg_) == Kind::kNew
                         ? op_.new_buffer(param_.type, width)
                         : op_.buffer(arg_, role_, param_.type);
    if (param_.has_launch_width()) {
      op_.require(SizeOp::kRequireEq, buffer.size, width, [&] {
        return Failure(RP_ERROR_GUARD, op_.name(buffer), " has width ", Blank::kFirst, " but ",
                       source, Blank::kSecond);
      });
    }
    buffer.takes_strides = param_.is_strided;
    // The code is told strides that a packed copy of an input would not have.
    op_.slot(buffer).shows_strides |= param_.is_strided;
    // Zeroing an output would spoil the others, and a copy shares nothing.
    buffer.may_overlap = kernel_.source().may_overlap && !is_output && !is_packed(buffer);
    op_.use(buffer, access());
  }

  // A replay checks the address of an input. Other code may serve one that fails, so these count as
  // assumptions.
  void require_alignment(const Operand& buffer) {
    const int64_t bytes = param_.alignment != 0 ? param_.alignment : finding_.alignment;
    if (std::cmp_less_equal(bytes, alignment_of(buffer.type)) || is_packed(buffer)) return;
    uint8_t& needed = op_.slot(buffer).alignment;
    needed = std::max(needed, static_cast<uint8_t>(bytes));
    if (buffer.offset == kZero) return;
    const int64_t step = bytes / std::gcd(bytes, size_of(buffer.type));
    const ExprId excess = op_.apply(SizeOp::kRem, buffer.offset, op_.constant(step));
    op_.require(SizeOp::kRequireEq, op_.apply(SizeOp::kMin, excess, buffer.size), kZero, [&] {
      return Failure(RP_ERROR_GUARD, role_, " must be aligned to ", bytes, " bytes, so ",
                     op_.name(buffer), " must start at a multiple of ", step, " elements")
          .because(RP_CAUSE_ASSUMPTION);
    });
  }

  Declaration& op_;
  const ForeignKernel& kernel_;
  const size_t arg_;
  const std::string& role_;
  const ForeignParam& param_;
  const Finding& finding_;
};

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
  std::vector<const ForeignParam*> arguments;
  for (const ForeignParam& param : params) {
    if (param.takes_argument()) arguments.push_back(&param);
  }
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
    ArgumentUse(op, *kernel, i, arguments[i] - params.data()).declare(width, source);
  }
  use_geometry(op, arguments.size(), width);
  // A function that is called once is one element of work, even at width 0.
  op.declared.width = std::ranges::any_of(params, &ForeignParam::splits_width) ? width : kOne;
  op.declared.is_unchecked = true;
  op.declared.sets_constants = kernel->source().has_constants();
  finish_kernel_operands(op, *kernel);
}

}  // namespace reprise
