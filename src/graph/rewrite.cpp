#include "graph/rewrite.h"

#include "graph/builder.h"

namespace reprise {
namespace {

// The value of each old input, by its index.
std::vector<ValueId> add_inputs(const Recording& recording, std::span<const Rewritten> inputs,
                                Builder& builder) {
  std::vector<ValueId> values(inputs.size());
  HashMap<SlotId, ValueId> first_in_slot;
  for (const Rewritten& each : inputs) {
    if (each.fixed) continue;
    const Input& input = recording.inputs[each.input];
    Statement statement{TakeInput{input.name, input.value.kind, input.value.type, input.rank}};
    if (input.value.is_buffer()) {
      const auto [first, is_new] =
          first_in_slot.try_emplace(input.value.slot, builder.value_count());
      if (!is_new) statement.args = {first->second};
    }
    values[each.input] = builder.add(std::move(statement));
  }
  for (const Rewritten& each : inputs) {
    if (each.fixed) values[each.input] = builder.add({*each.fixed});
  }
  return values;
}

}  // namespace

Recording with_inputs(const Recording& recording, std::span<const Rewritten> inputs) {
  Builder builder;
  const std::vector<ValueId> input_values = add_inputs(recording, inputs, builder);
  auto next_input = input_values.begin();
  // By old value.
  std::vector<ValueId> values;
  for (Statement statement : recording.statements) {
    if (std::holds_alternative<TakeInput>(statement.action)) {
      values.push_back(*next_input++);
      continue;
    }
    for (ValueId& arg : statement.args) {
      if (arg != kAbsentValue && arg != kNewValue) arg = values[arg];
    }
    for (ValueId id = builder.add(std::move(statement)); id < builder.value_count(); ++id) {
      values.push_back(id);
    }
  }
  for (const Output& output : recording.outputs) builder.add_output(output.name, values[output.id]);
  builder.set_metadata(recording.metadata);
  return std::move(builder).finish();
}

std::vector<size_t> find_inputs(const Recording& recording, std::span<const char* const> names) {
  HashMap<std::string_view, size_t> left;
  for (const Input& input : recording.inputs) left.emplace(input.name, left.size());
  std::vector<size_t> indices;
  for (const char* name : names) {
    if (name == nullptr) fail(RP_ERROR_ARGUMENT, "the name of an input is null");
    const auto found = left.extract(std::string_view(name));
    if (found.empty()) fail(RP_ERROR_ARGUMENT, name, " is no input, or is listed twice");
    indices.push_back(found.mapped());
  }
  return indices;
}

}  // namespace reprise
