#include "backends/cuda/completion.h"

#include <bit>

namespace reprise::cuda {
namespace {

// Pinning is slow, so reports are cut from slabs.
constexpr size_t kSlabWords = 8192;

void push(int64_t*& list, int64_t* report) {
  *report = reinterpret_cast<int64_t>(std::exchange(list, report));
}

}  // namespace

Completion::~Completion() {
  const std::lock_guard lock(owner_.mutex_);
  if (event_ != nullptr) owner_.idle_events_.push_back(event_);
  if (report_ != nullptr) push(owner_.idle_reports_[size_class_], report_);
}

std::optional<Fault> Completion::fault() const {
  if (report_ == nullptr || static_cast<u64>(report_[ReportWord::kFaultKey]) == kNoFaultKey) {
    return {};
  }
  return Fault{static_cast<uint32_t>(report_[ReportWord::kFaultKey]),
               report_[ReportWord::kFirstOperand], report_[ReportWord::kSecondOperand]};
}

int64_t Completion::get(uint32_t index) {
  const Scope scope(owner_.context_);
  RP_CUDA(cuEventSynchronize, event_);
  return fault() ? 0 : report_[ReportWord::kExports + index];
}

std::shared_ptr<Completion> Completions::make(size_t report_words) {
  auto completion = std::allocate_shared<Completion>(
      std::pmr::polymorphic_allocator<Completion>(&objects_), *this);
  const std::lock_guard lock(mutex_);
  completion->event_ = take_event();
  if (report_words > 0) {
    completion->size_class_ = static_cast<int>(std::bit_width(report_words - 1));
    completion->report_ = take_report(completion->size_class_);
  }
  return completion;
}

CUevent Completions::take_event() {
  CUevent event = nullptr;
  if (idle_events_.empty()) {
    idle_events_.reserve(std::bit_ceil(event_count_ + 1));
    RP_CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    ++event_count_;
  } else {
    event = idle_events_.back();
    idle_events_.pop_back();
  }
  return event;
}

int64_t* Completions::take_report(int size_class) {
  int64_t*& idle = idle_reports_[size_class];
  if (idle == nullptr) {
    const size_t words = size_t{1} << size_class;
    const size_t slab_words = std::max(words, kSlabWords);
    void* slab = nullptr;
    RP_CUDA(cuMemHostAlloc, &slab, slab_words * sizeof(int64_t), CU_MEMHOSTALLOC_DEVICEMAP);
    for (size_t i = 0; i < slab_words; i += words) push(idle, static_cast<int64_t*>(slab) + i);
  }
  return std::exchange(idle, reinterpret_cast<int64_t*>(*idle));
}

}  // namespace reprise::cuda
