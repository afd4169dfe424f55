#include "graph/views.h"

namespace reprise {
namespace {

Operand viewed_buffer(Declaration& scope, const Action& action) {
  if (scope.arg_count() == 0) scope.expect_args(1);
  Operand buffer = scope.buffer(0, "the buffer");
  if (!scope.slot(buffer).targets.empty()) {
    scope.fail(RP_ERROR_ARGUMENT, scope.name(buffer), " holds addresses, so it has no views");
  }
  if (reshapes(action, rank_of(buffer, scope.sizes()))) {
    buffer.is_reshaped = scope.slot(buffer).is_reshaped = true;
  }
  return buffer;
}

}  // namespace

bool reshapes(const Action& action, size_t rank) {
  const auto* change = std::get_if<Rearrange>(&action);
  return change != nullptr
             ? change->how == Rearrange::How::kReshape || change->how == Rearrange::How::kStride
             : std::holds_alternative<View>(action) && rank != 1;
}

void define_view(const View& view, Declaration& scope) {
  scope.expect_args(3);
  const Operand buffer = viewed_buffer(scope, view);
  const ExprId offset = scope.size(1, "the offset");
  const ExprId width = scope.size(2, "the width");
  scope.require_not_negative(offset, "the offset");
  scope.require_not_negative(width, "the width");
  const ExprId end = scope.apply(SizeOp::kAdd, offset, width);
  scope.require(SizeOp::kRequireLe, end, buffer.size, [&] {
    return Failure(RP_ERROR_GUARD, "it ends at ", Blank::kFirst, " but ", scope.name(buffer),
                   " has width ", Blank::kSecond);
  });
  const Arrangement<ExprId> from = arrangement_of(buffer, scope.sizes());
  const Axis axis{width, from.is_strided ? from.axes[0].stride : kOne};
  scope.yield(scope.arranged(
      buffer, {Arranger(scope).offset_of(from, offset), width, {axis}, from.is_strided}));
}

void define_view(const Rearrange& change, Declaration& scope) {
  const Operand buffer = viewed_buffer(scope, change);
  Extents sizes;
  for (size_t arg = 1; arg < scope.arg_count(); ++arg) {
    sizes.push_back(scope.size(arg, absl::StrCat("size ", arg - 1)));
  }
  Operand view = scope.arranged(
      buffer, Arranger(scope).apply(change, arrangement_of(buffer, scope.sizes()), sizes));
  scope.slot(buffer).has_free_views |= change.how == Rearrange::How::kStride;
  // A direct call that is given the number 1 for this step keeps its buffer contiguous.
  if (change.how == Rearrange::How::kSlice && change.axis == 0 && !buffer.is_strided() &&
      !scope.sizes().is_constant(sizes[2])) {
    view.spacing = Spacing::kEither;
  }
  scope.yield(view);
}

void define_axes(const Measure& measure, Declaration& scope) {
  scope.expect_args(1);
  const Operand buffer = scope.buffer(0, "the buffer");
  scope.slot(buffer).shows_strides |= measure.strides;
  for (const Axis& axis : axes_of(buffer, scope.sizes())) {
    scope.yield({.kind = Kind::kSize, .size = measure.strides ? axis.stride : axis.extent});
  }
}

}  // namespace reprise
