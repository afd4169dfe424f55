// Element types that are structs. The process numbers them as it meets them, and never forgets one,
// so that they are compared and passed on as the types of numbers are.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/type.h"

namespace reprise {

struct RecordField {
  std::string name;
  uint32_t offset = 0;
  Type type = Type::kU8;
  // Empty unless it is an array.
  std::vector<int64_t> shape;

  auto operator<=>(const RecordField&) const = default;
};

struct RecordType {
  uint64_t bytes = 0;
  // By offset.
  std::vector<RecordField> fields;

  auto operator<=>(const RecordType&) const = default;
};

// Throws unless it is within the limits, and its fields have distinct names and places inside it.
// All of these are thread-safe.
Type record_type(RecordType record);
const RecordType& record_of(Type type);
// Whether record_type() has given this value.
bool is_known_record(Type type);

// Throws if there are more records inside each other than the limit.
void check_record_depth(size_t depth);

// Such as "f32[3][3]".
std::string text_of(const RecordField& field);

}  // namespace reprise
