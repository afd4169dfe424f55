#include "backends/cuda/constants.h"

#include <algorithm>

#include "backends/cuda/device/frame_abi.h"

namespace reprise::cuda {

ModuleCopies::Copy::Copy(const PrimaryContext& context, const Image& image, int most_shared_bytes)
    : module(context, image), function(module.find(image.entry.c_str())), staging(context) {
  RP_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
          most_shared_bytes);
  size_t largest = 1;
  for (const std::string& symbol : image.constants) {
    variables.push_back(module.find_variable(symbol.c_str()));
    largest = std::max(largest, variables.back().second);
  }
  RP_CUDA(cuMemAlloc, staging.out(), largest);
}

ModuleCopies::ModuleCopies(Gpu& gpu, Image image, int most_shared_bytes)
    : context_(gpu.context()),
      image_(std::move(image)),
      most_shared_bytes_(most_shared_bytes),
      stage_(gpu.primitive("memory", "stage_constant")) {}

const ModuleCopies::Copy& ModuleCopies::copy_for(const ModuleOwner& owner) {
  const std::lock_guard lock(mutex_);
  Copy* unowned = nullptr;
  for (Copy& copy : copies_) {
    const std::shared_ptr<const char> token = copy.owner.lock();
    if (token == owner.token) return copy;
    if (token == nullptr) unowned = &copy;
  }
  if (unowned == nullptr) unowned = &copies_.emplace_back(context_, image_, most_shared_bytes_);
  unowned->owner = owner.token;
  return *unowned;
}

CUfunction ModuleCopies::set_constants(const ModuleOwner& owner,
                                       std::span<const ConstantArgument> values,
                                       const ConstantSetter& setter) {
  const Copy& copy = copy_for(owner);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto [cells, type] = values[i];
    const auto [address, bytes] = copy.variables[i];
    const StagedConstant staged{static_cast<i64>(copy.staging.get()), static_cast<u32>(bytes),
                                static_cast<u32>(size_of(type)), cells.width == kZeroCell};
    setter.launch({stage_,
                   {cells.width, cells.value},
                   {reinterpret_cast<const char*>(&staged), sizeof(staged)}});
    setter.copy(address, copy.staging.get(), bytes);
  }
  return copy.function;
}

CUgraphNode add_copy_node(const PrimaryContext& context, CUgraph graph,
                          std::span<const CUgraphNode> after, CUdeviceptr to, CUdeviceptr from,
                          size_t bytes) {
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                           .srcDevice = from,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = to,
                           .WidthInBytes = bytes,
                           .Height = 1,
                           .Depth = 1};
  CUgraphNode node = nullptr;
  RP_CUDA(cuGraphAddMemcpyNode, &node, graph, after.data(), after.size(), &copy, context.get());
  return node;
}

}  // namespace reprise::cuda
