// Modules, functions and plain launches.
#include <algorithm>
#include <cstdio>

#include "driver/capture.h"
#include "driver/driver.h"
#include "driver/operation.h"
#include "driver/stream.h"
#include "driver/wait.h"
#include "ptx/parser.h"

using namespace reprise::sim;

namespace {

void release_variables(const Program& program) {
  for (const auto& [name, variable] : program.variables) driver().memory.release(variable.address);
}

CUmodule load(const void* image) {
  forbid_unsafe_call();
  const std::string_view text = &deref(static_cast<const char*>(image));
  if (text.starts_with("\177ELF") || text.starts_with("\x50\xED\x55\xBA")) {
    refuse(CUDA_ERROR_NO_BINARY_FOR_GPU);  // Only PTX runs here, and callers fall back on it.
  }
  Context& context = current_context();
  const auto module =
      std::make_shared<Module>(Module{&context, parse_ptx(text, driver().memory, context.device)});
  if (module->program.target > driver().compute_capability) {
    release_variables(module->program);
    refuse(CUDA_ERROR_INVALID_PTX, "the PTX targets a newer GPU than the device");
  }
  if ((driver().withheld & RPSIM_SET_CONDITIONAL) &&
      std::ranges::any_of(module->program.functions, &Function::sets_conditions)) {
    release_variables(module->program);
    refuse(CUDA_ERROR_INVALID_PTX, "unresolved function cudaGraphSetConditional");
  }
  module->program.node_updater = &driver().device_updates;
  module->program.condition_setter = &driver().conditions;
  for (const Function& function : module->program.functions) {
    if (!function.is_kernel || function.code.empty()) continue;
    module->kernels[function.name] = driver().kernels.add(std::make_shared<Kernel>(
        Kernel{module, &function, kDefaultSharedBytes - function.shared_bytes,
               function.required_cluster}));
  }
  return driver().modules.add(module);
}

// Puts the text in one of the caller's logs, if it gave that log.
void write_log(unsigned count, const CUjit_option* options, void** values, CUjit_option buffer,
               CUjit_option size, const std::string& text) {
  const size_t buffer_at = std::find(options, options + count, buffer) - options;
  const size_t size_at = std::find(options, options + count, size) - options;
  if (buffer_at == count || size_at == count) return;
  const auto capacity = static_cast<unsigned>(reinterpret_cast<uintptr_t>(values[size_at]));
  std::snprintf(static_cast<char*>(values[buffer_at]), capacity, "%s", text.c_str());
  values[size_at] = reinterpret_cast<void*>(std::min<size_t>(capacity, text.size()));
}

int attribute_value(const Kernel& kernel, CUfunction_attribute attribute) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel.function->max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel.function->shared_bytes;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return kernel.function->frame_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return 0;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;  // There is no register allocation to ask.
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: return kernel.module->program.target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return driver().compute_capability;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kernel.max_dynamic_shared_bytes;
    case CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET: return kernel.function->needs_cluster;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      return kernel.cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH];
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED: return kernel.allows_large_clusters;
    default: violate(CUDA_ERROR_NOT_SUPPORTED, "the attribute is not simulated");
  }
}

void set_attribute(Kernel& kernel, CUfunction_attribute attribute, int value) {
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      require(value >= 0 && value + kernel.function->shared_bytes <= kMaxSharedBytes,
              "more shared memory than the device has");
      kernel.max_dynamic_shared_bytes = value;
      return;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
      require(driver().has_clusters(), "the device has no clusters");
      require(value >= 0, "the cluster size is negative");
      if (kernel.function->required_cluster != Dim3{}) refuse(CUDA_ERROR_NOT_PERMITTED);
      kernel.cluster[attribute - CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH] = value;
      return;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      require(driver().has_clusters(), "the device has no clusters");
      kernel.allows_large_clusters = value != 0;
      return;
    default: violate(CUDA_ERROR_INVALID_VALUE, "the attribute cannot be set");
  }
}

int resident_blocks(const Kernel& kernel, int threads, size_t dynamic_shared_bytes) {
  require(threads > 0, "the block is empty");
  if (threads > static_cast<int>(kernel.function->max_threads) ||
      dynamic_shared_bytes > kernel.max_dynamic_shared_bytes) {
    return 0;
  }
  const int warps = (threads + kWarpSize - 1) / kWarpSize;
  const size_t shared = std::max<size_t>(1, kernel.function->shared_bytes + dynamic_shared_bytes);
  return std::min<int>({kMaxBlocksPerMultiprocessor,
                        kMaxThreadsPerMultiprocessor / kWarpSize / warps,
                        static_cast<int>(kMaxSharedBytes / shared)});
}

