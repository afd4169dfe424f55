// A kernel that another compiler made, as plain data. Only a back end can read its code.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/type.h"

namespace reprise {

// In the order of rp_foreign_kind.
enum class ForeignKind : uint8_t {
  kValue,
  kIn,
  kInOut,
  kOut,
  kSpan,
  kMutableSpan,
  kStruct,
  kWidth,
  kIndex,
  kBegin,
  kEnd,
};

struct ForeignParam {
  ForeignKind kind;
  Type type;

  bool takes_argument() const { return kind < ForeignKind::kWidth; }
  bool is_pointer() const { return takes_argument() && kind != ForeignKind::kValue; }
  // The function is called several times, on parts of the width.
  bool splits_width() const { return kind > ForeignKind::kWidth; }
};

struct ForeignSource {
  std::string code;
  std::string name;
  std::vector<ForeignParam> params;
};

// A foreign launch has these sizes, in this order, after its kernel's arguments: as the statement's
// arguments (any may be absent, and all but the width may be left off), as operands and as ports.
struct Geometry {
  enum : uint32_t { kWidth = 0, kGrid = 1, kBlock = 4, kSharedBytes = 7, kCount = 8 };
};

}  // namespace reprise
