#include "backends/product.h"

namespace reprise::matmul {
namespace {

// `back` is 1 for the last axis. Before its first axis a buffer has any number of one element.
PlainAxis axis_from_end(const rp_call_arg& arg, int back) {
  if (arg.kind != RP_KIND_BUFFER || back > arg.rank) return {1, 0};
  const int64_t extent = arg.extents[arg.rank - back];
  return {extent, extent == 1 || arg.width == 0 ? 0 : arg.strides[arg.rank - back]};
}

// Hands out the axes of the destination and the bias together, from the last.
class ResultAxes {
 public:
  explicit ResultAxes(const rp_call_arg* args) : args_(args) {}

  void take(int64_t& out_stride, int64_t& bias_stride) {
    out_stride = axis_from_end(args_[kOut], ++taken_).stride;
    bias_stride = axis_from_end(args_[kBias], taken_).stride;
  }

 private:
  const rp_call_arg* args_;
  int taken_ = 0;
};

// Whether each step of `outer` goes on where a run of `extent` steps ends.
bool continues(const BatchAxis& outer, const BatchAxis& inner) {
  for (int arg = 0; arg < kArgs; ++arg) {
    if (outer.strides[arg] != inner.strides[arg] * inner.extent) return false;
  }
  return true;
}

// Takes the batch axis as more rows, if `b` is the same all along it.
bool joins_rows(const BatchAxis& axis, Product& product) {
  std::array<Matrix, kArgs> longer = product.matrices;
  const int64_t rows = product.rows();
  const BatchAxis own{
      rows, {longer[kOut].rows.stride, longer[kA].rows.stride, 0, longer[kBias].rows.stride}};
  if (rows == 1 ? axis.strides[kB] != 0 : !continues(axis, own)) return false;
  for (const int arg : {kOut, kA, kBias}) {
    longer[arg].rows = {rows * axis.extent, (rows == 1 ? axis : own).strides[arg]};
  }
  if (!longer[kOut].order() || !longer[kA].order()) return false;
  product.matrices = longer;
  return true;
}

// The axes come from the last, and are kept so.
void add_batch_axis(const BatchAxis& axis, Product& product) {
  if (axis.extent == 1 || (product.batch_rank == 0 && joins_rows(axis, product))) return;
  if (product.batch_rank > 0 && continues(axis, product.batch[product.batch_rank - 1])) {
    product.batch[product.batch_rank - 1].extent *= axis.extent;
  } else {
    product.batch[product.batch_rank++] = axis;
  }
}

void transpose(Product& product) {
  for (Matrix& matrix : product.matrices) matrix = matrix.transposed();
  std::swap(product.matrices[kA], product.matrices[kB]);
  for (int axis = 0; axis < product.batch_rank; ++axis) {
    std::swap(product.batch[axis].strides[kA], product.batch[axis].strides[kB]);
  }
}

}  // namespace

Matrix Matrix::part(Range row_range, Range column_range, Type type) const {
  const int64_t offset = row_range.first * rows.stride + column_range.first * columns.stride;
  return {data + offset * size_of(type),
          {row_range.count, rows.stride},
          {column_range.count, columns.stride}};
}

std::optional<Order> Matrix::order() const {
  const auto step_over = [](PlainAxis outer, PlainAxis inner) -> int64_t {
    if (inner.extent > 1 && inner.stride != 1) return 0;
    const int64_t least = std::max<int64_t>(inner.extent, 1);
    if (outer.extent <= 1) return least;
    return outer.stride >= least && outer.stride <= INT32_MAX ? outer.stride : 0;
  };
  if (const int64_t step = step_over(rows, columns)) return Order{false, step};
  if (const int64_t step = step_over(columns, rows)) return Order{true, step};
  return std::nullopt;
}

std::optional<Product> Product::of(const rp_call_frame& frame) {
  const rp_call_arg* const args = frame.args;
  const auto data = [&](int arg) {
    return args[arg].kind == RP_KIND_BUFFER ? static_cast<std::byte*>(args[arg].data) : nullptr;
  };
  std::optional<Product> result;
  if (args[kOut].width == 0) return result;
  Product& product = result.emplace();
  product.type = static_cast<Type>(args[kOut].type);

  auto& [out, a, b, bias] = product.matrices;
  a = {data(kA), axis_from_end(args[kA], 2), axis_from_end(args[kA], 1)};
  b = {data(kB), axis_from_end(args[kB], 2), axis_from_end(args[kB], 1)};
  if (args[kB].rank == 1) b = b.transposed();
  out = {data(kOut), {a.rows.extent, 0}, {b.columns.extent, 0}};
  bias = {data(kBias), out.rows, out.columns};
  ResultAxes axes(args);
  if (args[kB].rank > 1) axes.take(out.columns.stride, bias.columns.stride);
  if (args[kA].rank > 1) axes.take(out.rows.stride, bias.rows.stride);

  for (int back = 3; back <= std::max(args[kA].rank, args[kB].rank); ++back) {
    const PlainAxis left = axis_from_end(args[kA], back);
    const PlainAxis right = axis_from_end(args[kB], back);
    BatchAxis axis{left.extent == 1 ? right.extent : left.extent, {0, left.stride, right.stride}};
    axes.take(axis.strides[kOut], axis.strides[kBias]);
    add_batch_axis(axis, product);
  }
  const std::optional<Order> order = out.order();
  if (order && (order->is_transposed || out.rows.stride == 1)) transpose(product);
  return result;
}

int64_t Product::batch_count() const {
  int64_t count = 1;
  for (int axis = 0; axis < batch_rank; ++axis) count *= batch[axis].extent;
  return count;
}

std::array<Matrix, kArgs> Product::at(int64_t index) const {
  std::array<Matrix, kArgs> found = matrices;
  for (int axis = 0; axis < batch_rank; ++axis) {
    const int64_t position = index % batch[axis].extent;
    index /= batch[axis].extent;
    for (int arg = 0; arg < kArgs; ++arg) {
      found[arg].data += position * batch[axis].strides[arg] * size_of(type);
    }
  }
  return found;
}

}  // namespace reprise::matmul
