// A typed, reference-counted array: pooled memory, the caller's memory, or a view.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include <reprise/reprise.h>

#include "graph/axes.h"
#include "graph/packing.h"
#include "graph/type.h"

namespace reprise {

class Buffer;
class Device;
class Pool;

// Owns one reference.
class BufferRef {
 public:
  BufferRef() = default;
  static BufferRef adopt(Buffer* buffer) { return BufferRef(buffer); }
  static BufferRef share(Buffer& buffer);
  BufferRef(const BufferRef& other) : BufferRef(other ? share(*other) : BufferRef()) {}
  BufferRef(BufferRef&& other) noexcept : buffer_(other.detach()) {}
  BufferRef& operator=(BufferRef other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef();

  Buffer* get() const { return buffer_; }
  Buffer* operator->() const { return buffer_; }
  Buffer& operator*() const { return *buffer_; }
  explicit operator bool() const { return buffer_ != nullptr; }
  Buffer* detach() { return std::exchange(buffer_, nullptr); }

 private:
  explicit BufferRef(Buffer* buffer) : buffer_(buffer) {}
  Buffer* buffer_ = nullptr;
};

// The memory of results whose ranges queued work has yet to decide. Thread-safe.
class LateMemory {
 public:
  virtual ~LateMemory() = default;
  // Waits for that work, and points result `index` at its range. Throws the work's error.
  virtual void place(Buffer& result, uint32_t index) = 0;
  // The work is over, so memory that the results do not need can go.
  virtual void finish(bool has_succeeded) noexcept = 0;
};

// Sizes that queued work has yet to produce.
class LateSizes {
 public:
  virtual ~LateSizes() = default;
  // Waits for that work, from any thread. Throws its error, if it met one.
  virtual int64_t get(uint32_t index) = 0;
  // On the stream's thread. A later call on that stream finishes `memory`.
  virtual void finish_later(std::weak_ptr<LateMemory> memory) = 0;
};

// What a device that defers its work knows of some memory. It goes with the memory, through the
// pool.
class MemoryState {
 public:
  virtual ~MemoryState() = default;
  // The memory's last buffer is gone.
  virtual void forget_contents() noexcept = 0;
};

// A buffer that an aggregate addresses.
struct Target {
  BufferRef buffer;
  bool is_mutable;
};

// Its description never changes once a caller can see it, apart from settling a late range.
class Buffer {
 public:
  ~Buffer() { delete memory_state_.load(); }

  // The caller has checked the arrangement, whose offset is ignored.
  static BufferRef wrap(Device& device, Type type, void* data,
                        const Arrangement<int64_t>& arrangement, const rp_wrap_options& options);

  // What an op gives inside a body that is being traced. It has no range, and throws if asked.
  static BufferRef stand_in(Device& device, Type type, size_t rank, bool is_strided);
  bool is_stand_in() const { return is_stand_in_; }

  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    if (drop_reference()) destroy();
  }

  Device& device() const { return *device_; }
  Type type() const { return type_; }
  bool read_only() const { return read_only_; }
  // It is the reduction of a whole array, or is computed from such values alone.
  bool is_reduced() const { return is_reduced_; }

  size_t rank() const { return rank_; }
  bool is_strided() const { return is_strided_; }
  // It has one axis, and is contiguous.
  bool is_flat() const { return rank_ == 1 && !is_strided_; }

  // These, down to hull(), wait if the range is late, and throw if the work that decides it
  // failed.

  // Where the memory came from, also for a view. Null if it is the caller's.
  const Pool* memory_pool() { return whole().pool_; }
  // The buffer that it is a view of, or itself.
  Buffer& whole() { return settled().parent_ != nullptr ? *parent_ : *this; }

  // That of its memory, which views share. It is made on first use, on any thread.
  template <class State>
  State& memory_state() {
    std::atomic<MemoryState*>& slot = whole().memory_state_;
    MemoryState* known = slot.load(std::memory_order_acquire);
    if (known == nullptr) {
      auto made = std::make_unique<State>();
      if (slot.compare_exchange_strong(known, made.get())) known = made.release();
    }
    return static_cast<State&>(*known);
  }

