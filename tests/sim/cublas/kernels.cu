#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "kernels.h"

using sim::cublas::Strided;
using sim::cublas::Task;

namespace {

template <class T>
struct Element {
  using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;

  __device__ explicit Element(const Task& task)
      : task(task),
        index(blockIdx.x * blockDim.x + threadIdx.x),
        row(index % task.rows),
        column(index / task.rows % task.columns),
        batch(index / task.rows / task.columns) {}

  __device__ T* in(const Strided& matrix, int64_t i, int64_t j) const {
    return static_cast<T*>(const_cast<void*>(matrix.data)) + i * matrix.row + j * matrix.column +
           batch * matrix.batch;
  }

  __device__ Sum operand(T value) const {
    if constexpr (std::is_same_v<T, float>)
      return __uint_as_float(__float_as_uint(value) & task.mask);
    return static_cast<Sum>(value);
  }

  // Of this block's slice of the depth.
  __device__ Sum dot() const {
    const uint32_t first = uint64_t{task.depth} * blockIdx.y / gridDim.y;
    const uint32_t last = uint64_t{task.depth} * (blockIdx.y + 1) / gridDim.y;
    const T* a = in(task.a, row, first);
    const T* b = in(task.b, first, column);
    Sum sum = 0;
#pragma unroll 1
    for (uint32_t k = first; k < last; ++k, a += task.a.column, b += task.b.row) {
      sum += operand(*a) * operand(*b);
    }
    return sum;
  }

  __device__ Sum* partials() const {
    return static_cast<Sum*>(task.workspace) + index * task.partials;
  }

  __device__ void store(Sum sum) const {
    sum *= static_cast<Sum>(task.alpha);
    if (task.beta != 0)
      sum += static_cast<Sum>(task.beta) * static_cast<Sum>(*in(task.c, row, column));
    if (task.bias != nullptr) sum += static_cast<Sum>(static_cast<const T*>(task.bias)[row]);
    *in(task.d, row, column) = static_cast<T>(sum);
  }

  __device__ void whole() const { store(dot()); }
  __device__ void split() const { partials()[blockIdx.y] = dot(); }
  __device__ void accumulate() const { atomicAdd(partials(), dot()); }
  __device__ void finish() const {
    Sum sum = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < task.partials; ++i) sum += partials()[i];
    store(sum);
  }

  const Task& task;
  uint32_t index;
  uint32_t row;
  uint32_t column;
  uint32_t batch;
};

}  // namespace

#define SIM_KERNEL(step, name, T)                       \
  extern "C" __global__ void step##_##name(Task task) { \
    const Element<T> element(task);                     \
    if (element.batch < task.batches) element.step();   \
  }
#define SIM_KERNELS(name, T) \
  SIM_KERNEL(whole, name, T) \
  SIM_KERNEL(split, name, T) SIM_KERNEL(accumulate, name, T) SIM_KERNEL(finish, name, T)

SIM_KERNELS(f16, __half)
SIM_KERNELS(bf16, __nv_bfloat16)
SIM_KERNELS(f32, float)
SIM_KERNELS(f64, double)
