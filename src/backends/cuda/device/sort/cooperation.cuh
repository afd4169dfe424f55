// How the blocks of one launch share out a whole sort.
//
// The work is a list of tickets: some that count digits, then one for each tile of each pass. They
// are claimed in order, by blocks that are running and will finish them. A ticket waits for earlier
// ones only, so the first unfinished ticket can always go on, however few blocks are resident.
#pragma once

#include "../common.cuh"
#include "layout.h"

namespace reprise::cuda::sort {

inline constexpr int kCounting = -1;

// A block's place in that list. One thread uses it, with a barrier on either side of next(). That
// extends its release and its acquire to the whole block's accesses.
struct Tickets {
  RP_DEVICE void start(u32 tile_count, int pass_count) {
    tiles = tile_count;
    passes = pass_count;
    counters = tiles == 1 ? 0 : lesser(tiles, gridDim.x);
    pass = kCounting;
    pass_begin = unreported = 0;
    pass_end = counters;
  }

  // Claims a ticket, and returns whether it is of another pass than the last. All the work of
  // earlier passes is then visible. `pass` is `passes` once no work is left.
  RP_DEVICE bool next(Progress* progress) {
    const u32 ticket = tiles == 1 ? pass_end : atomicAdd(&progress->claimed, 1);
    const bool moves_on = ticket >= pass_end;
    if (moves_on) {
      if (tiles > 1 && pass < passes - 1 && unreported > 0) report(&progress->finished);
      while (ticket >= pass_end && pass < passes) {
        ++pass;
        pass_begin = pass_end;
        pass_end += tiles;
      }
      if (tiles > 1 && pass < passes) await_earlier_passes(&progress->finished);
    }
    number = ticket - pass_begin;
    ++unreported;
    return moves_on;
  }

  u32 tiles;
  int passes;
  // The tickets that count. A lone tile needs none.
  u32 counters;
  int pass;
  // Of the ticket within its pass.
  u32 number;
  u32 pass_begin;
  u32 pass_end;
  // A block reports its tickets when it leaves their pass, which saves a fence for each tile.
  u32 unreported;

 private:
  RP_DEVICE void report(u32* finished) {
    __threadfence();
    atomicAdd(finished, unreported);
    unreported = 0;
  }

  RP_DEVICE void await_earlier_passes(const u32* finished) const {
    while (*static_cast<const volatile u32*>(finished) < pass_begin) __nanosleep(50);
    __threadfence();
  }
};

// One digit's entries in a pass's table, through which a tile learns how many such keys the tiles
// before it have. An entry is 0, then the tile's own count, then the sum up to that tile. Each is a
// whole message in one word, so relaxed accesses need no fence.
class DigitColumn {
 public:
  RP_DEVICE explicit DigitColumn(i64 table) : first_(table + threadIdx.x * sizeof(u32)) {}

  // For the next pass.
  RP_DEVICE void clear(u32 tile) const { *global<u32>(entry(tile)) = 0; }

  RP_DEVICE void publish_count(u32 tile, u32 count) const { store(tile, kCount + count); }
  // One too large for an entry is left out, and the few tiles that can follow look further back.
  RP_DEVICE void publish_sum(u32 tile, u32 sum) const {
    if (sum <= ~kSum) store(tile, kSum + sum);
  }

  RP_DEVICE u32 sum_before(u32 tile) const {
    u32 sum = 0;
    // The tiles from this one on are in the sum.
    int reached = tile;
    while (reached > 0) {
      u32 seen[kWindow];
#pragma unroll
      for (int i = 0; i < kWindow; ++i) seen[i] = i < reached ? load(entry(reached), i + 1) : kSum;
      bool goes_on = true;
#pragma unroll
      for (int i = 0; i < kWindow; ++i) {
        if (goes_on && seen[i] != 0) {
          sum += seen[i] - (seen[i] < kSum ? kCount : kSum);
          reached = seen[i] < kSum ? reached - 1 : 0;
        }
        goes_on = goes_on && seen[i] != 0 && seen[i] < kSum;
      }
      if (seen[0] == 0) __nanosleep(50);
    }
    return sum;
  }

 private:
  static constexpr u32 kCount = 1;
  static constexpr u32 kSum = kCount + longest_tile(1) + 1;
  static constexpr int kRowBytes = kDigits * sizeof(u32);
  // A large GPU starts about ten tiles in the time of one load, so several are read at once.
  static constexpr int kWindow = 8;

  RP_DEVICE i64 entry(u32 tile) const { return first_ + i64{tile} * kRowBytes; }
  RP_DEVICE void store(u32 tile, u32 value) const {
    asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(entry(tile)), "r"(value));
  }
  static RP_DEVICE u32 load(i64 entry, int tiles_back) {
    u32 value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
                 : "=r"(value)
                 : "l"(entry - tiles_back * kRowBytes));
    return value;
  }

  i64 first_;
};

}  // namespace reprise::cuda::sort
