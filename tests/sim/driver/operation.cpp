#include "driver/operation.h"

#include <algorithm>
#include <cstring>

#include "driver/driver.h"

namespace reprise::sim {
namespace {

OperationPtr share(Operation operation) {
  return std::make_shared<const Operation>(std::move(operation));
}

// One block, if the kernel does not use clusters.
Dim3 checked_cluster(const Kernel& kernel, const LaunchAttributes& attributes) {
  const auto [x, y, z] = attribute_of(attributes, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim;
  const Dim3 given{x, y, z};
  require(given == Dim3{} || driver().has_clusters(), "the device has no clusters");
  if (given != Dim3{} && kernel.cluster != Dim3{} && given != kernel.cluster) {
    refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the kernel requires another cluster size");
  }
  const Dim3& cluster = given != Dim3{} ? given : kernel.cluster;
  if (cluster == Dim3{} && !kernel.function->needs_cluster) return {1, 1, 1};
  const uint64_t limit = std::min<uint64_t>(
      kernel.function->max_cluster_blocks,
      kernel.allows_large_clusters ? kMaxClusterBlocks : kMaxPortableClusterBlocks);
  if (std::ranges::min(cluster) == 0) {
    refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster size must be set on every axis");
  }
  if (std::ranges::max(cluster) > limit || cluster[0] * cluster[1] * cluster[2] > limit) {
    refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster is too large");
  }
  return cluster;
}

void check_shape(const Grid& grid, const Kernel& kernel) {
  for (int axis = 0; axis < 3; ++axis) {
    require(grid.threads[axis] > 0, "a block dimension is zero");
    require(grid.threads[axis] <= kMaxBlock[axis], "the block is too large");
  }
  require(grid.threads[0] * grid.threads[1] * grid.threads[2] <= grid.kernel->max_threads,
          "the block has more threads than the kernel allows");
  const Dim3& required = grid.kernel->required_block;
  require(required[0] == 0 || required == grid.threads, "the kernel requires another block shape");
  require(grid.dynamic_shared_bytes <= kernel.max_dynamic_shared_bytes,
          "more dynamic shared memory than the kernel has opted in to");
  require(grid.kernel->frame_bytes <= kMaxLocalBytes, "more local memory than a thread can have");
}

std::vector<std::byte> pack_arguments(const Function& kernel, void** arguments, void** extra) {
  require(!arguments || !extra, "both kernelParams and extra are given");
  std::vector<std::byte> bytes(kernel.parameter_bytes);
  if (bytes.empty()) return bytes;
  if (extra) {
    const std::byte* buffer = nullptr;
    size_t size = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
      if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<std::byte*>(extra[1]);
      if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) size = deref(static_cast<size_t*>(extra[1]));
    }
    require(size == bytes.size(), "the argument buffer is not the size that the kernel takes");
    std::memcpy(bytes.data(), &deref(buffer), size);
    return bytes;
  }
  for (const Slot& slot : kernel.parameters) {
    const auto* argument = static_cast<const std::byte*>(deref(arguments++));
    std::memcpy(&bytes[slot.offset], &deref(argument), slot.size);
  }
  return bytes;
}

uint64_t address_in(CUmemorytype type, const void* host, CUdeviceptr device) {
  return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<uint64_t>(host) : device;
}

std::byte* touch(uint64_t address, uint64_t bytes, Access access, Footprint* footprint) {
  if (footprint) footprint->add(access, address, bytes);
  return checked_range(address, bytes, CUDA_ERROR_ILLEGAL_ADDRESS);
}

void run(const Launch& launch, Footprint* footprint) {
  if (launch.module->is_unloaded) {
    violate(CUDA_ERROR_ILLEGAL_ADDRESS, "its module was unloaded before it ran");
  }
  driver().queue.note_use(*launch.module);
  ++driver().kernels_run;
  driver().executor.run(launch.module->program, launch.grid, launch.module->context->device,
                        footprint);
  const Dim3& blocks = launch.grid.blocks;
  driver().blocks_run += uint64_t{blocks[0]} * blocks[1] * blocks[2];
}

void run(const Copy& copy, Footprint* footprint) {
  const auto side = [&](uint64_t address, bool is_pageable, Access access) {
    if (!is_pageable) return touch(address, copy.bytes, access, footprint);
    if (footprint) footprint->add(access, address, copy.bytes);
    return reinterpret_cast<std::byte*>(address);
  };
  const std::byte* from = copy.staged.empty()
                              ? side(copy.from, copy.is_from_pageable, Access::kRead)
                              : copy.staged.data();
  std::memcpy(side(copy.to, copy.is_to_pageable, Access::kWrite), from, copy.bytes);
}

void run(const Fill& fill, Footprint* footprint) {
  const uint64_t bytes = fill.count * fill.element_size;
  std::byte* to = touch(fill.to, bytes, Access::kWrite, footprint);
  std::memcpy(to, &fill.value, fill.element_size);
  for (uint64_t done = fill.element_size; done < bytes; done *= 2) {
    std::memcpy(to + done, to, std::min(done, bytes - done));
  }
}

void run(std::monostate, Footprint*) {}
void run(const Conditional&, Footprint*) {}

}  // namespace

