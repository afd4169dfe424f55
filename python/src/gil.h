// The library and the GIL. Only a registered Python function makes the library ask for the GIL, and
// it then holds no lock but its stream's.
#pragma once

#include "support.h"

namespace reprise::python {

// Runs a scope without the GIL, unless the process is about to fork or exit.
class Unlocked {
 public:
  explicit Unlocked(bool worthwhile = true) {
    if (worthwhile) release();
  }
  ~Unlocked() {
    if (state_ != nullptr) acquire();
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

  // Waits until no thread is in such a scope, and makes calls keep the GIL until allow(). A child
  // of fork then inherits no lock that the library holds.
  static void forbid();
  static void allow();

  // Has the GIL for a callback, whether or not its thread is in such a scope. forbid() does not
  // wait for the callback, which may be waiting for the thread that forks.
  class Reentry {
   public:
    Reentry();
    ~Reentry();
    Reentry(const Reentry&) = delete;

   private:
    const PyGILState_STATE state_;
    const Unlocked* const suspended_;
  };

 private:
  void release() const;
  void acquire() const;
  void note_acquired() const;

  // A Reentry changes them.
  mutable PyThreadState* state_ = nullptr;
  mutable const Unlocked* outer_ = nullptr;
};

// Once any stream is on a GPU, freeing memory or code may wait for the device. The GIL protects it.
inline bool has_used_gpu = false;

// One of the library's handles, which is let go of without the GIL if that may wait.
template <class Handle>
struct Releasing : Handle {
  explicit Releasing(Handle handle) : Handle(std::move(handle)) {}
  Releasing(Releasing&&) noexcept = default;
  ~Releasing() {
    if (this->get() == nullptr) return;
    const Unlocked unlocked(has_used_gpu);
    const Handle last(std::move(*this));
  }
};

// Another library's memory, on loan to a buffer. It is destroyed with the GIL held.
class Loan {
 public:
  virtual ~Loan() = default;

  // For rp_wrap_options. From any thread, it queues the loan for end_released().
  static void release(void* loan) noexcept;
  static void end_released() noexcept;

 private:
  Loan* next_ = nullptr;
};

}  // namespace reprise::python
