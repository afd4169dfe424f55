// Entry points that build graphs.
#include <algorithm>
#include <bit>
#include <span>

#include "driver/capture.h"
#include "driver/conditional.h"
#include "driver/driver.h"
#include "driver/graph.h"
#include "driver/operation.h"

using namespace reprise::sim;

namespace {

void add(CUgraphNode* result, CUgraph handle, const CUgraphNode* dependencies, size_t count,
         OperationPtr operation) {
  CUgraphNode& node = deref(result);
  Graph& graph = *driver().graphs.at(handle);
  node =
      graph.handles[add_node(graph, std::move(operation), indices_in(graph, dependencies, count))];
}

OperationPtr kernel_node(CUgraph graph, const CUDA_KERNEL_NODE_PARAMS& parameters) {
  check_body_context(*driver().graphs.at(graph), handle_of(current_context()));
  return make_launch(parameters, current_context());
}

OperationPtr copy_node(CUgraph graph, const CUDA_MEMCPY3D& parameters, CUcontext context) {
  check_body_context(*driver().graphs.at(graph), context);
  return make_copy(parameters);
}

OperationPtr fill_node(CUgraph graph, const CUDA_MEMSET_NODE_PARAMS& parameters,
                       CUcontext context) {
  check_body_context(*driver().graphs.at(graph), context);
  return make_fill(parameters);
}

// `used` is the size of the member of the union that the type selects.
void require_unused_zero(const CUgraphNodeParams& parameters, size_t used) {
  const auto is_zero = [](std::span<const std::byte> bytes) {
    return std::ranges::count(bytes, std::byte{}) == std::ssize(bytes);
  };
  require(is_zero(std::as_bytes(std::span(parameters.reserved0))) &&
              is_zero(std::as_bytes(std::span(&parameters, 1))
                          .subspan(offsetof(CUgraphNodeParams, reserved1) + used)),
          "the unused bytes of the node's parameters must be zero");
}

// Of any type but conditional.
OperationPtr plain_node(CUgraph graph, const CUgraphNodeParams& p) {
  switch (p.type) {
    case CU_GRAPH_NODE_TYPE_EMPTY: require_unused_zero(p, 0); return std::make_shared<Operation>();
    case CU_GRAPH_NODE_TYPE_KERNEL: {
      require_unused_zero(p, sizeof p.kernel);
      // The two versions of the structure have the same fields.
      return kernel_node(graph, std::bit_cast<CUDA_KERNEL_NODE_PARAMS>(p.kernel));
    }
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      require_unused_zero(p, sizeof p.memcpy);
      require(p.memcpy.flags == 0 && p.memcpy.reserved == 0, "flags and reserved must be 0");
      return copy_node(graph, p.memcpy.copyParams, p.memcpy.copyCtx);
    case CU_GRAPH_NODE_TYPE_MEMSET: {
      require_unused_zero(p, sizeof p.memset);
      const auto& [to, pitch, value, element_size, width, height, context] = p.memset;
      return fill_node(graph, {to, pitch, value, element_size, width, height}, context);
    }
    case CU_GRAPH_NODE_TYPE_GRAPH:
      require(!is_conditional(*driver().graphs.at(p.graph.graph)),
              "a graph with conditional nodes cannot be a child");
      break;
    default: require(!driver().graphs.at(graph)->parent, "a body may not have a node of this type");
  }
  violate(CUDA_ERROR_NOT_SUPPORTED, "the type of node is not simulated");
}

// Fills a caller's array, if there is one, and sets the count as the query functions do.
void list_nodes(const std::vector<CUgraphNode>& nodes, CUgraphNode* array, size_t capacity,
                size_t& count) {
  count = array ? std::min(capacity, nodes.size()) : nodes.size();
  if (array) std::fill(std::copy_n(nodes.begin(), count, array), array + capacity, nullptr);
}

}  // namespace

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return call(__func__, Needs::kContext, [&] {
    require(flags == 0, "flags must be 0");
    deref(graph) = driver().graphs.add(std::make_shared<Graph>(Graph{&current_context()}));
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    const Graph& graph = *driver().graphs.at(handle);
    require(!graph.parent, "a body belongs to its conditional node");
    for (const Graph* part : graphs_in(graph)) forbid_capture(*part);
    destroy_graph(handle);
  });
}

