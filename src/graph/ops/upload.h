#pragma once

#include "graph/declaration.h"

namespace reprise {

// Copies host data that was captured by value.
struct Upload {
  static constexpr const char* kName = "memcpy from host";
  static constexpr uint8_t kTag = 34;
  static constexpr bool kTakesRecords = true;
  enum { kOut };  // Argument and operand.

  Bytes bytes;

  static void attributes(auto& io, auto& op) { io.blob("bytes", op.bytes); }

  void declare(Declaration& op) const {
    op.expect_args(1);
    const Type type = op.buffer(kOut, "the destination").type;
    const auto size = static_cast<int64_t>(bytes->size());
    if (size % size_of(type) != 0) op.fail(RP_ERROR_ARGUMENT, "the data ends inside an element");
    op.use(op.destination(kOut, "the destination", type, op.constant(size / size_of(type))),
           Access::kWrite);
  }
};

}  // namespace reprise
