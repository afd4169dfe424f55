// The ops that mark out a region: a loop, or a pair of branches. Each region has three, with its
// other statements in between. RegionBuilder declares them.
#pragma once

#include <vector>

#include "graph/attributes.h"
#include "graph/limits.h"

namespace reprise {

template <class Op>
concept ControlOp = Op::kIsControl;

// Which parts of an entry of a loop's state may differ from trip to trip. The others keep their
// expressions, so all that is known of them still holds.
struct Variation {
  friend bool operator==(const Variation&, const Variation&) = default;

  bool buffer = true;
  bool offset = true;
  // A buffer's width and first extent, or a number's value.
  bool size = true;
  bool strides = false;
};

// Arguments: the limit on its trips, the initial state, and a bound or nothing for each entry.
// Results: the state of a trip. The predicate follows.
struct BeginLoop {
  static constexpr const char* kName = "loop";
  static constexpr uint8_t kTag = 42;
  static constexpr bool kIsControl = true;

  // It has no predicate, and takes exactly as many trips as its limit.
  bool is_counted = false;
  std::vector<Variation> state;
  // It is being traced, and `state` is yet to be worked out.
  bool is_draft = false;

  static void attributes(auto& io, auto& op) {
    io.flag("counted", op.is_counted);
    io.list("varies", op.state, limits::kStateEntries);
  }
};

// Takes the condition, unless the loop is counted. The body follows.
struct TestLoop {
  static constexpr const char* kName = "loop test";
  static constexpr uint8_t kTag = 43;
  static constexpr bool kIsControl = true;
};

// Takes the state of the next trip. Results: the state when the loop has ended.
struct EndLoop {
  static constexpr const char* kName = "loop end";
  static constexpr uint8_t kTag = 44;
  static constexpr bool kIsControl = true;
};

// Takes the condition. The branch for when it holds follows.
struct If {
  static constexpr const char* kName = "if";
  static constexpr uint8_t kTag = 45;
  static constexpr bool kIsControl = true;
};

// Takes the results of the first branch. The second follows.
struct Else {
  static constexpr const char* kName = "else";
  static constexpr uint8_t kTag = 46;
  static constexpr bool kIsControl = true;
};

// Takes the results of the second branch. Results: those of the branch that ran.
struct EndIf {
  static constexpr const char* kName = "end if";
  static constexpr uint8_t kTag = 47;
  static constexpr bool kIsControl = true;
};

}  // namespace reprise
