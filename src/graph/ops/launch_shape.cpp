#include "graph/ops/launch_shape.h"

#include "graph/ops/launch_items.h"

namespace reprise {
namespace {

// The two extents are there also where the shapes can only be shown as expressions.
void add_disagreement(bool as_shape, Failure& failure) {
  if (as_shape) failure.add(", and ", Blank::kFirst, " does not match ", Blank::kSecond);
}

}  // namespace

LaunchShape::LaunchShape(Declaration& op, const Kernel& kernel) : op_(op) {
  const std::vector<Param>& params = kernel.arguments();
  const bool is_implied =
      op.arg_count() == params.size() + 1 && op.kind(params.size()) == Kind::kAbsent;
  is_implied ? take_implied(kernel) : take_given(params.size());
  declare();
}

void LaunchShape::take_given(size_t first_arg) {
  const char* role = op_.arg_count() == first_arg + 1 ? "the width" : "an extent";
  for (size_t arg = first_arg; arg < op_.arg_count(); ++arg) {
    op_.require_not_negative(extents_.emplace_back(op_.size(arg, role)), role);
  }
}

// A written buffer cannot broadcast, so the first one settles the shape. Otherwise the buffers that
// are read do.
void LaunchShape::take_implied(const Kernel& kernel) {
  const std::vector<Param>& params = kernel.arguments();
  const auto buffer = [&](size_t arg) {
    Operand found = op_.argument(arg);
    found.item_rank = kernel.element(arg).item.rank;
    return found;
  };
  for (size_t i = 0; i < params.size(); ++i) {
    const bool written = params[i].kind == ParamKind::kInOut || params[i].kind == ParamKind::kOut;
    if (written && op_.kind(i) == Kind::kBuffer) return broadcast_with(buffer(i));
  }
  for (size_t i = 0; i < params.size(); ++i) {
    if (is_per_element(op_, kernel, i) && op_.kind(i) == Kind::kBuffer) broadcast_with(buffer(i));
  }
  if (sources_.empty()) {
    op_.fail(RP_ERROR_ARGUMENT,
             "no argument is a per-element buffer, so the width must be given, or a shape");
  }
}

void LaunchShape::broadcast_with(const Operand& buffer) {
  const Extents own = outer_extents(buffer, op_.sizes());
  Extents both = own;
  if (!sources_.empty()) {
    both.resize(std::max(own.size(), rank()));
    for (size_t back = 1; back <= both.size(); ++back) {
      both[both.size() - back] = op_.apply({SizeOp::kBroadcast}, extent_from_end(extents_, back),
                                           extent_from_end(own, back), [&] {
                                             const bool as_shape = rank() != 1 || own.size() != 1;
                                             Failure failure(RP_ERROR_GUARD);
                                             describe_own(as_shape, Blank::kFirst, failure);
                                             failure.add(" but ");
                                             describe(buffer, as_shape, Blank::kSecond, failure);
                                             add_disagreement(as_shape, failure);
                                             return failure;
                                           });
    }
    if (both == extents_) return;
  }
  if (both == own) sources_.clear();
  sources_.push_back(buffer);
  extents_ = std::move(both);
}

void LaunchShape::declare() {
  if (rank() == 1) {
    op_.declared.width = extents_[0];
    return;
  }
  std::optional<ExprId> width;
  if (sources_.size() == 1 && sources_[0].item_rank == 0 &&
      extents_of(sources_[0], op_.sizes()) == extents_) {
    width = sources_[0].size;
  }
  const Operand shape = op_.arranged({}, Arranger(op_).contiguous(extents_, width));
  op_.declared.width = shape.size;
  op_.declared.shape = shape.axes;
}

void LaunchShape::require_fit(const Operand& buffer, bool may_broadcast) const {
  const Extents own = outer_extents(buffer, op_.sizes());
  for (size_t back = 1; back <= std::max(own.size(), rank()); ++back) {
    op_.require(may_broadcast ? SizeOp::kRequireFits : SizeOp::kRequireEq,
                extent_from_end(own, back), extent_from_end(extents_, back), [&] {
                  const bool as_shape = rank() != 1 || own.size() != 1;
                  Failure failure(RP_ERROR_GUARD);
                  describe(buffer, as_shape, Blank::kFirst, failure);
                  failure.add(" but ");
                  describe_own(as_shape, Blank::kSecond, failure);
                  add_disagreement(as_shape, failure);
                  return failure;
                });
  }
}

std::string LaunchShape::title_of(const Operand& buffer) const {
  constexpr const char* kAs[] = {"", ", as vectors,", ", as matrices,"};
  return op_.name(buffer) + kAs[buffer.item_rank];
}

void LaunchShape::describe(const Operand& buffer, bool as_shape, Blank blank,
                           Failure& failure) const {
  if (!as_shape) return failure.add(title_of(buffer), " has width ", blank);
  failure.add(title_of(buffer), " has shape ");
  op_.sizes().show_shape(outer_extents(buffer, op_.sizes()), failure);
}

void LaunchShape::describe_own(bool as_shape, Blank blank, Failure& failure) const {
  if (sources_.empty()) failure.add("the launch");
  for (size_t i = 0; i < sources_.size(); ++i)
    failure.add(i > 0 ? " and " : "", title_of(sources_[i]));
  failure.add(sources_.size() > 1 ? " broadcast to " : " has ", as_shape ? "shape " : "width ");
  as_shape ? op_.sizes().show_shape(extents_, failure) : failure.add(blank);
}

}  // namespace reprise
