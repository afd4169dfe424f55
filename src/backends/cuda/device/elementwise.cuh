// The loop around a pipeline. The generated `Body` has
//   Fed element(i64 i)                                  runs one element
//   void tile(i64 first, int gap, Fed (&fed)[kTile])    runs a tile, if kHasTile
//   bool rp_is_flat                                     no buffer needs its strides, as tiles
//   assume
// where Fed is what the pipeline gives to its reduction, if it has one.
#pragma once

#include "axes.cuh"

namespace reprise::cuda {

template <class T>
RP_DEVICE void load_or_broadcast_tile(const T* data, bool broadcasts, i64 first, int gap,
                                      T (&tile)[kTile]) {
  if (!broadcasts) return load_tile(data + first, gap, tile);
#pragma unroll
  for (int j = 0; j < kTile; ++j) tile[j] = *data;
}

template <class Body>
RP_DEVICE void for_each_element(Body& body, i64 width) {
  const i64 threads = grid_threads();
  i64 tiled = 0;
  if constexpr (Body::kHasTile) {
    // Below this, tiles would leave too many threads idle.
    if (width >= kPack * threads && body.rp_is_flat) tiled = width / kWarpTile * kWarpTile;
#pragma unroll 1
    for (i64 first = i64{grid_warp()} * kWarpTile + lane() * kPack; first < tiled;
         first += threads * kTile) {
      typename Body::Fed unused[kTile];
      body.tile(first, kWarpThreads * kPack, unused);
    }
  }
#pragma unroll 1
  for (i64 i = tiled + grid_thread(); i < width; i += threads) body.element(i);
}

// A division cannot reach its thread's Fault, so it leaves a flag to the end of its stage.
__shared__ u32 division_flags[kPipelineThreads];

// Nor can a bad access reach the header. Every thread sets this, so it needs no barrier.
__shared__ i64 dummies_address;

// The word that goes with this thread's place on the GPU. A local variable would
// make every access that might be to it a generic one.
RP_DEVICE void* own_dummy() {
  u32 multiprocessor;
  u32 warp;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(multiprocessor));
  asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
  const u32 place = (multiprocessor * kMostResidentWarps + warp) * kWarpThreads + lane();
  return global<u64>(dummies_address) + place % kDummies;
}

}  // namespace reprise::cuda
