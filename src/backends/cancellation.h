// The request to stop a stream's call in progress.
#pragma once

#include <atomic>
#include <utility>

#include "graph/error.h"

namespace reprise {

// Once made, a request stands until the call is over. It then holds its own address,
// which compiled kernels test with one instruction and no further register.
class alignas(64) Cancellation {
 public:
  // Safe on any thread, and in a signal handler.
  void request() noexcept { mark_.store(this, std::memory_order_relaxed); }
  void forget() noexcept { mark_.store(nullptr, std::memory_order_relaxed); }

  bool is_requested() const { return mark_.load(std::memory_order_relaxed) != nullptr; }
  void check() const {
    if (is_requested()) [[unlikely]] {
      fail(RP_ERROR_CANCELLED, "the call was cancelled");
    }
  }

  // That of the call which this thread is working for, or one that is never requested.
  static const Cancellation& current() { return *current_; }
  static bool is_possible() { return current_ != &kNever; }

  // Makes one current for a while.
  class Scope {
   public:
    explicit Scope(const Cancellation& cancellation)
        : slot_(current_), outer_(std::exchange(slot_, &cancellation)) {}
    Scope(const Scope&) = delete;
    ~Scope() { slot_ = outer_; }

   private:
    const Cancellation*& slot_;
    const Cancellation* outer_;
  };

 private:
  static const Cancellation kNever;
  static inline constinit thread_local const Cancellation* current_ = &kNever;

  static_assert(std::atomic<const void*>::is_always_lock_free);
  std::atomic<const void*> mark_{nullptr};
};

inline constinit const Cancellation Cancellation::kNever;

}  // namespace reprise
