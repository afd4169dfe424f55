// Compress in three kernels: each piece's count, the pieces' bases, and the indices.
#include "scan.cuh"

using namespace reprise::cuda;

namespace {

enum { kWidth, kMask, kIndices, kWorkspace, kCellCount };

// Positions count from the aligned address below the mask, so that any mask gets wide loads.
struct Mask {
  RP_DEVICE explicit Mask(const Arguments<kCellCount>& args)
      : begin(args.at[kMask] & (kMaskBytesPerThread - 1)),
        end(begin + args.at[kWidth]),
        aligned(global<u8>(args.at[kMask] - begin)),
        length(piece_length(end, kMaskTile)),
        pieces(divide_up(end, length)),
        bases{args.at[kWorkspace], pieces} {}

  // A bit for each byte that is not zero.
  static RP_DEVICE u32 true_bytes(u32 word) {
    const u32 tops = (((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) & 0x80808080;
    return tops * 0x00204081 >> 28;
  }

  // A bit for each of this lane's entries in the tile.
  RP_DEVICE u32 bits(i64 tile) const {
    const i64 first = tile + lane() * kMaskBytesPerThread;
    if (first >= begin && first + kMaskBytesPerThread <= end) {
      const uint4 words = *reinterpret_cast<const uint4*>(aligned + first);
      return true_bytes(words.x) | true_bytes(words.y) << 4 | true_bytes(words.z) << 8 |
             true_bytes(words.w) << 12;
    }
    u32 found = 0;
#pragma unroll 1
    for (i64 i = greater(first, begin); i < lesser(first + kMaskBytesPerThread, end); ++i) {
      found |= u32{aligned[i] != 0} << (i - first);
    }
    return found;
  }

  RP_DEVICE Range range(i64 piece) const {
    return {piece * length, lesser((piece + 1) * length, end)};
  }

  i64 begin;
  i64 end;
  const u8* aligned;
  i64 length;
  i64 pieces;
  Bases<u32> bases;
};

}  // namespace

RP_PRIMITIVE compress_pieces(Header header, Cells<kCellCount> cells) {
  const Mask mask(Arguments(header, cells));
  if (block_is_halted(header)) return;
  for (i64 piece = grid_warp(); piece < mask.pieces; piece += grid_warps()) {
    const Range range = mask.range(piece);
    u32 count = 0;
    for (i64 tile = range.begin; tile < range.end; tile += kMaskTile) {
      count += __popc(mask.bits(tile));
    }
    count = warp_inclusive_sum(count);
    if (lane() == kWarpThreads - 1) mask.bases.total(piece) = count;
  }
}

RP_PRIMITIVE compress_bases(Header header, Cells<kCellCount> cells, u32 count_cell) {
  const Mask mask(Arguments(header, cells));
  if (block_is_halted(header) || blockIdx.x != 0) return;
  const u32 count = scan_totals(Sum<u32>(0), mask.bases, 0, mask.pieces, false);
  if (threadIdx.x == kBlockThreads - 1) header.frame[count_cell] = count;
}

// A tile's indices are gathered in shared memory, so that the warp stores them side by side.
RP_PRIMITIVE compress(Header header, Cells<kCellCount> cells) {
  __shared__ u16 staging[kBlockThreads / kWarpThreads][kMaskTile];
  const Arguments args(header, cells);
  const Mask mask(args);
  if (block_is_halted(header)) return;
  u16* const staged = staging[threadIdx.x / kWarpThreads];
  for (i64 piece = grid_warp(); piece < mask.pieces; piece += grid_warps()) {
    const Range range = mask.range(piece);
    u32* out = args.address<u32>(kIndices) + mask.bases.of_run(piece) + mask.bases.of_piece(piece);
    for (i64 tile = range.begin; tile < range.end; tile += kMaskTile) {
      const u32 bits = mask.bits(tile);
      const u32 through = warp_inclusive_sum(__popc(bits));
      const u32 count = __shfl_sync(kAllLanes, through, kWarpThreads - 1);
      if (count == 0) continue;
      u32 slot = through - __popc(bits);
#pragma unroll
      for (int bit = 0; bit < kMaskBytesPerThread; ++bit) {
        if (bits >> bit & 1) staged[slot++] = lane() * kMaskBytesPerThread + bit;
      }
      __syncwarp();
      const auto first = static_cast<u32>(tile - mask.begin);
      for (u32 i = lane(); i < count; i += kWarpThreads) out[i] = first + staged[i];
      out += count;
      __syncwarp();
    }
  }
}
