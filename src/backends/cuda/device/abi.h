// What the host and the kernels agree on. The headers in this folder are C++17 and include nothing
// from outside it, because NVRTC compiles them too.
//
// Every kernel takes a Header, then its Cells, then perhaps a struct of constants. A kernel is
// correct with any number of blocks, and gives the same bits.
#pragma once

namespace reprise::cuda {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

struct Header {
  // The run's frame in device memory, or null if Cells holds values in place of cell numbers.
  i64* frame;
  // The run's lowest fault_key(), then two operands for each step. Null until a step can fault.
  u64* fault;
  // The address of the GPU's kDummies words.
  i64 dummies;
  u32 step;
  u32 first_failure;
  // That of a built-in op whose data is bad.
  u32 op_failure;
};

inline constexpr int kWarpThreads = 32;

// A word for each thread that a GPU can hold at once, whatever kernels they belong to.
inline constexpr u32 kMostMultiprocessors = 256;
inline constexpr u32 kMostResidentWarps = 64;
inline constexpr u32 kDummies = kMostMultiprocessors * kMostResidentWarps * kWarpThreads;

template <int kCount>
struct Cells {
  i64 at[kCount];
};

inline constexpr u64 kNoFaultKey = ~u64{0};
constexpr u64 fault_key(u32 step, u32 failure) { return u64{step} << 32 | failure; }

// Of every primitive's blocks.
inline constexpr int kBlockThreads = 256;
// The most in a block of a generated kernel. Few large blocks are cheap to start, and their threads
// hold enough loads in flight for a wide launch.
inline constexpr int kPipelineThreads = 512;
inline constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

// A thread loads packs of adjacent elements, and holds a tile of two packs at a time.
inline constexpr int kPack = 4;
inline constexpr int kTile = 2 * kPack;
inline constexpr int kWarpTile = kWarpThreads * kTile;

template <class T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
constexpr i64 divide_up(i64 a, i64 b) { return (a + b - 1) / b; }

// A reduction cuts its input into pieces, each for one warp or part of one. The cut depends on
// nothing but the width and the block size.
inline constexpr i64 kPiecesInWidth = 16384;
constexpr i64 piece_length(i64 width, i64 unit) {
  return unit * greater(i64{1}, divide_up(width, unit * kPiecesInWidth));
}
// The most pieces of an input up to this wide, if any of its blocks has several.
constexpr i64 split_piece_bound(i64 width) {
  return width <= kWarpTile ? 0 : 2 * lesser(divide_up(width, kWarpTile), kPiecesInWidth) + 1;
}

// Compress counts positions from the aligned address below its mask.
inline constexpr int kMaskBytesPerThread = 16;
inline constexpr int kMaskTile = kWarpThreads * kMaskBytesPerThread;

// The first cells of every kernel that reduces or scans.
struct ReduceCell {
  enum { kWidth, kBlock, kOut, kWorkspace, kIn };
};
using ReduceCells = Cells<ReduceCell::kIn + 1>;

struct CompressCell {
  enum { kWidth, kMask, kIndices, kWorkspace };
};
using CompressCells = Cells<CompressCell::kWorkspace + 1>;

// Two Types.
struct WidenOptions {
  u8 from;
  u8 to;
};

// The constants of reductions and scans. See operators.cuh for `flip`.
struct ReduceOptions {
  u64 flip;
  bool exclusive;
  bool reverse;
  WidenOptions types;
};

// Longer lists than this take several launches.
inline constexpr int kBatch = 64;

struct FieldBatch {
  struct Store {
    u32 offset;
    u8 bytes;
    // The cell holds the address of the value.
    bool is_element;
    bool is_bool;
  };
  u32 bytes_to_zero;
  u32 count;
  Store stores[kBatch];
};

}  // namespace reprise::cuda
