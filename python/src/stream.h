// Streams, and which of them a Python thread is using.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "gil.h"
#include "interrupt.h"

namespace reprise::python {

// DLPack and the driver both name the legacy default stream so.
inline constexpr uintptr_t kDefaultNativeStream = 1;

rp_device* cpu_device();
rp_device* find_device(const std::string& name);
// The N of "cuda:N".
int ordinal_of(rp_device* gpu);

// Created and destroyed with the GIL held.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  // `owner` is whatever keeps the native stream alive.
  Stream(rp_device* device, const rp_stream_options& options, nb::object owner = {});
  ~Stream();

  rp_stream* handle() const { return handle_; }
  rp_device* device() const { return device_; }
  bool on_host() const { return on_host_; }
  // 0 on the CPU.
  uintptr_t native() const { return native_; }
  bool is_recording() const { return rp_freeze_is_recording(handle_); }

  // While one lasts, its thread may call the library on the stream, and must not touch Python.
  class Turn {
   public:
    Turn(Stream& stream, bool release_gil)
        : interruptible_(stream.handle_, !release_gil),
          unlocked_(release_gil),
          lock_(stream.mutex_) {}

   private:
    const Interruptible interruptible_;
    const Unlocked unlocked_;
    const std::lock_guard<std::recursive_mutex> lock_;
  };

  // Calls `call(handle)` in a turn, and returns its status.
  rp_status attempt(bool release_gil, auto&& call) {
    const Turn turn(*this, release_gil);
    return call(handle_);
  }

  void run(bool release_gil, auto&& call) { rp::check(attempt(release_gil, call)); }

  void wait();
  bool is_capturing();

  // The `with` blocks that are open on it, all on one thread.
  int entries = 0;

 private:
  rp_stream* handle_ = nullptr;
  rp_device* const device_;
  const bool on_host_;
  uintptr_t native_ = 0;
  const nb::object owner_;
  // Another thread may wait for it. A function that it calls gets past, for the library to refuse.
  std::recursive_mutex mutex_;
};

// Lives as long as the thread's Python state.
class Thread {
 public:
  static Thread& current();

  // While one lasts, the thread has other streams and no recording. It is for Python code that a
  // replay calls.
  class Aside {
   public:
    Aside();
    ~Aside();
    Aside(const Aside&) = delete;

   private:
    Thread& outer_ = current();
  };

  // Where an op on `device` goes. Null means the default device. While recording, every op goes to
  // the recording's stream, which refuses another device's buffers. Outside a `with` block it goes
  // to the current stream of PyTorch or CuPy, or else to the legacy default stream.
  Stream& stream(rp_device* device);
  // The same for a call that issues nothing, which need not ask those libraries.
  Stream& any_stream(rp_device* device);
  // The thread's own wrapper of a native stream, which `owner` keeps alive.
  Stream& default_stream(rp_device* device, uintptr_t native, nb::object owner = {});
  // As Stream::wait. Outside a `with` block, it takes in every stream that ops have gone to by
  // default.
  void wait(rp_device* device);

  bool is_recording() const { return recorder != nullptr && recorder->is_recording(); }

  // Set from freeze_start to its stop or abort, also while paused.
  std::shared_ptr<Stream> recorder;
  // The streams of the enclosing `with` blocks, innermost last.
  std::vector<std::shared_ptr<Stream>> entered;

 private:
  // That of the recording or of a `with` block, or null.
  Stream* chosen_stream(rp_device* device) const;
  // Null if theirs is the legacy default stream.
  Stream* frameworks_stream(rp_device* device);

  // Oldest first.
  std::vector<std::shared_ptr<Stream>> defaults_;
  std::unique_ptr<Thread> aside_;
};

}  // namespace reprise::python
