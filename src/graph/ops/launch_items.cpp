#include "graph/ops/launch_items.h"

namespace reprise {
namespace {

Operand buffer_of_records(Declaration& op, const Kernel& kernel, size_t arg) {
  const std::string& role = kernel.argument_title(arg);
  const Kernel::Element& element = kernel.element(arg);
  const Operand buffer = op.buffer(arg, role);
  if (!element.why_no_item.empty()) {
    op.fail(RP_ERROR_TYPE, role, " takes an aggregate and no records, as ", element.why_no_item);
  }
  if (!is_record(buffer.type)) return op.buffer(arg, role, element.item.type);
  if (buffer.type == element.item.type) return buffer;
  op.charge(limits::kRecordDepth * size_of(buffer.type));
  const std::string why = record_misfit(kernel.signature().layouts, element.layout, buffer.type);
  if (why.empty()) return buffer;
  op.fail(RP_ERROR_TYPE,
          op.name(buffer) == role ? "the records" : "the records of " + op.name(buffer),
          " do not fit the struct of ", role, ": ", why);
}

}  // namespace

bool is_per_element(const Declaration& op, const Kernel& kernel, size_t arg) {
  const ParamKind kind = kernel.arguments()[arg].kind;
  if (kind != ParamKind::kStruct) return kind <= ParamKind::kOut;
  const Operand& given = op.argument(arg);
  const Item& item = kernel.element(arg).item;
  if (item.rank == 0) return given.is_buffer() && is_record(given.type);
  return !given.is_buffer() || given.type != Type::kU8 || rank_of(given, op.sizes()) != 1 ||
         (item.type == Type::kU8 && item.rank == 1);
}

Operand buffer_of_items(Declaration& op, const Kernel& kernel, size_t arg) {
  const Item& item = kernel.element(arg).item;
  const std::string& role = kernel.argument_title(arg);
  if (item.rank == 0) {
    return kernel.arguments()[arg].has_layout() ? buffer_of_records(op, kernel, arg)
                                                : op.buffer(arg, role, item.type);
  }
  Operand buffer = op.buffer(arg, role, item.type);
  buffer.item_rank = item.rank;
  const Extents extents = extents_of(buffer, op.sizes());
  const auto wanted = [&] {
    const std::string axis = absl::StrCat(", ", item.extent);
    return absl::StrCat(role, " takes shape (...", axis, item.rank == 2 ? axis : "", ") but ",
                        op.name(buffer) == role ? "it" : op.name(buffer));
  };
  if (extents.size() < item.rank) op.fail(RP_ERROR_TYPE, wanted(), " has rank ", extents.size());
  for (size_t axis = extents.size() - item.rank; axis < extents.size(); ++axis) {
    op.require(SizeOp::kRequireEq, extents[axis], op.constant(item.extent), [&] {
      return Failure(RP_ERROR_GUARD, wanted(), " has extent ", Blank::kFirst, " along axis ", axis);
    });
  }
  return buffer;
}

Extents outer_extents(const Operand& buffer, const Sizes& sizes) {
  Extents extents = extents_of(buffer, sizes);
  extents.resize(extents.size() - buffer.item_rank);
  return extents;
}

bool ends_contiguous(Declaration& op, const Operand& buffer, size_t count) {
  if (!buffer.is_strided() || count == 0) return true;
  const Axes axes = axes_of(buffer, op.sizes());
  for (size_t k = axes.size() - 1; k > axes.size() - count; --k) {
    const ExprId length = axes[k].stride == kOne
                              ? axes[k].extent
                              : op.apply(SizeOp::kMul, axes[k].stride, axes[k].extent);
    if (axes[k - 1].stride != length) return false;
  }
  return axes.back().stride == kOne;
}

}  // namespace reprise
