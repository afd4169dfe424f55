// Moves, and conversions between types and between address spaces.
#include <algorithm>

#include "ptx/lanes.h"

namespace reprise::sim {
namespace {

using U64 = uint64_t;
using I128 = __int128;

Handler addition() {
  return lanewise<U64>([](U64 a, U64 b) { return a + b; });
}

// Sets the first two sources to terms whose sum is the argument plus `bias`.
void set_sum(Statement& s, const Argument& argument, U64 bias) {
  Instruction& instruction = s.instruction;
  const bool is_variable = argument.kind == Argument::kVariable && !argument.in_brackets;
  instruction.in[0] = is_variable ? argument.operand : s.source(argument, instruction.type);
  instruction.in[1] = s.constant(bias + (is_variable ? argument.number : 0));
  instruction.run = addition();
}

U64 pack(const Instruction& i, Values v) {
  const Type part{Type::kBits, static_cast<uint8_t>(i.type.bits / i.count)};
  U64 result = 0;
  for (int k = 0; k < i.count; ++k) result |= extend(v[k], part) << k * part.bits;
  return result;
}

void unpack(Warp& warp, const Instruction& i, Mask mask) {
  const Lanes whole = warp.read(i.in[0]);
  for (int k = 0; k < i.count; ++k) {
    const int shift = k * i.type.bits / i.count;
    fill_lanes(warp.write(i.out[k]), mask, [&](int lane) { return whole[lane] >> shift; });
  }
}

void decode_mov(Statement& s) {
  Instruction& instruction = s.instruction;
  instruction.type = s.take_type();
  const Argument& to = s.take_argument();
  const Argument& from = s.take_argument();
  const size_t count = std::max(to.items.size(), from.items.size());
  s.check(count == 0 || count == 2 || count == 4);
  instruction.count = count;
  if (instruction.type.is_predicate()) {
    instruction.predicate_out[0] = s.predicate_destination(to);
    instruction.predicate_in[0] = s.predicate(from);
    instruction.run = [](Warp& warp, const Instruction& i, Mask mask) {
      warp.write_predicate(i.predicate_out[0], warp.read(i.predicate_in[0]), mask);
    };
  } else if (to.kind == Argument::kList) {
    instruction.in[0] = s.source(from, instruction.type);
    for (size_t k = 0; k < count; ++k) instruction.out[k] = s.destination(to.items[k]);
    instruction.run = unpack;
  } else if (from.kind == Argument::kList) {
    instruction.out[0] = s.destination(to);
    for (size_t k = 0; k < count; ++k) instruction.in[k] = s.source(from.items[k], {});
    instruction.run = interpreted([](const Instruction& i, Values v) { return pack(i, v); });
  } else {
    instruction.out[0] = s.destination(to);
    set_sum(s, from, 0);
  }
}

Space take_window(Statement& s) {
  constexpr Space kSpaces[] = {Space::kGlobal, Space::kGlobal, Space::kShared,
                               Space::kShared, Space::kLocal,  Space::kKernelParameter};
  return kSpaces[s.take_one({"global", "const", "shared", "shared::cta", "local", "param"})];
}

void test_space(Warp& warp, const Instruction& i, Mask mask) {
  Mask inside = 0;
  for_each_lane(mask, [&](int lane) {
    inside |= Mask{space_of(warp.read(i.in[0])[lane]) == i.space} << lane;
  });
  warp.write_predicate(i.predicate_out[0], inside, mask);
}

enum Integral : uint8_t { kUnrounded, kNearest, kTowardZero, kFloor, kCeil };

// Every float type converts to double exactly.
double float_source(const Instruction& i, U64 bits) {
  double value = from_bits<double>(bits);
  if (i.source_type.bits == 16) value = static_cast<float>(from_bits<Half>(bits));
  if (i.source_type.bits == 32) {
    value = i.flush_subnormals ? flushed(from_bits<float>(bits)) : from_bits<float>(bits);
  }
  switch (i.mode) {
    case kNearest: return std::rint(value);
    case kTowardZero: return std::trunc(value);
    case kFloor: return std::floor(value);
    case kCeil: return std::ceil(value);
    default: return value;
  }
}

// Rounds once, so `value` must be exact.
template <class T>
U64 float_result(const Instruction& i, T value) {
  if (i.saturate) value = saturated(value);
  if (i.type.bits == 64) return to_bits(static_cast<double>(value));
  // Whatever double cannot hold exactly overflows a half anyway.
  if (i.type.bits == 16) return to_bits(static_cast<Half>(static_cast<double>(value)));
  const auto result = static_cast<float>(value);
  return to_bits(i.flush_subnormals ? flushed(result) : result);
}

U64 clamp_to(Type type, I128 value) {
  const I128 limit = I128{1} << (type.bits - type.is_signed());
  return std::clamp<I128>(value, type.is_signed() ? -limit : 0, limit - 1);
}

I128 integer_source(const Instruction& i, U64 bits) {
  bits = extend(bits, i.source_type);
  return i.source_type.is_signed() ? I128{static_cast<int64_t>(bits)} : I128{bits};
}

U64 float_to_integer(const Instruction& i, U64 bits) {
  const double value = float_source(i, bits);
  if (std::isnan(value)) {
    const bool is_wide = i.source_type.bits == 64 || i.type.bits == 64;
    return is_wide ? extend(U64{1} << (i.type.bits - 1), i.type) : 0;
  }
  if (std::fabs(value) < 0x1p63) return clamp_to(i.type, static_cast<int64_t>(value));
  return clamp_to(i.type, static_cast<I128>(std::clamp(value, -0x1p65, 0x1p65)));
}

U64 integer_to_float(const Instruction& i, U64 bits) {
  bits = extend(bits, i.source_type);
  if (i.source_type.bits < 64) {
    return float_result(i, static_cast<double>(static_cast<int64_t>(bits)));
  }
  using Exact = long double;
  return float_result(i, i.source_type.is_signed() ? static_cast<Exact>(static_cast<int64_t>(bits))
                                                   : static_cast<Exact>(bits));
}

Handler integer_conversion(const Instruction& instruction) {
  if (instruction.saturate) {
    return interpreted(
        [](const Instruction& i, Values v) { return clamp_to(i.type, integer_source(i, v[0])); });
  }
  if (instruction.type.bits > instruction.source_type.bits && instruction.source_type.bits == 32) {
    return integer_lanewise(instruction.source_type, [](auto a) { return a; });
  }
  return interpreted(
      [](const Instruction& i, Values v) { return extend(extend(v[0], i.source_type), i.type); });
}

void decode_cvt(Statement& s) {
  Instruction& instruction = s.instruction;
  const Type to = instruction.type = s.take_type();
  const Type from = instruction.source_type = s.take_type();
  s.check(!to.is_predicate() && !from.is_predicate());
  instruction.flush_subnormals = s.take("ftz");
  instruction.saturate = s.take("sat");
  s.take_operands(0);
  instruction.in[0] = s.source(s.take_argument(), from);
  if (from.is_float()) instruction.mode = s.take_any({"rni", "rzi", "rmi", "rpi"}) + 1;

  if (from.is_float() && to.is_float()) {
    instruction.run = interpreted(
        [](const Instruction& i, Values v) { return float_result(i, float_source(i, v[0])); });
    if (to.bits < from.bits) s.check(take_rounding(s));
  } else if (from.is_float()) {
    s.check(instruction.mode != kUnrounded);
    instruction.run =
        interpreted([](const Instruction& i, Values v) { return float_to_integer(i, v[0]); });
  } else if (to.is_float()) {
    instruction.run =
        interpreted([](const Instruction& i, Values v) { return integer_to_float(i, v[0]); });
    s.check(take_rounding(s));
  } else {
    instruction.run = integer_conversion(instruction);
  }
}

}  // namespace

bool decode_move(Statement& s) {
  if (s.opcode != "mov") return false;
  decode_mov(s);
  return true;
}

bool decode_conversion(Statement& s) {
  Instruction& instruction = s.instruction;
  if (s.opcode == "cvt") {
    decode_cvt(s);
  } else if (s.opcode == "cvta") {
    s.check(s.take("u64"));
    const U64 window = window_of(take_window(s));
    s.take_operands(0);
    set_sum(s, s.take_argument(), s.take("to") ? 0 - window : window);
  } else if (s.opcode == "isspacep") {
    instruction.space = take_window(s);
    instruction.predicate_out[0] = s.predicate_destination(s.take_argument());
    instruction.in[0] = s.source(s.take_argument(), {});
    instruction.run = test_space;
  } else {
    return false;
  }
  return true;
}

}  // namespace reprise::sim
