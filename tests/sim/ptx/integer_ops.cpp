// Integer arithmetic.
#include "ptx/lanes.h"

namespace reprise::sim {
namespace {

using U64 = uint64_t;
using U128 = unsigned __int128;

// The low half of a product does not depend on the type, so only the high half needs this.
template <class T>
U64 high_product(T a, T b) {
  if constexpr (sizeof(T) == 8) {
    return static_cast<U128>(a) * static_cast<U128>(b) >> 64;
  } else {
    return static_cast<U64>(a) * static_cast<U64>(b) >> (8 * sizeof(T));
  }
}

U64 high_product(U64 a, U64 b, Type type) {
  a = extend(a, type);
  b = extend(b, type);
  if (type.bits < 64) return a * b >> type.bits;
  return type.is_signed() ? high_product<int64_t>(a, b) : high_product<U64>(a, b);
}

// Division by zero has no specified result, and must not trap.
template <class T>
U64 quotient(T a, T b) {
  if (b == 0) return kPoisonWord;
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 - static_cast<U64>(a) : to_bits(a / b);
}

template <class T>
U64 modulus(T a, T b) {
  if (b == 0) return kPoisonWord;
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 : to_bits(a % b);
}

enum CarryMode : uint8_t { kCarryIn = 1, kCarryOut = 2, kSubtract = 4, kLow = 8, kHigh = 16 };

// Subtraction adds the complement, so it leaves the flag set when there is no borrow. NVRTC's
// 128-bit division relies on that by following sub.cc with addc.
void with_carry(Warp& warp, const Instruction& instruction, Mask mask) {
  const Type word{Type::kUnsigned, instruction.type.bits};
  const uint8_t mode = instruction.mode;
  for_each_lane(mask, [&](int lane) {
    U64 a = warp.read(instruction.in[0])[lane];
    U64 b = warp.read(instruction.in[1])[lane];
    if (mode & (kLow | kHigh)) {
      a = mode & kLow ? a * b : high_product(a, b, instruction.type);
      b = warp.read(instruction.in[2])[lane];
    }
    const bool subtracts = mode & kSubtract;
    const bool carry = mode & kCarryIn ? warp.carry >> lane & 1 : subtracts;
    const U128 result = U128{extend(a, word)} + extend(subtracts ? ~b : b, word) + carry;
    warp.write(instruction.out[0])[lane] = result;
    if (mode & kCarryOut) {
      warp.carry = (warp.carry & ~lane_bit(lane)) | Mask{result >> word.bits != 0} << lane;
    }
  });
}

bool decode_carry(Statement& s) {
  const bool carry_in = s.opcode == "addc" || s.opcode == "subc" || s.opcode == "madc";
  const bool carry_out =
      (carry_in || s.opcode == "add" || s.opcode == "sub" || s.opcode == "mad") && s.take("cc");
  if (!carry_in && !carry_out) return false;
  Instruction& instruction = s.instruction;
  const bool multiplies = s.opcode.starts_with("mad");
  instruction.mode = (carry_in ? kCarryIn : 0) | (carry_out ? kCarryOut : 0) |
                     (s.opcode.starts_with("sub") ? kSubtract : 0);
  if (multiplies) instruction.mode |= s.take_one({"lo", "hi"}) == 0 ? kLow : kHigh;
  instruction.run = with_carry;
  instruction.type = s.take_type();
  s.take_operands(multiplies ? 3 : 2);
  return true;
}

// A plain product is a multiply-add whose third source is the constant zero.
Handler multiply_add(Statement& s, Type type) {
  const int part = s.take_one({"lo", "hi", "wide"});
  if (part == 0) return lanewise<U64>([](U64 a, U64 b, U64 c) { return a * b + c; });
  if (part == 1) {
    return integer_lanewise(type, []<class T>(T a, T b, T c) { return high_product(a, b) + c; });
  }
  s.check(type.bits < 64);
  return for_integer(type, []<class T>(T) {
    return lanewise<U64>([](U64 a, U64 b, U64 c) {
      return static_cast<U64>(static_cast<T>(a)) * static_cast<U64>(static_cast<T>(b)) + c;
    });
  });
}

Handler multiply_add_24(Statement& s) {
  s.instruction.mode = s.take_one({"lo", "hi"}) * 16;
  return interpreted([](const Instruction& i, Values v) {
    const Type factor{i.type.kind, 24};
    return (extend(v[0], factor) * extend(v[1], factor) >> i.mode) + v[2];
  });
}

Handler dot_product(Statement& s) {
  s.instruction.source_type = s.take_type();
  return interpreted([](const Instruction& i, Values v) {
    for (int shift = 0; shift < 32; shift += 8) {
      v[2] +=
          extend(v[0] >> shift, {i.type.kind, 8}) * extend(v[1] >> shift, {i.source_type.kind, 8});
    }
    return v[2];
  });
}

}  // namespace

bool decode_integer(Statement& s) {
  const std::optional<Type> type = s.peek_type();
  if (!type || !type->is_integer() || type->bits == 8) return false;
  if (decode_carry(s)) return true;

  const std::string_view op = s.opcode;
  Handler& run = s.instruction.run;
  int sources = 2;
  if (op == "add") {
    run = lanewise<U64>([](U64 a, U64 b) { return a + b; });
  } else if (op == "sub") {
    run = lanewise<U64>([](U64 a, U64 b) { return a - b; });
  } else if (op == "mul" || op == "mad") {
    run = multiply_add(s, *type);
    sources = op == "mul" ? 2 : 3;
  } else if (op == "mul24" || op == "mad24") {
    run = multiply_add_24(s);
    sources = op == "mul24" ? 2 : 3;
  } else if (op == "div") {
    run = integer_lanewise(*type, [](auto a, auto b) { return quotient(a, b); });
  } else if (op == "rem") {
    run = integer_lanewise(*type, [](auto a, auto b) { return modulus(a, b); });
  } else if (op == "min") {
    run = integer_lanewise(*type, [](auto a, auto b) { return a < b ? a : b; });
  } else if (op == "max") {
    run = integer_lanewise(*type, [](auto a, auto b) { return a < b ? b : a; });
  } else if (op == "neg") {
    run = lanewise<U64>([](U64 a) { return 0 - a; });
    sources = 1;
  } else if (op == "abs") {
    run = interpreted(
        [](const Instruction& i, Values v) { return is_less(v[0], 0, i.type) ? 0 - v[0] : v[0]; });
    sources = 1;
  } else if (op == "sad") {
    run = interpreted([](const Instruction& i, Values v) {
      return v[2] + (is_less(v[0], v[1], i.type) ? v[1] - v[0] : v[0] - v[1]);
    });
    sources = 3;
  } else if (op == "dp4a") {
    s.instruction.type = s.take_type();
    run = dot_product(s);
    s.take_operands(3);
    return true;
  } else {
    return false;
  }
  s.instruction.type = s.take_type();
  s.take_operands(sources);
  return true;
}

}  // namespace reprise::sim
