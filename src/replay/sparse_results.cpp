#include "replay/sparse_results.h"

#include <algorithm>

namespace reprise {
namespace {

// Results that fill more than a quarter stay, which bounds both the waste and the copying.
constexpr int64_t kLeastShrinkage = 4;
constexpr int64_t kLeastMovedBytes = 4096;

BufferRef duplicate(Buffer& memory, int64_t offset, int64_t width, const Executor* executor) {
  if (executor == nullptr || executor->defers_work)
    return memory.device().duplicate(memory, offset, width);
  BufferRef copy = executor->pool.create(memory.type(), width);
  executor->queue.write(*copy, memory.data() + offset * size_of(memory.type()));
  return copy;
}

}  // namespace

void move_if_sparse(BufferRef& memory, std::span<ResultRange> ranges,
                    const Executor* executor) noexcept {
  if (memory->bytes() < kLeastMovedBytes) return;
  int64_t begin = INT64_MAX;
  int64_t end = 0;
  for (const auto [offset, width] : ranges) {
    begin = std::min(begin, offset);
    end = std::max(end, offset + width);
  }
  // Each result stays as aligned as it was.
  begin -= begin % kStructAlignment;
  if (end - begin > memory->width() / kLeastShrinkage) return;
  try {
    memory = duplicate(*memory, begin, end - begin, executor);
  } catch (const std::exception&) {
    return;
  }
  for (ResultRange& range : ranges) range.offset -= begin;
}

void LateResults::find_ranges() {
  if (sizes_ == nullptr) return;
  ranges_.clear();
  axes_.clear();
  for (const auto [first, axes] : exports_) {
    ranges_.push_back({sizes_->get(first), sizes_->get(first + 1)});
    axes_.emplace_back();
    for (uint32_t at = first + 2; at < first + 2 + 2 * axes; at += 2) {
      axes_.back().push_back({sizes_->get(at), sizes_->get(at + 1)});
    }
  }
  sizes_.reset();
  if (may_move_) move_if_sparse(memory_, ranges_, nullptr);
}

void LateResults::place(Buffer& result, uint32_t index) {
  const std::lock_guard lock(mutex_);
  find_ranges();
  result.point_at(*memory_, ranges_[index].offset, ranges_[index].width);
  result.set_axes(axes_[index]);
}

void LateResults::finish(bool has_succeeded) noexcept {
  if (!may_move_) return;
  const std::lock_guard lock(mutex_);
  if (!has_succeeded) {
    // From now on place() only throws.
    memory_ = {};
    return;
  }
  try {
    find_ranges();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Whoever uses a result meets the error again.
  }
}

}  // namespace reprise
