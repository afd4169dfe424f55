// The order of sort and argsort, as arithmetic on a key's bits that host and device both run.
//
// Each key has a *code* of its own, an unsigned number of the same size, and codes ascend as keys
// are to come. A code's *rank* is the same number, but that keys which tie share one: the two
// zeros, all NaNs, and all true bools. NaNs come last in both directions.
#pragma once

#include <cstdint>

#include "graph/type.h"

namespace reprise {

// `Word` is unsigned, and holds a key with zeros above it.
template <class Word>
struct KeyOrder {
  static constexpr KeyOrder of(Type type, bool descending) {
    const auto all = static_cast<Word>(~uint64_t{0} >> (64 - 8 * size_of(type)));
    const Word sign = all - (all >> 1);
    KeyOrder order{.all = all, .sign = sign, .last_rank = all};
    if (type == Type::kBool) {
      order.last_rank = descending ? 0 : 1;
      if (descending) {
        order.bias = order.exception_rank = 1;
        order.exception = all;
      }
      return order;
    }
    order.flip = (is_float(type) || is_signed_integer(type) ? sign : 0) ^ (descending ? all : 0);
    if (is_float(type)) {
      // The bias gives the first infinity code 0, and carries the NaNs below it round to the top.
      const auto infinity = static_cast<Word>(infinity_bits(type));
      order.flip_if_negative = sign - 1;
      order.bias = sign - 1 - infinity;
      order.exception = infinity + 1;
      order.exception_rank = infinity;
      order.last_rank = 2 * infinity + 2;
    }
    return order;
  }

  // For keys that fit in it.
  template <class To>
  constexpr KeyOrder<To> as() const {
    return {To(all),  To(sign),      To(flip_if_negative), To(flip),
            To(bias), To(last_rank), To(exception),        To(exception_rank)};
  }

  constexpr Word encode(Word key) const { return ((mirrored(key) ^ flip) - bias) & all; }
  constexpr Word decode(Word code) const { return mirrored(((code + bias) & all) ^ flip); }
  constexpr Word rank(Word code) const {
    const Word capped = code < last_rank ? code : last_rank;
    return code == exception ? exception_rank : capped;
  }

  Word all = 0;
  Word sign = 0;
  Word flip_if_negative = 0;
  Word flip = 0;
  Word bias = 0;
  Word last_rank = 0;
  // The one code whose rank is neither itself nor the last.
  Word exception = 0;
  Word exception_rank = 0;

 private:
  constexpr Word mirrored(Word bits) const {
    return (bits & sign) != 0 ? bits ^ flip_if_negative : bits;
  }

  static constexpr uint64_t infinity_bits(Type type) {
    if (type == Type::kF64) return uint64_t{0x7ff} << 52;
    if (type == Type::kF32) return 0x7f800000;
    return type == Type::kF16 ? 0x7c00 : 0x7f80;
  }
};

}  // namespace reprise
