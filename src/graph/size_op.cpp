#include "graph/size_op.h"

#include <initializer_list>

namespace reprise {
namespace {

__extension__ using Wide = __int128;

Interval hull(std::initializer_list<Wide> values) {
  const auto saturate = [](Wide value) {
    return static_cast<int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX));
  };
  return {saturate(std::min(values)), saturate(std::max(values))};
}

// Division is monotonic in each operand on either side of a zero divisor.
Interval quotient_bounds(SizeOp op, Interval a, Interval b) {
  Interval bounds{INT64_MAX, INT64_MIN};
  for (const int64_t divisor : {b.low, b.high, int64_t{-1}, int64_t{1}}) {
    if (divisor == 0 || divisor < b.low || divisor > b.high) continue;
    for (const int64_t dividend : {a.low, a.high}) {
      int64_t quotient = INT64_MAX;
      evaluate({op}, dividend, divisor, quotient);
      bounds = {std::min(bounds.low, quotient), std::max(bounds.high, quotient)};
    }
  }
  return bounds.low <= bounds.high ? bounds : Interval{0, 0};
}

}  // namespace

const char* symbol_of(SizeOp op) {
  constexpr const char* kSymbols[] = {
      "+",  "-",  "*", "//", "ceil_div", "%",  "min",     "max",
      "==", "!=", "<", "<=", ">",        ">=", "is 1 or", "broadcast"};
  return op <= SizeOp::kBroadcast ? kSymbols[static_cast<int>(op)] : "";
}

Interval evaluate_bounds(SizeOp op, Interval a, Interval b) {
  switch (op) {
    case SizeOp::kAdd: return hull({Wide{a.low} + b.low, Wide{a.high} + b.high});
    case SizeOp::kSub: return hull({Wide{a.low} - b.high, Wide{a.high} - b.low});
    case SizeOp::kMul:
      return hull(
          {Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
    case SizeOp::kFloorDiv:
    case SizeOp::kCeilDiv: return quotient_bounds(op, a, b);
    case SizeOp::kRem: {
      const Interval any = hull({0, b.low < 0 ? b.low + 1 : 0, b.high > 0 ? b.high - 1 : 0});
      return {any.low, a.low >= 0 ? std::min(any.high, a.high) : any.high};
    }
    case SizeOp::kMin: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case SizeOp::kMax: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case SizeOp::kBroadcast:
      if (a.low > 1 || a.high < 1) return a;
      if (b.low > 1 || b.high < 1) return b;
      return hull({a.low, a.high, b.low, b.high});
    case SizeOp::kCount: return {0, std::max<int64_t>(a.high, 0)};
    default: return {0, 0};
  }
}

}  // namespace reprise
