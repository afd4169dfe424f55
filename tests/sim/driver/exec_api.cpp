// Entry points that instantiate, update and launch executable graphs.
#include "driver/capture.h"
#include "driver/conditional.h"
#include "driver/driver.h"
#include "driver/graph.h"
#include "driver/graph_run.h"
#include "driver/operation.h"
#include "driver/stream.h"
#include "driver/topology.h"

using namespace reprise::sim;

namespace {

uint32_t number_to_update(const Exec& exec, CUgraphNode handle) {
  const Node& node = *driver().nodes.at(handle);
  const auto found = exec.numbers.find(handle);
  require(found != exec.numbers.end(), "the node is not one that the exec was instantiated from");
  if (node.graph->parent) refuse_if_withheld(RPSIM_HOST_UPDATES_IN_BODIES);
  return found->second;
}

bool is_same_kind(uint64_t a, uint64_t b) {
  return AddressSpace::is_device_address(a) == AddressSpace::is_device_address(b);
}

CUgraphExecUpdateResult judge_update(const Operation& old, const Operation& next) {
  if (old.index() != next.index()) return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
  bool is_allowed = true;
  if (const auto* a = std::get_if<Launch>(&old)) {
    const Launch& b = std::get<Launch>(next);
    const auto is_cooperative = [](const Launch& launch) {
      return attribute_of(launch.attributes, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative != 0;
    };
    is_allowed = a->module->context == b.module->context && a->cluster == b.cluster &&
                 is_cooperative(*a) == is_cooperative(b) &&
                 (a->grid.kernel->updates_nodes || !b.grid.kernel->updates_nodes) &&
                 (a->grid.kernel->sets_conditions || !b.grid.kernel->sets_conditions);
  } else if (const auto* a = std::get_if<Copy>(&old)) {
    const Copy& b = std::get<Copy>(next);
    is_allowed = is_same_kind(a->to, b.to) && is_same_kind(a->from, b.from) &&
                 a->is_to_pageable == b.is_to_pageable && a->is_from_pageable == b.is_from_pageable;
  } else if (const auto* a = std::get_if<Fill>(&old)) {
    const Fill& b = std::get<Fill>(next);
    is_allowed =
        is_same_kind(a->to, b.to) && a->count == b.count && a->element_size == b.element_size;
  } else if (const auto* a = std::get_if<Conditional>(&old)) {
    const Conditional& b = std::get<Conditional>(next);
    is_allowed = a->type == b.type && a->body_count == b.body_count && a->context == b.context;
  }
  return is_allowed ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
}

void set_node(CUgraphExec handle, CUgraphNode node, OperationPtr operation) {
  Exec& exec = *driver().execs.at(handle);
  const uint32_t number = number_to_update(exec, node);
  require(
      judge_update(*exec.originals[number], *operation) == CU_GRAPH_EXEC_UPDATE_SUCCESS,
      "an update may not change a node's type, context, cluster, kind of memory or memset size, "
      "or make it start to update nodes or set conditions");
  check_body_memory(*driver().nodes.at(node)->graph, *operation);
  exec.operations[number] = std::move(operation);
  if (exec.device_nodes) exec.device_nodes->note_host_update(number);
}

// How many of the handles were made before the node's.
ptrdiff_t rank_of(const Operation& node, const Conditions& conditions) {
  return std::distance(conditions.begin(), conditions.find(std::get<Conditional>(node).handle));
}

// `graph` is the new graph or one of its bodies, and `conditions` are all those of the new graph.
CUgraphExecUpdateResultInfo judge_update(const Exec& exec, const Topology& topology,
                                         const Graph& graph, const Conditions& conditions) {
  if (graph.dependencies != topology.dependencies()) {
    return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  }
  for (size_t i = 0; i < graph.operations.size(); ++i) {
    const auto result = judge_update(*exec.originals[topology.number_of(i)], *graph.operations[i]);
    if (result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return {result, graph.handles[i]};
  }
  for (const auto& [index, bodies] : graph.bodies) {
    if (rank_of(*exec.operations[topology.number_of(index)], exec.conditions) !=
        rank_of(*graph.operations[index], conditions)) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, graph.handles[index]};
    }
    for (size_t i = 0; i < bodies.size(); ++i) {
      const auto info = judge_update(exec, topology.bodies_of(index)[i],
                                     *driver().graphs.at(bodies[i]), conditions);
      if (info.result != CU_GRAPH_EXEC_UPDATE_SUCCESS) return info;
    }
  }
  return {CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

// By the nodes' numbers in an exec.
DeviceHandles device_handles_in(const Graph& graph) {
  DeviceHandles handles;
  uint32_t first = 0;
  for (const Graph* part : graphs_in(graph)) {
    for (const auto& [index, handle] : part->device_handles) handles[first + index] = handle;
    first += part->handles.size();
  }
  return handles;
}

// What both instantiation and a whole-graph update take from a graph and its bodies.
void copy_contents(Exec& exec, const Graph& graph) {
  exec.operations.clear();
  exec.user_objects.clear();
  for (const Graph* part : graphs_in(graph)) {
    exec.operations.insert(exec.operations.end(), part->operations.begin(), part->operations.end());
    for (const auto& [object, count] : part->user_objects) exec.user_objects[object] += count;
  }
  exec.conditions = conditions_in(graph);
}

// `exec` is null if it has yet to be made.
void require_no_other_exec(const Graph& graph, const Exec* exec) {
  if (graph.last_exec.expired() || graph.last_exec.lock().get() == exec) return;
  require(!is_conditional(graph) && device_handles_in(graph).empty(),
          "a graph with conditional or device-updatable nodes may have only one exec at a time");
}

CUgraphExec instantiate(Graph& graph) {
  require_no_other_exec(graph, nullptr);
  check_conditionals(graph);
  const auto exec = std::make_shared<Exec>(
      Exec{.context = &current_context(), .topology = std::make_shared<Topology>(graph)});
  for (CUgraphNode node : nodes_in(graph)) exec->numbers.emplace(node, exec->numbers.size());
  copy_contents(*exec, graph);
  exec->originals = exec->operations;
  exec->is_disabled.resize(exec->operations.size());
  if (const DeviceHandles handles = device_handles_in(graph); !handles.empty()) {
    exec->device_nodes = driver().device_updates.instantiate(handles, *exec);
  }
  graph.last_exec = exec;
  return driver().execs.add(exec);
}

std::function<void()> plan_upload(const Exec& exec) {
  return exec.device_nodes ? exec.device_nodes->plan_upload(exec) : [] {};
}

std::function<void()> plan_nodes(const Exec& exec) {
  std::vector<OperationPtr> snapshot = exec.operations;
  for (size_t i = 0; i < snapshot.size(); ++i) {
    if (exec.is_disabled[i]) snapshot[i] = nullptr;
  }
  if (exec.device_nodes) return exec.device_nodes->plan_launch(std::move(snapshot));
  return [topology = exec.topology, operations = std::move(snapshot)] {
    run_graph(*topology, [&](uint32_t node) { return operations[node]; });
  };
}

std::function<void()> plan_launch(const Exec& exec) {
  return [conditions = exec.conditions, run_nodes = plan_nodes(exec)] {
    driver().conditions.begin_launch(conditions);
    run_nodes();
  };
}

// An exec never overlaps itself, whichever streams it is given. The work keeps the exec's user
// objects alive until it is complete.
void submit_in_turn(Exec& exec, CUstream handle, std::function<void()> (*plan)(const Exec&)) {
  Stream& stream = stream_of(handle);
  forbid_capture(stream);
  require(stream.context == exec.context, "the stream belongs to another context");
  exec.last_launch =
      submit(stream, [body = plan(exec), kept = exec.user_objects] { body(); }, exec.last_launch);
  if (exec.device_nodes) exec.device_nodes->note_queued(exec.last_launch);
}

}  // namespace

extern "C" {

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph handle, unsigned long long flags) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    require((flags & ~uint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                               CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY}) == 0,
            "unsupported flags");
    Graph& graph = *driver().graphs.at(handle);
    forbid_capture(graph);
    forbid_unsafe_call();
    CUgraphExec& result = deref(exec);
    result = instantiate(graph);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return call(__func__, Needs::kContext, {exec}, [&] {
    forbid_unsafe_call();
    driver().execs.take(exec);
  });
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream) {
  return call(__func__, Needs::kContext, {exec},
              [&] { submit_in_turn(*driver().execs.at(exec), stream, plan_upload); });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return call(__func__, Needs::kContext, {exec},
              [&] { submit_in_turn(*driver().execs.at(exec), stream, plan_launch); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* parameters) {
  return call(__func__, Needs::kContext, {exec}, [&] {
    const Exec& own = *driver().execs.at(exec);
    const auto* old = std::get_if<Launch>(own.operations[number_to_update(own, node)].get());
    set_node(
        exec, node,
        make_launch(deref(parameters), *own.context, old ? old->attributes : LaunchAttributes{}));
  });
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_MEMCPY3D* parameters, CUcontext) {
  return call(__func__, Needs::kContext, {exec},
              [&] { set_node(exec, node, make_copy(deref(parameters))); });
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS* parameters, CUcontext) {
  return call(__func__, Needs::kContext, {exec},
              [&] { set_node(exec, node, make_fill(deref(parameters))); });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec handle, CUgraphNode node, unsigned is_enabled) {
  return call(__func__, Needs::kContext, {handle}, [&] {
    Exec& exec = *driver().execs.at(handle);
    const uint32_t number = number_to_update(exec, node);
    const Operation& operation = *exec.operations[number];
    require(!std::holds_alternative<std::monostate>(operation) &&
                !std::holds_alternative<Conditional>(operation),
            "an empty or conditional node cannot be enabled or disabled");
    exec.is_disabled[number] = is_enabled == 0;
    if (exec.device_nodes) exec.device_nodes->note_host_update(number);
  });
}

CUresult cuGraphExecUpdate(CUgraphExec exec_handle, CUgraph graph_handle,
                           CUgraphExecUpdateResultInfo* info) {
  return call(__func__, Needs::kContext, {exec_handle, graph_handle}, [&] {
    const std::shared_ptr<Exec>& exec = driver().execs.at(exec_handle);
    Graph& graph = *driver().graphs.at(graph_handle);
    require(!exec->device_nodes && device_handles_in(graph).empty(),
            "neither side of a whole-graph update may have device-updatable nodes");
    require_no_other_exec(graph, exec.get());
    check_conditionals(graph);
    deref(info) = judge_update(*exec, *exec->topology, graph, conditions_in(graph));
    if (info->result != CU_GRAPH_EXEC_UPDATE_SUCCESS) refuse(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    copy_contents(*exec, graph);
    if (is_conditional(graph)) graph.last_exec = exec;
  });
}

}  // extern "C"
