#include "backends/cuda/device_frame.h"

#include <algorithm>
#include <bit>

namespace reprise::cuda {
namespace {

constexpr size_t kLeastWords = 512;
constexpr size_t kLargestLoad = std::size(kLoadSizes) - 1;

size_t load_for(size_t cells) {
  return std::lower_bound(kLoadSizes, kLoadSizes + kLargestLoad, cells) - kLoadSizes;
}

}  // namespace

void DeviceFrame::resize(const Schedule& schedule) {
  while (loads_.size() < std::size(kLoadSizes)) {
    loads_.push_back(gpu_.primitive("frame", absl::StrCat("load_", loads_.size()).c_str()));
  }
  const size_t words = std::bit_ceil(std::max(schedule.frame_words(), kLeastWords));
  words_ = 0;
  // The driver reads all of a load's parameter, also past the last cell.
  staged_.resize(words + kLoadSizes[load_for(words)]);
  RP_CUDA(cuMemAlloc, memory_.out(), words * sizeof(int64_t));
  words_ = words;
}

bool DeviceFrame::stage(const Schedule& schedule, Cell first, const int64_t* frame,
                        const int64_t* report) {
  const Cell end = schedule.report_cell();
  const auto report_address = reinterpret_cast<int64_t>(report);
  const bool differs =
      staged_[end] != report_address || !std::equal(frame + first, frame + end, &staged_[first]);
  std::copy(frame + first, frame + end, &staged_[first]);
  staged_[end] = report_address;
  staged_[schedule.fault_cell()] = static_cast<int64_t>(kNoFaultKey);
  return differs;
}

void DeviceFrame::visit_loads(Cell first, Cell end, CallVisitor visit) {
  while (first < end) {
    const size_t load = load_for(end - first);
    u32 count = std::min<u32>(end - first, kLoadSizes[load]);
    CUdeviceptr to = address() + first * sizeof(int64_t);
    void* parameters[] = {&to, &count, &staged_[first]};
    visit(make_call(loads_[load], divide_up(count, kBlockThreads), parameters));
    first += count;
  }
}

}  // namespace reprise::cuda
