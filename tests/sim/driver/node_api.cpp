// Entry points that read a graph's nodes, and set their attributes.
#include <cstring>

#include "driver/driver.h"
#include "driver/operation.h"

using namespace reprise::sim;

namespace {

template <class Kind>
const Kind& operation_of(const Node& node) {
  const Kind* operation = std::get_if<Kind>(node.graph->operations[node.index].get());
  require(operation != nullptr, "the node is of another type");
  return *operation;
}

// In the form in which the launch gave them.
void lend_arguments(Node& node, CUDA_KERNEL_NODE_PARAMS& parameters) {
  const Launch& launch = operation_of<Launch>(node);
  node.lent_from = node.graph->operations[node.index];
  node.lent_size = launch.grid.parameters.size();
  auto* const bytes = const_cast<std::byte*>(launch.grid.parameters.data());
  if (launch.has_packed_arguments) {
    node.lent = {CU_LAUNCH_PARAM_BUFFER_POINTER, bytes, CU_LAUNCH_PARAM_BUFFER_SIZE,
                 &node.lent_size, CU_LAUNCH_PARAM_END};
    parameters.extra = node.lent.data();
    return;
  }
  node.lent.clear();
  for (const Slot& slot : launch.grid.kernel->parameters) node.lent.push_back(bytes + slot.offset);
  parameters.kernelParams = node.lent.data();
}

void make_updatable(const Node& node, CUkernelNodeAttrValue& value) {
  auto& handles = node.graph->device_handles;
  auto& setting = value.deviceUpdatableKernelNode;
  if (setting.deviceUpdatable == 0) {
    return require(!handles.contains(node.index), "a device-updatable node cannot opt out");
  }
  require(setting.deviceUpdatable == 1, "deviceUpdatable must be 0 or 1");
  if (!handles.contains(node.index)) handles[node.index] = driver().device_updates.new_handle();
  setting.devNode = handles[node.index];
}

}  // namespace

extern "C" {

CUresult cuGraphNodeGetType(CUgraphNode handle, CUgraphNodeType* type) {
  return call(__func__, Needs::kContext, [&] {
    constexpr CUgraphNodeType kTypes[std::variant_size_v<Operation>] = {
        CU_GRAPH_NODE_TYPE_EMPTY, CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
        CU_GRAPH_NODE_TYPE_MEMSET, CU_GRAPH_NODE_TYPE_CONDITIONAL};
    const Node& node = *driver().nodes.at(handle);
    deref(type) = kTypes[node.graph->operations[node.index]->index()];
  });
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS* parameters) {
  return call(__func__, Needs::kContext, [&] {
    Node& node = *driver().nodes.at(handle);
    deref(parameters) = shape_of(operation_of<Launch>(node));
    lend_arguments(node, *parameters);
  });
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS* parameters) {
  return call(__func__, Needs::kContext, [&] {
    const Fill& fill = operation_of<Fill>(*driver().nodes.at(handle));
    deref(parameters) = {fill.to, 0, fill.value, fill.element_size, fill.count, 1};
  });
}

// Nothing says which memory type a captured copy has, and this one tells the least.
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode handle, CUDA_MEMCPY3D* parameters) {
  return call(__func__, Needs::kContext, [&] {
    const Copy& copy = operation_of<Copy>(*driver().nodes.at(handle));
    deref(parameters) = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .srcDevice = copy.from,
                         .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .dstDevice = copy.to,
                         .WidthInBytes = copy.bytes,
                         .Height = 1,
                         .Depth = 1};
  });
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode handle, CUkernelNodeAttrID attribute,
                                       const CUkernelNodeAttrValue* value) {
  return call(__func__, Needs::kContext, [&] {
    const Node& node = *driver().nodes.at(handle);
    const Launch& launch = operation_of<Launch>(node);
    if (attribute == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
      // The header has the handle come back through this pointer, const though it is.
      return make_updatable(node, const_cast<CUkernelNodeAttrValue&>(deref(value)));
    }
    node.graph->operations[node.index] = with_attribute(launch, attribute, deref(value));
  });
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode handle, CUkernelNodeAttrID attribute,
                                       CUkernelNodeAttrValue* value) {
  return call(__func__, Needs::kContext, [&] {
    const Node& node = *driver().nodes.at(handle);
    const Launch& launch = operation_of<Launch>(node);
    if (attribute != CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
      const CUlaunchAttributeValue own = attribute_of(launch.attributes, attribute);
      std::memcpy(&deref(value), &own, attribute_bytes(attribute));
      return;
    }
    const auto& handles = node.graph->device_handles;
    auto& setting = deref(value).deviceUpdatableKernelNode;
    setting.deviceUpdatable = handles.contains(node.index);
    setting.devNode = setting.deviceUpdatable ? handles.at(node.index) : nullptr;
  });
}

}  // extern "C"
