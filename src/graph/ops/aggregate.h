#pragma once

#include <vector>

#include "graph/declaration.h"
#include "graph/limits.h"

namespace reprise {

// Zeroes a new buffer and stores the fields in it.
// Arguments: one for each field. Operands: the same, then the new buffer.
struct Aggregate {
  static constexpr const char* kName = "aggregate";
  static constexpr uint8_t kTag = 40;
  static constexpr bool kTakesRecords = true;

  uint64_t bytes;
  std::vector<Field> fields;

  static void attributes(auto& io, auto& op) {
    io.number("bytes", op.bytes);
    io.list("fields", op.fields, limits::kAggregateFields);
  }

  void declare(Declaration& op) const;
};

}  // namespace reprise
