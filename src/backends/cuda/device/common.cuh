// A kernel's access to its frame, its run's fault and memory.
#pragma once

#include "abi.h"

#define RP_DEVICE __device__ __forceinline__
#define RP_PRIMITIVE extern "C" __global__ __launch_bounds__(reprise::cuda::kBlockThreads) void

namespace reprise::cuda {

inline constexpr u32 kAllLanes = ~0u;

RP_DEVICE int lane() { return threadIdx.x % kWarpThreads; }
RP_DEVICE int warp() { return threadIdx.x / kWarpThreads; }
RP_DEVICE u32 grid_thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
RP_DEVICE u32 grid_threads() { return gridDim.x * blockDim.x; }
RP_DEVICE u32 grid_warp() { return grid_thread() / kWarpThreads; }
RP_DEVICE u32 grid_warps() { return grid_threads() / kWarpThreads; }

// Always null. The compiler takes a pointer that it loads from here as one to global memory, while
// a cast integer gives generic loads and stores. __builtin_assume(__isGlobal(p)) is lost through
// structs, and __cvta_global_to_generic can send the 13.0 compiler into an endless loop.
__constant__ char* global_origin;

template <class T>
RP_DEVICE T* global(i64 address) {
  return reinterpret_cast<T*>(global_origin + address);
}

// For an address that a user's kernel sees. From sm_100 on, the compiler tests a pointer for null
// by testing its origin.
constexpr i64 kUserOrigin = 256;
union UserOrigin {
  i64 address;
  char* pointer;
};
__constant__ UserOrigin user_origin = {kUserOrigin};

RP_DEVICE void* user_pointer(i64 address) { return user_origin.pointer + (address - kUserOrigin); }

template <int kCount>
struct Arguments {
  RP_DEVICE Arguments(const Header& header, const Cells<kCount>& cells) {
    if (header.frame != nullptr) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) at[i] = header.frame[cells.at[i]];
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) at[i] = cells.at[i];
    }
  }

  template <class T>
  RP_DEVICE T* address(int i) const {
    return global<T>(at[i]);
  }

  i64 at[kCount];
};

// The first step that has faulted so far. A step on another branch may lower it at any time.
RP_DEVICE u32 faulted_step(const Header& header) {
  return *static_cast<volatile u64*>(header.fault) >> 32;
}

// A step stops for the faults of earlier steps only, so the one reported is that of a serial run.
// All of a block's threads call it. One of them looks, since volatile loads bypass the L1 cache and
// a whole grid's would queue for the one address.
RP_DEVICE bool block_is_halted(const Header& header) {
  return header.fault != nullptr &&
         __syncthreads_or(threadIdx.x == 0 && faulted_step(header) < header.step);
}

RP_DEVICE void raise_failure(const Header& header, u32 failure) {
  atomicMin(header.fault, fault_key(header.step, failure));
}

// Threads of one step that raise together must give the same operands.
RP_DEVICE void raise_failure(const Header& header, u32 failure, i64 a, i64 b = 0) {
  u64* const operands = header.fault + 1 + 2 * u64{header.step};
  operands[0] = a;
  operands[1] = b;
  raise_failure(header, failure);
}

template <class T>
struct alignas(lesser(sizeof(T) * kPack, sizeof(uint4))) Pack {
  T at[kPack];
};

template <class T>
RP_DEVICE bool starts_pack(const T* address) {
  return reinterpret_cast<u64>(address) % alignof(Pack<T>) == 0;
}

// Where element `j` of a tile is, from its first. The gap between its packs is a multiple of kPack.
RP_DEVICE int tile_offset(int j, int gap) { return j / kPack * gap + j % kPack; }

template <class T>
RP_DEVICE void load_tile(const T* first, int gap, T (&tile)[kTile]) {
  if (starts_pack(first)) {
    const Pack<T> packs[] = {*reinterpret_cast<const Pack<T>*>(first),
                             *reinterpret_cast<const Pack<T>*>(first + gap)};
#pragma unroll
    for (int j = 0; j < kTile; ++j) tile[j] = packs[j / kPack].at[j % kPack];
  } else {
#pragma unroll
    for (int j = 0; j < kTile; ++j) tile[j] = first[tile_offset(j, gap)];
  }
}

template <class T>
RP_DEVICE void store_tile(T* first, int gap, const T (&tile)[kTile]) {
  if (starts_pack(first)) {
    *reinterpret_cast<Pack<T>*>(first) = {{tile[0], tile[1], tile[2], tile[3]}};
    *reinterpret_cast<Pack<T>*>(first + gap) = {{tile[4], tile[5], tile[6], tile[7]}};
  } else {
#pragma unroll
    for (int j = 0; j < kTile; ++j) first[tile_offset(j, gap)] = tile[j];
  }
}

// The sum of `value` over this lane and those below it.
RP_DEVICE u32 warp_inclusive_sum(u32 value) {
#pragma unroll
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const u32 below = __shfl_up_sync(kAllLanes, value, distance);
    if (lane() >= distance) value += below;
  }
  return value;
}

}  // namespace reprise::cuda
