#include "backends/cpu/launch.h"

#include <chrono>
#include <cmath>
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
      code_(code),
      ports_(step.args.data()),
      needs_locks_(code.cost.has_atomics != 0 && !step.writes_only_own_memory),
      sharing_nanoseconds_(needs_locks_ ? 0 : kNanosecondsPerUpdate * code.cost.shared_updates),
      is_open_ended_(code.cost.is_open_ended != 0) {
  if (step.pipeline != kNone) {
    const Pipeline& pipeline = program.pipelines[step.pipeline];
    ports_ = step.ports.data();
    memory_nanoseconds_ = memory_nanoseconds(pipeline);
    if (pipeline.rank > 0) shaped_.emplace(pipeline, step);
  }
  if (const auto* foreign = std::get_if<ForeignLaunch>(&step.op)) {
    const std::vector<Finding> found = code.findings(foreign->kernel->source().params.size());
    foreign->for_each_output([&](size_t param, size_t arg) {
      outputs_.push_back(
          {step.args[arg], foreign->kernel->arguments()[arg].type, found[param].is_covered != 0});
    });
  }
  const float longest = element_nanoseconds(code.first) * (is_open_ended_ ? kAssumedTrips : 1);
  serial_width_ = std::max<int64_t>(1, static_cast<int64_t>(kParallelNanoseconds / longest));
  slice_width_ = divide_up(kSerialWidthsInSlice * serial_width_, kSplitUnit) * kSplitUnit;
}

int64_t BoundPipeline::plain_width() const {
  if (!outputs_.empty()) return -1;
  return code_.has_two_forms() ? std::min(serial_width_, code_.choice.scalar_width())
                               : serial_width_;
}

bool BoundPipeline::threads_pay(float each_nanoseconds) const {
  return sharing_nanoseconds_ <= each_nanoseconds * float(thread_count() - 1);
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

KernelFault BoundPipeline::run_parallel(const KernelForm& form, const int64_t* frame, int64_t begin,
                                        int64_t end) const {
  const int64_t unit = end - begin >= 16 * kSplitUnit ? kSplitUnit : form.lanes;
  LowestFault fault;
  parallel_for((end - begin + unit - 1) / unit, [&](int64_t first, int64_t last) {
    fault.add(run_range(form.shared_entry, frame, begin + first * unit,
                        std::min(begin + last * unit, end)));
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

// Returns the time for each element.
float BoundPipeline::run_timed(const KernelForm& form, const int64_t* frame, int64_t begin,
                               int64_t end, KernelFault& fault) const {
  const auto start = std::chrono::steady_clock::now();
  fault = std::min(fault, run_range(lone_entry(form), frame, begin, end));
  const std::chrono::duration<float, std::nano> time = std::chrono::steady_clock::now() - start;
  return time.count() / float(end - begin);
}

// Returns how many elements that has run.
int64_t BoundPipeline::try_both_forms(const int64_t* frame, int64_t width,
                                      KernelFault& fault) const {
  const int64_t chunk = code_.choice.chunk_for(width);
  if (chunk == 0) return 0;
  float best[] = {INFINITY, INFINITY};
  for (int k = 0; k < FormChoice::kChunks; ++k) {
    const KernelForm& form = k % 2 == 0 ? code_.first : code_.second;
    best[k % 2] = std::min(best[k % 2], run_timed(form, frame, k * chunk, (k + 1) * chunk, fault));
  }
  code_.choice.vote(width, best[1] < best[0]);
  return FormChoice::kChunks * chunk;
}

KernelFault BoundPipeline::run(const int64_t* frame) const {
  zero_outputs(frame);
  const int64_t end = frame[step_.width];
  KernelFault fault;
  int64_t begin = code_.has_two_forms() ? try_both_forms(frame, end, fault) : 0;
  const KernelForm& form = code_.form_for(end);
  bool is_shared = false;
  if (end - begin > serial_width_ && thread_count() > 1) {
    const auto is_worth_threads = [&](float each) {
      return each * float(end - begin) >= kParallelNanoseconds && threads_pay(each);
    };
    is_shared = is_worth_threads(element_nanoseconds(form));
    if (!is_shared && (is_open_ended_ || sharing_nanoseconds_ == 0)) {
      const int64_t probed =
          std::min(divide_up(end - begin, kProbeShare * form.lanes) * form.lanes, end - begin);
      const float each = run_timed(form, frame, begin, begin + probed, fault);
      begin += probed;
      is_shared = is_worth_threads(each);
    }
  }
  return std::min(fault, is_shared ? run_parallel(form, frame, begin, end)
                                   : run_range(lone_entry(form), frame, begin, end));
}

KernelFault BoundPipeline::reduce(const int64_t* frame) const {
  const int64_t width = frame[step_.width];
  const KernelForm& form = code_.form_for(width);
  const bool is_shared = width > serial_width_ && threads_pay(element_nanoseconds(form));
  LowestFault fault;
  const Reducer& reducer = std::get<Reduce>(step_.op).reducer;
  void* const out = reinterpret_cast<void*>(frame[step_.args[Reduce::kOut].value]);
  if (reducer.fills_empty_blocks) fill_empty_blocks(step_, frame, out);
  const bool fits = reduce_produced(
      reduction_of(step_, reducer, frame),
      [&](int64_t begin, int64_t end, void* tile) {
        fault.add(
            run_range(is_shared ? form.shared_entry : lone_entry(form), frame, begin, end, tile));
      },
      is_shared, out, reinterpret_cast<void*>(frame[step_.workspace]));
  if (!fits) fault.add(KernelFault::of_code(step_.op_failure - step_.first_failure));
  return fault.get();
}

}  // namespace reprise::cpu
