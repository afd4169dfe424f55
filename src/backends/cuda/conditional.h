// Makes conditional graph nodes. Both need a Scope.
#pragma once

#include <span>

#include "backends/cuda/gpu.h"

namespace reprise::cuda {

// For one node of `root`, or of a body under it. A kernel must set it before that node runs.
CUgraphConditionalHandle make_condition(const Gpu& gpu, CUgraph root);

enum class Control : uint8_t { kIf, kIfElse, kWhile };

struct ConditionalNode {
  CUgraphNode node;
  // That for when the condition holds, and then any other.
  std::span<const CUgraph> bodies;
};

ConditionalNode add_conditional(const Gpu& gpu, CUgraph graph, std::span<const CUgraphNode> after,
                                CUgraphConditionalHandle condition, Control control);

}  // namespace reprise::cuda
