// What the host must know of the radix sort behind sort, argsort and mkperm.
#pragma once

#include "../abi.h"
#include "backends/key_order.h"

namespace reprise::cuda::sort {

// A pass sorts by one byte of the keys, its digit.
inline constexpr int kDigits = 256;
inline constexpr int kMostPasses = 8;

// The cells of every kernel. The last two are mkperm's.
struct SortCell {
  enum { kWidth, kKeys, kOut, kWorkspace, kBuckets, kOffsets };
};
using SortCells = Cells<SortCell::kOffsets + 1>;

enum class Result : u8 { kKeys, kIndices, kBuckets };

struct Task {
  constexpr Task(Result result, Type type, bool descending)
      : order(KeyOrder<u64>::of(result == Result::kBuckets ? Type::kU64 : type, descending)),
        result(result),
        key_bytes(static_cast<int>(size_of(type))),
        is_signed(is_signed_integer(type)) {}

  constexpr int passes(i64 buckets) const {
    // With two at least, the output may be the input.
    if (result == Result::kKeys) return greater(key_bytes, 2);
    if (result == Result::kIndices) return key_bytes;
    return buckets <= 1 << 8 ? 1 : buckets <= 1 << 16 ? 2 : buckets <= 1 << 24 ? 3 : 4;
  }

  KeyOrder<u64> order;
  Result result;
  int key_bytes;
  bool is_signed;
};

// A tile has up to this many keys for each thread, with which two blocks fit in the 64 KiB of
// shared memory that sm_75 has. Shorter ones have a multiple of kRowsInStep.
constexpr int most_rows(int key_bytes) { return key_bytes == 8 ? 11 : 22; }
inline constexpr int kRowsInStep = 4;
inline constexpr int kShortestTile = kRowsInStep * kBlockThreads;
// Tiles grow once there are this many, which is about one for each multiprocessor of a large GPU.
inline constexpr int kShortTiles = 128;

// Up to this width one block does all the work, and nothing needs to be reset.
constexpr int longest_tile(int key_bytes) { return most_rows(key_bytes) * kBlockThreads; }

constexpr int rows_in_tile(i64 width, int key_bytes) {
  const i64 steps = width <= longest_tile(key_bytes)
                        ? divide_up(width, kShortestTile)
                        : divide_up(width, kShortestTile * kShortTiles);
  return static_cast<int>(lesser<i64>(greater<i64>(steps, 1) * kRowsInStep, most_rows(key_bytes)));
}

// How the blocks work together. It starts as zeros, and each counter has a cache line.
struct Progress {
  alignas(128) u32 claimed;
  alignas(128) u32 finished;
  // The complement of the first tile that has a bad key.
  alignas(128) u32 bad_tile;
  alignas(128) u32 histograms[kMostPasses][kDigits];
};

// Offsets into the workspace, which starts with Progress. They never fall as the arguments grow.
struct Layout {
  constexpr Layout(const Task& task, i64 width, i64 buckets) {
    const int passes = task.passes(buckets);
    const int tile = longest_tile(task.key_bytes);
    if (width > tile) {
      const i64 short_tiles = lesser<i64>(divide_up(width, kShortestTile), kShortTiles);
      table_bytes = greater(short_tiles, divide_up(width, tile)) * kDigits * i64{sizeof(u32)};
      tables = sizeof(Progress);
    }
    keys = tables + lesser(passes, 2) * table_bytes;
    key_array_bytes = whole_lines(width * task.key_bytes);
    // With several passes, mkperm finds its offsets in the sorted keys.
    const int key_arrays = task.result == Result::kKeys                    ? 1
                           : task.result == Result::kBuckets && passes > 1 ? 2
                                                                           : lesser(passes - 1, 2);
    indices = keys + key_arrays * key_array_bytes;
    const bool has_indices = task.result != Result::kKeys && passes > 1;
    bytes = indices + (has_indices ? width * i64{sizeof(u32)} : 0);
  }

  // Passes take turns with the two of each.
  constexpr i64 table_of(int pass) const { return tables + pass % 2 * table_bytes; }
  constexpr i64 keys_after(int pass) const { return keys + pass % 2 * key_array_bytes; }

  static constexpr i64 whole_lines(i64 bytes) { return divide_up(bytes, 128) * 128; }

  // A table has an entry for each tile and digit.
  i64 tables = 0;
  i64 table_bytes = 0;
  i64 keys = 0;
  i64 key_array_bytes = 0;
  i64 indices = 0;
  i64 bytes = 0;
};

}  // namespace reprise::cuda::sort
