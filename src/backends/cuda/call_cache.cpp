#include "backends/cuda/call_cache.h"

#include <algorithm>
#include <list>

#include "backends/cuda/call_cells.h"

namespace reprise::cuda {
namespace {

// A model's hundred calls can keep every length up to 512.
constexpr size_t kCapturesInContext = 65536;
constexpr size_t kLeastCapturesOfCall = 4;
constexpr size_t kMostCapturesOfCall = 1024;
constexpr int64_t kReturnedBytesInContext = int64_t{256} << 20;
constexpr int kMostCountedFailures = 13;

std::string_view key_of(std::span<const int64_t> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// A library may keep a workspace for each stream that it has seen, and PyTorch's allocator may wait
// for one long afterwards. So these streams are used again, and never destroyed.
class CaptureStreams {
 public:
  static std::shared_ptr<const NativeStream> lease(const Gpu& gpu) {
    static auto& instance = *new CaptureStreams;
    const auto leased = std::make_shared<Lease>(instance, gpu);
    return {leased, &leased->stream.front()};
  }

 private:
  struct Lease {
    Lease(CaptureStreams& all, const Gpu& gpu) : mutex(all.mutex_) {
      const std::lock_guard lock(mutex);
      idle = &all.idle_[gpu.ordinal()];
      if (idle->empty()) idle->emplace_back(gpu.context(), nullptr);
      stream.splice(stream.end(), *idle, idle->begin());
    }
    Lease(const Lease&) = delete;
    ~Lease() {
      const std::lock_guard lock(mutex);
      idle->splice(idle->begin(), stream);
    }

    std::mutex& mutex;
    // Moving between lists cannot fail.
    std::list<NativeStream>* idle = nullptr;
    std::list<NativeStream> stream;
  };

  std::mutex mutex_;
  std::map<int, std::list<NativeStream>> idle_;
};

}  // namespace

CallCache::CallCache(Gpu& gpu, std::shared_ptr<const Schedule> schedule)
    : gpu_(gpu),
      schedule_(std::move(schedule)),
      stream_(CaptureStreams::lease(gpu)),
      no_work_(std::make_shared<CapturedCall>(gpu.context())),
      capacity_(std::clamp(kCapturesInContext / schedule_->calls().size(), kLeastCapturesOfCall,
                           kMostCapturesOfCall)) {
  sites_.reserve(schedule_->calls().size());
  for (const auto& [step, call] : schedule_->calls()) sites_.push_back({call});
  list_cells();
}

void CallCache::list_cells() {
  HashSet<Cell> addresses;
  for (const auto& [step, call] : schedule_->calls()) {
    for (const Cell cell : address_cells_of_call(schedule_->program().steps[step])) {
      addresses.insert(cell);
    }
  }
  HashMap<Cell, uint32_t> places;
  for (const bool takes_addresses : {false, true}) {
    number_count_ = cells_.size();
    for (Site& site : sites_) {
      for (const Cell cell : site.call.cells()) {
        if (addresses.contains(cell) != takes_addresses) continue;
        const auto [place, is_new] = places.try_emplace(cell, cells_.size());
        if (is_new) cells_.push_back(cell);
        site.places.push_back(place->second);
      }
    }
  }
  values_.resize(cells_.size());
}

void CallCache::add(Site& site, std::string_view key, const Capture& made) {
  site.captures.add(key, made);
  site.returned_bytes += made->returned_bytes();
  if (site.returned_bytes > 0 && !std::exchange(site.has_returned, true)) ++returning_sites_;
  while (site.captures.size() > capacity_ ||
         (site.captures.size() > 1 &&
          site.returned_bytes * returning_sites_ > kReturnedBytesInContext)) {
    const int64_t bytes = site.captures.take_oldest()->returned_bytes();
    site.returned_bytes -= bytes;
    // They could keep that memory.
    if (bytes > 0) sets_ = {};
  }
}

// A failure may pass, as when a library sets itself up. One that lasts is tried ever more rarely.
CallCache::Capture CallCache::find_or_capture(Site& site, const int64_t* frame) {
  if (site.call.is_unreachable(frame)) return no_work_;
  site_values_.clear();
  for (const uint32_t place : site.places) site_values_.push_back(values_[place]);
  const std::string_view key = key_of(site_values_);
  if (const Capture* known = site.captures.find(key)) return *known;
  if (site.misses_to_skip > 0) {
    --site.misses_to_skip;
    return nullptr;
  }
  Cancellation::current().check();
  Capture made = CapturedCall::make(gpu_, site.call, frame, stream_);
  site.failures = made != nullptr ? 0 : std::min(site.failures + 1, kMostCountedFailures);
  site.misses_to_skip = (1 << site.failures) / 8;
  if (made != nullptr) add(site, key, made);
  return made;
}

CallCache::Set CallCache::make_set(const CallSet* similar, const int64_t* frame) {
  const auto set = std::make_shared<CallSet>(CallSet{.values = values_});
  set->calls.reserve(sites_.size());
  const auto is_same = [&](uint32_t place) { return similar->values[place] == values_[place]; };
  for (Site& site : sites_) {
    const bool is_shared = similar != nullptr && std::ranges::all_of(site.places, is_same);
    Capture capture = is_shared ? similar->calls[site.call.index()] : find_or_capture(site, frame);
    if (capture == nullptr) return nullptr;
    (set->topology += capture->topology()) += ';';
    set->calls.push_back(std::move(capture));
  }
  return set;
}

std::shared_ptr<const CallSet> CallCache::calls_for(const int64_t* frame) {
  std::ranges::transform(cells_, values_.begin(), [&](Cell cell) { return frame[cell]; });
  const std::string_view key = key_of(std::span(values_).first(number_count_));
  if (const Set* known = sets_.find(key)) latest_ = *known;
  if (latest_ != nullptr && latest_->values == values_) return latest_;
  const Set made = make_set(latest_.get(), frame);
  if (made == nullptr) return nullptr;
  if (Set* known = sets_.find(key)) return latest_ = *known = made;
  if (sets_.size() == capacity_) sets_.take_oldest();
  return latest_ = sets_.add(key, made);
}

void CallCache::take_turn(const std::shared_ptr<Completion>& run) {
  CUstream stream = run->stream().get();
  const std::shared_ptr<Completion> earlier = latest_run_.lock();
  if (earlier != nullptr && earlier->stream().get() != stream && !earlier->poll()) {
    RP_CUDA(cuStreamWaitEvent, stream, earlier->event(), CU_EVENT_WAIT_DEFAULT);
  }
  latest_run_ = run;
}

}  // namespace reprise::cuda
