#include "backends/cpu/launch.h"

#include <chrono>
#include <mutex>

#include "backends/cpu/ops.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

constexpr float kNanosecondsPerByte = 0.012F;
// Threads split at multiples of this many elements, so that they share no cache line or vector.
constexpr int64_t kSplitUnit = 64;
// A kernel with loops is timed on this share of its elements, once it might be worth threads.
constexpr int64_t kProbeShare = 32;
constexpr float kAssumedTrips = 64;
// A launch can be cancelled between slices. They are short, as memory may make them far slower.
constexpr int64_t kSerialWidthsInSlice = 8;
// Of an atomic update whose cache line other cores want too.
constexpr float kNanosecondsPerUpdate = 20;

float memory_nanoseconds(const Pipeline& pipeline) {
  int64_t bytes = 0;
  for (const Port& port : pipeline.ports) {
    bytes += port.item().bytes() * ((port.load ? 1 : 0) + (port.store ? 1 : 0));
  }
  return kNanosecondsPerByte * float(bytes);
}

class LowestFault {
 public:
  void add(const KernelFault& fault) {
    if (fault.is_none()) return;
    const std::lock_guard lock(mutex_);
    lowest_ = std::min(lowest_, fault);
  }
  // Once no thread adds any more.
  KernelFault get() const { return lowest_; }

 private:
  std::mutex mutex_;
  KernelFault lowest_;
};

}  // namespace

BoundPipeline::BoundPipeline(const Program& program, const Step& step, const CpuCode& code)
    : step_(step),
      entry_(code.entry),
      shared_entry_(code.shared_entry),
      ports_(step.args.data()),
      element_nanoseconds_(code.cost.nanoseconds),
      sharing_nanoseconds_(kNanosecondsPerUpdate * code.cost.shared_updates),
      is_open_ended_(code.cost.is_open_ended != 0) {
  if (step.pipeline != kNone) {
    const Pipeline& pipeline = program.pipelines[step.pipeline];
    ports_ = step.ports.data();
    element_nanoseconds_ = std::max(element_nanoseconds_, memory_nanoseconds(pipeline));
    if (pipeline.rank > 0) shaped_.emplace(pipeline, step);
  }
  if (const auto* foreign = std::get_if<ForeignLaunch>(&step.op)) {
    const std::vector<Finding> found = code.findings(foreign->kernel->source().params.size());
    foreign->for_each_output([&](size_t param, size_t arg) {
      outputs_.push_back(
          {step.args[arg], foreign->kernel->arguments()[arg].type, found[param].is_covered != 0});
    });
  }
  const float longest = element_nanoseconds_ * (is_open_ended_ ? kAssumedTrips : 1);
  serial_width_ = std::max<int64_t>(1, static_cast<int64_t>(kParallelNanoseconds / longest));
  slice_width_ = divide_up(kSerialWidthsInSlice * serial_width_, kSplitUnit) * kSplitUnit;
}

bool BoundPipeline::threads_pay(float element_nanoseconds) const {
  return sharing_nanoseconds_ <= element_nanoseconds * float(thread_count() - 1);
}

KernelFault BoundPipeline::run_range(Entry entry, const int64_t* frame, int64_t begin, int64_t end,
                                     void* tile) const {
  const Cancellation& cancellation = Cancellation::current();
  const int64_t slice = tile != nullptr ? end - begin : slice_width_;
  uint32_t code = kNoFault;
  const ShapedLaunch* const shaped = shaped_ && !shaped_->is_flat(frame) ? &*shaped_ : nullptr;
  for (; begin < end && !cancellation.is_requested(); begin += slice) {
    const int64_t last = std::min(begin + slice, end);
    code = std::min(code, shaped != nullptr
                              ? shaped->run(entry, frame, begin, last, tile, cancellation)
                              : entry(frame, ports_, begin, last, tile, &cancellation));
  }
  return code == kNoFault ? KernelFault() : take_fault(code);
}

KernelFault BoundPipeline::run_parallel(const int64_t* frame, int64_t begin, int64_t end) const {
  const int64_t unit = end - begin >= 16 * kSplitUnit ? kSplitUnit : 1;
  LowestFault fault;
  parallel_for((end - begin + unit - 1) / unit, [&](int64_t first, int64_t last) {
    fault.add(
        run_range(shared_entry_, frame, begin + first * unit, std::min(begin + last * unit, end)));
  });
  return fault.get();
}

void BoundPipeline::zero_outputs(const int64_t* frame) const {
  for (const Output& output : outputs_) {
    const int64_t width = frame[output.cells.width];
    if (width == 0 || (output.is_covered && width < kCoveredWidth)) continue;
    fill(reinterpret_cast<void*>(frame[output.cells.value]), width, size_of(output.type), 0);
  }
}

KernelFault BoundPipeline::run(const int64_t* frame) const {
  zero_outputs(frame);
  const int64_t width = frame[step_.width];
  if (width <= serial_width_ || thread_count() == 1) return run_range(entry_, frame, 0, width);
  if (nanoseconds(width) >= kParallelNanoseconds && threads_pay(element_nanoseconds_)) {
    return run_parallel(frame, 0, width);
  }
  if (!is_open_ended_ && sharing_nanoseconds_ > 0) return run_range(entry_, frame, 0, width);

  const int64_t probed = (width + kProbeShare - 1) / kProbeShare;
  const auto start = std::chrono::steady_clock::now();
  const KernelFault fault = run_range(entry_, frame, 0, probed);
  const std::chrono::duration<float, std::nano> time = std::chrono::steady_clock::now() - start;
  const float each = time.count() / float(probed);
  const bool is_shared = each * float(width - probed) > kParallelNanoseconds && threads_pay(each);
  return std::min(fault, is_shared ? run_parallel(frame, probed, width)
                                   : run_range(entry_, frame, probed, width));
}

KernelFault BoundPipeline::reduce(const int64_t* frame) const {
  const int64_t width = frame[step_.width];
  const bool is_shared = width > serial_width_ && threads_pay(element_nanoseconds_);
  LowestFault fault;
  const Reducer& reducer = std::get<Reduce>(step_.op).reducer;
  void* const out = reinterpret_cast<void*>(frame[step_.args[Reduce::kOut].value]);
  if (reducer.fills_empty_blocks) fill_empty_blocks(step_, frame, out);
  const bool fits = reduce_produced(
      reduction_of(step_, reducer, frame),
      [&](int64_t begin, int64_t end, void* tile) {
        fault.add(run_range(is_shared ? shared_entry_ : entry_, frame, begin, end, tile));
      },
      is_shared, out, reinterpret_cast<void*>(frame[step_.workspace]));
  if (!fits) fault.add(KernelFault::of_code(step_.op_failure - step_.first_failure));
  return fault.get();
}

}  // namespace reprise::cpu
