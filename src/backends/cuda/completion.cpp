#include "backends/cuda/completion.h"

#include <bit>
#include <cstdlib>

#include "backends/cuda/schedule.h"

namespace reprise::cuda {
namespace {

// Pinning is slow, so reports are cut from slabs.
constexpr size_t kSlabWords = 8192;
constexpr auto kNoFaultWord = static_cast<int64_t>(kNoFaultKey);

}  // namespace

std::shared_ptr<LateError> Source::error() const {
  std::shared_ptr<LateError> found = run->error();
  return is_maker || found == nullptr || !found->is_settled() ? found : nullptr;
}

void Source::report_error() const {
  if (const std::shared_ptr<LateError> found = error()) found->report();
}

Completion::Completion(Completions& owner, RunFacts facts)
    : owner_(owner),
      facts_(std::move(facts)),
      can_fail_(facts_.schedule->can_fault() || !facts_.sources.empty()) {}

Completion::~Completion() {
  if (is_forked()) return;
  const std::lock_guard lock(owner_.mutex_);
  end();
  if (event_ != nullptr) owner_.idle_events_.items.push_back(event_);
  if (report_ != nullptr) owner_.idle_reports_[size_class_].items.push_back(report_);
}

bool Completion::poll() {
  if (is_finished() || capture()) return is_finished();
  const CUresult result = driver().cuEventQuery(event_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  check(result, "cuEventQuery");
  finish();
  return true;
}

void Completion::wait() {
  if (is_finished() || capture()) return;
  await(event_);
  finish();
}

void Completion::finish() {
  if (!can_fail_) return is_finished_.store(true, std::memory_order_release);
  const std::lock_guard lock(owner_.mutex_);
  if (is_finished()) return;
  take_faults();
  error_ = standing_error();
  end();
}

void Completion::abandon() noexcept {
  if (is_finished() || is_forked()) return;
  const std::lock_guard lock(owner_.mutex_);
  end();
}

void Completion::end() noexcept {
  is_finished_.store(true, std::memory_order_release);
  if (place_ == SIZE_MAX) return;
  std::vector<Completion*>& pending = owner_.pending_;
  (pending[place_] = pending.back())->place_ = place_;
  pending.pop_back();
  place_ = SIZE_MAX;
}

bool Completion::has_new_fault() const {
  return !is_finished() && word(ReportWord::kFaultKey) != kNoFaultWord &&
         (error_ == nullptr || error_->is_reported());
}

Completion* Completion::failed_source() const {
  const auto key = static_cast<u64>(word(ReportWord::kFaultKey));
  return key >> 32 == kInheritingStep ? facts_.sources[static_cast<uint32_t>(key)].run.get()
                                      : nullptr;
}

void Completion::take_fault() {
  std::atomic_thread_fence(std::memory_order_acquire);
  const Completion* source = failed_source();
  if (source == nullptr) {
    error_ = std::make_shared<LateError>(facts_.schedule->error(
        {static_cast<uint32_t>(word(ReportWord::kFaultKey)), word(ReportWord::kFirstOperand),
         word(ReportWord::kSecondOperand)},
        [&](uint32_t index) { return word(ReportWord::kExports + static_cast<int>(index)); }));
  } else if (source->error_ == nullptr) {
    error_ =
        std::make_shared<LateError>(Error(RP_ERROR_DATA, "the work that wrote an input failed"));
  } else {
    // Nothing tells when a graph of the caller's was launched.
    const bool repeats = capture() && capture() != source->capture() ? source->error_->is_reported()
                                                                     : repeats_error_;
    error_ = repeats || source->facts_.stream != facts_.stream
                 ? std::make_shared<LateError>(source->error_, repeats)
                 : source->error_;
  }
  // Makes room for the fault of a later launch.
  static_cast<volatile int64_t*>(report_)[ReportWord::kFaultKey] = kNoFaultWord;
}

// A chain of inheritance may be as long as a queue.
void Completion::take_faults() {
  std::vector<Completion*> chain;
  for (Completion* run = this; run != nullptr && run->has_new_fault(); run = run->failed_source()) {
    chain.push_back(run);
  }
  for (auto run = chain.rbegin(); run != chain.rend(); ++run) (*run)->take_fault();
}

std::shared_ptr<LateError> Completion::standing_error() const {
  const bool stands =
      error_ != nullptr && (word(ReportWord::kHasFailed) != 0 || !error_->is_reported());
  return stands ? error_ : nullptr;
}

std::shared_ptr<LateError> Completion::error() {
  if (is_known_good()) return nullptr;
  const std::lock_guard lock(owner_.mutex_);
  if (capture()) take_faults();
  return standing_error();
}

void Completion::report_error() {
  if (const std::shared_ptr<LateError> found = error()) found->report();
}

void Completion::publish_settling() {
  const std::lock_guard lock(owner_.mutex_);
  if (error_ == nullptr || !error_->is_settled() || has_new_fault()) return;
  static_cast<volatile int64_t*>(report_)[ReportWord::kIsUnsettled] = 0;
}

int64_t Completion::get(uint32_t index) {
  const Scope scope(owner_.context_);
  wait();
  report_error();
  return report_[ReportWord::kExports + index];
}

void Completion::finish_late_memory() noexcept {
  for (const std::weak_ptr<LateMemory>& each : std::exchange(late_memory_, {})) {
    if (const std::shared_ptr<LateMemory> memory = each.lock()) memory->finish(is_known_good());
  }
}

// The handler comes after the driver's start, so it runs before the driver's exit.
Completions::Completions(const PrimaryContext& context) : context_(context) {
  on_exit([](int, void* self) { static_cast<Completions*>(self)->find_last_errors(); }, this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the library is loaded by now.
void Completions::find_last_errors() noexcept {
  if (is_forked()) return;
  if (const Scope scope(context_, std::nothrow); scope) {
    const std::lock_guard lock(mutex_);
    if (!pending_.empty() && driver().cuCtxSynchronize() == CUDA_SUCCESS) {
      for (Completion* run : pending_) run->take_faults();
    }
  }
  LateError::print_all();
}

std::shared_ptr<Completion> Completions::make(RunFacts&& facts) {
  const std::span sources = facts.sources;
  const Schedule& schedule = *facts.schedule;
  auto run = std::allocate_shared<Completion>(
      std::pmr::polymorphic_allocator<Completion>(&objects_), *this, std::move(facts));
  const std::lock_guard lock(mutex_);
  run->serial_ = ++serials_;
  run->event_ = take_event();
  if (!run->can_fail_ && !schedule.counts()) return run;

  const size_t list = ReportWord::kExports + schedule.program().exports.size();
  run->size_class_ = static_cast<int>(std::bit_width(list + sources.size() - 1));
  int64_t* const report = run->report_ = take_report(run->size_class_);
  report[ReportWord::kHasFailed] = report[ReportWord::kIsUnsettled] = 0;
  report[ReportWord::kFaultKey] = kNoFaultWord;
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto& [source, is_maker] = sources[i];
    const int word = is_maker ? ReportWord::kHasFailed : ReportWord::kIsUnsettled;
    report[list + i] = reinterpret_cast<int64_t>(source->report_ + word);
    const std::shared_ptr<LateError> error = source->standing_error();
    run->repeats_error_ |= error != nullptr && error->is_reported() && source->word(word) != 0;
  }
  if (!sources.empty()) {
    run->sources_ = {report[list], reinterpret_cast<i64>(report + list), std::ssize(sources)};
  }
  if (run->can_fail_) {
    pending_.push_back(run.get());
    run->place_ = pending_.size() - 1;
  }
  return run;
}

CUevent Completions::take_event() {
  if (!idle_events_.items.empty()) return idle_events_.take();
  idle_events_.make_room(1);
  CUevent event = nullptr;
  RP_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  return event;
}

int64_t* Completions::take_report(int size_class) {
  Idle<int64_t*>& idle = idle_reports_[size_class];
  if (idle.items.empty()) {
    const size_t words = size_t{1} << size_class;
    const size_t slab_words = std::max(words, kSlabWords);
    idle.make_room(slab_words / words);
    void* slab = nullptr;
    RP_CUDA(cuMemHostAlloc, &slab, slab_words * sizeof(int64_t), CU_MEMHOSTALLOC_DEVICEMAP);
    for (size_t i = 0; i < slab_words; i += words)
      idle.items.push_back(static_cast<int64_t*>(slab) + i);
  }
  return idle.take();
}

}  // namespace reprise::cuda
