// cuBLASLt, which is opened at run time.
#pragma once

#include "backends/cuda/gpu.h"
#include "backends/product.h"

struct cublasLtContext;

namespace reprise::cuda {

// A batch of products with one stride for each operand. All have an order, and the depth is not 0.
struct CublasCall {
  enum class Bias : uint8_t {
    kNone,
    kEpilogue,  // It is one contiguous row.
    kInResult,  // The destination holds it.
  };

  Type type;
  bool tf32;
  std::array<matmul::Matrix, matmul::kArgs> matrices;
  matmul::BatchAxis batch;
  Bias bias;
};

// Thread-safe. Its methods need a Scope.
class Cublas {
 public:
  // Loads the library, or throws. A GPU has one handle, which is never destroyed.
  explicit Cublas(const Gpu& gpu);

  // Enqueues the call, with the frame's scratch as its workspace. False, with nothing enqueued, if
  // the library has no algorithm for it.
  bool multiply(const CublasCall& call, const rp_call_frame& frame) const;

 private:
  cublasLtContext* handle_;
};

// The built-in matrix product, which uses it.
rp_call_definition matmul_definition(Gpu& gpu);

}  // namespace reprise::cuda