  std::byte* data() { return settled().data_; }
  int64_t width() { return settled().width_; }
  int64_t bytes() { return width() * size_of(type_); }
  PlainAxis axis(size_t k) { return is_flat() ? PlainAxis{width(), 1} : (*settled().axes_)[k]; }
  // With an offset of 0.
  Arrangement<int64_t> arrangement();
  Strides strides();
  // Whether it has the very same elements, in the same shape.
  bool is_alias_of(Buffer& other);
  // The memory from its lowest element to its highest.
  std::span<std::byte> hull() { return is_strided_ ? strided_hull() : std::span(data(), bytes()); }

  // Unique among all the buffers the process ever makes, unlike an address.
  uint64_t identity();

  bool holds_addresses() const { return extras_ != nullptr && !extras_->targets.empty(); }
  const std::vector<Target>& targets() const { return extras_->targets; }
  // Null unless it is an aggregate, or a copy of one.
  std::shared_ptr<const Packing> packing() const {
    return extras_ != nullptr ? extras_->packing : nullptr;
  }

  // For whoever made the buffer, before anyone else sees it.
  void set_targets(std::vector<Target> targets) { extras().targets = std::move(targets); }
  void mark_reduced() { is_reduced_ = true; }
  void set_packing(std::shared_ptr<const Packing> packing) {
    extras().packing = std::move(packing);
  }
  // Returns the axes, for the caller to fill in. It keeps its width.
  PlainAxis* reshape(size_t rank, bool is_strided) {
    if (axes_ == nullptr) [[unlikely]] {
      axes_ = std::make_unique<std::array<PlainAxis, kMaxRank>>();
    }
    rank_ = static_cast<uint8_t>(rank);
    is_strided_ = is_strided;
    return axes_->data();
  }
  // For a late buffer, which has its rank already.
  void set_axes(std::span<const PlainAxis> axes);
  // These two are for a view, which lets go of the memory that it had.
  void point_at(Buffer& buffer, int64_t offset, int64_t width);
  void point_later(std::shared_ptr<LateMemory> memory, uint32_t index);

 private:
  friend class Pool;

  // What few buffers need.
  struct Extras {
    ~Extras() {
      if (release != nullptr) release(user_data);
    }
    void (*release)(void*) = nullptr;
    void* user_data = nullptr;
    std::vector<Target> targets;
    std::shared_ptr<const Packing> packing;
    std::shared_ptr<LateMemory> late;
    uint32_t late_index = 0;
    std::mutex settling;
  };

  Extras& extras();
  void arrange(const Arrangement<int64_t>& arrangement);
  std::span<std::byte> strided_hull();
  Buffer& settled() {
    if (is_late_.load(std::memory_order_acquire)) [[unlikely]]
      settle();
    return *this;
  }
  void settle();
  // A sole owner needs no atomic update.
  bool drop_reference() {
    return references_.load(std::memory_order_acquire) == 1 ||
           references_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }
  void destroy() noexcept;

  std::atomic<uint32_t> references_{1};
  Type type_ = Type::kU8;
  bool read_only_ = false;
  std::atomic<bool> is_late_{false};
  uint8_t size_class_ = 0;
  bool is_reduced_ = false;
  bool is_stand_in_ = false;
  uint8_t rank_ = 1;
  bool is_strided_ = false;
  std::byte* data_ = nullptr;
  int64_t width_ = 0;
  Device* device_ = nullptr;
  // The pool that this object, and `memory_` if any, go back to.
  Pool* pool_ = nullptr;
  std::byte* memory_ = nullptr;
  // For a view, the buffer that owns the memory. In a pool, the next idle buffer.
  Buffer* parent_ = nullptr;
  std::atomic<uint64_t> identity_{0};
  std::atomic<MemoryState*> memory_state_{nullptr};
  std::unique_ptr<Extras> extras_;
  // Unused while it is flat. It stays with the object in the pool.
  std::unique_ptr<std::array<PlainAxis, kMaxRank>> axes_;
};

inline BufferRef BufferRef::share(Buffer& buffer) {
  buffer.retain();
  return BufferRef(&buffer);
}

inline BufferRef::~BufferRef() {
  if (buffer_ != nullptr) buffer_->release();
}

// Whether the two are sure to share no element.
bool are_apart(Buffer& a, Buffer& b);

// An rp_buffer is a Buffer.
inline Buffer* from_handle(rp_buffer* handle) { return reinterpret_cast<Buffer*>(handle); }
inline rp_buffer* to_handle(Buffer* buffer) { return reinterpret_cast<rp_buffer*>(buffer); }

}  // namespace reprise
