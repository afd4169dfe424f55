// The order: a block of at most one tile is reduced as simd/reduce.h says. A longer block is cut
// into tiles from its start, and the array of their totals is reduced by this same rule.
#include "backends/cpu/primitives/overflow.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

constexpr int64_t kWidestElement = 8;
// Shorter blocks are quicker to reduce with wrapping, and check afterwards.
constexpr int64_t kLeastExactBlock = 64;

bool fits_one_tile(const Reduction& reduction) {
  return reduction.width * size_of(reduction.type) <= kReduceTileBytes;
}

// Of at most a tile.
bool reduce_short_blocks(const Reduction& reduction, const void* in, int64_t width, void* out) {
  const OperatorKernels& loops = kernels(reduction.type, reduction.op, reduction.ignores_nan);
  const bool is_checked = checks_overflow(reduction.type, reduction.op);
  const auto* const ints = static_cast<const int32_t*>(in);
  if (is_checked && (reduction.block == 0 || reduction.block >= kLeastExactBlock)) {
    return reduce_exactly(reduction.op, ints, width, reduction.block, static_cast<int32_t*>(out));
  }
  if (reduction.block == 0) {
    loops.reduce_tile(in, width, /*has_next=*/false, out);
    return true;
  }
  loops.reduce_blocks(in, width, reduction.block, out);
  return !is_checked || blocks_fit(reduction.op, ints, width, reduction.block);
}

// `read(begin, width, buffer)` gives the address of that part of the input, at most a tile long. It
// may put it in the buffer.
template <class Read>
[[gnu::noinline]] bool reduce_tiles(const Reduction& reduction, const Read& read, bool parallel,
                                    void* out, void* workspace) {
  const int64_t size = size_of(reduction.type);
  const int64_t tile = kReduceTileBytes / size;
  const int64_t width = reduction.width;
  const int64_t block = reduction.block == 0 ? width : std::min(reduction.block, width);
  const auto for_each = [parallel](int64_t count, const auto& visit) {
    const auto body = [&](int64_t first, int64_t last) {
      alignas(64) std::byte buffer[kReduceTileBytes];
      const Cancellation& cancellation = Cancellation::current();
      for (int64_t i = first; i < last && !cancellation.is_requested(); ++i) visit(i, buffer);
    };
    parallel ? parallel_for(count, body) : body(0, count);
  };

  std::atomic<bool> fits = true;
  if (block <= tile) {
    const int64_t blocks = tile / block;
    const int64_t step = blocks * block;
    for_each(divide_up(width, step), [&](int64_t i, void* buffer) {
      const int64_t count = std::min(step, width - i * step);
      if (!reduce_short_blocks(reduction, read(i * step, count, buffer), count,
                               advance(out, i * blocks * size))) {
        fits = false;
      }
    });
    return fits;
  }

  const Pieces tiles(width, block, tile);
  const int64_t count = tiles.count();
  if (checks_overflow(reduction.type, reduction.op)) {
    auto* const totals = static_cast<int64_t*>(workspace);
    for_each(count, [&](int64_t i, void* buffer) {
      const Range range = tiles.at(i);
      const void* const in = read(range.begin, range.width, buffer);
      totals[i] = exact_total(reduction.op, static_cast<const int32_t*>(in), range.width);
    });
    if (Cancellation::current().is_requested()) return true;
    auto* result = static_cast<int32_t*>(out);
    for (int64_t i = 0; i < count && fits; i += tiles.per_block()) {
      fits =
          join_totals(reduction.op, totals + i, std::min(tiles.per_block(), count - i), *result++);
    }
    return fits;
  }

  const OperatorKernels& loops = kernels(reduction.type, reduction.op, reduction.ignores_nan);
  for_each(count, [&](int64_t i, void* buffer) {
    const Range range = tiles.at(i);
    const void* const in = read(range.begin, range.width, buffer);
    loops.reduce_tile(in, range.width, /*has_next=*/in != buffer && i + 1 < count,
                      advance(workspace, i * size));
  });
  return reduce({reduction.type, reduction.op, count, tiles.per_block(), reduction.ignores_nan},
                workspace, out, advance(workspace, count * size));
}

}  // namespace

int64_t reduce_workspace(int64_t width) {
  constexpr int64_t kTile = kReduceTileBytes / kWidestElement;
  if (width <= kTile) return 0;
  const int64_t totals = Pieces::bound(width, kTile);
  return totals * kWidestElement + reduce_workspace(totals);
}

bool reduce(const Reduction& reduction, const void* in, void* out, void* workspace) {
  if (fits_one_tile(reduction)) return reduce_short_blocks(reduction, in, reduction.width, out);
  const int64_t size = size_of(reduction.type);
  const auto read = [=](int64_t begin, int64_t, void*) { return advance(in, begin * size); };
  return reduce_tiles(reduction, read, worth_splitting(reduction.width * size), out, workspace);
}

bool reduce_produced(const Reduction& reduction, Producer producer, bool parallel, void* out,
                     void* workspace) {
  if (fits_one_tile(reduction)) {
    alignas(64) std::byte buffer[kReduceTileBytes];
    if (reduction.width > 0) producer(0, reduction.width, buffer);
    return reduce(reduction, buffer, out, workspace);
  }
  const auto read = [=](int64_t begin, int64_t width, void* buffer) {
    producer(begin, begin + width, buffer);
    return buffer;
  };
  return reduce_tiles(reduction, read, parallel, out, workspace);
}

}  // namespace reprise::cpu
