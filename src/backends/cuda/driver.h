// The driver API: its functions and its errors.
#pragma once

#include <new>
#include <type_traits>
#include <utility>

#include <cuda.h>

#include "alloc/pool.h"
#include "backends/shared_library.h"

// Calls a driver function, and throws if it fails.
#define RP_CUDA(name, ...)                                                                      \
  ::reprise::cuda::check(::reprise::cuda::attempt(::reprise::cuda::driver().name, __VA_ARGS__), \
                         #name)

namespace reprise::cuda {

struct Driver {
  SharedLibrary library{"libcuda.so.1", "the NVIDIA driver",
                        ". To use a GPU, install version 580 or later"};
  RP_IMPORT(cuCtxGetId)
  RP_IMPORT(cuCtxPopCurrent)
  RP_IMPORT(cuCtxPushCurrent)
  RP_IMPORT(cuCtxSynchronize)
  RP_IMPORT(cuDeviceGet)
  RP_IMPORT(cuDeviceGetAttribute)
  RP_IMPORT(cuDeviceGetCount)
  RP_IMPORT(cuDevicePrimaryCtxRetain)
  RP_IMPORT(cuDeviceTotalMem)
  RP_IMPORT(cuDriverGetVersion)
  RP_IMPORT(cuEventCreate)
  RP_IMPORT(cuEventDestroy)
  RP_IMPORT(cuEventElapsedTime)
  RP_IMPORT(cuEventQuery)
  RP_IMPORT(cuEventRecord)
  RP_IMPORT(cuEventSynchronize)
  RP_IMPORT(cuFuncGetAttribute)
  RP_IMPORT(cuFuncGetParamInfo)
  RP_IMPORT(cuFuncSetAttribute)
  RP_IMPORT(cuGetErrorName)
  RP_IMPORT(cuGetErrorString)
  RP_IMPORT(cuGraphAddDependencies)
  RP_IMPORT(cuGraphAddEmptyNode)
  RP_IMPORT(cuGraphAddKernelNode)
  RP_IMPORT(cuGraphAddMemcpyNode)
  RP_IMPORT(cuGraphAddNode)
  RP_IMPORT(cuGraphConditionalHandleCreate)
  RP_IMPORT(cuGraphCreate)
  RP_IMPORT(cuGraphDestroy)
  RP_IMPORT(cuGraphExecDestroy)
  RP_IMPORT(cuGraphExecKernelNodeSetParams)
  RP_IMPORT(cuGraphGetEdges)
  RP_IMPORT(cuGraphGetNodes)
  RP_IMPORT(cuGraphInstantiateWithFlags)
  RP_IMPORT(cuGraphKernelNodeGetAttribute)
  RP_IMPORT(cuGraphKernelNodeGetParams)
  RP_IMPORT(cuGraphKernelNodeSetAttribute)
  RP_IMPORT(cuGraphLaunch)
  RP_IMPORT(cuGraphMemcpyNodeGetParams)
  RP_IMPORT(cuGraphMemsetNodeGetParams)
  RP_IMPORT(cuGraphNodeGetType)
  RP_IMPORT(cuGraphNodeSetEnabled)
  RP_IMPORT(cuGraphRetainUserObject)
  RP_IMPORT(cuGraphUpload)
  RP_IMPORT(cuInit)
  RP_IMPORT(cuKernelGetFunction)
  RP_IMPORT(cuLaunchKernel)
  RP_IMPORT(cuMemAlloc)
  RP_IMPORT(cuMemcpyDtoDAsync)
  RP_IMPORT(cuMemcpyDtoHAsync)
  RP_IMPORT(cuMemcpyHtoDAsync)
  RP_IMPORT(cuMemFree)
  RP_IMPORT(cuMemHostAlloc)
  RP_IMPORT(cuModuleGetFunction)
  RP_IMPORT(cuModuleGetGlobal)
  RP_IMPORT(cuModuleLoadDataEx)
  RP_IMPORT(cuModuleUnload)
  RP_IMPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor)
  RP_IMPORT(cuPointerGetAttributes)
  RP_IMPORT(cuStreamBeginCapture)
  RP_IMPORT(cuStreamCreate)
  RP_IMPORT(cuStreamDestroy)
  RP_IMPORT(cuStreamEndCapture)
  RP_IMPORT(cuStreamGetCaptureInfo)
  RP_IMPORT(cuStreamGetCtx)
  RP_IMPORT(cuStreamIsCapturing)
  RP_IMPORT(cuStreamQuery)
  RP_IMPORT(cuStreamSynchronize)
  RP_IMPORT(cuStreamUpdateCaptureDependencies)
  RP_IMPORT(cuStreamWaitEvent)
  RP_IMPORT(cuThreadExchangeStreamCaptureMode)
  RP_IMPORT(cuUserObjectCreate)
  RP_IMPORT(cuUserObjectRelease)
};

// Loads the driver on first use.
const Driver& driver();

std::string error_text(CUresult result);
[[noreturn]] void fail_call(CUresult result, const char* function);
inline void check(CUresult result, const char* function) {
  if (result != CUDA_SUCCESS) [[unlikely]] {
    fail_call(result, function);
  }
}

// Modules, graphs, streams and a launch's local variables all take device memory, so any call may
// succeed once the pools are trimmed.
template <class... Parameters>
CUresult attempt(CUresult (*function)(Parameters...), std::type_identity_t<Parameters>... values) {
  const CUresult result = function(values...);
  if (result != CUDA_ERROR_OUT_OF_MEMORY) [[likely]] {
    return result;
  }
  Pool::trim_all();
  return function(values...);
}

inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

// These need a Scope.

void launch(const CUDA_KERNEL_NODE_PARAMS& call, CUstream stream);
// Waits for a stream where a failure cannot be reported, so that what it uses can be freed.
void drain(CUstream stream) noexcept;
// As the driver's waits, but they throw if the thread's call is cancelled first.
void await(CUstream stream);
void await(CUevent event);

}  // namespace reprise::cuda
