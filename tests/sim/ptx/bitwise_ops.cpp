// Logic, shifts and bit fields, on integers and on predicates.
#include <algorithm>

#include "ptx/lanes.h"

namespace reprise::sim {
namespace {

using U32 = uint32_t;
using U64 = uint64_t;

U64 low_bits(U64 count) { return count >= 64 ? ~U64{0} : (U64{1} << count) - 1; }
U64 unsigned_value(U64 value, Type type) { return value & low_bits(type.bits); }

template <class Op>
Handler logic(Type type, Op op) {
  if (!type.is_predicate()) return lanewise<U64>(op);
  return [](Warp& warp, const Instruction& i, Mask mask) {
    warp.write_predicate(i.predicate_out[0],
                         Op{}(warp.read(i.predicate_in[0]), warp.read(i.predicate_in[1])), mask);
  };
}

template <class T>
U64 shift_right(U64 value, U64 amount) {
  const U32 count = amount;
  if constexpr (std::is_signed_v<T>) {
    return int64_t{static_cast<T>(value)} >> std::min(count, 63u);
  } else {
    return count > 63 ? 0 : U64{static_cast<T>(value)} >> count;
  }
}

// Bit 0 of the mode chooses .clamp over .wrap.
U32 bit_count(const Instruction& i, U32 count) {
  return i.mode & 1 ? std::min(count, 32u) : count % 32;
}

U64 make_mask(const Instruction& i, Values v) {
  return low_bits(bit_count(i, v[1])) << bit_count(i, v[0]);
}

U64 extend_field(const Instruction& i, Values v) {
  const uint8_t bits = bit_count(i, v[1]);
  return bits == 0 ? 0 : extend(v[0], {i.type.kind, bits});
}

U64 funnel_shift(const Instruction& i, Values v) {
  const bool left = i.mode & 2;
  const U32 count = bit_count(i, v[2]);
  const U64 pair = v[1] << 32 | static_cast<U32>(v[0]);
  return left ? pair << count >> 32 : pair >> count;
}

U64 reverse_bits(const Instruction& i, Values v) {
  U64 result = 0;
  for (int bit = 0; bit < i.type.bits; ++bit) result = result << 1 | (v[0] >> bit & 1);
  return result;
}

U64 find_top_bit(const Instruction& i, Values v) {
  const U64 value = unsigned_value(is_less(v[0], 0, i.type) ? ~v[0] : v[0], i.type);
  if (value == 0) return ~U32{0};
  const int top = std::bit_width(value) - 1;
  return i.mode ? i.type.bits - 1 - top : top;
}

U64 find_nth_bit(const Instruction&, Values v) {
  const auto offset = static_cast<int32_t>(v[2]);
  const U32 base = v[1];
  if (offset == 0) return base < 32 && (v[0] >> base & 1) ? base : ~U32{0};
  int64_t left = std::abs(int64_t{offset});
  for (U32 bit = base; bit < 32; bit += offset > 0 ? 1 : -1) {
    if ((v[0] >> bit & 1) && --left == 0) return bit;
  }
  return ~U32{0};
}

U64 extract_field(const Instruction& i, Values v) {
  const U64 start = v[1] & 0xFF;
  const U64 length = v[2] & 0xFF;
  if (length == 0) return 0;
  const U64 value = extend(v[0], i.type);
  const U64 shifted =
      i.type.is_signed() ? shift_right<int64_t>(value, start) : shift_right<U64>(value, start);
  return extend(shifted, {i.type.kind, static_cast<uint8_t>(std::min<U64>(length, 64))});
}

U64 insert_field(const Instruction&, Values v) {
  const U64 start = v[2] & 0xFF;
  if (start > 63) return v[1];
  const U64 field = low_bits(v[3] & 0xFF) << start;
  return (v[1] & ~field) | (v[0] << start & field);
}

U64 permute_bytes(const Instruction&, Values v) {
  const U64 bytes = v[1] << 32 | static_cast<U32>(v[0]);
  U64 result = 0;
  for (int i = 0; i < 4; ++i) {
    const U64 selector = v[2] >> 4 * i;
    U64 byte = bytes >> 8 * (selector & 7) & 0xFF;
    if (selector & 8) byte = byte & 0x80 ? 0xFF : 0;
    result |= byte << 8 * i;
  }
  return result;
}

U64 look_up_logic(const Instruction&, Values v) {
  U64 result = 0;
  for (int row = 0; row < 8; ++row) {
    if (v[3] >> row & 1) {
      result |= (row & 4 ? v[0] : ~v[0]) & (row & 2 ? v[1] : ~v[1]) & (row & 1 ? v[2] : ~v[2]);
    }
  }
  return result;
}

template <U64 (*kFunction)(const Instruction&, Values)>
Handler calling() {
  return interpreted([](const Instruction& i, Values v) { return kFunction(i, v); });
}

struct BitForm {
  Handler run = nullptr;
  int sources = 0;
};

BitForm logic_form(std::string_view op, Type type) {
  if (op == "and") return {logic(type, [](U64 a, U64 b) { return a & b; }), 2};
  if (op == "or") return {logic(type, [](U64 a, U64 b) { return a | b; }), 2};
  if (op == "xor") return {logic(type, [](U64 a, U64 b) { return a ^ b; }), 2};
  if (op == "not") return {logic(type, [](U64 a, U64) { return ~a; }), 1};
  return {};
}

BitForm integer_form(Statement& s, Type type) {
  const std::string_view op = s.opcode;
  if (op == "shl") return {lanewise<U64>([](U64 a, U32 n) { return n > 63 ? 0 : a << n; }), 2};
  if (op == "shr") {
    const auto choose = []<class T>(T) {
      return lanewise<U64>([](U64 a, U64 n) { return shift_right<T>(a, n); });
    };
    return {for_integer(type, choose), 2};
  }
  if (op == "shf" || op == "bmsk" || op == "szext") {
    s.instruction.mode = s.take_one({"wrap", "clamp"});
    if (op == "bmsk") return {calling<make_mask>(), 2};
    if (op == "szext") return {calling<extend_field>(), 2};
    s.instruction.mode |= s.take_one({"r", "l"}) << 1;
    return {calling<funnel_shift>(), 3};
  }
  if (op == "popc") {
    return {interpreted([](const Instruction& i, Values v) {
              return std::popcount(unsigned_value(v[0], i.type));
            }),
            1};
  }
  if (op == "clz") {
    return {interpreted([](const Instruction& i, Values v) {
              return i.type.bits - std::bit_width(unsigned_value(v[0], i.type));
            }),
            1};
  }
  if (op == "bfind") {
    s.instruction.mode = s.take("shiftamt");
    return {calling<find_top_bit>(), 1};
  }
  if (op == "brev") return {calling<reverse_bits>(), 1};
  if (op == "fns") return {calling<find_nth_bit>(), 3};
  if (op == "bfe") return {calling<extract_field>(), 3};
  if (op == "bfi") return {calling<insert_field>(), 4};
  if (op == "prmt") return {calling<permute_bytes>(), 3};
  if (op == "lop3") return {calling<look_up_logic>(), 4};
  return {};
}

}  // namespace

bool decode_bitwise(Statement& s) {
  const std::optional<Type> type = s.peek_type();
  if (!type || type->is_float()) return false;
  BitForm form = logic_form(s.opcode, *type);
  if (!form.run && type->is_integer()) form = integer_form(s, *type);
  if (!form.run) return false;

  Instruction& instruction = s.instruction;
  instruction.run = form.run;
  instruction.type = s.take_type();
  if (type->is_predicate()) {
    instruction.predicate_out[0] = s.predicate_destination(s.take_argument());
    for (int i = 0; i < form.sources; ++i) {
      instruction.predicate_in[i] = s.predicate(s.take_argument());
    }
  } else {
    s.take_operands(form.sources);
  }
  return true;
}

}  // namespace reprise::sim