CUresult cuGraphClone(CUgraph* result, CUgraph handle) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    CUgraph& clone_handle = deref(result);
    const Graph& original = *driver().graphs.at(handle);
    require(!is_conditional(original), "a graph with conditional nodes cannot be cloned");
    if (original.parent) violate(CUDA_ERROR_NOT_SUPPORTED, "nothing defines a clone of a body");
    if (!original.device_handles.empty()) {
      violate(CUDA_ERROR_NOT_SUPPORTED, "nothing defines a clone of a device-updatable node");
    }
    const auto clone = std::make_shared<Graph>(Graph{.context = original.context,
                                                     .cloned_from = original.handles,
                                                     .user_objects = original.user_objects});
    for (size_t i = 0; i < original.operations.size(); ++i) {
      add_node(*clone, original.operations[i], original.dependencies[i]);
    }
    clone_handle = driver().graphs.add(clone);
  });
}

CUresult cuGraphNodeFindInClone(CUgraphNode* node, CUgraphNode original, CUgraph handle) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    const Graph& clone = *driver().graphs.at(handle);
    const uint32_t index = driver().nodes.at(original)->index;
    require(index < clone.cloned_from.size() && clone.cloned_from[index] == original,
            "the graph has no clone of the node");
    deref(node) = clone.handles[index];
  });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return call(__func__, Needs::kContext, {graph}, [&] {
    add(node, graph, dependencies, count, kernel_node(graph, deref(parameters)));
  });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                             size_t count) {
  return call(__func__, Needs::kContext, {graph},
              [&] { add(node, graph, dependencies, count, std::make_shared<Operation>()); });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_MEMCPY3D* parameters, CUcontext context) {
  return call(__func__, Needs::kContext, {graph}, [&] {
    add(node, graph, dependencies, count, copy_node(graph, deref(parameters), context));
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_MEMSET_NODE_PARAMS* parameters,
                              CUcontext context) {
  return call(__func__, Needs::kContext, {graph}, [&] {
    add(node, graph, dependencies, count, fill_node(graph, deref(parameters), context));
  });
}

CUresult cuGraphAddNode(CUgraphNode* result, CUgraph handle, const CUgraphNode* dependencies,
                        const CUgraphEdgeData* edge_data, size_t count,
                        CUgraphNodeParams* parameters) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    require_plain_edges(edge_data, count);
    if (deref(parameters).type != CU_GRAPH_NODE_TYPE_CONDITIONAL) {
      return add(result, handle, dependencies, count, plain_node(handle, *parameters));
    }
    require_unused_zero(*parameters, sizeof parameters->conditional);
    CUgraphNode& node = deref(result);
    Graph& graph = *driver().graphs.at(handle);
    node = graph.handles[add_conditional(graph, parameters->conditional,
                                         indices_in(graph, dependencies, count))];
  });
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle* result, CUgraph graph,
                                        CUcontext context, unsigned default_value, unsigned flags) {
  return call(__func__, Needs::kContext, {graph}, [&] {
    CUgraphConditionalHandle& handle = deref(result);
    handle = add_condition(*driver().graphs.at(graph), context_of(context), default_value, flags);
  });
}

CUresult cuGraphAddDependencies(CUgraph handle, const CUgraphNode* from, const CUgraphNode* to,
                                const CUgraphEdgeData* edge_data, size_t count) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    require_plain_edges(edge_data, count);
    Graph& graph = *driver().graphs.at(handle);
    for (size_t i = 0; i < count; ++i) {
      add_edge(graph.dependencies[index_in(graph, (&deref(to))[i])],
               index_in(graph, (&deref(from))[i]));
    }
  });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  return call(__func__, Needs::kContext, {graph}, [&] {
    list_nodes(driver().graphs.at(graph)->handles, nodes, nodes ? deref(count) : 0, deref(count));
  });
}

CUresult cuGraphGetEdges(CUgraph handle, CUgraphNode* from, CUgraphNode* to,
                         CUgraphEdgeData* edge_data, size_t* count) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    require(!edge_data || (from && to), "edge data is asked for without the edges");
    const Graph& graph = *driver().graphs.at(handle);
    std::vector<CUgraphNode> sources;
    std::vector<CUgraphNode> targets;
    for (size_t node = 0; node < graph.handles.size(); ++node) {
      for (uint32_t parent : graph.dependencies[node]) {
        sources.push_back(graph.handles[parent]);
        targets.push_back(graph.handles[node]);
      }
    }
    const size_t capacity = from || to ? deref(count) : 0;
    list_nodes(sources, from, capacity, deref(count));
    list_nodes(targets, to, capacity, deref(count));
    if (edge_data) std::fill_n(edge_data, capacity, CUgraphEdgeData{});
  });
}

}  // extern "C"
