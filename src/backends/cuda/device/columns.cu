// Reductions and scans along an axis that is not the last, compiled once for each accumulator size.
//
// The order of a reduction: the thread at level k of a team takes rows k, k + depth and so on, one
// after another, and the lower half of the levels is then joined to the upper until one is left.
// The totals of a column's parts are reduced in the same way. An inclusive result of a scan is
//
//   earlier parts + (earlier steps + (earlier levels + the thread's own rows so far))
//
// Each term is a serial sum of totals, and a total is the last value of the term to its right. So a
// sum of non-negative floats never decreases, and an exclusive scan is the inclusive one moved on.
#include "columns.cuh"

using namespace reprise::cuda;

namespace {

using Bits = REPRISE_ELEMENT;

// A scan's threads and parts each follow all earlier ones serially, so there are not many.
constexpr int kDeepestScan = 32;
constexpr i64 kMostScanParts = 512;

// The rows that are left, as far as a tile holds them.
RP_DEVICE int tile_count(i64 left) { return greater(i64{0}, lesser<i64>(left, kTile)); }

RP_DEVICE Bits identity_for(const ColumnOptions& options) {
  Bits identity;
  with_operator<Bits>(options, [&](auto op) { identity = op.identity(); });
  return identity;
}

template <class Args>
RP_DEVICE Slabs slabs_of(const Args& args) {
  return {args.at[ColumnCell::kOuter], args.at[ColumnCell::kExtent], args.at[ColumnCell::kInner]};
}

// A few long rows would not fill a tile down a column, so each thread takes one along the rows.
RP_DEVICE void reduce_few_rows(const Header& header, const ColumnOptions& options, Slabs slabs,
                               ColumnInput<Bits> in, ColumnOutput<Bits> out) {
  const Bits identity = identity_for(options);
  const int extent = slabs.extent;
  const i64 strips = divide_up(slabs.inner, kWarpTile);
  for (i64 strip = grid_warp(); strip < slabs.outer * strips; strip += grid_warps()) {
    const i64 slab = strip / strips;
    const i64 column = (strip - slab * strips) * kWarpTile + lane();
    const int count = tile_count(divide_up(slabs.inner - column, kWarpThreads));
    Bits totals[kTile];
#pragma unroll
    for (Bits& total : totals) total = identity;
#pragma unroll 1
    for (int row = 0; row < extent; ++row) {
      Bits tile[kTile];
      in.load({(slab * extent + row) * slabs.inner + column, kWarpThreads, count}, tile);
      with_operator<Bits>(options, [&](auto op) {
#pragma unroll
        for (int j = 0; j < kTile; ++j) totals[j] = op.combine(totals[j], op.encode(tile[j]));
      });
    }
    with_operator<Bits>(options, [&](auto op) {
#pragma unroll
      for (Bits& total : totals) total = op.decode(total);
    });
    out.store(header, {slab * slabs.inner + column, kWarpThreads, count}, totals);
  }
}

RP_DEVICE void reduce_parts(const Header& header, const ColumnOptions& options, const Teams& teams,
                            ColumnInput<Bits> in, ColumnOutput<Bits> out) {
  __shared__ Bits shared[kBlockThreads];
  const Bits identity = identity_for(options);
  const int shift = __ffs(teams.depth) - 1;
  const i64 inner = teams.slabs.inner;
  teams.for_each([&](const Place& place) {
    Bits total = identity;
#pragma unroll 1
    for (i64 row = place.begin + teams.level; row < place.end; row += teams.step()) {
      const int count = tile_count((place.end - row + teams.depth - 1) >> shift);
      Bits tile[kTile];
      in.load({place.top + row * inner, inner << shift, count}, tile);
      with_operator<Bits>(options, [&](auto op) {
#pragma unroll
        for (int j = 0; j < kTile; ++j) {
          if (j < count) total = op.combine(total, op.encode(tile[j]));
        }
      });
    }
#pragma unroll 1
    for (int half = teams.depth / 2; half > 0; half /= 2) {
      shared[threadIdx.x] = total;
      __syncthreads();
      if (!place.is_idle && teams.level < half) {
        const Bits other = shared[threadIdx.x + half * teams.across];
        with_operator<Bits>(options, [&](auto op) { total = op.combine(total, other); });
      }
      __syncthreads();
    }
    with_operator<Bits>(options, [&](auto op) { total = op.decode(total); });
    if (!place.is_idle && teams.level == 0) out.store(header, place.total, total);
  });
}

// Turns a tile into its own scan, still encoded, and returns its total.
RP_DEVICE Bits scan_tile(const ColumnOptions& options, int count, Bits (&tile)[kTile]) {
  Bits total;
  with_operator<Bits>(options, [&](auto op) {
    total = op.identity();
#pragma unroll
    for (int j = 0; j < kTile; ++j) {
      const Bits before = total;
      if (j < count) total = op.combine(total, op.encode(tile[j]));
      tile[j] = options.exclusive ? before : total;
    }
  });
  return total;
}

RP_DEVICE void reduce(const Header& header, const ColumnCells& cells,
                      const ColumnOptions& options) {
  const Arguments args(header, cells);
  Slabs slabs = slabs_of(args);
  if (block_is_halted(header) || slabs.outer == 0 || slabs.inner == 0) return;
  ColumnInput<Bits> in{args.at[ColumnCell::kIn], options.input};
  ColumnOutput<Bits> out{args.at[ColumnCell::kOut], options.output};
  const i64 workspace = args.at[ColumnCell::kWorkspace];
  Teams teams(slabs, kBlockThreads, kBlocksForColumns);
  if (options.is_second) {
    if (teams.parts == 1) return;
    slabs.extent = teams.parts;
    teams = Teams(slabs, kBlockThreads, 1);
    in = {workspace};
  } else if (teams.parts > 1) {
    out = {workspace};
  }
  if (slabs.extent < kTile && slabs.inner >= kWarpTile) {
    reduce_few_rows(header, options, slabs, in, out);
  } else {
    reduce_parts(header, options, teams, in, out);
  }
}

}  // namespace

