// A finished recording: plain, immutable data that names no device.
#pragma once

#include <string>
#include <vector>

#include "graph/region.h"
#include "graph/statement.h"

namespace reprise {

struct Op : Declared {
  OpKind kind;
  // As in "op 3 (launch blend)".
  std::string title;
  // The latest before it. An op that makes a count or marks a region begins the next.
  uint32_t stage = 0;
  // The innermost that it is in or marks, or kNone.
  uint32_t region = kNone;
  uint32_t statement = 0;
  // It is no call of the user's, but copies a strided buffer for that statement.
  bool is_packing = false;
};

struct Input {
  std::string name;
  Operand value;
  // An earlier input that was the same buffer when recording and so must be again, or kNone.
  uint32_t same_as = kNone;
  // As in TakeInput.
  uint8_t rank = 1;
};

struct Output {
  std::string name;
  ValueId id;
  Operand value;
};

struct Recording {
  LongList<Statement> statements;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  // The caller's own text.
  std::string metadata;

  // Derived from the statements.
  // For each statement, the number that its first result has or would have.
  std::vector<ValueId> first_results;
  Sizes sizes;
  Slots slots;
  LongList<Op> ops;
  // In the order that they begin.
  std::vector<Region> regions;
  std::vector<Ring> rings;
  // The checks of structs that wait for an input or for a compiler.
  std::vector<StructUse> open_structs;
};

// The last op that was issued, and not added to pack or unpack.
inline size_t issued_op(const Recording& recording) {
  size_t op = recording.ops.size() - 1;
  while (recording.ops[op].is_packing) --op;
  return op;
}

// For a call that gives `input` another buffer than its `same_as`.
inline Error not_the_same(const Recording& recording, size_t input) {
  const Input& second = recording.inputs[input];
  return {RP_ERROR_GUARD,
          absl::StrCat(second.name, " and ", recording.inputs[second.same_as].name,
                       " were one buffer when recorded, so they must be again"),
          RP_CAUSE_ASSUMPTION};
}

// For each slot, whether an op reads or writes it or an output is part of it. Even ops that a pass
// removes count, so that the verdict on overlap is that of the direct run.
inline std::vector<bool> used_slots(const Recording& recording) {
  std::vector<bool> used(recording.slots.size());
  for (const Op& op : recording.ops) {
    for (const Operand& operand : op.operands) {
      if (operand.is_buffer() && operand.access != Access::kAddress) used[operand.slot] = true;
    }
  }
  for (const Output& output : recording.outputs) used[output.value.slot] = true;
  return used;
}

}  // namespace reprise
