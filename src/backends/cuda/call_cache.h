// A context's captures of its calls, by the addresses, sizes and scalars that each was given.
#pragma once

#include "backends/cuda/captured_call.h"
#include "backends/cuda/lru_cache.h"
#include "backends/cuda/schedule.h"

namespace reprise::cuda {

// Its methods need a Scope.
class CallCache {
 public:
  CallCache(Gpu& gpu, std::shared_ptr<const Schedule> schedule);

  // Captures those that it lacks. Null if one cannot be captured.
  std::shared_ptr<const CallSet> calls_for(const int64_t* frame);

  // Functions take it that work on one stream never overlaps, and all of these were captured on
  // one. So a run follows the one before, whatever its stream and its graph.
  void take_turn(const std::shared_ptr<Completion>& run);

 private:
  using Capture = std::shared_ptr<const CapturedCall>;
  using Set = std::shared_ptr<const CallSet>;
  struct Site {
    const CallStep& call;
    // Of its cells, in `cells_`.
    std::vector<uint32_t> places;
    LruCache<Capture> captures;
    int64_t returned_bytes = 0;
    bool has_returned = false;
    // The attempts in a row that have failed, and the misses to let pass before the next.
    int failures = 0;
    int misses_to_skip = 0;
  };

  void list_cells();
  void add(Site& site, std::string_view key, const Capture& made);
  Capture find_or_capture(Site& site, const int64_t* frame);
  // It shares the captures of `similar`, which may be null, where their cells are the same.
  Set make_set(const CallSet* similar, const int64_t* frame);

  Gpu& gpu_;
  const std::shared_ptr<const Schedule> schedule_;
  const std::shared_ptr<const NativeStream> stream_;
  const Capture no_work_;
  // Of captures for each site, and of sets.
  const size_t capacity_;
  std::vector<Site> sites_;
  // The sites that have kept memory, which share the bound on that.
  int64_t returning_sites_ = 0;
  // Those of all the calls, each once: first the sizes and numbers, and then the addresses.
  std::vector<Cell> cells_;
  size_t number_count_ = 0;
  // The latest for each choice of sizes and numbers. It saves a search, and its cache misses, for
  // each call.
  LruCache<Set> sets_;
  Set latest_;
  std::weak_ptr<Completion> latest_run_;
  // These two only save allocations.
  std::vector<int64_t> values_;
  std::vector<int64_t> site_values_;
};

}  // namespace reprise::cuda
