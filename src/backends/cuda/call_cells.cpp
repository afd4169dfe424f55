#include "backends/cuda/call_cells.h"

#include <algorithm>

namespace reprise::cuda {

std::vector<Cell> cells_of_call(const Program& program, const Step& step) {
  std::vector<Cell> cells;
  for (const std::vector<Arg>* args : {&step.args, &step.ports}) {
    for (const Arg& arg : *args) cells.insert(cells.end(), {arg.value, arg.width});
  }
  if (step.workspace != kNone) cells.push_back(step.workspace);
  std::erase_if(cells, [&](Cell cell) { return cell < program.constant_cells; });
  std::ranges::sort(cells);
  cells.erase(std::ranges::unique(cells).begin(), cells.end());
  return cells;
}

std::vector<Cell> address_cells_of_call(const Step& step) {
  const std::vector<rp_call_arg>& declared = std::get<Call>(step.op).settled->args;
  std::vector<Cell> cells;
  for (size_t i = 0; i < step.args.size(); ++i) {
    const bool is_scratch = i == declared.size();
    if (is_scratch || declared[i].kind == RP_KIND_BUFFER) cells.push_back(step.args[i].value);
  }
  if (step.workspace != kNone) cells.push_back(step.workspace);
  return cells;
}

std::vector<const char*> find_late_calls(const Program& program) {
  constexpr const char* kCount = "its arguments depend on a run-time count";
  constexpr const char* kFlow = "a loop or a branch sets its sizes, numbers or addresses";
  const auto is_call = [](const Step& step) { return std::holds_alternative<Call>(step.op); };
  if (std::ranges::none_of(program.steps, is_call)) return {};
  std::vector<const char*> setters(program.initial_frame.size());
  const auto note = [&](const std::vector<Instruction>& instructions, const char* reason) {
    for (const Instruction& instruction : instructions) {
      setters[instruction.result] = reason;
      if (instruction.typed.op == SizeOp::kSwapIfSame) setters[instruction.b] = reason;
    }
  };
  for (const Step& step : program.steps) {
    if (step.count != kNone) setters[step.count] = kCount;
    note(step.then, step.traits.is_control ? kFlow : kCount);
  }
  for (const Flow& flow : program.flows) {
    note(flow.if_true, kFlow);
    note(flow.if_false, kFlow);
  }

  std::vector<const char*> reasons(program.steps.size());
  for (size_t i = 0; i < reasons.size(); ++i) {
    if (!is_call(program.steps[i])) continue;
    for (const Cell cell : cells_of_call(program, program.steps[i])) {
      if (setters[cell] != nullptr) reasons[i] = setters[cell];
    }
  }
  return reasons;
}

}  // namespace reprise::cuda
