#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/array.h"

namespace rp::test::reference {
namespace {

Bits identity(rp_type type, rp_operator op) {
  if (op != RP_MIN && op != RP_MAX) {
    return from_integer(type, op == RP_MUL ? 1 : op == RP_AND ? -1 : 0);
  }
  if (is_float(type)) return from_real(type, op == RP_MIN ? INFINITY : -INFINITY);
  const Bits ones = from_integer(type, -1);
  const Bits largest = to_integer(type, ones) < 0 && type != RP_U64 ? ones >> 1 : ones;
  return op == RP_MIN ? largest : ones ^ largest;
}

// Min and max of floats take -0 to be below +0.
Bits combine_floats(rp_type type, rp_operator op, Bits total, Bits next) {
  const double a = to_real(type, total);
  const double b = to_real(type, next);
  if (op == RP_ADD) return from_real(type, a + b);
  if (op == RP_MUL) return from_real(type, a * b);
  if (std::isnan(a) || std::isnan(b)) return from_real(type, NAN);
  const bool below = a == b ? std::signbit(b) : b < a;
  return below == (op == RP_MIN) ? next : total;
}

Bits combine(rp_type type, rp_operator op, Bits total, Bits next) {
  if (is_float(type)) return combine_floats(type, op, total, next);
  switch (op) {
    case RP_ADD: return from_integer(type, static_cast<int64_t>(total + next));
    case RP_MUL: return from_integer(type, static_cast<int64_t>(total * next));
    case RP_AND: return total & next;
    case RP_OR: return total | next;
    default:
      const bool below =
          type == RP_U64 ? next < total : to_integer(type, next) < to_integer(type, total);
      return below == (op == RP_MIN) ? next : total;
  }
}

Array converted(const Array& in, rp_type type) {
  if (type == in.type) return in;
  Array out{type};
  for (const Bits bits : in.elements) {
    out.elements.push_back(is_float(in.type) ? from_real(type, to_real(in.type, bits))
                                             : from_integer(type, to_integer(in.type, bits)));
  }
  return out;
}

rp_type result_type(const Reducer& by, const Array& in) {
  return by.type.value_or(in.type == RP_BOOL && by.op == RP_ADD ? RP_I64 : in.type);
}

// A 16-bit float is rounded only at the end.
Array in_computed_type(const Reducer& by, const Array& in) {
  const rp_type type = result_type(by, in);
  return converted(in, type == RP_F16 || type == RP_BF16 ? RP_F32 : type);
}

class Total {
 public:
  Total(const Reducer& by, rp_type type)
      : by_(by), type_(type), bits_(identity(type, by.op)), true_value_(by.op == RP_MUL ? 1 : 0) {}

  void take(Bits next) {
    if (by_.ignore_nan && is_float(type_) && std::isnan(to_real(type_, next))) return;
    bits_ = combine(type_, by_.op, bits_, next);
    if (!must_fit()) return;
    const auto x = static_cast<double>(to_integer(type_, next));
    if (by_.op == RP_ADD) true_value_ += x;
    if (by_.op == RP_MUL) true_value_ = x == 0 ? 0 : true_value_ * x;
  }

  Bits result() const {
    if (must_fit() && true_value_ != static_cast<double>(to_integer(type_, bits_)))
      throw Overflow();
    return bits_;
  }

 private:
  bool must_fit() const {
    return by_.op <= RP_MUL && (type_ == RP_I8 || type_ == RP_I16 || type_ == RP_I32);
  }

  Reducer by_;
  rp_type type_;
  Bits bits_;
  // Exact for the sums of these tests, and for every product that fits.
  double true_value_;
};

}  // namespace

Array reduce(const Reducer& by, const Array& input, int64_t block) {
  const Array in = in_computed_type(by, input);
  const int64_t blocks = block == 0 ? 1 : in.width() / block + (in.width() % block != 0 ? 1 : 0);
  std::vector<Total> totals(blocks, {by, in.type});
  for (int64_t i = 0; i < in.width(); ++i) totals[block == 0 ? 0 : i / block].take(in.elements[i]);
  Array out{in.type};
  for (const Total& total : totals) out.elements.push_back(total.result());
  return converted(out, result_type(by, input));
}

Array prefix_reduce(const Reducer& by, const Array& input, int64_t block, bool exclusive,
                    bool reverse) {
  const Array in = in_computed_type(by, input);
  Array out = in;
  if (block == 0 || block > in.width()) block = in.width();
  for (int64_t begin = 0; begin < in.width(); begin += block) {
    const int64_t end = std::min(begin + block, in.width());
    Total total(by, in.type);
    for (int64_t k = 0; k < end - begin; ++k) {
      const int64_t i = reverse ? end - 1 - k : begin + k;
      if (exclusive) out.elements[i] = total.result();
      total.take(in.elements[i]);
      if (!exclusive) out.elements[i] = total.result();
    }
  }
  return converted(out, result_type(by, input));
}

Array compress(const Array& mask) {
  Array indices{RP_U32};
  for (int64_t i = 0; i < mask.width(); ++i) {
    if (mask.elements[i] != 0) indices.elements.push_back(i);
  }
  return indices;
}

std::pair<Array, Array> mkperm(const Array& keys, int64_t buckets) {
  Array permutation{RP_U32, std::vector<Bits>(keys.width())};
  std::iota(permutation.elements.begin(), permutation.elements.end(), 0);
  std::ranges::sort(permutation.elements, {},
                    [&](Bits i) { return std::pair(keys.elements[i], i); });
  Array offsets{RP_U32, std::vector<Bits>(buckets + 1)};
  for (const Bits key : keys.elements) ++offsets.elements[key + 1];
  std::partial_sum(offsets.elements.begin(), offsets.elements.end(), offsets.elements.begin());
  return {permutation, offsets};
}

Array argsort(const Array& keys, bool descending) {
  const rp_type type = keys.type;
  const auto is_less = [type](Bits a, Bits b) {
    if (is_float(type)) return to_real(type, a) < to_real(type, b);
    if (type == RP_BOOL) return a == 0 && b != 0;
    return type == RP_U64 ? a < b : to_integer(type, a) < to_integer(type, b);
  };
  const auto is_nan = [type](Bits a) { return is_float(type) && std::isnan(to_real(type, a)); };
  const auto precedes = [&](Bits a, Bits b) {
    if (is_nan(a) || is_nan(b)) return !is_nan(a);
    return descending ? is_less(b, a) : is_less(a, b);
  };
  Array indices{RP_U32, std::vector<Bits>(keys.width())};
  std::iota(indices.elements.begin(), indices.elements.end(), 0);
  std::ranges::sort(indices.elements, [&](Bits i, Bits j) {
    const Bits a = keys.elements[i];
    const Bits b = keys.elements[j];
    return precedes(a, b) || (i < j && !precedes(b, a));
  });
  return indices;
}

Array sort(const Array& keys, bool descending) {
  Array sorted{keys.type, argsort(keys, descending).elements};
  for (Bits& element : sorted.elements) element = keys.elements[element];
  return sorted;
}

}  // namespace rp::test::reference
