// Comparison and selection.
#include "ptx/lanes.h"

namespace reprise::sim {
namespace {

// An instruction's mode holds the relations that make it true, and above them a `Combine`.
enum Relation : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };
enum Combine : uint8_t { kBoth, kEither, kOneOf };

Mask combine(Mask a, Mask b, int how) {
  return how == kBoth ? a & b : how == kEither ? a | b : a ^ b;
}

template <class T>
void compare(Warp& warp, const Instruction& instruction, Mask mask) {
  const Lanes& left = warp.read(instruction.in[0]);
  const Lanes& right = warp.read(instruction.in[1]);
  const int wanted = instruction.mode;
  Mask holds = 0;
  for_each_lane(mask, [&](int lane) {
    T a = from_bits<T>(left[lane]);
    T b = from_bits<T>(right[lane]);
    int relation = 1 + (a > b) - (a < b);
    if constexpr (std::floating_point<T>) {
      if (instruction.flush_subnormals) {
        a = flushed(a);
        b = flushed(b);
      }
    }
    if constexpr (!std::integral<T>) relation = 3 - 3 * (a < b) - 2 * (a == b) - (a > b);
    holds |= static_cast<Mask>(wanted >> relation & 1) << lane;
  });
  const Mask other = warp.read(instruction.predicate_in[0]);
  warp.write_predicate(instruction.predicate_out[0], combine(holds, other, wanted >> 4), mask);
  warp.write_predicate(instruction.predicate_out[1], combine(~holds, other, wanted >> 4), mask);
}

void compare_to_value(Warp& warp, const Instruction& instruction, Mask mask) {
  instruction.inner(warp, instruction, mask);
  const Mask holds = warp.read(Predicate{kDiscardPredicate}) ^ kAllLanes;
  const uint64_t truth = instruction.type.is_float() ? to_bits(1.0f) : ~uint64_t{0};
  fill_lanes(warp.write(instruction.out[0]), mask,
             [&](int lane) { return holds >> lane & 1 ? truth : 0; });
}

void select(Warp& warp, const Instruction& instruction, Mask mask) {
  const Lanes& a = warp.read(instruction.in[0]);
  const Lanes& b = warp.read(instruction.in[1]);
  const Mask condition = warp.read(instruction.predicate_in[0]);
  fill_lanes(warp.write(instruction.out[0]), mask, [&](int lane) {
    const uint64_t choice = 0 - uint64_t{condition >> lane & 1};
    return (a[lane] & choice) | (b[lane] & ~choice);
  });
}

uint8_t take_relations(Statement& s, Type type) {
  constexpr uint8_t kOrdered[] = {kLess,  kLess | kEqual,  kGreater, kGreater | kEqual,
                                  kEqual, kLess | kGreater};
  if (int i = s.take_any({"lt", "le", "gt", "ge", "eq", "ne"}); i >= 0) return kOrdered[i];
  if (!type.is_float()) {
    s.check(!type.is_signed());
    return kOrdered[s.take_one({"lo", "ls", "hi", "hs"})];
  }
  if (s.take("nan")) return kUnordered;
  if (s.take("num")) return kLess | kEqual | kGreater;
  return kOrdered[s.take_one({"ltu", "leu", "gtu", "geu", "equ", "neu"})] | kUnordered;
}

// Takes everything after the destination.
void take_comparison(Statement& s, bool may_combine) {
  Instruction& instruction = s.instruction;
  const Type type = s.take_type();
  instruction.run = for_integer(type, []<class T>(T) -> Handler { return compare<T>; });
  if (type.is_float() && type.bits > 16) {
    instruction.run = type.bits == 32 ? compare<float> : compare<double>;
    instruction.flush_subnormals = s.take("ftz");
  }
  if (type.is_float() && type.bits == 16) instruction.run = compare<Half>;
  s.check(instruction.run != nullptr);
  for (int i = 0; i < 2; ++i) instruction.in[i] = s.source(s.take_argument(), type);
  // Without a third operand, "xor false" leaves the result as it is.
  const int how = may_combine ? s.take_any({"and", "or", "xor"}) : -1;
  if (how >= 0) instruction.predicate_in[0] = s.predicate(s.take_argument());
  instruction.mode = take_relations(s, type) | (how >= 0 ? how : kOneOf) << 4;
}

template <class T>
void test_class(Warp& warp, const Instruction& instruction, Mask mask) {
  Mask holds = 0;
  for_each_lane(mask, [&](int lane) {
    const T a = from_bits<T>(warp.read(instruction.in[0])[lane]);
    const bool subnormal = std::fpclassify(a) == FP_SUBNORMAL;
    const bool answers[] = {std::isfinite(a), std::isinf(a), !std::isnan(a),
                            std::isnan(a),    subnormal,     std::isfinite(a) && !subnormal};
    holds |= Mask{answers[instruction.mode]} << lane;
  });
  warp.write_predicate(instruction.predicate_out[0], holds, mask);
}

}  // namespace

bool decode_comparison(Statement& s) {
  Instruction& instruction = s.instruction;
  if (s.opcode == "setp") {
    const Argument& result = s.take_argument();
    const bool is_pair = result.kind == Argument::kPair;
    instruction.predicate_out[0] = s.predicate_destination(is_pair ? result.items[0] : result);
    if (is_pair) instruction.predicate_out[1] = s.predicate_destination(result.items[1]);
    take_comparison(s, true);
  } else if (s.opcode == "set") {
    // The comparison's last write leaves its complement in the discarded predicate.
    instruction.type = s.take_type();
    s.check(instruction.type.bits == 32);
    s.take_operands(0);
    take_comparison(s, false);
    instruction.inner = instruction.run;
    instruction.run = compare_to_value;
  } else if (s.opcode == "selp") {
    instruction.type = s.take_type();
    s.take_operands(2);
    instruction.predicate_in[0] = s.predicate(s.take_argument());
    instruction.run = select;
  } else if (s.opcode == "testp") {
    const Type type = s.take_type();
    s.check(type.is_float() && type.bits > 16);
    instruction.mode =
        s.take_one({"finite", "infinite", "number", "notanumber", "subnormal", "normal"});
    instruction.predicate_out[0] = s.predicate_destination(s.take_argument());
    instruction.in[0] = s.source(s.take_argument(), type);
    instruction.run = type.bits == 32 ? test_class<float> : test_class<double>;
  } else {
    return false;
  }
  return true;
}

}  // namespace reprise::sim
