// What the host agrees on with the kernels that begin and end a run.
#pragma once

#include "abi.h"

namespace reprise::cuda {

// On the device, steps count from 1. The fault of step 0 is one that the run inherits, and its
// failure is the number of the source.
inline constexpr u32 kInheritingStep = 0;
constexpr u32 device_step(u32 step) { return step + 1; }

// The words that a run leaves in host memory. A graph may be launched again before the host looks,
// so the first says whether the latest launch failed, and a fault stays until the host takes its
// key. The second is as the first, but the host clears it when a wait settles the error.
struct ReportWord {
  enum { kHasFailed, kIsUnsettled, kFaultKey, kFirstOperand, kSecondOperand, kExports };
};

// The words of other runs' reports that stop this one. Most runs have one at most, so its address
// is given as well as the list's, which saves a read of host memory.
struct Sources {
  i64 first;
  i64 list;
  i64 count;
};

struct ExportBatch {
  u32 first;
  u32 count;
  u32 cells[kBatch];
};

// A kernel can take 32,764 bytes of parameters, but each launch pays for all that it declares.
inline constexpr int kLoadSizes[] = {32, 128, 504, 4088};

enum GridFailure : u32 { kGridTooLarge, kGridNotInClusters, kNoGridFailure };

// What one axis of a foreign kernel's grid may be.
struct GridRule {
  constexpr i64 blocks(i64 wanted) const {
    return rounds_up ? divide_up(wanted, cluster) * cluster : wanted;
  }
  constexpr GridFailure judge(i64 wanted) const {
    if (wanted > most || blocks(wanted) > most) return kGridTooLarge;
    return static_cast<u32>(blocks(wanted)) % cluster != 0 ? kGridNotInClusters : kNoGridFailure;
  }

  u32 cell;
  u32 most;
  u32 cluster;
  bool rounds_up;
};

// Where a foreign kernel's constant is put together.
struct StagedConstant {
  i64 address;
  u32 bytes;
  u32 element_bytes;
  // The cell holds the one element, and not its address.
  bool is_number;
};

struct SteeredParameter {
  u32 cell;
  u16 offset;
  u16 bytes;
};

struct SteeredNode {
  i64 handle;
  u32 step;
  // Each axis has one for each GridFailure.
  u32 first_failure;
  GridRule grid[3];
  u32 first_parameter;
  u32 parameter_count;
};

// Addresses, and the number of nodes.
struct SteeringTable {
  i64 nodes;
  i64 parameters;
  i64 refusal;
  u32 count;
};

}  // namespace reprise::cuda
