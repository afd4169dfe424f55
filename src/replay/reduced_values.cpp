#include "replay/reduced_values.h"

#include <algorithm>

#include "graph/hash_map.h"

namespace reprise {
namespace {

// Keeps the pass linear. A value that comes from more inputs counts as an array.
constexpr size_t kMostReducedInputs = 16;

// When all the per-element buffers that a launch is given are reduced.
std::optional<IfReduced> when_all_reduced(const Op& op, const Statement& statement,
                                          const Recording& recording, const ReducedValues& values) {
  IfReduced all;
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (!op.operands[i].per_element || statement.args[i] == kNewValue) continue;
    const std::optional<IfReduced>& one = values.slots[op.operands[i].slot];
    if (!one || !is_whole(op.operands[i], recording.slots[op.operands[i].slot]))
      return std::nullopt;
    std::ranges::set_union(std::exchange(all, {}), *one, std::back_inserter(all));
  }
  return all.size() <= kMostReducedInputs ? std::optional(all) : std::nullopt;
}

}  // namespace

ReducedValues find_reduced_values(const Recording& recording) {
  ReducedValues values;
  values.slots.resize(recording.slots.size());
  for (uint32_t i = 0; i < recording.inputs.size(); ++i) {
    const Input& input = recording.inputs[i];
    if (!input.value.is_buffer()) continue;
    // A view that is the same memory as a reduced value is an array all the same.
    std::optional<IfReduced>& when = values.slots[input.value.slot];
    (when ? *when : when.emplace()).push_back(i);
  }

  HashSet<IfReduced> checked;
  for (uint32_t number = 0; number < recording.ops.size(); ++number) {
    const Op& op = recording.ops[number];
    if (op.is_packing) continue;
    const Statement& statement = recording.statements[op.statement];
    const auto* launch = std::get_if<Launch>(&op.kind);
    std::optional<IfReduced> when;
    if (launch != nullptr && !statement.args.empty() && statement.args.back() == kAbsentValue) {
      when = when_all_reduced(op, statement, recording, values);
    } else if (const auto* reduce = std::get_if<Reduce>(&op.kind);
               reduce != nullptr && !reduce->reducer.has_axis() &&
               statement.args[Reduce::kBlock] == kAbsentValue) {
      when = IfReduced();
    }
    if (!when) continue;
    // One that no input decides was refused when it was recorded, unless by the first release.
    if (launch != nullptr && launch->kernel->uses_index() && !when->empty() &&
        checked.insert(*when).second) {
      values.launches.push_back({*when, number});
    }
    for (size_t i = 0; i < statement.args.size(); ++i) {
      if (statement.args[i] == kNewValue) values.slots[op.operands[i].slot] = when;
    }
  }
  return values;
}

}  // namespace reprise
