#include "backends/cuda/call_cache.h"

#include <algorithm>

namespace reprise::cuda {
namespace {

// A model's hundred calls can keep every length up to 512.
constexpr size_t kCapturesInContext = 65536;
constexpr size_t kLeastCapturesOfCall = 4;
constexpr size_t kMostCapturesOfCall = 1024;
constexpr int64_t kReturnedBytesInContext = int64_t{256} << 20;
constexpr int kMostCountedFailures = 13;

}  // namespace

CallCache::CallCache(Gpu& gpu, std::shared_ptr<const Schedule> schedule)
    : gpu_(gpu),
      schedule_(std::move(schedule)),
      stream_(std::make_shared<NativeStream>(gpu.context(), nullptr)),
      no_work_(std::make_shared<CapturedCall>(gpu.context())),
      most_captures_(std::clamp(kCapturesInContext / schedule_->calls().size(),
                                kLeastCapturesOfCall, kMostCapturesOfCall)) {
  sites_.reserve(schedule_->calls().size());
  for (const auto& [step, call] : schedule_->calls()) sites_.push_back({call});
}

void CallCache::add(Site& site, const Capture& made) {
  site.captures.add(site.key, made);
  site.returned_bytes += made->returned_bytes();
  if (site.returned_bytes > 0 && !std::exchange(site.has_returned, true)) ++returning_sites_;
  while (site.captures.size() > most_captures_ ||
         (site.captures.size() > 1 &&
          site.returned_bytes * returning_sites_ > kReturnedBytesInContext)) {
    site.returned_bytes -= site.captures.take_oldest()->returned_bytes();
  }
}

// A failure may pass, as when a library sets itself up. One that lasts is tried ever more rarely.
CallCache::Capture CallCache::find_or_capture(Site& site, const int64_t* frame) {
  if (const Capture* known = site.captures.find(site.key)) return *known;
  if (site.misses_to_skip > 0) {
    --site.misses_to_skip;
    return nullptr;
  }
  Cancellation::current().check();
  Capture made = CapturedCall::make(gpu_, site.call, frame, stream_);
  site.failures = made != nullptr ? 0 : std::min(site.failures + 1, kMostCountedFailures);
  site.misses_to_skip = (1 << site.failures) / 8;
  if (made != nullptr) add(site, made);
  return made;
}

std::shared_ptr<const CallSet> CallCache::calls_for(const int64_t* frame) {
  for (Site& site : sites_) {
    const bool is_unreachable = site.call.is_unreachable(frame);
    values_.assign(1, is_unreachable ? 1 : 0);
    for (const Cell cell : site.call.cells()) values_.push_back(frame[cell]);
    const std::string_view key(reinterpret_cast<const char*>(values_.data()),
                               values_.size() * sizeof(int64_t));
    if (site.capture != nullptr && site.key == key) continue;
    latest_ = nullptr;
    site.capture = nullptr;
    site.key = key;
    site.capture = is_unreachable ? no_work_ : find_or_capture(site, frame);
    if (site.capture == nullptr) return nullptr;
  }
  if (latest_ != nullptr) return latest_;
  const auto set = std::make_shared<CallSet>();
  set->calls.reserve(sites_.size());
  for (const Site& site : sites_) {
    set->calls.push_back(site.capture);
    (set->topology += site.capture->topology()) += ';';
  }
  return latest_ = set;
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
