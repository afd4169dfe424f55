// The kernels that run before and after sort.cu.
#include "../common.cuh"
#include "layout.h"

using namespace reprise::cuda;
using namespace reprise::cuda::sort;

// A fault that halts it halts every block of the sort, so none of them sees stale progress.
RP_PRIMITIVE reset(Header header, SortCells cells, Task task) {
  const Arguments args(header, cells);
  if (block_is_halted(header) || args.at[SortCell::kWidth] <= longest_tile(task.key_bytes)) return;
  uint4* const words = args.address<uint4>(SortCell::kWorkspace);
  for (u32 i = grid_thread(); i < sizeof(Progress) / sizeof(uint4); i += grid_threads()) {
    words[i] = {};
  }
}

namespace {

// Three keys are read at once, which halves the loads that wait for each other.
template <class Key>
RP_DEVICE u32 keys_below(const Key* sorted, u32 width, u32 bucket) {
  u32 low = 0;
  for (u32 high = width; low < high;) {
    const u32 length = high - low;
    const u32 probes[] = {low + length / 4, low + length / 2, high - 1 - length / 4};
    const Key keys[] = {sorted[probes[0]], sorted[probes[1]], sorted[probes[2]]};
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      if (keys[i] < bucket) {
        low = greater(low, probes[i] + 1);
      } else {
        high = lesser(high, probes[i]);
      }
    }
  }
  return low;
}

}  // namespace

// For a mkperm of several passes.
RP_PRIMITIVE find_offsets(Header header, SortCells cells, Task task) {
  const Arguments args(header, cells);
  const i64 width = args.at[SortCell::kWidth];
  const i64 buckets = args.at[SortCell::kBuckets];
  const int passes = task.passes(buckets);
  if (block_is_halted(header) || passes == 1) return;
  const i64 keys =
      args.at[SortCell::kWorkspace] + Layout(task, width, buckets).keys_after(passes - 1);
  for (i64 bucket = grid_thread(); bucket <= buckets; bucket += grid_threads()) {
    args.address<u32>(SortCell::kOffsets)[bucket] =
        task.key_bytes == 1   ? keys_below(global<u8>(keys), width, bucket)
        : task.key_bytes == 2 ? keys_below(global<u16>(keys), width, bucket)
        : task.key_bytes == 4 ? keys_below(global<u32>(keys), width, bucket)
                              : keys_below(global<u64>(keys), width, bucket);
  }
}
