// An op lists its attributes once, in a static `attributes(io, op)`. Saving, loading and describing
// all walk that list, with an `io` that has these methods, each taking the attribute's name first:
//
//   number(value)               an integer, in its own width
//   flag(value)                 one byte, 0 or 1
//   choice(value, first, last)  an enumerator in that range, as one byte that counts from `first`
//   element_type(value)         a type that may be a record type
//   text(value, limit)          a string without null bytes
//   bytes(value)                any string
//   list(items, limit)          a count, then each item's own attributes
//   blob(bytes), kernel(k)      a place in one of the file's tables
//
// A released kTag and its attributes never change. A new op takes a new tag, and an attribute that
// a version of the format added goes after `if (has_version(io, N))`.
#pragma once

#include "graph/type.h"

namespace reprise {

// Only a reader meets earlier versions.
bool has_version(const auto& io, uint32_t version) {
  if constexpr (requires { io.version(); }) return io.version() >= version;
  return true;
}

void type_field(auto& io, auto& type) { io.choice("type", type, Type{}, Type{kTypeCount - 1}); }

}  // namespace reprise
