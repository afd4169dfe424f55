#include "alloc/buffer.h"

#include "alloc/pool.h"
#include "graph/arrangement.h"
#include "graph/stand_in.h"

namespace reprise {
namespace {

// As Arranger::separation, but quick.
bool has_distinct_elements(std::span<const PlainAxis> given) {
  if (std::ranges::count(given, 0, &PlainAxis::extent) > 0) return true;
  absl::InlinedVector<PlainAxis, kMaxRank> axes(given.begin(), given.end());
  std::ranges::sort(axes, {}, [](const PlainAxis& axis) { return std::abs(axis.stride); });
  int64_t reach = 0;
  for (const auto [extent, stride] : axes) {
    if (extent > 1 && std::abs(stride) <= reach) return false;
    reach += (extent - 1) * std::abs(stride);
  }
  return true;
}

}  // namespace

BufferRef Buffer::wrap(Device& device, Type type, void* data,
                       const Arrangement<int64_t>& arrangement, const rp_wrap_options& options) {
  BufferRef buffer = BufferRef::adopt(new Buffer);
  buffer->device_ = &device;
  buffer->type_ = type;
  buffer->data_ = static_cast<std::byte*>(data);
  buffer->width_ = arrangement.width;
  buffer->read_only_ = options.read_only;
  buffer->arrange(arrangement);
  if (options.release != nullptr) {
    buffer->extras().user_data = options.user_data;
    buffer->extras().release = options.release;
  }
  return buffer;
}

void Buffer::arrange(const Arrangement<int64_t>& arrangement) {
  if (arrangement.axes.size() == 1 && !arrangement.is_strided) return;
  std::ranges::copy(arrangement.axes, reshape(arrangement.axes.size(), arrangement.is_strided));
  read_only_ |= is_strided_ && arrangement.width > 0 && !has_distinct_elements(arrangement.axes);
}

void Buffer::set_axes(std::span<const PlainAxis> axes) {
  if (is_flat()) return;
  std::ranges::copy(axes, axes_->begin());
  read_only_ |= is_strided_ && !has_distinct_elements(axes);
}

Arrangement<int64_t> Buffer::arrangement() {
  Arrangement<int64_t> own{0, width(), PlainAxes(rank_), is_strided_};
  for (size_t k = 0; k < rank_; ++k) own.axes[k] = axis(k);
  return own;
}

Strides Buffer::strides() {
  if (!is_strided_) return Strides::kContiguous;
  return rank_ == 0 || axis(rank_ - 1).stride == 1 ? Strides::kUnitLast : Strides::kAny;
}

bool Buffer::is_alias_of(Buffer& other) {
  if (data() != other.data() || width() != other.width() || type_ != other.type_) return false;
  if (is_flat() && other.is_flat()) return true;
  return std::ranges::equal(
      arrangement().axes, other.arrangement().axes, [](PlainAxis a, PlainAxis b) {
        return a.extent == b.extent && (a.stride == b.stride || a.extent == 1);
      });
}

std::span<std::byte> Buffer::strided_hull() {
  if (width() == 0) return {data_, 0};
  PlainMath math("view");
  const auto [offset, width] = Arranger(math).hull_of(arrangement());
  return {data_ + offset * size_of(type_), static_cast<size_t>(width * size_of(type_))};
}

bool are_apart(Buffer& a, Buffer& b) {
  // In bytes, with one more axis for those of an element.
  const auto bytes_of = [](Buffer& buffer) {
    Arrangement<int64_t> bytes = buffer.arrangement();
    const int64_t size = size_of(buffer.type());
    for (PlainAxis& axis : bytes.axes) axis.stride = axis.extent > 1 ? axis.stride * size : 0;
    bytes.axes.push_back({size, 1});
    bytes.offset = reinterpret_cast<int64_t>(buffer.data());
    bytes.is_strided = true;
    return bytes;
  };
  PlainMath math("overlap");
  return a.width() == 0 || b.width() == 0 ||
         Arranger(math).distance(bytes_of(a), bytes_of(b), false) > 0;
}

BufferRef Buffer::stand_in(Device& device, Type type, size_t rank, bool is_strided) {
  BufferRef buffer = wrap(device, type, nullptr, {0, 0, {{0, 1}}}, {});
  buffer->rank_ = static_cast<uint8_t>(rank);
  buffer->is_strided_ = is_strided;
  buffer->is_stand_in_ = true;
  buffer->is_late_ = true;
  return buffer;
}

uint64_t Buffer::identity() {
  static std::atomic<uint64_t> next{1};
  uint64_t known = identity_.load();
  if (known == 0) identity_.compare_exchange_strong(known, next.fetch_add(1));
  return identity_.load();
}

Buffer::Extras& Buffer::extras() {
  if (extras_ == nullptr) extras_ = std::make_unique<Extras>();
  return *extras_;
}

void Buffer::point_at(Buffer& buffer, int64_t offset, int64_t width) {
  data_ = buffer.data() + (width > 0 || !is_strided_ ? offset * size_of(type_) : 0);
  width_ = width;
  if (parent_ == &buffer.whole()) return;
  BufferRef::adopt(std::exchange(parent_, BufferRef::share(buffer.whole()).detach()));
}

void Buffer::point_later(std::shared_ptr<LateMemory> memory, uint32_t index) {
  extras().late = std::move(memory);
  extras_->late_index = index;
  BufferRef::adopt(std::exchange(parent_, nullptr));
  is_late_.store(true, std::memory_order_release);
}

void Buffer::settle() {
  if (is_stand_in_) refuse_stand_in("buffer");
  const std::lock_guard lock(extras_->settling);
  if (extras_->late == nullptr) return;
  extras_->late->place(*this, extras_->late_index);
  extras_->late.reset();
  is_late_.store(false, std::memory_order_release);
}

[[gnu::hot]] void Buffer::destroy() noexcept {
  Buffer* const parent = parent_;
  if (pool_ == nullptr) {
    delete this;
  } else {
    extras_.reset();
    if (MemoryState* state = memory_state_.load(std::memory_order_relaxed))
      state->forget_contents();
    pool_->take_back(this);
  }
  if (parent != nullptr) parent->release();
}

}  // namespace reprise
