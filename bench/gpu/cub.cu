#include <stdexcept>
#include <string>

#include <thrust/iterator/counting_iterator.h>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "cub.h"

namespace gpu_bench {
namespace {

uint32_t* words(CUdeviceptr address) { return reinterpret_cast<uint32_t*>(address); }

void check(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUB: ") + cudaGetErrorName(error));
}

}  // namespace

template <class T>
void cub_prefix_sum(CubCall& call, CUdeviceptr in, CUdeviceptr out) {
  check(cub::DeviceScan::InclusiveSum(call.temp, call.temp_bytes, reinterpret_cast<T*>(in),
                                      reinterpret_cast<T*>(out), call.width, call.stream));
}
template void cub_prefix_sum<uint32_t>(CubCall&, CUdeviceptr, CUdeviceptr);
template void cub_prefix_sum<float>(CubCall&, CUdeviceptr, CUdeviceptr);

void cub_compress(CubCall& call, CUdeviceptr mask, CUdeviceptr indices, CUdeviceptr count) {
  check(cub::DeviceSelect::Flagged(
      call.temp, call.temp_bytes, thrust::counting_iterator<uint32_t>(0),
      reinterpret_cast<bool*>(mask), words(indices), words(count), call.width, call.stream));
}

template <class Key>
void cub_sort_keys(CubCall& call, CUdeviceptr keys, CUdeviceptr sorted_keys) {
  check(cub::DeviceRadixSort::SortKeys(call.temp, call.temp_bytes, reinterpret_cast<Key*>(keys),
                                       reinterpret_cast<Key*>(sorted_keys), call.width, 0, 32,
                                       call.stream));
}
template void cub_sort_keys<uint32_t>(CubCall&, CUdeviceptr, CUdeviceptr);
template void cub_sort_keys<float>(CubCall&, CUdeviceptr, CUdeviceptr);

template <class Key>
void cub_sort_pairs(CubCall& call, CUdeviceptr keys, CUdeviceptr sorted_keys, CUdeviceptr values,
                    CUdeviceptr sorted_values, int bits) {
  check(cub::DeviceRadixSort::SortPairs(call.temp, call.temp_bytes, reinterpret_cast<Key*>(keys),
                                        reinterpret_cast<Key*>(sorted_keys), words(values),
                                        words(sorted_values), call.width, 0, bits, call.stream));
}
template void cub_sort_pairs<uint32_t>(CubCall&, CUdeviceptr, CUdeviceptr, CUdeviceptr, CUdeviceptr,
                                       int);
template void cub_sort_pairs<float>(CubCall&, CUdeviceptr, CUdeviceptr, CUdeviceptr, CUdeviceptr,
                                    int);

}  // namespace gpu_bench
