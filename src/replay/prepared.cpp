#include "replay/prepared.h"

namespace reprise {

std::vector<const Step*> steps_by_pipeline(const Program& program) {
  std::vector<const Step*> steps(program.pipelines.size());
  for (const Step& step : program.steps) {
    if (step.pipeline != kNone) steps[step.pipeline] = &step;
  }
  return steps;
}

Prepared::Prepared(const Plan& plan, const Lane& lane, const StoredBinaries& stored)
    : plan(plan), device(lane.device) {
  const Program& program = *plan.program;
  std::vector<std::shared_ptr<const Code>> entries;
  for (const Step* step : steps_by_pipeline(program)) {
    code.push_back(load_code(device, program.pipelines[step->pipeline], *step, stored));
    entries.emplace_back(code.back(), code.back()->code.get());
  }
  executable = device.prepare(plan.program, std::move(entries));

  for (const Plan::Constant& constant : plan.constants) {
    const auto bytes = static_cast<int64_t>(constant.bytes->size());
    constants.push_back(lane.pool.create(constant.type, bytes / size_of(constant.type)));
    lane.queue.write(constants.back()->data(), constant.bytes->data(), bytes);
  }
}

}  // namespace reprise
