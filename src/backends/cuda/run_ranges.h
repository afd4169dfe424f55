// Gives ranges of device memory to runs.
#pragma once

#include <algorithm>
#include <map>

#include "backends/cuda/completion.h"

namespace reprise::cuda {

struct Range {
  explicit Range(Buffer& buffer)
      : begin(device_address(buffer.hull().data())), end(begin + buffer.hull().size()) {}

  friend bool operator==(const Range&, const Range&) = default;
  bool is_empty() const { return begin == end; }
  bool overlaps(const Range& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }

  CUdeviceptr begin;
  CUdeviceptr end;
};

// Each byte has one run at most. No range is empty. A run that proves good may be forgotten.
class RunRanges {
 public:
  struct Entry {
    Range range;
    std::shared_ptr<Completion> run;
  };

  void set(const Range& range, const std::shared_ptr<Completion>& run) {
    const auto same = entries_.find(range.begin);
    if (same != entries_.end() && same->second.range == range) {
      same->second.run = run;
      return;
    }
    erase(range);
    if (entries_.size() >= sweep_at_) sweep();
    entries_.emplace(range.begin, Entry{range, run});
  }

  void erase(const Range& range) {
    for (auto next = first_in(range); next != entries_.end() && next->first < range.end;) {
      Entry& entry = next->second;
      if (entry.range.end > range.end) {
        Entry rest = entry;
        rest.range.begin = range.end;
        entries_.emplace(range.end, std::move(rest));
      }
      entry.range.end = range.begin;
      next = next->first < range.begin ? std::next(next) : entries_.erase(next);
    }
  }

  void clear() noexcept { entries_.clear(); }

  // Skips the runs that are known to be good.
  void for_each_in(const Range& range, auto visit) {
    for (auto next = first_in(range); next != entries_.end() && next->first < range.end;) {
      if (next->second.run->is_known_good()) {
        next = entries_.erase(next);
      } else {
        visit(next++->second.run);
      }
    }
  }

 private:
  using Entries = std::map<CUdeviceptr, Entry>;

  static constexpr size_t kFirstSweep = 16;

  void sweep() {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.run->is_known_good(); });
    sweep_at_ = kFirstSweep + 2 * entries_.size();
  }

  Entries::iterator first_in(const Range& range) {
    const auto after = entries_.upper_bound(range.begin);
    if (after == entries_.begin()) return after;
    return std::prev(after)->second.range.end > range.begin ? std::prev(after) : after;
  }

  // By their starts.
  Entries entries_;
  size_t sweep_at_ = kFirstSweep;
};

}  // namespace reprise::cuda
