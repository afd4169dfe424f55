// CUB's device-wide routines. As in CUB, a call with null `temp` only sets `temp_bytes`.
#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda.h>

namespace gpu_bench {

struct CubCall {
  CUstream stream;
  int width;
  void* temp = nullptr;
  size_t temp_bytes = 0;
};

// For uint32_t and float.
template <class T>
void cub_prefix_sum(CubCall& call, CUdeviceptr in, CUdeviceptr out);
void cub_compress(CubCall& call, CUdeviceptr mask, CUdeviceptr indices, CUdeviceptr count);
// These two are for uint32_t and float keys.
template <class Key>
void cub_sort_keys(CubCall& call, CUdeviceptr keys, CUdeviceptr sorted_keys);
// Sorts on the low `bits` of the keys only.
template <class Key>
void cub_sort_pairs(CubCall& call, CUdeviceptr keys, CUdeviceptr sorted_keys, CUdeviceptr values,
                    CUdeviceptr sorted_values, int bits);

}  // namespace gpu_bench
