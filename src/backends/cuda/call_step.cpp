#include "backends/cuda/call_step.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "backends/cuda/byte_launch.h"
#include "backends/cuda/call_cells.h"
#include "backends/cuda/device/strided_abi.h"
#include "backends/cuda/schedule.h"

namespace reprise::cuda {
namespace {

// What runs on the way into the part of the flow that has the step.
const std::vector<Instruction>& way_in(const Program& program, const Flow& flow, uint32_t step) {
  if (flow.is_loop) return step < flow.middle ? program.steps[flow.begin].then : flow.if_true;
  return step < flow.middle ? flow.if_true : flow.if_false;
}

}  // namespace

void ReturnedMemory::release() noexcept {
  if (holds_.empty()) return;
  const Scope scope(*context_, std::nothrow);
  holds_.clear();
  bytes_ = 0;
}

CallStep::CallStep(Device& device, Gpu& gpu, const Program& program, uint32_t step, size_t index,
                   Gate gate, bool is_late)
    : gpu_(gpu),
      bound_(std::in_place, program.steps[step], device),
      index_(index),
      gate_(gate),
      is_late_(is_late),
      cells_(cells_of_call(program, program.steps[step])) {
  for (uint32_t at = program.steps[step].flow; at != kNone; at = program.flows[at].parent) {
    for (const Instruction& instruction : way_in(program, program.flows[at], step)) {
      if (instruction.typed.op == SizeOp::kRaise) deferred_failures_.push_back(instruction.result);
    }
  }
  cells_.insert(cells_.end(), deferred_failures_.begin(), deferred_failures_.end());
}

CallStep::~CallStep() {
  const Scope scope(gpu_.context(), std::nothrow);
  bound_.reset();
}

bool CallStep::is_unreachable(const int64_t* frame) const {
  return std::ranges::any_of(deferred_failures_, [&](Cell cell) { return frame[cell] != 0; });
}

// A Scope lets through the calls that a graph would not repeat, such as freeing memory or reading
// it. The function's have to break the capture.
void CallStep::enqueue(const int64_t* frame, CUstream stream, bool is_captured,
                       ReturnedMemory& kept) const {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
  if (is_captured) RP_CUDA(cuThreadExchangeStreamCaptureMode, &mode);
  const absl::Cleanup restore_mode = [&] {
    if (is_captured) driver().cuThreadExchangeStreamCaptureMode(&mode);
  };
  kept.context_ = &gpu_.context();
  size_t counted = kept.holds_.size();
  const auto take = [&](const Returned& returned) {
    if (std::exchange(counted, kept.holds_.size()) < kept.holds_.size()) {
      kept.bytes_ += returned.bytes;
    }
    copy(returned, stream);
  };
  bound_->run(frame, stream, take, &kept.holds_);
}

void CallStep::copy(const Returned& returned, CUstream stream) const {
  const Scope scope(gpu_.context(), /*asks_driver=*/false);
  const rp_call_arg& layout = returned.declared;
  const CUdeviceptr to = device_address(layout.data);
  const CUdeviceptr from = device_address(returned.data);
  if (returned.is_dense) {
    return ByteLaunch::copy(gpu_, to + returned.first_byte, from + returned.first_byte,
                            returned.bytes)
        .visit([&](const auto& call) { launch(call, stream); });
  }
  Header header{};
  Cells<StridedCell::kCount> cells{{layout.width, static_cast<i64>(from), static_cast<i64>(to)}};
  for (int k = 0; k < layout.rank; ++k) {
    cells.at[StridedCell::kAxes + 2 * k] = layout.extents[layout.rank - 1 - k];
    cells.at[StridedCell::kAxes + 2 * k + 1] = layout.strides[layout.rank - 1 - k];
  }
  StridedOptions options{.rank = layout.rank,
                         .element_size = static_cast<int>(size_of(static_cast<Type>(layout.type))),
                         .scatters = 1,
                         .are_both_strided = 1};
  void* parameters[] = {&header, &cells, &options};
  launch(make_call(gpu_.primitive("strided", "copy_strided"),
                   divide_up(layout.width, kBlockThreads), parameters),
         stream);
}

}  // namespace reprise::cuda
