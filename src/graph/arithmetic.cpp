#include "graph/arithmetic.h"

namespace reprise {
namespace {

constexpr NumberForm kSizeForm{Kind::kSize, Type::kI64};
constexpr NumberForm kBoolForm{Kind::kScalar, Type::kBool};

constexpr bool rounds_to_size(SizeOp op) { return op >= SizeOp::kFloor && op <= SizeOp::kTrunc; }

std::string form_text(NumberForm form) {
  return form.kind == Kind::kScalar ? name_of(form.type) : name_of(form.kind);
}

// Completes "a / b ...". The divisions of sizes have their own words.
const char* why_it_fails(SizeOp op) {
  switch (op) {
    case SizeOp::kPow: return "has a negative exponent or overflows";
    case SizeOp::kShiftLeft: return "has a negative count or overflows";
    case SizeOp::kShiftRight: return "has a negative count";
    case SizeOp::kDivide: return "divides by zero";
    case SizeOp::kFloatPow: return "has no real value or overflows";
    case SizeOp::kSqrt:
    case SizeOp::kLog:
    case SizeOp::kSin:
    case SizeOp::kCos: return "has no real value";
    case SizeOp::kFloor:
    case SizeOp::kCeil:
    case SizeOp::kTrunc: return "does not fit in a size";
    case SizeOp::kConvert: return "does not fit";
    default: return "overflows";
  }
}

// Then the result is the operand's own expression, and so has its bounds.
bool keeps_bits(TypedOp typed) {
  if (typed.op == SizeOp::kConvert) return typed.from == typed.type;
  return rounds_to_size(typed.op) && !is_float(typed.from) && typed.from != Type::kU64;
}

Failure failure_of(TypedOp typed, const Sizes& sizes, ExprId a, ExprId b) {
  const std::string left = sizes.text(a, typed.from);
  const char* const symbol = symbol_of(typed);
  const char* const why = why_it_fails(typed.op);
  if (is_unary(typed.op)) {
    return Failure(RP_ERROR_OVERFLOW, symbol, "(", left, ") ", why, ", with operand ",
                   Blank::kFirst);
  }
  return Failure(RP_ERROR_OVERFLOW, "(", left, ") ", symbol, " (", sizes.text(b, typed.from), ") ",
                 why, ", with operands ", Blank::kFirst, " and ", Blank::kSecond);
}

}  // namespace

const char* operand_role(SizeOp op, size_t index) {
  if (is_unary(op)) return "the operand";
  return index == 0 ? "the left side" : "the right side";
}

Computation check_arithmetic(const Arithmetic& arithmetic, std::span<const NumberForm> operands,
                             const std::string& title) {
  const SizeOp op = arithmetic.op;
  const auto refuse = [&](rp_status status, const auto&... parts) {
    fail(status, title, title.empty() ? "" : ": ", parts...);
  };
  if (const size_t count = is_unary(op) ? 1 : 2; operands.size() != count) {
    refuse(RP_ERROR_ARGUMENT, symbol_of(TypedOp{op, arithmetic.type}), " takes ", count,
           count == 1 ? " argument" : " arguments", " but was given ", operands.size());
  }
  const auto expect = [&](const char* wanted, auto suits) {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (suits(operands[i])) continue;
      refuse(RP_ERROR_TYPE, operand_role(op, i), " must be ", wanted, " but is ",
             is_scalar_op(op) ? form_text(operands[i]) : name_of(operands[i].kind));
    }
  };
  if (!is_scalar_op(op)) {
    expect("a size", [](NumberForm form) { return form.kind == Kind::kSize; });
    return {{op}, kSizeForm};
  }
  expect("a scalar or a size",
         [](NumberForm form) { return form.kind == Kind::kScalar || form.kind == Kind::kSize; });

  const NumberForm a = operands.front();
  const NumberForm b = operands.back();
  if (is_comparison(op)) return {{op, b.type, a.type}, kBoolForm};
  if (gives_bool(op)) {
    expect("bool", [](NumberForm form) { return form == kBoolForm; });
    return {{op, Type::kBool, Type::kBool}, kBoolForm};
  }
  if (rounds_to_size(op)) return {{op, Type::kI64, a.type}, kSizeForm};

  Type type = a.type;
  if (op == SizeOp::kConvert) {
    type = arithmetic.type;
    if (!is_convertible(a.type, type)) {
      refuse(RP_ERROR_TYPE, form_text(a), " does not convert to ", name_of(type));
    }
  } else if (op == SizeOp::kDivide && a == kSizeForm && b == kSizeForm) {
    type = Type::kF64;
  } else {
    expect("a float", [](NumberForm form) { return is_float(form.type); });
    expect(name_of(type), [&](NumberForm form) { return form == a; });
  }
  return {{op, type, a.type, arithmetic.is_ieee}, {Kind::kScalar, type}};
}

void define_arithmetic(const Arithmetic& arithmetic, Declaration& scope) {
  const size_t count = is_unary(arithmetic.op) ? 1 : 2;
  scope.expect_args(count);
  NumberForm forms[2] = {};
  ExprId ids[2] = {kZero, kZero};
  for (size_t i = 0; i < count; ++i) {
    const Operand operand = scope.number(i, operand_role(arithmetic.op, i));
    forms[i] = {operand.kind, operand.type};
    ids[i] = operand.size;
  }
  const Computation computation = check_arithmetic(arithmetic, {forms, count}, scope.title());
  const TypedOp typed = computation.typed;
  ExprId result = ids[0];
  if (typed.op <= SizeOp::kMax) {
    result = scope.apply(typed.op, ids[0], ids[1]);
  } else if (!keeps_bits(typed)) {
    result = scope.apply(typed, ids[0], ids[1], [&] {
      return failure_of(typed, scope.sizes(), ids[0], ids[1])
          .showing(typed.from)
          .because(RP_CAUSE_ARITHMETIC);
    });
  }
  scope.yield({.type = computation.result.type, .kind = computation.result.kind, .size = result});
}

Error arithmetic_error(TypedOp typed, int64_t a, int64_t b) {
  const std::string left = literal_text(typed.from, a);
  const char* const symbol = symbol_of(typed);
  const std::string text =
      is_unary(typed.op) ? absl::StrCat(symbol, "(", left, ") ")
                         : absl::StrCat(left, " ", symbol, " ", literal_text(typed.from, b), " ");
  if (typed.op <= SizeOp::kMul) return {RP_ERROR_OVERFLOW, text + "overflows"};
  const bool divides_by_zero = typed.op <= SizeOp::kRem && b == 0;
  return {RP_ERROR_OVERFLOW, text + (divides_by_zero ? "divides by zero" : why_it_fails(typed.op)),
          RP_CAUSE_ARITHMETIC};
}

}  // namespace reprise
