#include "backends/cpu/executable.h"

#include <mutex>

#include "backends/code_history.h"
#include "backends/cpu/calls/call_runner.h"
#include "backends/cpu/ops.h"
#include "backends/cpu/primitives/parallel.h"

namespace reprise::cpu {
namespace {

constexpr float kOpNanosecondsPerElement = 0.15F;

}  // namespace

CpuExecutable::CpuExecutable(Device& device, std::shared_ptr<const Program> program,
                             std::vector<std::shared_ptr<const Code>> code)
    : program_(std::move(program)),
      code_(std::move(code)),
      tasks_(program_->steps.size()),
      pipelines_(program_->steps.size()) {
  find_waves();
  for (size_t i = 0; i < tasks_.size(); ++i) {
    const Step& step = program_->steps[i];
    Task& task = tasks_[i];
    task.width = step.width;
    task.is_control = step.traits.is_control ? 1 : 0;
    if (std::holds_alternative<Call>(step.op)) {
      task.is_call = 1;
      calls_.resize(tasks_.size());
      calls_[i] = std::make_unique<const BoundCall>(step, device);
    }
    if (code_[i] == nullptr) continue;
    const BoundPipeline& pipeline =
        pipelines_[i].emplace(*program_, step, static_cast<const CpuCode&>(*code_[i]));
    if (std::holds_alternative<Reduce>(step.op)) continue;
    task.entry = pipeline.entry();
    task.ports = pipeline.ports();
    task.is_shaped = pipeline.is_shaped() ? 1 : 0;
    task.plain_width = pipeline.plain_width() / static_cast<int64_t>(task.wave_end - i);
  }
}

// Steps keep their recorded order, which is the one that keeps data in cache. A step that makes a
// count writes the frame, so it runs alone. So does a call, which stays on the caller's thread.
void CpuExecutable::find_waves() {
  const std::vector<Step>& steps = program_->steps;
  const auto is_alone = [&](uint32_t i) {
    return steps[i].count != kNone || std::holds_alternative<Call>(steps[i].op);
  };
  for (uint32_t first = 0, end = 1; first < steps.size(); first = end++) {
    while (end < steps.size() && !is_alone(first) && !is_alone(end) &&
           (steps[end].after.empty() || steps[end].after.back() < first)) {
      ++end;
    }
    for (uint32_t i = first; i < end; ++i) tasks_[i].wave_end = end;
  }
}

float CpuExecutable::nanoseconds(size_t step, const int64_t* frame) const {
  const int64_t width = frame[tasks_[step].width];
  return pipelines_[step] ? pipelines_[step]->nanoseconds(width)
                          : kOpNanosecondsPerElement * float(width);
}

std::optional<Fault> CpuExecutable::run_step(size_t index, int64_t* frame) const {
  const Step& step = program_->steps[index];
  if (const std::optional<BoundPipeline>& pipeline = pipelines_[index]) {
    const KernelFault fault =
        tasks_[index].entry != nullptr ? pipeline->run(frame) : pipeline->reduce(frame);
    return fault.is_none() ? std::nullopt : std::optional(step.fault_of(fault));
  }
  if (const std::optional<Fault> fault = run_op(step, frame)) return fault;
  Fault fault{};
  for (const Instruction& instruction : step.then) {
    if (!execute(instruction, frame, fault)) return fault;
  }
  return std::nullopt;
}

// A step that was cancelled leaves garbage, so its fault means nothing.
void CpuExecutable::check(const std::optional<Fault>& fault, const int64_t* frame,
                          const Cancellation& cancellation) const {
  cancellation.check();
  if (fault) throw program_->error(*fault, frame);
}

// Runs the rest of the wave that `first` is in, and returns its end.
size_t CpuExecutable::run_wave(size_t first, int64_t* frame,
                               const Cancellation& cancellation) const {
  const Cancellation::Scope scope(cancellation);
  const size_t end = tasks_[first].wave_end;
  // Large steps use all the threads by themselves.
  float small_work = 0;
  float longest = 0;
  for (size_t i = first; end - first > 1 && i < end; ++i) {
    const float time = nanoseconds(i, frame);
    if (time >= 4 * kParallelNanoseconds) continue;
    small_work += time;
    longest = std::max(longest, time);
  }
  if (2 * (small_work - longest) < kParallelNanoseconds) {
    for (size_t i = first; i < end; ++i) {
      check(run_step(i, frame), frame, cancellation);
    }
    return end;
  }

  std::mutex mutex;
  std::optional<Fault> earliest;
  parallel_for(static_cast<int64_t>(end - first), [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i) {
      const std::optional<Fault> fault = run_step(first + i, frame);
      if (!fault) continue;
      const std::lock_guard lock(mutex);
      if (!earliest || fault->failure < earliest->failure) earliest = fault;
    }
  });
  check(earliest, frame, cancellation);
  return end;
}

void CpuExecutable::run_timed(int64_t* frame, StepObserver& observer) const {
  const Cancellation& cancellation = Cancellation::current();
  const FlowCode flows(*program_, /*is_stepwise=*/true);
  CallRunner calls(*program_, frame);
  for (size_t i = 0; i < tasks_.size();) {
    const size_t step = i++;
    const int64_t begin = now_ns();
    if (program_->steps[step].traits.is_control) {
      i = flows.run(step, frame);
      cancellation.check();
    } else if (tasks_[step].is_call != 0) {
      calls.run(step, *calls_[step]);
      cancellation.check();
    } else {
      check(run_step(step, frame), frame, cancellation);
    }
    observer.add(step, begin, now_ns());
  }
}

[[gnu::always_inline]] inline void CpuExecutable::run_tasks(int64_t* frame,
                                                            const Cancellation& cancellation,
                                                            auto run_call) const {
  const Task* const tasks = tasks_.data();
  for (size_t i = 0, count = tasks_.size(); i < count;) {
    const Task& task = tasks[i];
    const int64_t width = frame[task.width];
    if (width > task.plain_width || (task.is_shaped != 0 && !is_flat(i, frame))) {
      if (task.is_call != 0) {
        run_call(i++);
      } else {
        i = task.is_control != 0 ? flows_.run(i, frame) : run_wave(i, frame, cancellation);
      }
      cancellation.check();
      continue;
    }
    const uint32_t code = task.entry(frame, task.ports, 0, width, nullptr, &cancellation);
    if (code != kNoFault) [[unlikely]] {
      check(program_->steps[i].fault_of(take_fault(code)), frame, cancellation);
    }
    cancellation.check();
    ++i;
  }
}

[[gnu::hot, gnu::noinline]] void CpuExecutable::run_with_calls(
    int64_t* frame, const Cancellation& cancellation) const {
  const Cancellation::Scope scope(cancellation);
  CallRunner calls(*program_, frame);
  run_tasks(frame, cancellation, [&](size_t step) { calls.run(step, *calls_[step]); });
}

[[gnu::hot]] void CpuExecutable::run(int64_t* frame, const Cancellation& cancellation) const {
  if (!calls_.empty()) return run_with_calls(frame, cancellation);
  run_tasks(frame, cancellation, [](size_t) {});
}

}  // namespace reprise::cpu
