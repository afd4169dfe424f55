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
  const Bits largest = type == RP_I32 || type == RP_I64 ? ones >> 1 : ones;
  return op == RP_MIN ? largest : ones ^ largest;
}

// Min and max of floats ignore a NaN, and take -0 to be below +0.
Bits combine_floats(rp_type type, rp_operator op, Bits total, Bits next) {
  const double a = to_real(type, total);
  const double b = to_real(type, next);
  if (op == RP_ADD) return from_real(type, a + b);
  if (op == RP_MUL) return from_real(type, a * b);
  if (std::isnan(b)) return total;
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

}  // namespace

Array reduce(rp_operator op, const Array& in, int64_t block) {
  const int64_t blocks = block == 0 ? 1 : in.width() / block + (in.width() % block != 0 ? 1 : 0);
  Array out{in.type, std::vector<Bits>(blocks, identity(in.type, op))};
  for (int64_t i = 0; i < in.width(); ++i) {
    Bits& total = out.elements[block == 0 ? 0 : i / block];
    total = combine(in.type, op, total, in.elements[i]);
  }
  return out;
}

Array prefix_reduce(rp_operator op, const Array& in, int64_t block, bool exclusive, bool reverse) {
  Array out = in;
  if (block == 0 || block > in.width()) block = in.width();
  for (int64_t begin = 0; begin < in.width(); begin += block) {
    const int64_t end = std::min(begin + block, in.width());
    Bits total = identity(in.type, op);
    for (int64_t k = 0; k < end - begin; ++k) {
      const int64_t i = reverse ? end - 1 - k : begin + k;
      const Bits before = std::exchange(total, combine(in.type, op, total, in.elements[i]));
      out.elements[i] = exclusive ? before : total;
    }
  }
  return out;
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

}  // namespace rp::test::reference