std::byte* checked_range(uint64_t address, uint64_t bytes, CUresult error) {
  const Allocation* allocation = driver().memory.find(address);
  if (!allocation || !allocation->holds(address, bytes)) {
    violate(error, driver().memory.explain(address, bytes));
  }
  return allocation->data + (address - allocation->base);
}

void check_grid(const Dim3& blocks, const Dim3& cluster) {
  for (int axis = 0; axis < 3; ++axis) {
    require(blocks[axis] > 0, "a grid dimension is zero");
    require(blocks[axis] <= kMaxGrid[axis], "the grid is too large");
    if (blocks[axis] % cluster[axis] == 0) continue;
    refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the grid is not a multiple of the cluster");
  }
}

OperationPtr make_launch(const CUDA_KERNEL_NODE_PARAMS& parameters, const Context& context,
                         const LaunchAttributes& attributes) {
  const Kernel& kernel = *driver().kernels.at(parameters.func);
  if (kernel.module->context != &context) {
    violate(CUDA_ERROR_INVALID_HANDLE, "the function belongs to another context");
  }
  Grid grid{kernel.function,
            {parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ},
            {parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ},
            parameters.sharedMemBytes,
            pack_arguments(*kernel.function, parameters.kernelParams, parameters.extra)};
  check_shape(grid, kernel);
  const Dim3 cluster = checked_cluster(kernel, attributes);
  check_grid(grid.blocks, cluster);
  // Local variables get device memory for every thread that could be resident, whatever the grid.
  const uint64_t threads = driver().multiprocessors * kMaxThreadsPerMultiprocessor;
  if (threads * kernel.function->frame_bytes > free_bytes(context))
    refuse(CUDA_ERROR_OUT_OF_MEMORY);
  return share(Launch{kernel.module, std::move(grid), cluster, parameters.func,
                      parameters.extra != nullptr, attributes});
}

CUDA_KERNEL_NODE_PARAMS shape_of(const Launch& launch) {
  const Grid& grid = launch.grid;
  return {launch.function, grid.blocks[0],  grid.blocks[1],  grid.blocks[2],
          grid.threads[0], grid.threads[1], grid.threads[2], grid.dynamic_shared_bytes};
}

size_t attribute_bytes(CUlaunchAttributeID attribute) {
  switch (attribute) {
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW: return sizeof(CUaccessPolicyWindow);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION: return sizeof(Dim3);
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP: return sizeof(CUlaunchMemSyncDomainMap);
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY: return sizeof(int);
    default: violate(CUDA_ERROR_NOT_SUPPORTED, "the attribute is not simulated");
  }
}

CUlaunchAttributeValue attribute_of(const LaunchAttributes& attributes,
                                    CUlaunchAttributeID attribute) {
  CUlaunchAttributeValue value{};
  const size_t bytes = attribute_bytes(attribute);
  if (attributes.contains(attribute)) std::memcpy(&value, &attributes.at(attribute), bytes);
  return value;
}

