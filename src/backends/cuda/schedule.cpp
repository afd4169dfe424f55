#include "backends/cuda/schedule.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "backends/cuda/call_cells.h"
#include "backends/cuda/wrapper.h"

namespace reprise::cuda {
namespace {

bool step_can_fault(const Program& program, const Step& step) {
  return step.traits.is_control || step.op_failure != kNone ||
         (step.pipeline != kNone && cuda::can_fault(program.pipelines[step.pipeline])) ||
         std::ranges::any_of(step.then, [](const auto& size) { return size.failure != kNone; });
}

}  // namespace

CUDA_KERNEL_NODE_PARAMS make_call(const Function& function, int64_t blocks, void** parameters) {
  return {.func = function.handle,
          .gridDimX = static_cast<unsigned>(std::clamp<int64_t>(blocks, 1, function.blocks)),
          .gridDimY = 1,
          .gridDimZ = 1,
          .blockDimX = function.threads,
          .blockDimY = 1,
          .blockDimZ = 1,
          .kernelParams = parameters};
}

unsigned blocks_for(const KernelLaunch& launch, const int64_t* frame) {
  if (launch.gate != kNone && frame[launch.gate] <= launch.above) return 0;
  if (launch.width == kNone) return launch.function.blocks;
  const int64_t blocks = (std::max<int64_t>(frame[launch.width], 1) - 1) / launch.per_block + 1;
  return static_cast<unsigned>(std::min<int64_t>(blocks, launch.function.blocks));
}

Numbers last_steps(const Program& program) {
  std::vector<bool> is_followed(program.steps.size());
  for (const Step& step : program.steps) {
    for (const uint32_t earlier : step.after) is_followed[earlier] = true;
  }
  Numbers last;
  for (uint32_t step = 0; step < is_followed.size(); ++step) {
    if (!is_followed[step]) last.push_back(step);
  }
  return last;
}

Schedule::Schedule(Device& device, Gpu& gpu, std::shared_ptr<const Program> program,
                   std::vector<std::shared_ptr<const Code>> code)
    : program_(std::move(program)),
      code_(std::move(code)),
      dummies_(gpu.dummies()),
      uploads_(gpu.context()),
      launches_(program_->steps.size()),
      decides_(program_->steps.size()) {
  if (lone_upload() != nullptr) return;
  const std::vector<CUdeviceptr> data = place_uploads(gpu.context());
  const std::vector<const char*> late_calls = find_late_calls(*program_);
  CallStep::Gate gate = CallStep::Gate::kIfInheriting;
  bool is_undecided = false;
  for (uint32_t i = 0; i < program_->steps.size(); ++i) {
    const Step& step = program_->steps[i];
    const auto* own = static_cast<const CudaCode*>(code_[i].get());
    bool faults = false;
    launches_[i] = lower_step(gpu, *program_, step, own, data[i]);
    if (std::holds_alternative<ForeignLaunch>(step.op)) {
      ForeignCall& call = foreign_calls_.try_emplace(i, *own, *program_, step).first->second;
      if (std::exchange(is_undecided, false)) waits_.push_back(i);
      faults = call.has_counted_grid();
      if (faults) call.add_failures(failures_, program_->failures.size());
    } else if (std::holds_alternative<Call>(step.op)) {
      // A guard on a count may be all that keeps a buffer within its memory.
      add_call(device, gpu, i, step.needs_success || counts_ ? gate : CallStep::Gate::kNever,
               late_calls[i]);
    } else {
      faults = step_can_fault(*program_, step);
      decides_[i] = faults || step.count != kNone;
      is_undecided |= decides_[i];
    }
    if (faults) first_faulting_step_ = std::min(first_faulting_step_, i);
    counts_ |= step.count != kNone || step.traits.is_control;
    // After a fault no condition holds.
    if (faults) gate = program_->is_branch(i) ? CallStep::Gate::kNever : CallStep::Gate::kAlways;
  }
}

void Schedule::add_call(Device& device, Gpu& gpu, uint32_t step, CallStep::Gate gate,
                        const char* lateness) {
  const size_t index = calls_.size();
  const CallStep& call =
      calls_.try_emplace(step, device, gpu, *program_, step, index, gate, lateness != nullptr)
          .first->second;
  needs_gates_[0] |= call.needs_gate(/*inherits=*/false);
  needs_gates_[1] |= call.needs_gate(/*inherits=*/true);
  const char* why = call.runs_each_time() ? "its function has to run in each replay" : lateness;
  if (why != nullptr && why_uncaptured_.empty()) {
    why_uncaptured_ = absl::StrCat(call.title(), ": ", why);
  }
}

const CallStep* Schedule::call(uint32_t step) const {
  const auto found = calls_.find(step);
  return found != calls_.end() ? &found->second : nullptr;
}

Error Schedule::error(const Fault& fault, absl::FunctionRef<int64_t(uint32_t)> exported) const {
  const size_t own = program_->failures.size();
  return fault.failure < own ? program_->error(fault, exported)
                             : failures_[fault.failure - own].error(fault.a, fault.b);
}

const ForeignCall* Schedule::foreign_call(uint32_t step) const {
  const auto found = foreign_calls_.find(step);
  return found != foreign_calls_.end() ? &found->second : nullptr;
}

bool Schedule::waits_before(uint32_t step, bool inherits) const {
  const bool is_first = !foreign_calls_.empty() && foreign_calls_.begin()->first == step;
  return (inherits && is_first) || std::ranges::binary_search(waits_, step);
}

bool Schedule::needs_waits(bool inherits) const {
  return !waits_.empty() || (inherits && !foreign_calls_.empty());
}

const Upload* Schedule::lone_upload() const {
  return program_->steps.size() == 1 ? std::get_if<Upload>(&program_->steps[0].op) : nullptr;
}

std::vector<CUdeviceptr> Schedule::place_uploads(const PrimaryContext& context) {
  const std::vector<Step>& steps = program_->steps;
  std::vector<CUdeviceptr> addresses(steps.size());
  int64_t bytes = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto* upload = std::get_if<Upload>(&steps[i].op);
    if (upload == nullptr) continue;
    addresses[i] = bytes;
    bytes += divide_up(std::ssize(*upload->bytes), kScratchAlignment) * kScratchAlignment;
  }
  if (bytes == 0) return addresses;

