#include "alloc/pool.h"

#include <bit>
#include <mutex>
#include <vector>

#include "alloc/scratch.h"
#include "graph/arrangement.h"
#include "graph/error.h"
#include "graph/limits.h"

namespace reprise {
namespace {

constexpr int64_t kGranule = 64;
// Counts against the limit for each idle buffer, so that those without memory are bounded too.
constexpr int64_t kObjectBytes = sizeof(Buffer);

constexpr int class_of(int64_t bytes) {
  const auto granules = static_cast<uint64_t>(bytes + kGranule - 1) / kGranule;
  if (granules <= 8) return static_cast<int>(granules);
  const int shift = static_cast<int>(std::bit_width(granules - 1)) - 3;
  return 4 * shift + static_cast<int>((granules - 1) >> shift) + 1;
}

constexpr int64_t bytes_of(int size_class) {
  if (size_class <= 8) return size_class * kGranule;
  const int shift = (size_class - 5) / 4;
  return (int64_t{size_class - 4 * shift} << shift) * kGranule;
}

// Touched only when memory really is allocated or freed, or a pool comes or goes.
struct Totals {
  std::mutex mutex;
  // By their numbers.
  std::vector<Pool*> pools;
  uint64_t pools_opened = 0;
  std::atomic<uint64_t> allocations{0};
  std::atomic<uint64_t> held_bytes{0};
  std::atomic<uint64_t> peak_bytes{0};
};

// Never destroyed: buffers may be released by static destructors.
Totals& totals() {
  static Totals& instance = *new Totals;
  return instance;
}

}  // namespace

Arrangement<int64_t> checked_arrangement(Type type, const rp_shape& shape) {
  PlainMath math("the shape");
  const std::span extents(shape.extents, limits::checked_rank(shape.rank));
  for (const int64_t extent : extents) {
    if (extents.size() > 1) Arranger(math).require_not_negative(extent, "an extent");
  }
  Arrangement<int64_t> arrangement = Arranger(math).contiguous(extents);
  checked_bytes(type, arrangement.width);
  return arrangement;
}

Pool::Pool(Device& device, std::shared_ptr<Allocator> allocator, Limits limits)
    : allowance_(limits.shared == 0 ? INT64_MAX : 0),
      limits_(limits),
      device_(device),
      allocator_(std::move(allocator)) {
  static_assert(class_of(limits::kBufferBytes) < kClassCount);
  const std::lock_guard lock(totals().mutex);
  number_ = totals().pools_opened++;
  totals().pools.push_back(this);
}

Pool::~Pool() {
  const std::lock_guard lock(totals().mutex);
  std::erase(totals().pools, this);
}

Pool::Owner Pool::open(Device& device, std::shared_ptr<Allocator> allocator, Limits limits) {
  return Owner(new Pool(device, std::move(allocator), limits));
}

Buffer* Pool::make(int size_class) {
  auto buffer = std::make_unique<Buffer>();
  buffer->device_ = &device_;
  buffer->pool_ = this;
  buffer->size_class_ = static_cast<uint8_t>(size_class);
  if (const int64_t bytes = bytes_of(size_class); bytes > 0) {
    buffer->memory_ = allocator_->allocate(bytes);
    if (buffer->memory_ == nullptr) {
      allocator_->reclaim();
      Scratch::release_all();
      trim_all();
      buffer->memory_ = allocator_->allocate(bytes);
    }
    if (buffer->memory_ == nullptr)
      fail(RP_ERROR_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
    Totals& all = totals();
    ++all.allocations;
    const uint64_t held = all.held_bytes += bytes;
    uint64_t peak = all.peak_bytes;
    while (peak < held && !all.peak_bytes.compare_exchange_weak(peak, held)) {
    }
  }
  const std::lock_guard lock(lock_);
  ++lent_;
  return buffer.release();
}

[[gnu::hot]] Buffer* Pool::take(int size_class, Type type, int64_t width) {
  Buffer* buffer = nullptr;
  {
    const std::lock_guard lock(lock_);
    buffer = idle_[size_class];
    if (buffer != nullptr) {
      idle_[size_class] = buffer->parent_;
      idle_bytes_ -= bytes_of(size_class);
      --idle_count_;
      ++lent_;
    }
  }
  if (buffer == nullptr) buffer = make(size_class);
  buffer->references_.store(1, std::memory_order_relaxed);
  buffer->identity_.store(0, std::memory_order_relaxed);
  buffer->is_late_.store(false, std::memory_order_relaxed);
  buffer->type_ = type;
  buffer->read_only_ = false;
  buffer->is_reduced_ = false;
  buffer->rank_ = 1;
  buffer->is_strided_ = false;
  buffer->data_ = buffer->memory_;
  buffer->width_ = width;
  buffer->parent_ = nullptr;
  return buffer;
}

int64_t Pool::rounded(int64_t bytes) { return bytes_of(class_of(bytes)); }

[[gnu::hot]] BufferRef Pool::create(Type type, int64_t width) {
  return BufferRef::adopt(take(class_of(checked_bytes(type, width)), type, width));
}

BufferRef Pool::view(Buffer& buffer, int64_t offset, int64_t width) {
  std::byte* const data = buffer.data();
  Buffer* const view = take(0, buffer.type(), width);
  view->data_ = data + offset * size_of(buffer.type());
  view->read_only_ = buffer.read_only();
  view->parent_ = buffer.parent_ != nullptr ? buffer.parent_ : &buffer;
  view->parent_->retain();
  return BufferRef::adopt(view);
}

BufferRef Pool::view(Buffer& buffer, const Arrangement<int64_t>& arrangement) {
  BufferRef made = view(buffer, arrangement.width > 0 ? arrangement.offset : 0, arrangement.width);
  made->arrange(arrangement);
  return made;
}

Buffer* Pool::evict(int64_t keep) {
  Buffer* evicted = nullptr;
  for (int size_class = kClassCount - 1; size_class >= 0; --size_class) {
    while (idle_[size_class] != nullptr && charge() > keep) {
      Buffer* const buffer = std::exchange(idle_[size_class], idle_[size_class]->parent_);
      buffer->parent_ = std::exchange(evicted, buffer);
      idle_bytes_ -= bytes_of(size_class);
      --idle_count_;
    }
  }
  return evicted;
}

void Pool::destroy(Buffer* list, Allocator& allocator) noexcept {
  while (list != nullptr) {
    const std::unique_ptr<Buffer> buffer(std::exchange(list, list->parent_));
    if (buffer->memory_ == nullptr) continue;
    allocator.deallocate(buffer->memory_, bytes_of(buffer->size_class_));
    totals().held_bytes -= bytes_of(buffer->size_class_);
  }
}

[[gnu::hot]] void Pool::take_back(Buffer* buffer) noexcept {
  const int64_t bytes = bytes_of(buffer->size_class_);
  const int64_t room = limits_.own - bytes - kObjectBytes;
  std::unique_lock lock(lock_);
  --lent_;
  const bool kept = open_ && room >= 0;
  Buffer* evicted = buffer;
  if (kept) [[likely]] {
    evicted = charge() > room ? evict(room) : nullptr;
    buffer->parent_ = std::exchange(idle_[buffer->size_class_], buffer);
    idle_bytes_ += bytes;
    ++idle_count_;
    if (evicted == nullptr && charge() <= allowance_) [[likely]]
      return;
  } else {
    buffer->parent_ = nullptr;
  }
  // Once the lock is dropped, another thread may be the one to delete the pool.
  const std::shared_ptr<Allocator> allocator = allocator_;
  const bool last = !open_ && lent_ == 0;
  const int64_t exceeded = charge() > allowance_ ? limits_.shared : 0;
  const Device& device = device_;
  lock.unlock();
  destroy(evicted, *allocator);
  if (exceeded != 0) share_out(device, exceeded, this);
  if (last) delete this;
}

// Empties the fullest pools, other than the one that `latest` was, until there is room to spare.
// Then each pool is allowed what it has and an equal part of that room.
void Pool::share_out(const Device& device, int64_t limit, const Pool* latest) noexcept {
  std::unique_lock registry(totals().mutex);
  const std::vector<Pool*>& pools = totals().pools;
  const auto shares = [&](const Pool* pool) {
    return &pool->device_ == &device && pool->limits_.shared != 0;
  };
  const int64_t goal = limit - limit / 16;
  while (true) {
    int64_t total = 0;
    int64_t count = 0;
    Pool* fullest = nullptr;
    int64_t most = 0;
    for (Pool* pool : pools) {
      if (!shares(pool)) continue;
      const std::lock_guard lock(pool->lock_);
      pool->allowance_ = pool->charge();
      total += pool->allowance_;
      ++count;
      if (pool != latest && pool->allowance_ > most) most = (fullest = pool)->allowance_;
    }
    if (total <= goal || fullest == nullptr) {
      for (Pool* pool : pools) {
        const std::lock_guard lock(pool->lock_);
        if (shares(pool)) pool->allowance_ += (limit - total) / count;
      }
      return;
    }
    fullest->shrink(std::max<int64_t>(most - (total - goal), 0), registry);
  }
}

void Pool::close() noexcept {
  const std::shared_ptr<Allocator> allocator = allocator_;
  std::unique_lock lock(lock_);
  open_ = false;
  Buffer* const evicted = evict(0);
  const bool last = lent_ == 0;
  lock.unlock();
  destroy(evicted, *allocator);
  if (last) delete this;
}

// Freeing may wait for a device, so it happens outside the registry's lock.
void Pool::shrink(int64_t keep, std::unique_lock<std::mutex>& registry) noexcept {
  const std::shared_ptr<Allocator> allocator = allocator_;
  std::unique_lock lock(lock_);
  Buffer* const evicted = evict(keep);
  lock.unlock();
  if (evicted == nullptr) return;
  registry.unlock();
  destroy(evicted, *allocator);
  registry.lock();
}

void Pool::trim_all() {
  std::unique_lock registry(totals().mutex);
  std::vector<Pool*>& pools = totals().pools;
  // Pools come and go meanwhile, so each is found by its number.
  for (uint64_t next = 0, end = totals().pools_opened; next < end;) {
    const auto found = std::ranges::lower_bound(pools, next, {}, &Pool::number_);
    if (found == pools.end()) break;
    next = (*found)->number_ + 1;
    (*found)->shrink(0, registry);
  }
}

MemoryStats Pool::stats() {
  Totals& all = totals();
  const std::lock_guard registry(all.mutex);
  uint64_t pooled = 0;
  for (Pool* pool : all.pools) {
    const std::lock_guard lock(pool->lock_);
    pooled += pool->idle_bytes_;
  }
  const uint64_t held = all.held_bytes;
  return {all.allocations, held - std::min(held, pooled), pooled, all.peak_bytes};
}

void Pool::reset_peak() { totals().peak_bytes = totals().held_bytes.load(); }

}  // namespace reprise
