// The single-threaded inner loops, of which each instruction set has its own table.
#pragma once

#include <atomic>
#include <cstdint>

#include "backends/key_order.h"
#include "graph/type.h"

namespace reprise::cpu {

// These two sizes are part of the float order: changing one changes results.
inline constexpr int64_t kReduceTileBytes = 16384;
inline constexpr int64_t kScanChunk = 32768;

// The most lanes in a register.
inline constexpr int64_t kColumnPadding = 16;

struct ScanMode {
  bool exclusive;
  bool reverse;
};

// A hint. Streamed results go past the caches, which saves reading the lines that they replace.
enum class Stores : bool { kCached, kStreamed };

// `count` rows of `width` elements, which start `stride` elements apart.
struct Rows {
  int64_t count;
  int64_t width;
  int64_t stride;
};

struct Scanned {
  uint64_t total;
  // Only for i32 sums: the carry or a result is so far from 0 that a step may have wrapped.
  bool may_have_wrapped;
};

// The loops of one type and operator. A carry is a partial result in a form private to them.
struct OperatorKernels {
  // Needs 0 < block, and no block longer than a tile.
  void (*reduce_blocks)(const void* in, int64_t width, int64_t block, void* out);
  // Reduces one block of at most a tile, which may be empty. `has_next` is a hint that the tile
  // after it in memory will be read next.
  void (*reduce_tile)(const void* in, int64_t width, bool has_next, void* out);
  // Needs 0 < block, and no block longer than a chunk. Returns Scanned::may_have_wrapped.
  bool (*scan_blocks)(const void* in, int64_t width, int64_t block, ScanMode mode, void* out);
  // Scans at most one chunk on top of `carry`, and returns the chunk's own total.
  Scanned (*scan_chunk)(const void* in, int64_t width, ScanMode mode, Stores stores, uint64_t carry,
                        void* out);
  // Only where the order does not matter: the same total, without the scan.
  uint64_t (*chunk_total)(const void* in, int64_t width);
  // Only where it does: turns a chunk scanned on top of the identity into one on top of `carry`.
  void (*apply_carry)(void* data, int64_t width, uint64_t carry);
  // Takes each column into its entry of `totals`, which start as the identity if `is_fresh`.
  void (*reduce_rows)(const void* in, Rows rows, bool is_fresh, void* totals);
  // Likewise, and writes the running totals to rows that are laid out as the input's. `totals`
  // is padded to a multiple of kColumnPadding entries.
  void (*scan_rows)(const void* in, Rows rows, ScanMode mode, bool is_fresh, void* totals,
                    void* out);
  uint64_t (*combine)(uint64_t earlier, uint64_t later);
  uint64_t identity;
};

struct OperatorTable {
  OperatorKernels by_operator[kOperatorCount];
  // Min and max, of floats only.
  OperatorKernels ignoring_nan[2];
};

inline constexpr int64_t kFewKeysBytes = 1024;

// The loops of a quicksort of keys of one size.
struct SortKernels {
  // Puts the keys' codes up to `pivot` in `lows` and the others in `highs`, and counts the latter.
  // Each has room for `width` keys, and may overlap `in` if it starts no later.
  int64_t (*split)(const void* in, int64_t width, const KeyOrder<uint64_t>& order, uint64_t pivot,
                   void* lows, void* highs);
  // Encodes at most `few` keys with `from`, sorts the codes, and decodes them with `to`. `out` may
  // be `in`, and has kFewKeysBytes.
  void (*sort_few)(const void* in, int64_t width, const KeyOrder<uint64_t>& from,
                   const KeyOrder<uint64_t>& to, void* out);
  // Zero if the instruction set has no such loops.
  int64_t few;
};

// In a bucket's line, a place that another bucket or thread will write.
inline constexpr uint32_t kNoIndex = UINT32_MAX;

// The indices that a bucket has gathered for one cache line of a permutation.
struct alignas(64) IndexLine {
  static constexpr int kWidth = 16;
  uint32_t indices[kWidth];
};

// As convert().
using Conversion = bool (*)(const void* in, int64_t width, void* out);

struct Kernels {
  OperatorTable by_type[kTypeCount];
  // From the first type to the second.
  Conversion conversions[kTypeCount][kTypeCount];
  // Of at most a tile.
  int64_t (*exact_sum)(const int32_t* in, int64_t width);
  // At least the largest absolute value, and less than twice that.
  int64_t (*magnitude)(const int32_t* in, int64_t width);
  int64_t (*count_true)(const uint8_t* mask, int64_t width);
  // Lists the true entries of [begin, end) and counts them. Writes within `room` >= that count.
  int64_t (*list_true)(const uint8_t* mask, int64_t begin, int64_t end, uint32_t* indices,
                       int64_t room);
  // Adds to `counts`, or returns false if a key is not below `buckets`.
  bool (*count_keys)(const uint32_t* keys, int64_t width, uint32_t buckets, uint32_t* counts);
  // Writes each index, from `first` on, at its key's cursor, which moves on. `uncached` is a hint.
  void (*scatter_keys)(const uint32_t* keys, int64_t width, uint32_t first, uint32_t buckets,
                       bool uncached, uint32_t* cursors, uint32_t* permutation);
  // Likewise, but through a line for each bucket, which starts as kNoIndex and is written past the
  // caches whenever it is full. Each bucket's last indices stay there until `flush_lines`.
  void (*scatter_lines)(const uint32_t* keys, int64_t width, uint32_t first, IndexLine* lines,
                        uint32_t* cursors, uint32_t* permutation);
  void (*flush_lines)(const IndexLine* lines, uint32_t buckets, const uint32_t* cursors,
                      uint32_t* permutation);
  SortKernels sort_32;
  SortKernels sort_64;
  // `pattern` is one element repeated, and `to` is aligned to that element.
  void (*fill)(void* to, int64_t bytes, uint64_t pattern);
};

// In ascending order of preference.
enum class Isa : uint8_t { kPortable, kAvx2, kAvx512 };

// The best one that this processor runs. It runs all those below, too.
Isa best_isa();

// Lets tests compare the paths. `isa` must not be above best_isa().
void use_isa(Isa isa);

extern std::atomic<const Kernels*> active_kernels;

inline const Kernels& kernels() { return *active_kernels.load(std::memory_order_relaxed); }

inline const OperatorKernels& kernels(Type type, Operator op, bool ignores_nan = false) {
  const OperatorTable& table = kernels().by_type[static_cast<int>(type)];
  if (ignores_nan && is_float(type)) return table.ignoring_nan[op == Operator::kMax ? 1 : 0];
  return table.by_operator[static_cast<int>(op)];
}

}  // namespace reprise::cpu
