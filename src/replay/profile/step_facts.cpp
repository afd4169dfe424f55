#include "replay/profile/step_facts.h"

#include "backends/code_history.h"

namespace reprise {
namespace {

// "op 3 (launch blend)" without the number, which a direct op's title may lack.
std::string label_of(const std::string& title) {
  if (!title.starts_with("op ")) return title;
  const size_t begin = title.find('(') + 1;
  return title.substr(begin, title.size() - begin - 1);
}

}  // namespace

StepFacts::StepFacts(const Recording& recording, const Program& program, const Step& step) {
  for (const uint32_t op : step.ops) op_labels.push_back(label_of(recording.ops[op].title));
  label = join_names(op_labels);

  const std::vector<Operand>& operands = recording.ops[step.ops.back()].operands;
  for (size_t i = 0; i < step.args.size(); ++i) {
    const bool fused_away = step.pipeline != kNone && i == Reduce::kIn;
    if (!operands[i].is_buffer() || fused_away) continue;
    const Plan::Extent extent{step.args[i].width, operands[i].type};
    if (reads(operands[i].access)) reads_.push_back(extent);
    if (writes(operands[i].access)) writes_.push_back(extent);
  }
  if (step.pipeline != kNone) add_ports(program.pipelines[step.pipeline], step);
}

void StepFacts::add_ports(const Pipeline& pipeline, const Step& step) {
  // A whole buffer's port does not say how it is used; the stages' parameters do.
  std::vector<Port> ports = pipeline.ports;
  for (const Stage& stage : pipeline.stages) {
    for (size_t arg = 0; arg < stage.ports.size(); ++arg) {
      Port& port = ports[stage.ports[arg]];
      if (port.mode != Port::Mode::kSpan && port.mode != Port::Mode::kStruct) continue;
      const ParamKind kind = stage.kernel->arguments()[arg].kind;
      port.load |= kind != ParamKind::kOut;
      port.store |=
          kind == ParamKind::kInOut || kind == ParamKind::kOut || kind == ParamKind::kMutableSpan;
    }
  }
  for (size_t k = 0; k < ports.size(); ++k) {
    if (ports[k].load) reads_.push_back({step.ports[k].width, ports[k].type});
    if (ports[k].store) writes_.push_back({step.ports[k].width, ports[k].type});
  }
}

uint64_t StepFacts::bytes_of(const std::vector<Plan::Extent>& extents, const int64_t* frame) {
  uint64_t bytes = 0;
  for (const Plan::Extent& extent : extents) bytes += frame[extent.width] * size_of(extent.type);
  return bytes;
}

}  // namespace reprise
