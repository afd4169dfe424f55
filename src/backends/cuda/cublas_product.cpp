// The built-in matrix product on CUDA: which calls of cuBLASLt it takes.
#include "backends/cuda/cublas.h"
#include "backends/cuda/device/product_abi.h"

namespace reprise::cuda {
namespace {

// A grid has no more blocks along the axis that the library's kernels use for a batch.
constexpr int64_t kLongestBatch = 65535;
// Past this, the launches would cost more than a slow kernel does.
constexpr int64_t kMostLibraryCalls = 1024;

class CublasProduct {
 public:
  // Needs a Scope.
  CublasProduct(matmul::Form form, Gpu& gpu)
      : cublas_(gpu),
        plain_(gpu.primitive("product", "multiply_plainly")),
        tf32_((form.flags & matmul::kTf32) != 0) {}

  void run(const matmul::Product& product, const rp_call_frame& frame) const {
    using Bias = CublasCall::Bias;
    if (product.depth() > INT32_MAX) {
      fail(RP_ERROR_LIMIT, "the factors share an extent of ", product.depth(),
           " but the limit on CUDA is ", INT32_MAX);
    }
    if (suits_library(product)) {
      if (!product.has_bias() && call_library(product, Bias::kNone, frame)) return;
      if (has_bias_row(product) && call_library(product, Bias::kEpilogue, frame)) return;
      if (product.has_bias()) {
        multiply_plainly(product, 0, frame);
        if (call_library(product, Bias::kInResult, frame)) return;
      }
    }
    multiply_plainly(product, product.depth(), frame);
  }

 private:
  static bool suits_library(const matmul::Product& product) {
    return product.depth() > 0 && std::max(product.rows(), product.columns()) <= INT32_MAX &&
           std::all_of(product.matrices.begin(), product.matrices.begin() + matmul::kBias,
                       [](const matmul::Matrix& matrix) { return matrix.order().has_value(); });
  }

  static bool has_bias_row(const matmul::Product& product) {
    const matmul::Matrix& bias = product.matrices[matmul::kBias];
    return bias.rows.stride == 0 && bias.columns.stride == 1 &&
           std::all_of(
               product.batch.begin(), product.batch.begin() + product.batch_rank,
               [](const matmul::BatchAxis& axis) { return axis.strides[matmul::kBias] == 0; });
  }

  // Removes the longest axis that the library can step along, and returns it. The others may move.
  static matmul::BatchAxis take_longest_axis(matmul::Product& product) {
    matmul::BatchAxis longest{1, {}};
    for (matmul::BatchAxis& axis : std::span(product.batch).first(product.batch_rank)) {
      const auto& strides = axis.strides;
      if (axis.extent > longest.extent &&
          *std::min_element(strides.begin(), strides.begin() + matmul::kBias) >= 0) {
        std::swap(axis, longest);
      }
    }
    longest.strides[matmul::kBias] = 0;
    return longest;
  }

  // If it returns false, the destination holds anything.
  bool call_library(matmul::Product product, CublasCall::Bias bias,
                    const rp_call_frame& frame) const {
    const matmul::BatchAxis batch = take_longest_axis(product);
    const int64_t count = product.batch_count();
    if (count * ((batch.extent - 1) / kLongestBatch + 1) > kMostLibraryCalls) return false;
    for (int64_t index = 0; index < count; ++index) {
      for (int64_t first = 0; first < batch.extent; first += kLongestBatch) {
        CublasCall call{product.type, tf32_, product.at(index), batch, bias};
        call.batch.extent = std::min(kLongestBatch, batch.extent - first);
        for (int arg = 0; arg < matmul::kArgs; ++arg) {
          call.matrices[arg].data += first * batch.strides[arg] * size_of(product.type);
        }
        if (!cublas_.multiply(call, frame)) return false;
      }
    }
    return true;
  }

  // With a depth of 0 it writes just the bias.
  void multiply_plainly(const matmul::Product& product, int64_t depth,
                        const rp_call_frame& frame) const {
    static_assert(PlainProduct::kMostAxes == kMaxRank + 2);
    const auto& [out, a, b, bias] = product.matrices;
    const auto in_bytes = [&](const matmul::BatchAxis& axis) {
      PlainProduct::Axis scaled{axis.extent};
      for (int arg = 0; arg < matmul::kArgs; ++arg)
        scaled.strides[arg] = axis.strides[arg] * size_of(product.type);
      return scaled;
    };
    PlainProduct plain{
        .width = product.batch_count() * product.rows() * product.columns(),
        .axes = {in_bytes({product.columns(),
                           {out.columns.stride, 0, b.columns.stride, bias.columns.stride}}),
                 in_bytes({product.rows(), {out.rows.stride, a.rows.stride, 0, bias.rows.stride}})},
        .depth = in_bytes({depth, {0, a.columns.stride, b.rows.stride, 0}}),
        .rank = 2 + product.batch_rank,
        .type = static_cast<u32>(product.type)};
    for (int arg = 0; arg < matmul::kArgs; ++arg) {
      plain.addresses[arg] = static_cast<i64>(device_address(product.matrices[arg].data));
    }
    std::transform(product.batch.begin(), product.batch.begin() + product.batch_rank,
                   plain.axes + 2, in_bytes);
    const auto blocks =
        static_cast<unsigned>(std::min<i64>(plain_.blocks, (plain.width - 1) / plain_.threads + 1));
    void* parameters[] = {&plain};
    launch({plain_.handle, blocks, 1, 1, plain_.threads, 1, 1, 0, parameters},
           static_cast<CUstream>(frame.native_stream));
  }

  Cublas cublas_;
  Function plain_;
  bool tf32_;
};

}  // namespace

rp_call_definition matmul_definition(Gpu& gpu) {
  return matmul::definition<CublasProduct>(
      &gpu, [](void* user_data, const rp_call_frame* frame, void** state) -> rp_status {
        Gpu& own = *static_cast<Gpu*>(user_data);
        const Scope scope(own.context());
        *state = new CublasProduct(matmul::Form::of(*frame), own);
        return RP_OK;
      });
}

}  // namespace reprise::cuda
