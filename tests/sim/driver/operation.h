// Making operations, which checks their arguments, and running them, which checks memory again.
#pragma once

#include "driver/objects.h"

namespace reprise::sim {

void check_grid(const Dim3& blocks, const Dim3& cluster);

// Copies the kernel's arguments. The kernel must belong to `context`.
OperationPtr make_launch(const CUDA_KERNEL_NODE_PARAMS& parameters, const Context& context,
                         const LaunchAttributes& attributes = {});
// All but the arguments.
CUDA_KERNEL_NODE_PARAMS shape_of(const Launch& launch);

// These fail unless a graph node can have the attribute. One that was never set is zeros.
size_t attribute_bytes(CUlaunchAttributeID attribute);
CUlaunchAttributeValue attribute_of(const LaunchAttributes& attributes,
                                    CUlaunchAttributeID attribute);
OperationPtr with_attribute(const Launch& launch, CUlaunchAttributeID attribute,
                            const CUlaunchAttributeValue& value);

// A side that is not marked pageable must be device or pinned memory.
OperationPtr make_copy(const Copy& copy);
// Reads pageable memory now.
OperationPtr make_staged_copy(uint64_t to, const void* from, uint64_t bytes);
OperationPtr make_fill(const Fill& fill);

// For graph nodes, which may not be empty and, here, have one dimension.
OperationPtr make_copy(const CUDA_MEMCPY3D& parameters);
OperationPtr make_fill(const CUDA_MEMSET_NODE_PARAMS& parameters);

// The host's view of a range of device or pinned memory. Fails with `error` if there is none.
std::byte* checked_range(uint64_t address, uint64_t bytes, CUresult error);

std::string describe(const Operation& operation);
// A conditional node does nothing here: `run_graph` runs its bodies.
void execute(const Operation& operation, Footprint* footprint);

}  // namespace reprise::sim
