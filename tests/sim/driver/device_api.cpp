// Initialisation, error names and device properties.
#include <cstdio>

#include "driver/driver.h"

using namespace reprise::sim;

namespace {

struct ErrorText {
  CUresult code;
  const char* name;
  const char* description;
};

#define ERROR_TEXT(name, description) {CUDA_##name, "CUDA_" #name, description}
constexpr ErrorText kErrorTexts[] = {
    ERROR_TEXT(SUCCESS, "no error"),
    ERROR_TEXT(ERROR_INVALID_VALUE, "invalid argument"),
    ERROR_TEXT(ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR_TEXT(ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    ERROR_TEXT(ERROR_NO_DEVICE, "no device"),
    ERROR_TEXT(ERROR_INVALID_DEVICE, "invalid device ordinal"),
    ERROR_TEXT(ERROR_INVALID_IMAGE, "invalid kernel image"),
    ERROR_TEXT(ERROR_INVALID_CONTEXT, "invalid context"),
    ERROR_TEXT(ERROR_NO_BINARY_FOR_GPU, "no kernel image suits the device"),
    ERROR_TEXT(ERROR_INVALID_PTX, "the PTX could not be compiled"),
    ERROR_TEXT(ERROR_UNSUPPORTED_PTX_VERSION, "the PTX is newer than the driver"),
    ERROR_TEXT(ERROR_INVALID_HANDLE, "invalid handle"),
    ERROR_TEXT(ERROR_ILLEGAL_STATE, "not possible in the present state"),
    ERROR_TEXT(ERROR_NOT_FOUND, "name not found"),
    ERROR_TEXT(ERROR_NOT_READY, "not ready"),
    ERROR_TEXT(ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
    ERROR_TEXT(ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too many resources"),
    ERROR_TEXT(ERROR_LAUNCH_TIMEOUT, "the launch timed out"),
    ERROR_TEXT(ERROR_CONTEXT_IS_DESTROYED, "the context is destroyed"),
    ERROR_TEXT(ERROR_ASSERT, "a device assertion failed"),
    ERROR_TEXT(ERROR_ILLEGAL_INSTRUCTION, "illegal instruction"),
    ERROR_TEXT(ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR_TEXT(ERROR_INVALID_PC, "invalid program counter"),
    ERROR_TEXT(ERROR_LAUNCH_FAILED, "the launch failed"),
    ERROR_TEXT(ERROR_NOT_PERMITTED, "not permitted"),
    ERROR_TEXT(ERROR_NOT_SUPPORTED, "not supported"),
    ERROR_TEXT(ERROR_SYSTEM_DRIVER_MISMATCH, "the driver and its kernel module do not match"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error invalidated the capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_MERGE, "two captures would merge"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_UNMATCHED, "another stream began the capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_UNJOINED, "the capture has unjoined work"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_ISOLATION, "a dependency crosses the capture's boundary"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would depend on a capture"),
    ERROR_TEXT(ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
    ERROR_TEXT(ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture"),
    ERROR_TEXT(ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph update is not allowed"),
    ERROR_TEXT(ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size"),
    ERROR_TEXT(ERROR_UNKNOWN, "unknown error"),
};
#undef ERROR_TEXT

void look_up(CUresult code, const char* ErrorText::* field, const char** result) {
  deref(result) = nullptr;
  for (const ErrorText& text : kErrorTexts) {
    if (text.code == code) *result = text.*field;
  }
  if (!*result) refuse(CUDA_ERROR_INVALID_VALUE);
}

int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kMaxBlock[0];
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
      return kMaxBlock[attribute - CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X];
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
      return kMaxGrid[attribute - CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X];
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return kMaxSharedBytes;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return driver().multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return kMaxThreadsPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return kMaxBlocksPerMultiprocessor;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return driver().compute_capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return driver().compute_capability % 10;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return driver().has_clusters();
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1 << 20;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: return 1;
    default:
      require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, "unknown attribute");
      return 0;  // Optional features are absent.
  }
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) {
  return call(__func__, Needs::kNothing, [&] {
    require(flags == 0, "flags must be 0");
    if (driver().contexts.empty()) refuse(CUDA_ERROR_NO_DEVICE);
    driver().is_initialized = true;
  });
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, Needs::kNothing, [&] { deref(version) = 13000; });
}

// The driver's private tables, which NVRTC's cache asks for. It crashes if it cannot ask.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  return call(__func__, Needs::kNothing, [&] { look_up(error, &ErrorText::name, name); });
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return call(__func__, Needs::kNothing, [&] { look_up(error, &ErrorText::description, text); });
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, Needs::kInit, [&] { deref(count) = driver().contexts.size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, Needs::kInit, [&] { deref(device) = primary_context(ordinal).device; });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return call(__func__, Needs::kInit, [&] {
    require(capacity > 0, "there is no room for the name");
    std::snprintf(&deref(name), capacity, "Simulated GPU %d", primary_context(device).device);
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call(__func__, Needs::kInit, [&] {
    primary_context(device);
    deref(bytes) = driver().memory_limit;
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, Needs::kInit, [&] {
    primary_context(device);
    deref(value) = attribute_value(attribute);
  });
}

}  // extern "C"
