// The kernels of reduce, compiled once for each operator and element.
#include <type_traits>

#include "reduce.cuh"
#include "widen.cuh"

using namespace reprise::cuda;

namespace {

using Op = REPRISE_OPERATOR<REPRISE_ELEMENT>;
using Element = Op::Element;
using Reducing = decltype(reducing(Op(0)));
using Lane = Reducing::Lane;

// The same operator, on values that are encoded already.
struct OnLanes : Reducing {
  using Element = Lane;
  RP_DEVICE Lane encode(Lane x) const { return x; }

  // Billions of i32 can take a sum past 64 bits, and it must not wrap back into range.
  RP_DEVICE Lane combine(Lane a, Lane b) const {
    const Lane total = Reducing::combine(a, b);
    if constexpr (std::is_same_v<Reducing, ExactSum>) {
      const i64 x = a, y = b, sum = total;
      if (x == INT64_MIN || y == INT64_MIN || ((x ^ sum) & (y ^ sum)) < 0) return Lane(INT64_MIN);
    }
    return total;
  }
};

// Blocks of at most a pack, such as the rows of an N x 3 matrix. It gives the bits of
// reduce_pieces(), but a thread loads two blocks before it waits for any element.
RP_DEVICE void reduce_tiny_blocks(const Header& header, const Op& op, const Element* in, i64 width,
                                  int block, i64 out) {
  const Reducing by = reducing(op);
  const i64 threads = grid_threads();
#pragma unroll 1
  for (i64 first = grid_thread(); first * block < width; first += 2 * threads) {
    Element packs[2][kPack];
    int counts[2];
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      const i64 begin = (first + k * threads) * block;
      counts[k] = greater(i64{0}, lesser<i64>(width - begin, block));
#pragma unroll
      for (int j = 0; j < kPack; ++j) packs[k][j] = j < counts[k] ? in[begin + j] : 0;
    }
#pragma unroll
    for (int k = 0; k < 2; ++k) {
      Lane total = by.identity();
#pragma unroll
      for (int j = 0; j < kPack; ++j) {
        if (j < counts[k]) total = by.combine(total, by.encode(packs[k][j]));
      }
      if (counts[k] > 0) store_result(header, op, out, first + k * threads, total);
    }
  }
}

}  // namespace

RP_PRIMITIVE reduce(Header header, ReduceCells cells, ReduceOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  Stored<Element> in{args.address<Element>(ReduceCell::kIn)};
  if (const i64 block = args.at[ReduceCell::kBlock]; block > 0 && block <= kPack) {
    return reduce_tiny_blocks(header, Op(options.flip), in.data, args.at[ReduceCell::kWidth], block,
                              args.at[ReduceCell::kOut]);
  }
  reduce_pieces(header, Op(options.flip), in, args);
}

RP_PRIMITIVE reduce_widened(Header header, ReduceCells cells, ReduceOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  Widened<Element> in{args.at[ReduceCell::kIn], options.types};
  reduce_pieces(header, Op(options.flip), in, args);
}

// Each warp takes an equal share of a block's totals.
RP_PRIMITIVE reduce_totals(Header header, Cells<ReduceCell::kIn> cells, ReduceOptions options) {
  __shared__ Lane shares[kBlockWarps];
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const Op op(options.flip);
  const OnLanes join{reducing(op)};
  const Pieces pieces(args.at[ReduceCell::kWidth], args.at[ReduceCell::kBlock]);
  Stored<Lane> totals{args.address<Lane>(ReduceCell::kWorkspace)};
  for_each_split_block(pieces, [&](i64 block, i64 first, i64 count) {
    const i64 share = divide_up(count, kBlockWarps * kWarpTile) * kWarpTile;
    const Range range{first + warp() * share, first + lesser((warp() + 1) * share, count)};
    Lane total = reduce_range(join, totals, range, kWarpThreads);
    if (lane() == 0) shares[warp()] = total;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int other = 1; other < kBlockWarps; ++other) total = join.combine(total, shares[other]);
      store_result(header, op, args.at[ReduceCell::kOut], block, total);
    }
    __syncthreads();
  });
}
