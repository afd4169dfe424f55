#include "backends/cuda/native_stream.h"

#include <mutex>

namespace reprise::cuda {
namespace {

void check_native(CUstream stream, const PrimaryContext& primary) {
  if (stream == CU_STREAM_PER_THREAD) {
    fail(RP_ERROR_ARGUMENT, "CU_STREAM_PER_THREAD is not one stream, so it cannot be wrapped");
  }
  CUcontext context = nullptr;
  RP_CUDA(cuStreamGetCtx, stream, &context);
  if (context != primary.get()) {
    fail(RP_ERROR_ARGUMENT, "the native stream is not in the primary context of that device");
  }
}

struct CaptureInfo {
  explicit CaptureInfo(CUstream stream)
      : result(driver().cuStreamGetCaptureInfo(stream, &status, &id, nullptr, nullptr, nullptr,
                                               nullptr)) {}

  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUresult result;
};

}  // namespace

CaptureId capture_of(CUstream stream) {
  const CaptureInfo info(stream);
  if (info.result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
    fail(RP_ERROR_STATE, "the default stream cannot be used while a blocking stream is being ",
         "captured into a CUDA graph; issue the work to that stream");
  }
  check(info.result, "cuStreamGetCaptureInfo");
  if (info.status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    fail(RP_ERROR_STATE,
         "the stream is being captured into a CUDA graph, and an earlier error has ",
         "invalidated that capture");
  }
  return info.status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? CaptureId(info.id) : std::nullopt;
}

NativeStream::NativeStream(const PrimaryContext& context, CUstream callers)
    : own_(context), stream_(callers), is_shared_(callers != nullptr) {
  const Scope scope(context);
  if (stream_ != nullptr) {
    check_native(stream_, context);
  } else {
    RP_CUDA(cuStreamCreate, own_.out(), CU_STREAM_NON_BLOCKING);
    stream_ = own_.get();
  }
}

void NativeStream::read(void* host, CUdeviceptr device, int64_t bytes) const {
  if (bytes == 0) return;
  RP_CUDA(cuMemcpyDtoHAsync, host, device, bytes, stream_);
  RP_CUDA(cuStreamSynchronize, stream_);
}

void NativeStream::write(CUdeviceptr device, const void* host, int64_t bytes) const {
  if (bytes == 0) return;
  RP_CUDA(cuMemcpyHtoDAsync, device, host, bytes, stream_);
  const CUresult result = attempt(driver().cuStreamSynchronize, stream_);
  // The memory may be about to be freed.
  if (result != CUDA_SUCCESS) drain(stream_);
  check(result, "cuStreamSynchronize");
}

bool NativeStream::is_in(cuuint64_t capture) const {
  const std::shared_lock lock(closing_);
  if (!is_open_) return false;
  const CaptureInfo info(stream_);
  return info.status == CU_STREAM_CAPTURE_STATUS_ACTIVE && info.id == capture;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
bool NativeStream::try_drain() const noexcept {
  const std::shared_lock lock(closing_);
  if (!is_open_) return true;
  if (is_shared_) {
    const CaptureInfo info(stream_);
    if (info.result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
        info.status != CU_STREAM_CAPTURE_STATUS_NONE) {
      return false;
    }
  }
  drain(stream_);
  return true;
}

void NativeStream::close() noexcept {
  if (is_forked()) return;
  const std::lock_guard lock(closing_);
  own_.reset();
  is_open_ = false;
}

}  // namespace reprise::cuda
