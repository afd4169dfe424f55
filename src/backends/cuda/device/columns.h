// What the host must know of the kernels that narrow results, and of those that reduce or scan
// along the middle axis of (outer, extent, inner) elements.
#pragma once

#include "abi.h"

namespace reprise::cuda {

// The Types of an accumulator and a result.
struct NarrowOptions {
  u8 from;
  u8 to;
  bool checks_overflow;
};

struct ColumnCell {
  enum { kOuter, kExtent, kInner, kOut, kIn, kWorkspace };
};
using ColumnCells = Cells<ColumnCell::kWorkspace + 1>;

// Those of operators.cuh.
enum class ColumnOperator : u8 {
  kSum,
  kProduct,
  kFloatSum,
  kFloatProduct,
  kLeast,
  kLeastFloat,
  kLeastNumber,
  kUnion
};

struct ColumnOptions {
  u64 flip;
  ColumnOperator op;
  WidenOptions input;
  NarrowOptions output;
  bool exclusive;
  bool reverse;
  // Long columns are cut into parts, and a second launch starts from the parts' totals.
  bool is_second;
};

// Columns are cut only if they are longer than this, and only until this many blocks have work.
inline constexpr i64 kShortestColumnPart = 128;
inline constexpr i64 kBlocksForColumns = 1024;

// The most totals of parts for an input up to this wide.
constexpr i64 column_part_bound(i64 width) {
  return width <= kShortestColumnPart
             ? 0
             : lesser(width / (kShortestColumnPart / 2), kBlocksForColumns * kBlockThreads);
}

}  // namespace reprise::cuda
