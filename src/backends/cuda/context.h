// A device's primary context: making it current, and owning handles in it.
#pragma once

#include <atomic>
#include <new>
#include <utility>

#include "backends/cuda/driver.h"

namespace reprise::cuda {

// Whether this process is a fork of one that had started the driver. Its driver refuses every call,
// and its pinned memory is still the parent's.
bool is_forked();

// It is never released, as other libraries may share it.
class PrimaryContext {
 public:
  explicit PrimaryContext(CUdevice device);

  CUcontext get() const { return context_; }
  // After a fork, a reset of the device or the driver's own exit, no handle in it may be used.
  bool is_known_lost() const { return is_forked() || is_lost_; }
  bool is_lost() const noexcept;

 private:
  CUcontext context_ = nullptr;
  unsigned long long id_ = 0;
  mutable std::atomic<bool> is_lost_{false};
};

// Makes a context current for a while, and keeps a capture from refusing calls.
class Scope {
 public:
  // Throws if the context is lost. Asking the driver about that costs a call.
  explicit Scope(const PrimaryContext& context, bool asks_driver = true);
  // For cleaning up, which is skipped if this is false.
  Scope(const PrimaryContext& context, std::nothrow_t) noexcept;
  Scope(const Scope&) = delete;
  ~Scope();

  explicit operator bool() const { return is_entered_; }

 private:
  CUresult enter(CUcontext context) noexcept;

  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool is_entered_ = false;
  bool is_relaxed_ = false;
};

// Destroys a handle in its own context, from any thread.
template <class Handle, CUresult (*Driver::*kDestroy)(Handle)>
class Owned {
 public:
  explicit Owned(const PrimaryContext& context) : context_(context) {}
  Owned(Owned&& other) noexcept
      : context_(other.context_), handle_(std::exchange(other.handle_, {})) {}
  ~Owned() { reset(); }

  Handle get() const { return handle_; }
  // For the call that makes it.
  Handle* out() {
    reset();
    return &handle_;
  }
  // NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
  void reset() noexcept {
    if (handle_ == Handle{}) return;
    if (const Scope scope(context_, std::nothrow); scope) (driver().*kDestroy)(handle_);
    handle_ = {};
  }

 private:
  const PrimaryContext& context_;
  Handle handle_{};
};

using OwnedEvent = Owned<CUevent, &Driver::cuEventDestroy>;
using OwnedExec = Owned<CUgraphExec, &Driver::cuGraphExecDestroy>;
using OwnedGraph = Owned<CUgraph, &Driver::cuGraphDestroy>;
using OwnedMemory = Owned<CUdeviceptr, &Driver::cuMemFree>;
using OwnedModule = Owned<CUmodule, &Driver::cuModuleUnload>;
using OwnedStream = Owned<CUstream, &Driver::cuStreamDestroy>;

}  // namespace reprise::cuda
