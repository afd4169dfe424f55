// What a reduction and a scan down columns share: the operator, the memory and the threads' places.
#pragma once

#include <type_traits>

#include "narrow.cuh"
#include "operators.cuh"
#include "widen.cuh"

namespace reprise::cuda {

// A float operator, on the floats' bits.
template <class Bits, template <class> class Op>
struct OnBits {
  using Real = std::conditional_t<sizeof(Bits) == sizeof(double), double, float>;
  static RP_DEVICE Bits bits(Real x) { return std::bit_cast<Bits>(x); }
  static RP_DEVICE Real real(Bits x) { return std::bit_cast<Real>(x); }

  RP_DEVICE Bits identity() const { return bits(Op<Real>(0).identity()); }
  RP_DEVICE Bits encode(Bits x) const { return x; }
  RP_DEVICE Bits decode(Bits x) const { return bits(Op<Real>(0).decode(real(x))); }
  RP_DEVICE Bits combine(Bits a, Bits b) const {
    return bits(Op<Real>(0).combine(real(a), real(b)));
  }
};

// Calls `visit` with the operator. Choosing once for each tile costs little beside its loads, and
// lets one module serve all accumulators of a size.
template <class Bits, class Visit>
RP_DEVICE void with_operator(const ColumnOptions& options, Visit visit) {
  switch (options.op) {
    case ColumnOperator::kFloatSum: return visit(OnBits<Bits, Sum>());
    case ColumnOperator::kFloatProduct: return visit(OnBits<Bits, Product>());
    case ColumnOperator::kSum: return visit(Sum<Bits>(0));
    case ColumnOperator::kProduct: return visit(Product<Bits>(0));
    case ColumnOperator::kLeast: return visit(Least<Bits>(options.flip));
    case ColumnOperator::kLeastFloat: return visit(LeastFloat<Bits>(options.flip));
    case ColumnOperator::kLeastNumber: return visit(LeastNumber<Bits>(options.flip));
    default: return visit(Union<Bits>(options.flip));
  }
}

// The first `count` elements of a tile, which are `stride` apart.
struct Strided {
  i64 first;
  i64 stride;
  int count;
};

template <class Bits>
struct ColumnInput {
  RP_DEVICE void load(Strided at, Bits (&tile)[kTile]) const {
    if (types.from != types.to) {
      return Widened<Bits>{address, types}.strided_tile(at.first, at.stride, at.count, tile);
    }
    load_strided(global<Bits>(address) + at.first, at.stride, at.count, tile);
  }

  i64 address;
  WidenOptions types;
};

template <class Bits>
struct ColumnOutput {
  RP_DEVICE void store(const Header& header, i64 i, Bits bits) const {
    if (types.from != types.to) return store_narrowed(header, types, address, i, bits);
    global<Bits>(address)[i] = bits;
  }

  RP_DEVICE void store(const Header& header, Strided at, const Bits (&tile)[kTile]) const {
    if (types.from != types.to) {
#pragma unroll
      for (int j = 0; j < kTile; ++j) {
        if (j < at.count) store_narrowed(header, types, address, at.first + j * at.stride, tile[j]);
      }
      return;
    }
    Bits* const first = global<Bits>(address) + at.first;
#pragma unroll
    for (int j = 0; j < kTile; ++j) {
      if (j < at.count) first[j * at.stride] = tile[j];
    }
  }

  i64 address;
  NarrowOptions types;
};

// A slab is the rows of one outer index.
struct Slabs {
  i64 outer;
  i64 extent;
  i64 inner;
};

// What a thread has of its team's work.
struct Place {
  // The element in the column's first row, and the column's entry among the totals of all parts.
  i64 top;
  i64 total;
  // The part's rows, or none if the thread is idle.
  i64 begin;
  i64 end;
  bool is_idle;
};

// A team takes a strip of columns in one part of a slab, with several threads for each column that
// share its rows. Neighbouring threads take neighbouring columns, and short rows whole, so a warp's
// loads are side by side. A block holds as many teams as fit. All this depends only on the shape.
struct Teams {
  RP_DEVICE Teams(Slabs slabs, int most_depth, i64 most_parts)
      : slabs(slabs),
        across(slabs.inner <= 2 * kWarpThreads ? slabs.inner : kWarpThreads),
        strips(slabs.inner <= 2 * kWarpThreads ? 1 : divide_up(slabs.inner, kWarpThreads)) {
    while (2 * depth * across <= kBlockThreads && depth < most_depth && step() < slabs.extent) {
      depth *= 2;
    }
    in_block = kBlockThreads / (depth * across);
    part_length = slabs.extent;
    if (slabs.extent > kShortestColumnPart) {
      constexpr int kLeastSteps = 4;
      const i64 wanted =
          lesser(kBlocksForColumns / divide_up(slabs.outer * strips, in_block), most_parts);
      const i64 steps = divide_up(slabs.extent, step() * greater(wanted, i64{1}));
      part_length = lesser(step() * greater<i64>(steps, kLeastSteps), slabs.extent);
      parts = divide_up(slabs.extent, part_length);
    }
    level = threadIdx.x / across % depth;
  }

  // The rows that a team takes with one tile for each thread.
  RP_DEVICE int step() const { return depth * kTile; }

  // All of a block's threads call `visit(place)` equally often, so it may synchronise them.
  template <class Visit>
  RP_DEVICE void for_each(Visit visit) const {
    const i64 count = slabs.outer * parts * strips;
    const int own = threadIdx.x / (depth * across);
    const int offset = threadIdx.x % across;
    for (i64 first = i64{blockIdx.x} * in_block; first < count;
         first += i64{gridDim.x} * in_block) {
      const i64 team = first + own;
      const i64 part = strips == 1 ? team : team / strips;
      const i64 slab = parts == 1 ? part : part / parts;
      const i64 column = (team - part * strips) * across + offset;
      const bool is_idle = own >= in_block || team >= count || column >= slabs.inner;
      const i64 begin = (part - slab * parts) * part_length;
      visit(Place{slab * slabs.extent * slabs.inner + column, part * slabs.inner + column, begin,
                  is_idle ? begin : lesser(begin + part_length, slabs.extent), is_idle});
    }
  }

  Slabs slabs;
  // A team has `depth` levels of `across` threads.
  int across;
  i64 strips;
  int depth = 1;
  int in_block;
  i64 part_length;
  i64 parts = 1;
  // This thread's.
  int level;
};

}  // namespace reprise::cuda
