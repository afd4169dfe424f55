// A recording is the list of calls that made it. Each statement takes earlier values by number and
// appends its results. Everything else is derived from that list, by Builder.
#pragma once

#include <variant>

#include <absl/container/inlined_vector.h>

#include "graph/arrangement.h"
#include "graph/op_kind.h"

namespace reprise {

using ValueId = uint32_t;
using ValueIds = absl::InlinedVector<ValueId, 6>;
// Arguments that are not values: an optional one left out, and a destination to be allocated.
inline constexpr ValueId kAbsentValue = UINT32_MAX;
inline constexpr ValueId kNewValue = UINT32_MAX - 1;

inline OpKind launch_of(const AnyKernel& kernel) {
  if (const auto* own = std::get_if<std::shared_ptr<const Kernel>>(&kernel)) return Launch{*own};
  return ForeignLaunch{std::get<std::shared_ptr<const ForeignKernel>>(kernel)};
}

// The other statements only define values or guards.

// Takes the earlier input that was the same buffer when recording, if there is one.
struct TakeInput {
  std::string name;
  Kind kind;
  Type type;
  uint8_t rank = 1;
  // Only a direct call's input may be strided.
  Strides strides = Strides::kContiguous;
};

// The rank of an input that takes any shape, and sees it as one axis.
inline constexpr uint8_t kAnyRank = UINT8_MAX;

// A scalar or a size.
struct Literal {
  Kind kind;
  Type type;
  int64_t bits;
};

struct Constant {
  Type type;
  Bytes bytes;
  // Otherwise it has one axis, and needs no extents.
  bool is_shaped = false;
  std::vector<int64_t> extents;
};

// Takes a buffer.
struct Width {};

// Takes a buffer, and gives the extent or the stride of each axis.
struct Measure {
  bool strides;
};

// Takes one number or two. graph/arithmetic.h has the rules.
struct Arithmetic {
  SizeOp op;
  // As in TypedOp.
  bool is_ieee = false;
  // What kConvert converts to.
  Type type = Type::kI64;
};

// Takes two sizes, or for kRead two scalars.
struct Guard {
  enum class Cause : uint8_t { kRequired, kCompared, kRead };
  SizeOp op;
  Cause cause;
};

// Takes the width.
struct Create {
  Type type;
};

// Takes a buffer, an offset and a width.
struct View {};

using Action = std::variant<OpKind, TakeInput, Literal, Constant, Width, Arithmetic, Guard, Create,
                            View, Rearrange, Measure>;

struct Statement {
  Action action;
  ValueIds args;
  // The user's label, for an op or a guard.
  std::string label;
};

// Builds a visitor for std::visit from lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace reprise
