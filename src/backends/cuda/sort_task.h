// The ops that are one radix sort on CUDA, in its terms.
#pragma once

#include "backends/cuda/device/sort/layout.h"
#include "graph/ops/mkperm.h"
#include "graph/ops/sort.h"

namespace reprise::cuda {

inline sort::Task sort_task(const Sort& op) {
  return {sort::Result::kKeys, op.key_type, op.descending};
}
inline sort::Task sort_task(const Argsort& op) {
  return {sort::Result::kIndices, op.key_type, op.descending};
}
inline sort::Task sort_task(const Mkperm& op) {
  return {sort::Result::kBuckets, op.key_type, false};
}

}  // namespace reprise::cuda