// As many blocks on a multiprocessor as leave the kernel its registers. Their loads are what keeps
// memory busy.
#define RP_COLUMNS(blocks) \
  extern "C" __global__ __launch_bounds__(kBlockThreads, sizeof(Bits) == 4 ? (blocks) : 2) void

// Without the conversions it needs far fewer registers.
RP_COLUMNS(4) reduce_columns(Header header, ColumnCells cells, ColumnOptions options) {
  reduce(header, cells, {.flip = options.flip, .op = options.op, .is_second = options.is_second});
}

RP_COLUMNS(2) reduce_converted_columns(Header header, ColumnCells cells, ColumnOptions options) {
  reduce(header, cells, options);
}

// The first launch gives only the parts' totals, still encoded, and the second the results.
RP_COLUMNS(3) scan_columns(Header header, ColumnCells cells, ColumnOptions options) {
  __shared__ Bits shared[kBlockThreads];
  const Arguments args(header, cells);
  const Slabs slabs = slabs_of(args);
  if (block_is_halted(header) || slabs.outer == 0 || slabs.inner == 0) return;
  const Teams teams(slabs, kDeepestScan, kMostScanParts);
  if (!options.is_second && teams.parts == 1) return;
  const ColumnInput<Bits> in{args.at[ColumnCell::kIn], options.input};
  const ColumnOutput<Bits> out{args.at[ColumnCell::kOut], options.output};
  Bits* const of_parts = args.address<Bits>(ColumnCell::kWorkspace);
  const Bits identity = identity_for(options);
  const i64 stride = options.reverse ? -slabs.inner : slabs.inner;
  const i64 start = options.reverse ? (slabs.extent - 1) * slabs.inner : 0;
  const Bits* const levels = shared + threadIdx.x - teams.level * teams.across;

  teams.for_each([&](const Place& place) {
    const bool has_base = options.is_second && teams.parts > 1 && !place.is_idle;
    const Bits parts = has_base ? of_parts[place.total] : identity;
    Bits steps = identity;
#pragma unroll 1
    for (i64 done = 0; done < teams.part_length; done += teams.step()) {
      const i64 row = place.begin + done + teams.level * kTile;
      const Strided rows{place.top + start + row * stride, stride, tile_count(place.end - row)};
      Bits tile[kTile];
      in.load(rows, tile);
      shared[threadIdx.x] = scan_tile(options, rows.count, tile);
      __syncthreads();
      with_operator<Bits>(options, [&](auto op) {
        Bits earlier = identity;
        Bits all = identity;
#pragma unroll 1
        for (int level = 0; level < teams.depth && !place.is_idle; ++level) {
          if (level == teams.level) earlier = all;
          all = op.combine(all, levels[level * teams.across]);
        }
#pragma unroll
        for (Bits& own : tile) {
          own = op.decode(op.combine(parts, op.combine(steps, op.combine(earlier, own))));
        }
        steps = op.combine(steps, all);
      });
      __syncthreads();
      if (options.is_second) out.store(header, rows, tile);
    }
    if (!options.is_second && !place.is_idle && teams.level == 0) of_parts[place.total] = steps;
  });
}

// Runs between those two, and replaces each part's total with that of the earlier parts.
RP_PRIMITIVE scan_column_parts(Header header, ColumnCells cells, ColumnOptions options) {
  const Arguments args(header, cells);
  const Slabs slabs = slabs_of(args);
  if (block_is_halted(header) || slabs.outer == 0 || slabs.inner == 0) return;
  const i64 parts = Teams(slabs, kDeepestScan, kMostScanParts).parts;
  if (parts == 1) return;
  const ColumnInput<Bits> in{args.at[ColumnCell::kWorkspace]};
  const ColumnOutput<Bits> out{args.at[ColumnCell::kWorkspace]};
  for (i64 column = grid_thread(); column < slabs.outer * slabs.inner; column += grid_threads()) {
    const i64 top = column / slabs.inner * parts * slabs.inner + column % slabs.inner;
    Bits total = identity_for(options);
#pragma unroll 1
    for (i64 part = 0; part < parts; part += kTile) {
      const Strided some{top + part * slabs.inner, slabs.inner, tile_count(parts - part)};
      Bits tile[kTile];
      in.load(some, tile);
      with_operator<Bits>(options, [&](auto op) {
#pragma unroll
        for (Bits& own : tile) {
          const Bits before = total;
          total = op.combine(total, own);
          own = before;
        }
      });
      out.store(header, some, tile);
    }
  }
}
