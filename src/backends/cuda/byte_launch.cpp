#include "backends/cuda/byte_launch.h"

#include "backends/cuda/schedule.h"

namespace reprise::cuda {

ByteLaunch ByteLaunch::copy(Gpu& gpu, CUdeviceptr to, CUdeviceptr from, int64_t bytes) {
  return {
      gpu.primitive("memory", "copy"), {{bytes, static_cast<i64>(to), static_cast<i64>(from)}}, 1};
}

ByteLaunch ByteLaunch::fill(Gpu& gpu, CUdeviceptr to, int64_t value, int64_t count,
                            int64_t element_bytes) {
  return {gpu.primitive("memory", "fill"), {{count, static_cast<i64>(to), value}}, element_bytes};
}

void ByteLaunch::visit(CallVisitor visit) const {
  constexpr i64 kBytesPerBlock = i64{16} * kBlockThreads;
  Header header{};
  Cells<3> cells = cells_;
  i64 element_bytes = element_bytes_;
  void* parameters[] = {&header, &cells, &element_bytes};
  visit(make_call(function_, divide_up(cells.at[0] * element_bytes, kBytesPerBlock), parameters));
}

}  // namespace reprise::cuda