  RP_CUDA(cuMemAlloc, uploads_.out(), bytes);
  OwnedStream stream(context);
  RP_CUDA(cuStreamCreate, stream.out(), CU_STREAM_NON_BLOCKING);
  absl::Cleanup finish_copies = [&] { drain(stream.get()); };
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto* upload = std::get_if<Upload>(&steps[i].op);
    if (upload == nullptr || upload->bytes->empty()) continue;
    addresses[i] += uploads_.get();
    RP_CUDA(cuMemcpyHtoDAsync, addresses[i], upload->bytes->data(), upload->bytes->size(),
            stream.get());
  }
  RP_CUDA(cuStreamSynchronize, stream.get());
  std::move(finish_copies).Cancel();
  return addresses;
}

Header Schedule::header(uint32_t step, const Binding& binding) const {
  const CUdeviceptr fault = binding.frame + fault_cell() * sizeof(int64_t);
  const bool may_halt = binding.inherits || step >= first_faulting_step_;
  Header header{reinterpret_cast<i64*>(binding.frame),
                may_halt ? reinterpret_cast<u64*>(fault) : nullptr, static_cast<i64>(dummies_),
                device_step(step)};
  if (step < program_->steps.size()) {
    header.first_failure = program_->steps[step].first_failure;
    header.op_failure = program_->steps[step].op_failure;
  }
  return header;
}

void Schedule::visit(uint32_t step, const KernelLaunch& launch, const Binding& binding,
                     unsigned blocks, std::vector<i64>& scratch, CallVisitor visit) const {
  Header first = header(step, binding);
  scratch = launch.cells;
  if (binding.frame == 0) {
    for (i64& cell : scratch) cell = binding.values[cell];
  }
  void* const constants = const_cast<char*>(launch.constants.data());
  void* parameters[] = {&first, scratch.empty() ? constants : scratch.data(), constants};
  visit(make_call(launch.function, blocks, parameters));
}

}  // namespace reprise::cuda
