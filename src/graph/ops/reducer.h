// What reduce and prefix reduce share.
#pragma once

#include "graph/declaration.h"

namespace reprise {

// What the ops make of their input's elements.
struct Reducer {
  // The operands of both ops are the output, the input and the block size, and then:
  //
  //   along an axis but the last  kInner and kOuter, with the axis's extent for the block size
  //   to reduce along the last    kIdentity, and kEmptyBlocks, the number of results that get it
  //
  // Results that are staged go first to one more buffer, in the accumulator's type.
  enum { kExtent = 2, kInner, kOuter };
  enum { kIdentity = 3, kEmptyBlocks };

  // Which of `type` and `axis` it has.
  enum class Given : uint8_t { kNeither, kType, kAxis, kBoth };

  static void attributes(auto& io, auto& reducer) {
    io.choice("operator", reducer.kind, Operator::kAdd, Operator::kOr);
    if (has_version(io, 2)) {
      io.flag("ignores_nan", reducer.ignores_nan);
      io.choice("given", reducer.given, Given::kNeither, Given::kBoth);
      if (reducer.has_type()) type_field(io, reducer.type);
      if (reducer.has_axis()) io.number("axis", reducer.axis);
    } else if constexpr (requires { io.version(); }) {
      reducer.ignores_nan = reducer.compares();
    }
  }

  void declare_reduction(Declaration& op) const;
  void declare_scan(Declaration& op) const;
  void settle(const Placement& at);

  bool has_type() const { return given == Given::kType || given == Given::kBoth; }
  bool has_axis() const { return given >= Given::kAxis; }
  // The operand that a back end's blocks are reduced or scanned into.
  size_t totals() const {
    return !is_staged ? 0 : fills_empty_blocks ? kEmptyBlocks + 1 : kIdentity;
  }
  bool compares() const { return kind == Operator::kMin || kind == Operator::kMax; }
  // Tells apart those that need different code for one type.
  int code() const { return static_cast<int>(kind) + (ignores_nan ? kOperatorCount : 0); }

  // Once settled, it is kAnd or kOr for a result of bools.
  Operator kind;
  // Otherwise a NaN is the result of min and max.
  bool ignores_nan = false;
  Given given = Given::kNeither;
  // Of the result.
  Type type = Type::kBool;
  // Counts from the end if it is negative.
  int32_t axis = 0;

  // Settled, from the operands that the op has.
  Type input_type = Type::kBool;
  Type accumulator = Type::kBool;
  bool takes_columns = false;
  bool fills_empty_blocks = false;
  bool is_staged = false;
};

}  // namespace reprise
