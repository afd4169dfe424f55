// Single and double precision arithmetic.
#include <cfenv>

#include "ptx/lanes.h"

namespace reprise::sim {
namespace {

// The indirect call keeps the compiler from moving arithmetic across the change of mode.
void run_rounded(Warp& warp, const Instruction& instruction, Mask mask) {
  std::fesetround(instruction.rounding);
  instruction.inner(warp, instruction, mask);
  std::fesetround(FE_TONEAREST);
}

// A handler for `op`, which takes three values and may ignore the last two.
template <class T, class Op>
Handler arithmetic(const Instruction& instruction, Op op) {
  if (!instruction.flush_subnormals && !instruction.saturate) return lanewise<T>(op);
  return interpreted([](const Instruction& i, Values v) {
    const auto flush = [&](T value) { return i.flush_subnormals ? flushed(value) : value; };
    const T result = flush(
        Op{}(flush(from_bits<T>(v[0])), flush(from_bits<T>(v[1])), flush(from_bits<T>(v[2]))));
    return i.saturate ? saturated(result) : result;
  });
}

struct Form {
  Handler run = nullptr;
  int sources = 0;
  enum { kExact, kMayRound, kMustRound } rounding = kExact;
};

// The .approx.ftz.f64 forms see and produce only the upper word.
double upper_word(double value) { return from_bits<double>(to_bits(value) >> 32 << 32); }

// The .approx functions round toward zero. So, as on a GPU, they often differ from what a compiler
// works out for a constant argument.
float toward_zero(double exact) {
  const auto nearest = static_cast<float>(exact);
  const bool overshoots = std::isfinite(nearest) && std::fabs(nearest) > std::fabs(exact);
  return overshoots ? std::nextafter(nearest, 0.0F) : nearest;
}

template <class Function>
Form inexact(const Instruction& i, Function) {
  return {arithmetic<float>(i, [](float a, float, float) { return toward_zero(Function{}(a)); }),
          1};
}

template <class T>
Form approximate_form(std::string_view op, const Instruction& i) {
  if constexpr (std::is_same_v<T, double>) {
    if (op == "rcp" && i.flush_subnormals) {
      return {arithmetic<T>(i, [](T a, T, T) { return upper_word(1 / upper_word(a)); }), 1};
    }
    if (op == "rsqrt" && i.flush_subnormals) {
      return {arithmetic<T>(i, [](T a, T, T) { return upper_word(1 / std::sqrt(upper_word(a))); }),
              1};
    }
  } else {
    if (op == "div") return {arithmetic<T>(i, [](T a, T b, T) { return a / b; }), 2};
    if (op == "rcp") return {arithmetic<T>(i, [](T a, T, T) { return 1 / a; }), 1};
    if (op == "sqrt") return {arithmetic<T>(i, [](T a, T, T) { return std::sqrt(a); }), 1};
    if (op == "sin") return inexact(i, [](double a) { return std::sin(a); });
    if (op == "cos") return inexact(i, [](double a) { return std::cos(a); });
    if (op == "lg2") return inexact(i, [](double a) { return std::log2(a); });
    if (op == "ex2") return inexact(i, [](double a) { return std::exp2(a); });
    if (op == "tanh") return inexact(i, [](double a) { return std::tanh(a); });
  }
  if (op == "rsqrt") {
    return {arithmetic<T>(i, [](T a, T, T) -> T { return 1 / std::sqrt(double{a}); }), 1};
  }
  return {};
}

template <class T>
Form form_of(Statement& s) {
  const std::string_view op = s.opcode;
  const Instruction& i = s.instruction;
  if (s.take("approx") || (op == "div" && s.take("full"))) return approximate_form<T>(op, i);
  constexpr auto kMay = Form::kMayRound;
  constexpr auto kMust = Form::kMustRound;
  if (op == "add") return {arithmetic<T>(i, [](T a, T b, T) { return a + b; }), 2, kMay};
  if (op == "sub") return {arithmetic<T>(i, [](T a, T b, T) { return a - b; }), 2, kMay};
  if (op == "mul") return {arithmetic<T>(i, [](T a, T b, T) { return a * b; }), 2, kMay};
  if (op == "div") return {arithmetic<T>(i, [](T a, T b, T) { return a / b; }), 2, kMust};
  if (op == "rcp") return {arithmetic<T>(i, [](T a, T, T) { return 1 / a; }), 1, kMust};
  if (op == "sqrt") return {arithmetic<T>(i, [](T a, T, T) { return std::sqrt(a); }), 1, kMust};
  if (op == "fma" || op == "mad") {
    return {arithmetic<T>(i, [](T a, T b, T c) { return std::fma(a, b, c); }), 3, kMust};
  }
  if (op == "neg") return {arithmetic<T>(i, [](T a, T, T) { return -a; }), 1};
  if (op == "abs") return {arithmetic<T>(i, [](T a, T, T) { return std::fabs(a); }), 1};
  if (sizeof(T) == 4 && s.target >= 80 && s.take("NaN")) {
    if (op == "min") {
      return {arithmetic<T>(
                  i, [](T a, T b, T) { return std::isunordered(a, b) ? a + b : minimum(a, b); }),
              2};
    }
    s.check(op == "max");
    return {arithmetic<T>(
                i, [](T a, T b, T) { return std::isunordered(a, b) ? a + b : maximum(a, b); }),
            2};
  }
  if (op == "min") return {arithmetic<T>(i, [](T a, T b, T) { return minimum(a, b); }), 2};
  if (op == "max") return {arithmetic<T>(i, [](T a, T b, T) { return maximum(a, b); }), 2};
  if (op == "copysign") {
    return {lanewise<uint64_t>([](uint64_t sign, uint64_t magnitude) {
              constexpr uint64_t kSign = uint64_t{1} << (8 * sizeof(T) - 1);
              return (sign & kSign) | (magnitude & ~kSign);
            }),
            2};
  }
  return {};
}

}  // namespace

bool take_rounding(Statement& s) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const int mode = s.take_any({"rn", "rz", "rm", "rp"});
  if (mode > 0) {
    s.instruction.rounding = kModes[mode];
    s.instruction.inner = s.instruction.run;
    s.instruction.run = run_rounded;
  }
  return mode >= 0;
}

bool decode_float(Statement& s) {
  const std::optional<Type> type = s.peek_type();
  if (!type || !type->is_float()) return false;
  s.check(type->bits > 16);
  Instruction& instruction = s.instruction;
  instruction.type = s.take_type();
  instruction.flush_subnormals = s.take("ftz");
  instruction.saturate = s.take("sat");
  const Form form = type->bits == 32 ? form_of<float>(s) : form_of<double>(s);
  s.check(form.run != nullptr);
  instruction.run = form.run;
  if (form.rounding != Form::kExact) s.check(take_rounding(s) || form.rounding == Form::kMayRound);
  s.take_operands(form.sources);
  return true;
}

}  // namespace reprise::sim
