// How the threads of a pipeline report their faults. It follows the kernel prelude.
#pragma once

#include "common.cuh"

namespace reprise::cuda {

using rp::detail::Fault;
using rp::detail::kLineBits;
using rp::detail::kNoSite;

// Held while a step's operands change. Only failing threads touch it.
__device__ u32 operand_lock;

// As graph/error.h has it, the second operand is the line above the extent.
inline constexpr int kExtentBits = 49;

// Leaves the lowest fault of the grid, with its operands.
RP_DEVICE void report_fault(const Header& header, const Fault& fault) {
  if (fault.site == kNoSite) return;
  const u32 failure = header.first_failure + (fault.site >> kLineBits);
  const u64 key = fault_key(header.step, failure);
  const u64 line = fault.site % (1u << kLineBits);
  volatile u64* const operands = header.fault + 1 + 2 * u64{header.step};
  // It reads in the opposite order to the writes below, so it is right without the lock too.
  const auto is_beaten = [&] {
    const u64 lowest = *static_cast<volatile u64*>(header.fault);
    if (lowest != key) return lowest < key;
    __threadfence();
    const u64 other_line = operands[1] >> kExtentBits;
    __threadfence();
    return other_line != line ? other_line < line : static_cast<i64>(operands[0]) <= fault.index;
  };
#pragma unroll 1
  while (!is_beaten()) {
    if (atomicCAS(&operand_lock, 0, 1) != 0) continue;
    __threadfence();
    if (!is_beaten()) {
      operands[0] = fault.index;
      __threadfence();
      operands[1] = line << kExtentBits | fault.extent;
      __threadfence();
      raise_failure(header, failure);
    }
    __threadfence();
    atomicExch(&operand_lock, 0);
    return;
  }
}

// rp::Ref, rp::Stack and assert cannot reach their thread's Fault, so they have one here.
struct RaisedFaults {
  u32 sites[kPipelineThreads];
  i64 indices[kPipelineThreads];
  i64 extents[kPipelineThreads];
};
__shared__ RaisedFaults raised;

RP_DEVICE void begin_raising() { raised.sites[threadIdx.x] = kNoSite; }

RP_DEVICE void raise(u32 site, i64 index, i64 extent) {
  const u32 own = threadIdx.x;
  if (site > raised.sites[own] || (site == raised.sites[own] && index >= raised.indices[own]))
    return;
  raised.sites[own] = site;
  raised.indices[own] = index;
  raised.extents[own] = extent;
}

// What is raised has the lowest codes.
RP_DEVICE void end_raising(Fault& fault) {
  const u32 own = threadIdx.x;
  if (raised.sites[own] != kNoSite)
    fault = {raised.sites[own], raised.indices[own], raised.extents[own]};
}

}  // namespace reprise::cuda
