#include "replay/prepared.h"

namespace reprise {
namespace {

// A small constant is copied, which aligns it to a cache line.
constexpr int64_t kSharedConstantBytes = 64 << 10;

BufferRef place_constant(const Plan::Constant& constant, const Executor& executor) {
  const auto bytes = static_cast<int64_t>(constant.bytes->size());
  const int64_t width = bytes / size_of(constant.type);
  char* const data = const_cast<char*>(constant.bytes->data());
  if (executor.device.uses_host_memory() && bytes >= kSharedConstantBytes) {
    static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= kStructAlignment);
    return Buffer::wrap(executor.device, constant.type, data, {0, width, {{width, 1}}},
                        {.read_only = true});
  }
  BufferRef buffer = executor.pool.create(constant.type, width);
  executor.queue.write(*buffer, data);
  return buffer;
}

}  // namespace

std::vector<const Step*> steps_with_code(const Program& program) {
  std::vector<const Step*> steps(program.pipelines.size());
  for (const Step& step : program.steps) {
    if (step.pipeline != kNone) steps[step.pipeline] = &step;
    if (std::holds_alternative<ForeignLaunch>(step.op)) steps.push_back(&step);
  }
  return steps;
}

Prepared::Prepared(const Plan& plan, const Executor& executor, const StoredBinaries& stored)
    : plan(plan), device(executor.device) {
  const Program& program = *plan.program;
  code.resize(program.steps.size());
  const std::vector<const Step*> loaders = steps_with_code(program);
  const auto code_of = [&](const Step* step) -> auto& { return code[step - program.steps.data()]; };
  for (const Step* step : loaders) code_of(step) = load_code(device, program, *step, stored);
  std::vector<std::shared_ptr<const Code>> entries;
  entries.reserve(code.size());
  for (const Step& step : program.steps) {
    std::shared_ptr<const LoadedCode>& loaded = code_of(&step);
    if (step.pipeline != kNone) loaded = code_of(loaders[step.pipeline]);
    entries.emplace_back(loaded, loaded != nullptr ? loaded->code.get() : nullptr);
  }
  executable = device.prepare(plan.program, std::move(entries));

  for (const Plan::Constant& constant : plan.constants) {
    constants.push_back(place_constant(constant, executor));
  }
}

}  // namespace reprise
