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
  struct Site {
    const CallStep& call;
    LruCache<Capture> captures;
    int64_t returned_bytes = 0;
    bool has_returned = false;
    // The attempts in a row that have failed, and the misses to let pass before the next.
    int failures = 0;
    int misses_to_skip = 0;
    // The latest run's.
    std::string key;
    Capture capture;
  };

  void add(Site& site, const Capture& made);
  Capture find_or_capture(Site& site, const int64_t* frame);

  Gpu& gpu_;
  const std::shared_ptr<const Schedule> schedule_;
  const std::shared_ptr<const NativeStream> stream_;
  const Capture no_work_;
  std::vector<Site> sites_;
  // For each site.
  const size_t most_captures_;
  // The sites that have kept memory, which share the bound on that.
  int64_t returning_sites_ = 0;
  // Null if a site has changed since it was made.
  std::shared_ptr<const CallSet> latest_;
  std::weak_ptr<Completion> latest_run_;
  std::vector<int64_t> values_;
};

}  // namespace reprise::cuda
