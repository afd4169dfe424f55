#pragma once

#include <vector>

#include "graph/declaration.h"

namespace reprise {

// In the order of rp_field_kind.
enum class FieldKind : uint8_t { kValue, kElement, kAddress, kMutableAddress, kRef, kMutableRef };

struct Field {
  FieldKind kind;
  uint32_t offset;
  // Of the argument. A value or an element is stored in this type.
  Type type;

  bool holds_address() const { return kind >= FieldKind::kAddress; }
  // The address is followed by the width, as an i64.
  bool holds_width() const { return kind >= FieldKind::kRef; }
  bool is_mutable() const {
    return kind == FieldKind::kMutableAddress || kind == FieldKind::kMutableRef;
  }
  int64_t bytes() const { return holds_width() ? 16 : holds_address() ? 8 : size_of(type); }
};

// Zeroes a new buffer and stores the fields in it.
// Arguments: one for each field. Operands: the same, then the new buffer.
struct Aggregate {
  static constexpr const char* kName = "aggregate";

  uint64_t bytes;
  std::vector<Field> fields;

  void declare(Declaration& op) const;
};

}  // namespace reprise
