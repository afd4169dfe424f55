#include "graph/ops/launch.h"

#include <algorithm>

#include "graph/ops/kernel_operands.h"
#include "graph/ops/launch_items.h"
#include "graph/ops/launch_shape.h"

namespace reprise {
namespace {

Operand new_elements(Declaration& op, const Item& item, const LaunchShape& shape) {
  if (item.rank == 0) return op.new_buffer(item.type, op.declared.width, op.declared.shape);
  Extents extents = shape.extents();
  extents.insert(extents.end(), item.rank, op.constant(item.extent));
  Operand made = op.new_buffer(item.type, extents);
  made.item_rank = item.rank;
  return made;
}

void use_elements(Declaration& op, const Kernel& kernel, size_t arg, const LaunchShape& shape) {
  const ParamKind kind = kernel.arguments()[arg].kind;
  if (kind == ParamKind::kOut && op.kind(arg) == Kind::kNew) {
    return op.use(new_elements(op, kernel.element(arg).item, shape), Access::kWrite, true);
  }
  Operand buffer = buffer_of_items(op, kernel, arg);
  const bool only_read = kind == ParamKind::kValue || kind == ParamKind::kStruct;
  shape.require_fit(buffer, only_read);
  buffer.takes_strides = ends_contiguous(op, buffer, buffer.item_rank);
  const Access written = kind == ParamKind::kOut ? Access::kWrite : Access::kReadWrite;
  op.use(buffer, only_read ? Access::kRead : written, true);
}

// A view's rows are contiguous, so that a loop along them is vectorised.
void use_whole(Declaration& op, const Kernel& kernel, size_t arg) {
  const Param& param = kernel.arguments()[arg];
  Operand buffer = buffer_of_items(op, kernel, arg);
  if (param.rank > 0) {
    const size_t rank = rank_of(buffer, op.sizes()) - buffer.item_rank;
    if (rank != param.rank) {
      op.fail(RP_ERROR_TYPE, kernel.argument_title(arg), " is a view of rank ", int{param.rank},
              " but is given a buffer of rank ", rank,
              buffer.item_rank > 0 ? ", without the axes of an element" : "");
    }
    buffer.takes_strides = ends_contiguous(op, buffer, buffer.item_rank + 1);
  }
  op.use(buffer, param.kind == ParamKind::kSpan ? Access::kRead : Access::kScatter);
}

void use_arguments(Declaration& op, const Kernel& kernel) {
  const std::vector<Param>& params = kernel.arguments();
  if (op.arg_count() < params.size()) op.expect_args(params.size() + 1);
  // The shape depends on which arguments are aggregates, and on the axes that vectors take.
  for (size_t i = 0; i < params.size(); ++i) {
    if (!params[i].has_layout() || params[i].is_span() || op.kind(i) == Kind::kNew) continue;
    if (is_per_element(op, kernel, i)) {
      buffer_of_items(op, kernel, i);
    } else {
      aggregate_for(op, i, kernel.argument_title(i));
    }
  }
  const LaunchShape shape(op, kernel);
  for (const Param& param : kernel.signature().params) {
    if (param.kind != ParamKind::kIndex || param.rank == 0 || param.rank == shape.rank()) continue;
    op.fail(RP_ERROR_ARGUMENT, "the kernel takes rp::Index", int{param.rank},
            " but the launch's shape has rank ", shape.rank());
  }
  for (size_t i = 0; i < params.size(); ++i) {
    const Param& param = params[i];
    const std::string& role = kernel.argument_title(i);
    if (param.kind == ParamKind::kValue && op.kind(i) != Kind::kBuffer) {
      op.use(op.number(i, role, param.type));
    } else if (is_per_element(op, kernel, i)) {
      use_elements(op, kernel, i, shape);
    } else if (param.kind == ParamKind::kStruct) {
      use_struct(op, i, role, param.struct_bytes);
    } else {
      use_whole(op, kernel, i);
    }
  }
}

}  // namespace

void Launch::declare(Declaration& op) const {
  op.declared.can_fault = kernel->can_fault();
  op.declared.prints = kernel->signature().prints;
  op.declared.fusion = Traits::Fusion::kElements;
  op.declared.is_unchecked =
      kernel->source().unchecked && std::ranges::any_of(kernel->arguments(), &Param::is_span);
  use_arguments(op, *kernel);
  check_structs(op, kernel);
  finish_kernel_operands(op, *kernel);
}

}  // namespace reprise