// Overlap with the kernel before is allowed and never promised, so there is none.
LaunchAttributes attributes_in(const CUlaunchConfig& config) {
  LaunchAttributes attributes;
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    const CUlaunchAttribute& given = (&deref(config.attrs))[i];
    if (given.id == CU_LAUNCH_ATTRIBUTE_IGNORE ||
        given.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
      continue;
    std::memcpy(&attributes[given.id], &given.value, attribute_bytes(given.id));
  }
  return attributes;
}

}  // namespace

extern "C" {

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return call(__func__, Needs::kContext, [&] { deref(module) = load(image); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count,
                            CUjit_option* options, void** values) {
  return call(__func__, Needs::kContext, [&] {
    const auto log_error = [&](const std::string& text) {
      write_log(count, options, values, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                text);
    };
    write_log(count, options, values, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
              "");
    try {
      deref(module) = load(image);
    } catch (const Error& error) {
      log_error(error.message);
      throw;
    }
    log_error("");
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return call(__func__, Needs::kContext, [&] {
    forbid_unsafe_call();
    require_unused(*driver().modules.at(handle));
    const std::shared_ptr<Module> module = driver().modules.take(handle);
    module->is_unloaded = true;
    for (const auto& [name, kernel] : module->kernels) driver().kernels.take(kernel);
    release_variables(module->program);
    wait_after_freeing(*module->context);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return call(__func__, Needs::kContext, [&] {
    const auto& kernels = driver().modules.at(module)->kernels;
    const auto found = kernels.find(&deref(name));
    if (found == kernels.end()) refuse(CUDA_ERROR_NOT_FOUND);
    deref(function) = found->second;
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule module, const char* name) {
  return call(__func__, Needs::kContext, [&] {
    const auto& variables = driver().modules.at(module)->program.variables;
    const auto found = variables.find(&deref(name));
    if (found == variables.end()) refuse(CUDA_ERROR_NOT_FOUND);
    if (address) *address = found->second.address;
    if (bytes) *bytes = found->second.size;
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
  return call(__func__, Needs::kContext,
              [&] { deref(value) = attribute_value(*driver().kernels.at(function), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call(__func__, Needs::kContext,
              [&] { set_attribute(*driver().kernels.at(function), attribute, value); });
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* size) {
  return call(__func__, Needs::kContext, [&] {
    const std::vector<Slot>& parameters = driver().kernels.at(function)->function->parameters;
    // Asking past the end is how a caller counts the parameters.
    if (index >= parameters.size()) refuse(CUDA_ERROR_INVALID_VALUE);
    deref(offset) = parameters[index].offset;
    if (size) *size = parameters[index].size;
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction function, int threads,
                                                     size_t dynamic_shared_bytes) {
  return call(__func__, Needs::kContext, [&] {
    deref(blocks) = resident_blocks(*driver().kernels.at(function), threads, dynamic_shared_bytes);
  });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads, CUfunction function,
                                          CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes,
                                          int limit) {
  return call(__func__, Needs::kContext, [&] {
    const Kernel& kernel = *driver().kernels.at(function);
    const int most = kernel.function->max_threads;
    deref(threads) = limit > 0 ? std::min(limit, most) : most;
    if (shared_bytes_for) shared_bytes = shared_bytes_for(*threads);
    deref(blocks) = driver().multiprocessors * resident_blocks(kernel, *threads, shared_bytes);
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void** arguments, void** extra) {
  return call(__func__, Needs::kContext, [&] {
    Stream& stream = stream_of(handle);
    issue(stream, [&] {
      return make_launch({function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                          arguments, extra},
                         *stream.context);
    });
  });
}

// Libraries are not simulated, so no handle is a kernel's.
CUresult cuKernelGetFunction(CUfunction*, CUkernel) {
  return call(__func__, Needs::kContext,
              [] { violate(CUDA_ERROR_INVALID_HANDLE, "the handle is not a kernel's"); });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** extra) {
  return call(__func__, Needs::kContext, [&] {
    const CUlaunchConfig& c = deref(config);
    Stream& stream = stream_of(c.hStream);
    issue(stream, [&] {
      return make_launch({function, c.gridDimX, c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY,
                          c.blockDimZ, c.sharedMemBytes, arguments, extra},
                         *stream.context, attributes_in(c));
    });
  });
}

}  // extern "C"