OperationPtr with_attribute(const Launch& launch, CUlaunchAttributeID attribute,
                            const CUlaunchAttributeValue& value) {
  Launch changed = launch;
  std::memcpy(&changed.attributes[attribute], &value, attribute_bytes(attribute));
  changed.cluster = checked_cluster(*driver().kernels.at(launch.function), changed.attributes);
  check_grid(changed.grid.blocks, changed.cluster);
  return share(std::move(changed));
}

OperationPtr make_copy(const Copy& copy) {
  if (!copy.is_to_pageable) checked_range(copy.to, copy.bytes, CUDA_ERROR_INVALID_VALUE);
  if (!copy.is_from_pageable) checked_range(copy.from, copy.bytes, CUDA_ERROR_INVALID_VALUE);
  require(copy.to + copy.bytes <= copy.from || copy.from + copy.bytes <= copy.to,
          "the source and destination overlap");
  return share(copy);
}

OperationPtr make_staged_copy(uint64_t to, const void* from, uint64_t bytes) {
  checked_range(to, bytes, CUDA_ERROR_INVALID_VALUE);
  const auto* first = static_cast<const std::byte*>(from);
  return share(Copy{.to = to, .bytes = bytes, .staged = {first, first + bytes}});
}

OperationPtr make_fill(const Fill& fill) {
  require(fill.element_size == 1 || fill.element_size == 2 || fill.element_size == 4,
          "memset elements have 1, 2 or 4 bytes");
  require(fill.to % fill.element_size == 0, "the memset address is misaligned");
  require(fill.count >> 60 == 0, "the memset is too large");
  checked_range(fill.to, fill.count * fill.element_size, CUDA_ERROR_INVALID_VALUE);
  return share(fill);
}

OperationPtr make_copy(const CUDA_MEMCPY3D& p) {
  require(p.WidthInBytes > 0 && p.Height > 0 && p.Depth > 0, "a memcpy node has zero size");
  if (p.Height > 1 || p.Depth > 1 || (p.srcY | p.srcZ | p.dstY | p.dstZ) != 0) {
    violate(CUDA_ERROR_NOT_SUPPORTED, "only one-dimensional copies are simulated");
  }
  const uint64_t to = address_in(p.dstMemoryType, p.dstHost, p.dstDevice) + p.dstXInBytes;
  const uint64_t from = address_in(p.srcMemoryType, p.srcHost, p.srcDevice) + p.srcXInBytes;
  const AddressSpace& memory = driver().memory;
  return make_copy(Copy{to, from, p.WidthInBytes,
                        p.dstMemoryType != CU_MEMORYTYPE_DEVICE && memory.is_pageable(to),
                        p.srcMemoryType != CU_MEMORYTYPE_DEVICE && memory.is_pageable(from)});
}

OperationPtr make_fill(const CUDA_MEMSET_NODE_PARAMS& p) {
  require(p.width > 0 && p.height > 0, "a memset node has zero size");
  if (p.height > 1) violate(CUDA_ERROR_NOT_SUPPORTED, "only one-dimensional memsets are simulated");
  return make_fill(Fill{p.dst, p.value, p.elementSize, p.width});
}

std::string describe(const Operation& operation) {
  if (auto* launch = std::get_if<Launch>(&operation)) return "kernel " + launch->grid.kernel->name;
  if (auto* conditional = std::get_if<Conditional>(&operation)) {
    constexpr const char* kTypes[] = {"IF", "WHILE", "SWITCH"};
    return kTypes[conditional->type];
  }
  return std::holds_alternative<Copy>(operation) ? "memcpy" : "memset";
}

void execute(const Operation& operation, Footprint* footprint) {
  try {
    std::visit([&](const auto& kind) { run(kind, footprint); }, operation);
  } catch (Error& error) {
    error.message = describe(operation) + ": " + error.message;
    throw;
  }
}

}  // namespace reprise::sim
