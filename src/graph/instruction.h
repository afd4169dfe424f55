// The instructions that compute a frame's cells, and their one interpreter for host and device.
#pragma once

#include "graph/size_op.h"

namespace reprise {

using Cell = uint32_t;
// It holds 0 in every frame.
inline constexpr Cell kZeroCell = 0;
inline constexpr Cell kOneCell = 1;

// frame[result] = typed(frame[a], frame[b]). If that fails, the fault is `failure` with those two
// operands.
struct Instruction {
  TypedOp typed;
  Cell result;
  Cell a;
  Cell b;
  uint32_t failure;
};

// What the data broke. No step may start after one, since the frame is no longer safe.
struct Fault {
  uint32_t failure;
  int64_t a = 0;
  int64_t b = 0;
};

// As graph/number.h holds it.
RP_HOST_DEVICE inline int64_t load_element(Type type, int64_t address) {
  switch (size_of(type)) {
    case 1: return extend_number(type, *reinterpret_cast<const uint8_t*>(address));
    case 2: return extend_number(type, *reinterpret_cast<const uint16_t*>(address));
    case 4: return extend_number(type, *reinterpret_cast<const uint32_t*>(address));
    default: return *reinterpret_cast<const int64_t*>(address);
  }
}

// Whether a number is other than 0 and -0.
constexpr bool is_true(Type type, int64_t bits) {
  const int sign_and_above = is_float(type) ? 65 - 8 * static_cast<int>(size_of(type)) : 0;
  return static_cast<uint64_t>(bits) << sign_and_above != 0;
}

// Returns false, and sets `fault`, if it fails.
[[gnu::always_inline]] RP_HOST_DEVICE inline bool execute(const Instruction& instruction,
                                                          int64_t* frame, Fault& fault) {
  const Type type = instruction.typed.type;
  const int64_t a = frame[instruction.a];
  const int64_t b = frame[instruction.b];
  int64_t& result = frame[instruction.result];
  switch (instruction.typed.op) {
    case SizeOp::kMove: result = a; return true;
    case SizeOp::kSwapIfSame:
      if (result == a) {
        result = b;
        frame[instruction.b] = a;
      }
      return true;
    case SizeOp::kRaise:
      // The dry run has left the number of a failure there, counting from 1.
      fault = {static_cast<uint32_t>(result - 1), a, b};
      return result == 0;
    case SizeOp::kLoad: result = load_element(type, a); return true;
    case SizeOp::kLoadTruth: result = is_true(type, load_element(type, a)) ? 1 : 0; return true;
    default:
      if (evaluate(instruction.typed, a, b, result)) return true;
      fault = {instruction.failure, a, b};
      return false;
  }
}

}  // namespace reprise
