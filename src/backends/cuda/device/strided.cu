// A copy between a strided buffer and a contiguous one.
#include "common.cuh"
#include "strided_abi.h"

using namespace reprise::cuda;

namespace {

using StridedArguments = Arguments<StridedCell::kCount>;

RP_DEVICE i64 offset_of(const StridedArguments& args, int rank, u64 index) {
  i64 offset = 0;
#pragma unroll
  for (int k = 0; k < StridedCell::kMostAxes; ++k) {
    if (k >= rank) break;
    const u64 extent = args.at[StridedCell::kAxes + 2 * k];
    const u64 outer = k == rank - 1 ? 0 : index / extent;
    offset += static_cast<i64>(index - outer * extent) * args.at[StridedCell::kAxes + 2 * k + 1];
    index = outer;
  }
  return offset;
}

template <class T>
RP_DEVICE void move(i64 to, i64 from, i64 size) {
#pragma unroll 1
  for (i64 at = 0; at < size; at += sizeof(T)) *global<T>(to + at) = *global<T>(from + at);
}

}  // namespace

RP_PRIMITIVE copy_strided(Header header, Cells<StridedCell::kCount> cells, StridedOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const i64 size = options.element_size;
#pragma unroll 1
  for (i64 i = grid_thread(); i < args.at[StridedCell::kWidth]; i += grid_threads()) {
    const i64 offset = offset_of(args, options.rank, i);
    const i64 place = options.are_both_strided != 0 ? offset : i;
    const i64 packed = args.at[StridedCell::kPacked] + place * size;
    const i64 strided = args.at[StridedCell::kStrided] + offset * size;
    const i64 to = options.scatters != 0 ? strided : packed;
    const i64 from = options.scatters != 0 ? packed : strided;
    if (size % 8 == 0) {
      move<u64>(to, from, size);
    } else if (size % 4 == 0) {
      move<u32>(to, from, size);
    } else if (size % 2 == 0) {
      move<u16>(to, from, size);
    } else {
      move<u8>(to, from, size);
    }
  }
}
