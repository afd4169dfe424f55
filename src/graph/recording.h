// A finished recording: plain, immutable data that names no device.
#pragma once

#include <string>
#include <vector>

#include "graph/statement.h"

namespace reprise {

struct Op : Declared {
  OpKind kind;
  // As in "op 3 (launch blend)".
  std::string title;
};

struct Input {
  std::string name;
  Operand value;
  // An earlier input that was the same buffer when recording and so must be again, or kNone.
  uint32_t same_as = kNone;
};

struct Output {
  std::string name;
  ValueId id;
  Operand value;
};

struct Recording {
  std::vector<Statement> statements;
  std::vector<Input> inputs;
  std::vector<Output> outputs;

  // Derived from the statements.
  Sizes sizes;
  std::vector<Slot> slots;
  std::vector<Op> ops;
};

}  // namespace reprise
