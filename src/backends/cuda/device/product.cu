// A matrix product of any strides, with a thread to each element, for what cuBLAS cannot take.
#include "common.cuh"
#include "graph/number.h"
#include "product_abi.h"

using namespace reprise;
using namespace reprise::cuda;

namespace {

RP_DEVICE double load_real(Type type, i64 address) {
  switch (type) {
    case Type::kF16: return half_to_float(*global<u16>(address));
    case Type::kBF16: return bfloat16_to_float(*global<u16>(address));
    case Type::kF32: return *global<float>(address);
    default: return *global<double>(address);
  }
}

RP_DEVICE void store_real(Type type, i64 address, double value) {
  switch (type) {
    case Type::kF16: *global<u16>(address) = round_to_half(value); break;
    case Type::kBF16: *global<u16>(address) = round_to_bfloat16(value); break;
    case Type::kF32: *global<float>(address) = value; break;
    default: *global<double>(address) = value;
  }
}

}  // namespace

RP_PRIMITIVE multiply_plainly(PlainProduct product) {
  using P = PlainProduct;
  const auto type = static_cast<Type>(product.type);
#pragma unroll 1
  for (i64 i = grid_thread(); i < product.width; i += grid_threads()) {
    i64 at[P::kArgs];
#pragma unroll
    for (int arg = 0; arg < P::kArgs; ++arg) at[arg] = product.addresses[arg];
    u64 index = i;
#pragma unroll
    for (int k = 0; k < P::kMostAxes; ++k) {
      if (k >= product.rank) break;
      const u64 outer = index / product.axes[k].extent;
      const i64 position = index - outer * product.axes[k].extent;
#pragma unroll
      for (int arg = 0; arg < P::kArgs; ++arg) at[arg] += position * product.axes[k].strides[arg];
      index = outer;
    }
    double sum = product.addresses[P::kBias] != 0 ? load_real(type, at[P::kBias]) : 0;
#pragma unroll 1
    for (i64 k = 0; k < product.depth.extent; ++k) {
      sum = fma(load_real(type, at[P::kA]), load_real(type, at[P::kB]), sum);
      at[P::kA] += product.depth.strides[P::kA];
      at[P::kB] += product.depth.strides[P::kB];
    }
    store_real(type, at[P::kOut], sum);
  }
}
