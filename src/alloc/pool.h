// A stream's bounded store of idle buffers, which makes a warm replay free of allocator calls.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "alloc/buffer.h"
#include "graph/error.h"
#include "graph/limits.h"

namespace reprise {

// Device memory for one stream, aligned to at least 64 bytes.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Null if memory has run out. Called by the stream's thread only.
  virtual std::byte* allocate(int64_t bytes) = 0;
  // From any thread, also after the stream is gone. Work on the stream may still use the memory.
  virtual void deallocate(std::byte* memory, int64_t bytes) noexcept = 0;
  // Gets back what queued work holds on to, by waiting for it. Called by the stream's thread only.
  virtual void reclaim() {}
};

struct MemoryStats {
  uint64_t allocations;
  uint64_t live_bytes;
  uint64_t pooled_bytes;
  uint64_t peak_bytes;
};

// Throws if the width is negative or past the limit on a buffer's bytes.
inline int64_t checked_bytes(Type type, int64_t width) {
  if (width < 0) fail(RP_ERROR_GUARD, "the width is ", width, " but cannot be negative");
  if (width > limits::kBufferBytes / int64_t{limits::kRecordBytes} &&
      width > limits::kBufferBytes / size_of(type)) {
    fail(RP_ERROR_OVERFLOW, "a buffer of ", width, " ", name_of(type), " would exceed ",
         limits::kBufferBytes, " bytes");
  }
  return width * size_of(type);
}

// The contiguous axes of a caller's shape. Throws unless a buffer can have it.
Arrangement<int64_t> checked_arrangement(Type type, const rp_shape& shape);

// Only the stream's thread takes buffers; any thread gives them back. A buffer that comes back is
// reused at once, which is safe because the stream's work runs in order.
class alignas(64) Pool {
 public:
  struct Close {
    void operator()(Pool* pool) const noexcept { pool->close(); }
  };
  // The pool itself lives on until its last buffer is back.
  using Owner = std::unique_ptr<Pool, Close>;

  // The most idle memory that a pool keeps, and that all such pools of its device keep together.
  // With `shared` at 0 it counts towards no such sum.
  struct Limits {
    int64_t own;
    int64_t shared;
  };
  static Owner open(Device& device, std::shared_ptr<Allocator> allocator, Limits limits);

  // The bytes that a request for `bytes` really takes.
  static int64_t rounded(int64_t bytes);

  BufferRef create(Type type, int64_t width);
  // The caller has checked the range.
  BufferRef view(Buffer& buffer, int64_t offset, int64_t width);
  BufferRef view(Buffer& buffer, const Arrangement<int64_t>& arrangement);

  // Over all pools.
  static void trim_all();
  static MemoryStats stats();
  static void reset_peak();

 private:
  friend class Buffer;

  // Held for a few instructions, and nearly always by the same thread.
  class SpinLock {
   public:
    void lock() {
      while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    }
    void unlock() { held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> held_{false};
  };

  // Class 0 has no memory. From 256 bytes on there are four classes to each doubling.
  static constexpr int kClassCount = 168;

  Pool(Device& device, std::shared_ptr<Allocator> allocator, Limits limits);
  ~Pool();

  Buffer* take(int size_class, Type type, int64_t width);
  Buffer* make(int size_class);
  void take_back(Buffer* buffer) noexcept;
  // Unlinks idle buffers, largest first, until at most `keep` is charged. Needs the lock.
  Buffer* evict(int64_t keep);
  static void destroy(Buffer* list, Allocator& allocator) noexcept;
  void close() noexcept;
  // What its idle buffers count against the limits. Needs the lock.
  int64_t charge() const { return idle_bytes_ + idle_count_ * int64_t{sizeof(Buffer)}; }
  // The pool may be gone when this returns.
  void shrink(int64_t keep, std::unique_lock<std::mutex>& registry) noexcept;
  static void share_out(const Device& device, int64_t limit, const Pool* latest) noexcept;

  SpinLock lock_;
  bool open_ = true;
  int64_t lent_ = 0;
  int64_t idle_bytes_ = 0;
  int64_t idle_count_ = 0;
  // Its part of the shared limit. Within that it need not look at the other pools.
  int64_t allowance_;
  const Limits limits_;
  uint64_t number_ = 0;
  Device& device_;
  const std::shared_ptr<Allocator> allocator_;
  std::array<Buffer*, kClassCount> idle_{};
};

}  // namespace reprise
