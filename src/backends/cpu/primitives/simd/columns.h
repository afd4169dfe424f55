// Reductions and scans down the columns of a few rows. Each column takes in its elements one after
// another, so no lane meets another and the order is the same for every instruction set.
#pragma once

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/group.h"

namespace reprise::cpu::REPRISE_ISA {

// How many rows to take between loading and storing a column's total. Long rows are streams, of
// which the caches follow only a few, above all if they are a power of two apart.
template <class Element>
constexpr int64_t rows_at_once(Rows rows) {
  return rows.width * sizeof(Element) <= 128 ? 64 : 4;
}

template <class Op>
void reduce_rows(const void* input, Rows rows, bool is_fresh, void* output) {
  using G = Group<Op>;
  using V = typename G::V;
  using Element = typename Op::Element;
  const auto* in = static_cast<const Element*>(input);
  auto* const totals = static_cast<Element*>(output);
  for (int64_t left = rows.count; left > 0 || is_fresh; is_fresh = false) {
    const int64_t count = lesser(left, rows_at_once<Element>(rows));
    const int64_t ahead =
        count < left ? count * rows.stride * int64_t{sizeof(Element)} : kStreamAhead / 2;
    int64_t at = 0;
    for (; at + G::kWidth <= rows.width; at += G::kWidth) {
      G group = is_fresh ? G::identity() : G::read(totals + at);
#pragma GCC unroll 1
      for (int64_t row = 0; row < count; ++row) {
        const Element* const from = in + row * rows.stride + at;
        prefetch(from, ahead);
        group.take_in(G::read(from));
      }
#pragma GCC unroll 4
      for (int p = 0; p < G::kParts; ++p) {
        store(Op::decode(group.parts[p]), totals + at + p * G::kLanes);
      }
    }
#pragma GCC unroll 1
    for (; at < rows.width; at += G::kLanes) {
      const int lanes = lesser(rows.width - at, G::kLanes);
      V total = is_fresh ? G::kIdentity : Op::encode(load_first<V>(totals + at, lanes));
#pragma GCC unroll 1
      for (int64_t row = 0; row < count; ++row) {
        total = Op::combine(total, Op::encode(load_first<V>(in + row * rows.stride + at, lanes)));
      }
      store_first(Op::decode(total), totals + at, lanes);
    }
    left -= count;
    in += count * rows.stride;
  }
}

template <class Op>
void scan_rows(const void* input, Rows rows, ScanMode mode, bool is_fresh, void* carried,
               void* output) {
  using G = Group<Op>;
  using V = typename G::V;
  using Element = typename Op::Element;
  const auto* const in = static_cast<const Element*>(input);
  auto* const out = static_cast<Element*>(output);
  auto* const totals = static_cast<Element*>(carried);
  const int64_t step = mode.reverse ? -rows.stride : rows.stride;
  int64_t first = mode.reverse ? (rows.count - 1) * rows.stride : 0;
  for (int64_t left = rows.count; left > 0; is_fresh = false) {
    const int64_t count = lesser(left, rows_at_once<Element>(rows));
    const auto scan = [&](int64_t at, const auto& read, const auto& write) {
      V total = is_fresh ? G::kIdentity : Op::encode(load<V>(totals + at));
#pragma GCC unroll 1
      for (int64_t row = 0, i = first + at; row < count; ++row, i += step) {
        const V before = total;
        total = Op::combine(total, Op::encode(read(in + i)));
        write(Op::decode(mode.exclusive ? before : total), out + i);
      }
      store(Op::decode(total), totals + at);
    };
    int64_t at = 0;
    for (; at + G::kLanes <= rows.width; at += G::kLanes) {
      scan(
          at, [](const Element* from) { return load<V>(from); },
          [](V v, Element* to) { store(v, to); });
    }
    if (const int lanes = rows.width - at; lanes > 0) {
      scan(
          at, [=](const Element* from) { return load_first<V>(from, lanes); },
          [=](V v, Element* to) { store_first(v, to, lanes); });
    }
    left -= count;
    first += count * step;
  }
}

}  // namespace reprise::cpu::REPRISE_ISA
