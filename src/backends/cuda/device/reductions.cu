// The kernels of reduce and prefix reduce, compiled once for each operator and element.
#include "scan.cuh"

using namespace reprise::cuda;

namespace {

using Op = REPRISE_OPERATOR<REPRISE_ELEMENT>;
using Element = Op::Element;
using Lane = Op::Lane;
using ReduceCells = Cells<ReduceCell::kIn + 1>;

constexpr int kBlockWarps = kBlockThreads / kWarpThreads;

// Calls `visit(block, first piece, pieces)` with all threads, for the blocks of a split input.
template <class Visit>
RP_DEVICE void for_each_split_block(const Pieces& pieces, Visit visit) {
  if (!pieces.is_split()) return;
  for (i64 block = blockIdx.x; block * pieces.per_block < pieces.count; block += gridDim.x) {
    const i64 first = block * pieces.per_block;
    visit(block, first, lesser<i64>(pieces.per_block, pieces.count - first));
  }
}

}  // namespace

RP_PRIMITIVE reduce(Header header, ReduceCells cells, ReduceOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  Stored<Element> in{args.address<Element>(ReduceCell::kIn)};
  reduce_pieces(Op(options.flip), in, args);
}

// Each warp takes an equal share of a block's totals.
RP_PRIMITIVE reduce_totals(Header header, Cells<ReduceCell::kIn> cells, ReduceOptions options) {
  __shared__ Lane shares[kBlockWarps];
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const Op op(options.flip);
  const Pieces pieces(args.at[ReduceCell::kWidth], args.at[ReduceCell::kBlock]);
  Stored<Element> totals{args.address<Element>(ReduceCell::kWorkspace)};
  const int warp = threadIdx.x / kWarpThreads;
  for_each_split_block(pieces, [&](i64 block, i64 first, i64 count) {
    const i64 share = divide_up(count, kBlockWarps * kWarpTile) * kWarpTile;
    const Range range{first + warp * share, first + lesser((warp + 1) * share, count)};
    Lane total = reduce_range(op, totals, range, kWarpThreads);
    if (lane() == 0) shares[warp] = total;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int other = 1; other < kBlockWarps; ++other) total = op.combine(total, shares[other]);
      args.address<Element>(ReduceCell::kOut)[block] = op.decode(total);
    }
    __syncthreads();
  });
}

RP_PRIMITIVE scan_pieces(Header header, ReduceCells cells, ReduceOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const Op op(options.flip);
  const Pieces pieces(args.at[ReduceCell::kWidth], args.at[ReduceCell::kBlock]);
  if (!pieces.is_split()) return;
  const Bases<Lane> bases{args.at[ReduceCell::kWorkspace], pieces.count};
  for (i64 piece = grid_warp(); piece < pieces.count; piece += grid_warps()) {
    const Lane total = scan_range<false, Op, Element>(op, args.address<Element>(ReduceCell::kIn),
                                                      nullptr, pieces.range(piece), kWarpThreads,
                                                      options, op.identity(), op.identity());
    if (lane() == 0) bases.total(piece) = total;
  }
}

RP_PRIMITIVE scan_bases(Header header, ReduceCells cells, ReduceOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const Pieces pieces(args.at[ReduceCell::kWidth], args.at[ReduceCell::kBlock]);
  const Bases<Lane> bases{args.at[ReduceCell::kWorkspace], pieces.count};
  for_each_split_block(pieces, [&](i64, i64 first, i64 count) {
    scan_totals(Op(options.flip), bases, first, count, options.reverse);
  });
}

RP_PRIMITIVE scan(Header header, ReduceCells cells, ReduceOptions options) {
  const Arguments args(header, cells);
  if (block_is_halted(header)) return;
  const Op op(options.flip);
  const Pieces pieces(args.at[ReduceCell::kWidth], args.at[ReduceCell::kBlock]);
  const Bases<Lane> bases{args.at[ReduceCell::kWorkspace], pieces.count};
  pieces.for_each([&](i64 piece) {
    scan_range<true>(op, args.address<Element>(ReduceCell::kIn),
                     args.address<Element>(ReduceCell::kOut), pieces.range(piece), pieces.lanes,
                     options, pieces.is_split() ? bases.of_run(piece) : op.identity(),
                     pieces.is_split() ? bases.of_piece(piece) : op.identity());
  });
}
