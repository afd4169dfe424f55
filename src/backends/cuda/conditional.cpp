#include "backends/cuda/conditional.h"

#include <cstring>

namespace reprise::cuda {

CUgraphConditionalHandle make_condition(const Gpu& gpu, CUgraph root) {
  CUgraphConditionalHandle handle = 0;
  RP_CUDA(cuGraphConditionalHandleCreate, &handle, root, gpu.context().get(), 0, 0);
  return handle;
}

ConditionalNode add_conditional(const Gpu& gpu, CUgraph graph, std::span<const CUgraphNode> after,
                                CUgraphConditionalHandle condition, Control control) {
  // The driver wants every unused byte to be zero.
  CUgraphNodeParams params;
  std::memset(&params, 0, sizeof(params));
  params.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  params.conditional.handle = condition;
  params.conditional.type =
      control == Control::kWhile ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF;
  params.conditional.size = control == Control::kIfElse ? 2 : 1;
  params.conditional.ctx = gpu.context().get();
  CUgraphNode node = nullptr;
  RP_CUDA(cuGraphAddNode, &node, graph, after.data(), nullptr, after.size(), &params);
  return {node, {params.conditional.phGraph_out, params.conditional.size}};
}

}  // namespace reprise::cuda
