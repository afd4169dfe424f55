#include "backends/cuda/captured_call.h"

#include <algorithm>
#include <cstring>

#include <absl/cleanup/cleanup.h>

#include "backends/cuda/lru_cache.h"

namespace reprise::cuda {
namespace {

struct NodeAttribute {
  // Zeros from a driver or a GPU that lacks it.
  CUkernelNodeAttrValue of(CUgraphNode node) const {
    CUkernelNodeAttrValue value{};
    const CUresult result = attempt(driver().cuGraphKernelNodeGetAttribute, node, id, &value);
    if (result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_NOT_SUPPORTED) {
      check(result, "cuGraphKernelNodeGetAttribute");
    }
    return value;
  }

  CUkernelNodeAttrID id;
  size_t bytes;
};

// An access policy window is left out: it is only a hint, and has an address in it.
constexpr NodeAttribute kNodeAttributes[] = {
    {CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 3 * sizeof(unsigned)},
    {CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION, 3 * sizeof(unsigned)},
    {CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, sizeof(CUclusterSchedulingPolicy)},
    {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, sizeof(int)},
    {CU_LAUNCH_ATTRIBUTE_PRIORITY, sizeof(int)},
    {CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, sizeof(CUlaunchMemSyncDomain)},
    {CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP, sizeof(CUlaunchMemSyncDomainMap)},
    {CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, sizeof(unsigned)}};

void copy_attributes(CUgraphNode to, CUgraphNode from) {
  for (const NodeAttribute& attribute : kNodeAttributes) {
    const CUkernelNodeAttrValue wanted = attribute.of(from);
    const CUkernelNodeAttrValue found = attribute.of(to);
    if (std::memcmp(wanted.pad, found.pad, attribute.bytes) == 0) continue;
    RP_CUDA(cuGraphKernelNodeSetAttribute, to, attribute.id, &wanted);
  }
}

// Host memory may be gone or changed by the time that a graph reads it.
bool is_on_device(const Gpu& gpu, CUmemorytype declared, CUdeviceptr address) {
  if (declared != CU_MEMORYTYPE_DEVICE && declared != CU_MEMORYTYPE_UNIFIED) return false;
  unsigned type = 0;
  int ordinal = 0;
  CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* values[] = {&type, &ordinal};
  RP_CUDA(cuPointerGetAttributes, std::size(attributes), attributes, values, address);
  return type == CU_MEMORYTYPE_DEVICE && ordinal == gpu.ordinal();
}

std::optional<ByteLaunch> launch_for_copy(Gpu& gpu, CUgraphNode node) {
  CUDA_MEMCPY3D copy{};
  RP_CUDA(cuGraphMemcpyNodeGetParams, node, &copy);
  if (copy.Height > 1 || copy.Depth > 1 || (copy.srcY | copy.srcZ | copy.dstY | copy.dstZ) != 0 ||
      !is_on_device(gpu, copy.srcMemoryType, copy.srcDevice) ||
      !is_on_device(gpu, copy.dstMemoryType, copy.dstDevice)) {
    return {};
  }
  return ByteLaunch::copy(gpu, copy.dstDevice + copy.dstXInBytes, copy.srcDevice + copy.srcXInBytes,
                          static_cast<int64_t>(copy.WidthInBytes));
}

std::optional<ByteLaunch> launch_for_memset(Gpu& gpu, CUgraphNode node) {
  CUDA_MEMSET_NODE_PARAMS fill{};
  RP_CUDA(cuGraphMemsetNodeGetParams, node, &fill);
  if (fill.height > 1) return {};
  return ByteLaunch::fill(gpu, fill.dst, fill.value, static_cast<int64_t>(fill.width),
                          fill.elementSize);
}

// For a capture that an error has left open.
// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
void discard_capture(CUstream stream) noexcept {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  if (driver().cuStreamIsCapturing(stream, &status) == CUDA_SUCCESS &&
      status == CU_STREAM_CAPTURE_STATUS_NONE)
    return;
  if (driver().cuStreamEndCapture(stream, &graph) == CUDA_SUCCESS) driver().cuGraphDestroy(graph);
}

}  // namespace

std::shared_ptr<const CapturedCall> CapturedCall::make(Gpu& gpu, const CallStep& call,
                                                       const int64_t* frame,
                                                       std::shared_ptr<const NativeStream> stream) {
  const auto made = std::make_shared<CapturedCall>(gpu.context());
  made->stream_ = std::move(stream);
  try {
    if (!made->capture(call, frame) || !made->read_nodes(gpu)) return nullptr;
  } catch (const Error&) {
    // Plain launches tell whether it is real, and meet any fault of earlier steps first.
    return nullptr;
  }
  made->serial_ = ++graph_counts.captures;
  return made;
}

bool CapturedCall::capture(const CallStep& call, const int64_t* frame) {
  CUstream stream = stream_->get();
  RP_CUDA(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  absl::Cleanup discard = [&] { discard_capture(stream); };
  call.enqueue(frame, stream, /*is_captured=*/true, kept_);
  if (driver().cuStreamEndCapture(stream, graph_.out()) != CUDA_SUCCESS) return false;
  std::move(discard).Cancel();
  return true;
}

bool CapturedCall::read_nodes(Gpu& gpu) {
  size_t count = 0;
  RP_CUDA(cuGraphGetNodes, graph_.get(), nullptr, &count);
  if (count == 0) return true;
  std::vector<CUgraphNode> nodes(count);
  RP_CUDA(cuGraphGetNodes, graph_.get(), nodes.data(), &count);
  kernels_.reserve(count);
  for (CUgraphNode node : nodes) {
    if (!read_node(gpu, node)) return false;
    topology_ += 'k';
  }
  if (count > 1) read_edges(nodes);
  return true;
}

bool CapturedCall::read_node(Gpu& gpu, CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
  RP_CUDA(cuGraphNodeGetType, node, &type);
  std::optional<ByteLaunch> own;
  if (type == CU_GRAPH_NODE_TYPE_KERNEL) return read_kernel(node);
  if (type == CU_GRAPH_NODE_TYPE_MEMCPY) own = launch_for_copy(gpu, node);
  if (type == CU_GRAPH_NODE_TYPE_MEMSET) own = launch_for_memset(gpu, node);
  if (type == CU_GRAPH_NODE_TYPE_EMPTY) own = ByteLaunch::fill(gpu, 0, 0, 0, 1);
  if (own) kernels_.push_back({*own});
  return own.has_value();
}

// An update does not change a node's cluster, also if it is the function that has the size.
bool CapturedCall::read_kernel(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS launch{};
  RP_CUDA(cuGraphKernelNodeGetParams, node, &launch);
  constexpr NodeAttribute kSteered{CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE};
  if (kSteered.of(node).deviceUpdatableKernelNode.deviceUpdatable != 0) return false;
  if (launch.func == nullptr) RP_CUDA(cuKernelGetFunction, &launch.func, launch.kern);
  launch.kern = nullptr;
  kernels_.push_back({launch, node});

  constexpr CUkernelNodeAttrValue kUnset{};
  for (const NodeAttribute& attribute : kNodeAttributes) {
    const CUkernelNodeAttrValue value = attribute.of(node);
    if (std::memcmp(value.pad, kUnset.pad, attribute.bytes) == 0) continue;
    topology_ += static_cast<char>(attribute.id);
    topology_.append(value.pad, attribute.bytes);
  }
  for (const CUfunction_attribute axis :
       {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
        CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH}) {
    int blocks = 0;
    if (driver().cuFuncGetAttribute(&blocks, axis, launch.func) != CUDA_SUCCESS || blocks == 0)
      break;
    topology_ += 'c';
    append_bytes(topology_, blocks);
  }
  return true;
}

void CapturedCall::read_edges(std::span<const CUgraphNode> nodes) {
  size_t count = 0;
  RP_CUDA(cuGraphGetEdges, graph_.get(), nullptr, nullptr, nullptr, &count);
  if (count == 0) return;
  std::vector<CUgraphNode> from(count);
  std::vector<CUgraphNode> to(count);
  std::vector<CUgraphEdgeData> data(count);
  RP_CUDA(cuGraphGetEdges, graph_.get(), from.data(), to.data(), data.data(), &count);
  HashMap<CUgraphNode, uint32_t> places;
  for (CUgraphNode node : nodes) places.emplace(node, places.size());
  for (size_t i = 0; i < count; ++i)
    edges_.push_back({places.at(from[i]), places.at(to[i]), data[i]});
  std::ranges::sort(edges_, {}, [](const Edge& edge) { return std::pair(edge.to, edge.from); });
  for (const Edge& edge : edges_) {
    kernels_[edge.from].is_last = kernels_[edge.to].is_first = false;
    topology_ += 'e';
    append_bytes(topology_, edge);
  }
}

void CapturedCall::Kernel::visit(CallVisitor visit) const {
  const auto* own = std::get_if<ByteLaunch>(&launch);
  own != nullptr ? own->visit(visit) : visit(std::get<CUDA_KERNEL_NODE_PARAMS>(launch));
}

std::vector<CUgraphNode> CapturedCall::add_to(CUgraph graph,
                                              std::vector<CUgraphNode>& after) const {
  std::vector<CUgraphNode> nodes;
  std::vector<CUgraphNode> last;
  for (const Kernel& kernel : kernels_) {
    CUgraphNode& node = nodes.emplace_back();
    kernel.visit([&](const auto& call) {
      RP_CUDA(cuGraphAddKernelNode, &node, graph, kernel.is_first ? after.data() : nullptr,
              kernel.is_first ? after.size() : 0, &call);
    });
    if (kernel.captured != nullptr) copy_attributes(node, kernel.captured);
    if (kernel.is_last) last.push_back(node);
  }
  for (const Edge& edge : edges_) {
    RP_CUDA(cuGraphAddDependencies, graph, &nodes[edge.from], &nodes[edge.to], &edge.data, 1);
  }
  if (!last.empty()) after = std::move(last);
  return nodes;
}

bool CapturedCall::update(CUgraphExec exec, std::span<const CUgraphNode> nodes) const {
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0; i < nodes.size() && result == CUDA_SUCCESS; ++i) {
    kernels_[i].visit([&](const auto& call) {
      result = attempt(driver().cuGraphExecKernelNodeSetParams, exec, nodes[i], &call);
    });
  }
  return result == CUDA_SUCCESS;
}

}  // namespace reprise::cuda
