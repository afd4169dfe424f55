// A private pool of PyTorch's CUDA allocator. What an operator frees in one is reused only by later
// work in it on the same stream, and stays mapped, so that a capture of the operator stays valid.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <cuda.h>

#include "backends/shared_library.h"

namespace reprise::cuda {

// Opens it on first use, which also gives the dispatcher its CUDA kernels.
const SharedLibrary& libtorch_cuda();

class TorchPool {
 public:
  using Id = std::pair<unsigned long long, unsigned long long>;

  // The one that all who hold it share for that stream.
  static std::shared_ptr<TorchPool> of(int device, CUstream stream);

  TorchPool(int device, CUstream stream);
  TorchPool(const TorchPool&) = delete;
  ~TorchPool();

  // While one lives, what PyTorch allocates for the pool's stream comes from the pool.
  class Use {
   public:
    explicit Use(TorchPool& pool);
    Use(const Use&) = delete;
    ~Use();

   private:
    TorchPool& pool_;
  };

 private:
  const int8_t device_;
  CUstream stream_;
  const Id id_;
  // Whether PyTorch has made the pool, and counts this as a user.
  bool exists_ = false;
};

}  // namespace reprise::cuda
