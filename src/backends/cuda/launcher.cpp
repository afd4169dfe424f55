#include "backends/cuda/launcher.h"

namespace reprise::cuda {
namespace {

void run_call(const Program& program, uint32_t step, const CallStep& call, const int64_t* frame,
              const Completion& run, ReturnedMemory& returned) {
  try {
    call.enqueue(frame, run.stream().get(), run.capture().has_value(), returned);
  } catch (const Error& error) {
    Cancellation::current().check();
    throw program.inside(program.steps[step].flow, error,
                         [&](uint32_t index) { return frame[program.exports[index]]; });
  }
}

}  // namespace

Binding Launcher::bind(const Schedule& schedule, const int64_t* frame, const Completion& run) {
  if (run.report() == nullptr) return {0, frame};
  CUstream stream = run.stream().get();
  if (!frame_.fits(schedule)) {
    if (frame_.address() != 0) RP_CUDA(cuStreamSynchronize, stream);
    frame_.resize(schedule);
  }
  frame_.stage(schedule, 0, frame, &run);
  frame_.visit_loads(schedule, 0, [&](const auto& call) { cuda::launch(call, stream); });
  return {frame_.address(), frame, run.sources().count > 0};
}

bool Launcher::catch_up(const Schedule& schedule, int64_t* frame, const NativeStream& stream) {
  constexpr int64_t kWord = sizeof(int64_t);
  u64 key = 0;
  stream.read(&key, frame_.address() + schedule.fault_cell() * kWord, kWord);
  if (key == kNoFaultKey) stream.read(frame, frame_.address(), schedule.report_cell() * kWord);
  return key == kNoFaultKey;
}

// A graph reads its source at each launch, so it gets a copy on the device.
void Launcher::upload(CUdeviceptr to, const std::string& bytes, const Completion& run) {
  if (bytes.empty()) return;
  CUstream stream = run.stream().get();
  if (!run.capture()) return RP_CUDA(cuMemcpyHtoDAsync, to, bytes.data(), bytes.size(), stream);
  RP_CUDA(cuMemAlloc, captured_bytes_.out(), bytes.size());
  NativeStream(gpu_.context(), nullptr)
      .write(captured_bytes_.get(), bytes.data(), std::ssize(bytes));
  RP_CUDA(cuMemcpyDtoDAsync, to, captured_bytes_.get(), bytes.size(), stream);
}

void Launcher::launch_foreign(const Schedule& schedule, uint32_t step, const Binding& binding,
                              CUstream stream) {
  const auto issue = [&](const CUDA_KERNEL_NODE_PARAMS& call) { cuda::launch(call, stream); };
  const auto stage = [&](const KernelLaunch& launch) {
    schedule.visit(step, launch, binding, 1, scratch_, issue);
  };
  const auto copy = [&](CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    RP_CUDA(cuMemcpyDtoDAsync, to, from, bytes, stream);
  };
  const ForeignCall& call = *schedule.foreign_call(step);
  call.visit(call.prepare(module_owner_, {stage, copy}), binding.values, call.grid(binding.values),
             issue);
}

// Past the last step if the run has faulted.
uint32_t Launcher::next_step(const Schedule& schedule, uint32_t step, int64_t* frame,
                             const Completion& run) {
  const Program& program = schedule.program();
  if (!program.steps[step].traits.is_control) return step + 1;
  const Flow& flow = program.flows[program.steps[step].flow];
  if (step == flow.branch() && !catch_up(schedule, frame, run.stream())) return kNone;
  Cancellation::current().check();
  return flow.next(step, frame[flow.condition] != 0);
}

void Launcher::launch(const Schedule& schedule, int64_t* frame, const Completion& run,
                      ReturnedMemory& returned, StepWrapper around) {
  const std::vector<Step>& steps = schedule.program().steps;
  const Binding binding = bind(schedule, frame, run);
  const auto issue = [&](const CUDA_KERNEL_NODE_PARAMS& call) {
    cuda::launch(call, run.stream().get());
  };
  // In a loop, a count that the host has seen is no bound on the next trip's.
  const bool has_flows = !schedule.program().flows.empty();
  if (has_flows) bounds_.assign(frame, frame + schedule.report_cell());
  const int64_t* const bounds = has_flows ? bounds_.data() : frame;

  // Whether the device may have counts or a fault that the host has not seen.
  bool is_behind = binding.inherits;
  for (uint32_t step = 0; step < steps.size(); step = next_step(schedule, step, frame, run)) {
    const ForeignCall* foreign = schedule.foreign_call(step);
    const CallStep* call = schedule.call(step);
    const bool must_know = call != nullptr ? call->is_late() || call->needs_gate(binding.inherits)
                                           : foreign != nullptr;
    if (must_know && std::exchange(is_behind, false) && !catch_up(schedule, frame, run.stream()))
      break;
    // The host catches up right after a branch.
    is_behind = (is_behind || schedule.decides(step)) && !schedule.program().is_branch(step);
    around(step, [&] {
      if (call != nullptr) return run_call(schedule.program(), step, *call, frame, run, returned);
      if (foreign != nullptr) {
        foreign->check(frame, /*has_counts=*/true);
      } else if (const Upload* lone = schedule.lone_upload()) {
        upload(frame[steps[0].args[Upload::kOut].value], *lone->bytes, run);
      }
      for (const KernelLaunch& launch : schedule.launches(step)) {
        const unsigned blocks = blocks_for(launch, bounds);
        if (blocks > 0) schedule.visit(step, launch, binding, blocks, scratch_, issue);
      }
      if (foreign != nullptr && !foreign->is_empty(frame)) {
        launch_foreign(schedule, step, binding, run.stream().get());
      }
    });
  }
  around(steps.size(), [&] {
    if (run.report() != nullptr) frame_.visit_report(schedule, binding, issue);
  });
}

}  // namespace reprise::cuda
