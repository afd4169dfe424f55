// Arithmetic on f16 and bf16, alone or in pairs, and the conversions that only they have.
#include "ptx/half.h"

namespace reprise::sim {
namespace {

// In the order of `take_format`. It is the instruction's mode.
enum HalfFormat : uint8_t { kBfloat16 = 1, kPaired = 2 };

int take_format(Statement& s) { return s.take_any({"f16", "bf16", "f16x2", "bf16x2"}); }

template <class Op>
Handler on_halves(Op /*stateless*/) {
  return interpreted([](const Instruction& i, Values v) {
    const bool is_bfloat16 = i.mode & kBfloat16;
    const auto half_at = [&](int shift) {
      const auto source = [&](int k) { return from_16_bits(v[k] >> shift, is_bfloat16); };
      return to_16_bits(Op{}(source(0), source(1), source(2)), is_bfloat16) << shift;
    };
    return half_at(0) | (i.mode & kPaired ? half_at(16) : 0);
  });
}

struct HalfForm {
  Handler run = nullptr;
  int sources = 0;
};

HalfForm half_form(Statement& s) {
  using D = double;
  const std::string_view op = s.opcode;
  if (op == "add") return {on_halves([](D a, D b, D) { return a + b; }), 2};
  if (op == "sub") return {on_halves([](D a, D b, D) { return a - b; }), 2};
  if (op == "mul") return {on_halves([](D a, D b, D) { return a * b; }), 2};
  if (op == "fma") return {on_halves([](D a, D b, D c) { return a * b + c; }), 3};
  if (op == "neg") return {on_halves([](D a, D, D) { return -a; }), 1};
  if (op == "abs") return {on_halves([](D a, D, D) { return std::fabs(a); }), 1};
  if (s.target < 80) return {};
  if (op == "min") return {on_halves([](D a, D b, D) { return minimum(a, b); }), 2};
  if (op == "max") return {on_halves([](D a, D b, D) { return maximum(a, b); }), 2};
  return {};
}

// The first source becomes the upper half.
uint64_t narrow_pair(const Instruction& i, Values v) {
  const auto narrow = [&](int k) { return to_16_bits(from_bits<float>(v[k]), i.mode & kBfloat16); };
  return narrow(0) << 16 | narrow(1);
}

// Those between f16 and other types are with the rest.
bool decode_half_conversion(Statement& s) {
  Instruction& instruction = s.instruction;
  const bool is_from_bfloat16 = s.ends_with("bf16");
  const int format = s.take_any({"bf16", "f16x2", "bf16x2"}) + 1;
  if (format == 0) return false;
  instruction.mode = format;
  s.check(s.target >= 80 && s.take("f32") && (is_from_bfloat16 || s.take("rn")));
  instruction.type = is_from_bfloat16 ? Type{} : Type{Type::kFloat, 32};
  s.take_operands(format & kPaired ? 2 : 1);
  if (is_from_bfloat16) {
    instruction.run = lanewise<uint32_t>([](uint32_t bits) { return bits << 16; });
  } else if (format & kPaired) {
    instruction.run = interpreted([](const Instruction& i, Values v) { return narrow_pair(i, v); });
  } else {
    instruction.run = lanewise<float>([](float value) { return to_16_bits(value, true); });
  }
  return true;
}

}  // namespace

bool decode_half(Statement& s) {
  if (s.opcode == "cvt") return decode_half_conversion(s);
  const HalfForm form = half_form(s);
  const int format = form.run ? take_format(s) : -1;
  if (format < 0) return false;
  s.check(s.target >= 80 || !(format & kBfloat16));
  s.take("rn");
  s.instruction.mode = format;
  s.instruction.run = form.run;
  s.take_operands(form.sources);
  return true;
}

}  // namespace reprise::sim
