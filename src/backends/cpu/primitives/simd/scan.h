// Prefix reduction on one thread.
//
// The order: a block is cut into chunks, a chunk into runs and a run into groups, counting from the
// end where the scan starts. An inclusive result is
//
//   earlier chunks + (earlier runs + (earlier groups + the Sklansky scan within the group))
//
// where each "earlier" term is a serial sum of totals that starts as the identity, and a total is
// the last value of the term to its right. So at every boundary the next base is exactly the last
// result, and since rounding is monotonic, a sum of non-negative values never decreases. An
// exclusive scan is the inclusive one moved by one element. Integers give the same in any order.
#pragma once

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/simd/group.h"
#include "backends/cpu/primitives/simd/operators.h"
#include "backends/cpu/primitives/simd/reduce.h"

namespace reprise::cpu::REPRISE_ISA {

inline constexpr int64_t kScanRun = 512;

template <class Op>
struct Scan {
  using G = Group<Op>;
  using V = typename G::V;
  using I = Indices<V>;
  using Element = typename Op::Element;
  using Bits = std::make_unsigned_t<LaneOf<I>>;
  static constexpr int kLanes = G::kLanes;
  static constexpr bool kOrderMatters = std::is_floating_point_v<typename Op::Lane>;

  static constexpr uint64_t to_carry(typename Op::Lane lane) {
    return __builtin_bit_cast(Bits, lane);
  }
  static V from_carry(uint64_t carry) { return V(splat<Vector<Bits>>(carry)); }

  static uint64_t combine(uint64_t earlier, uint64_t later) {
    return to_carry(Op::combine(from_carry(earlier), from_carry(later))[0]);
  }

  [[gnu::noinline]] static Scanned chunk(const void* input, int64_t width, ScanMode mode,
                                         Stores stores, uint64_t carry, void* output) {
    const auto* in = static_cast<const Element*>(input);
    auto* out = static_cast<Element*>(output);
    const V chunks = from_carry(carry);
    Sums sums = {chunks, G::kIdentity, G::kIdentity, chunks};
    sums.watch.note(chunks);
    const int64_t whole = width & -G::kWidth;
    const int rest = width - whole;
    const bool streams = stores == Stores::kStreamed &&
                         reinterpret_cast<uintptr_t>(mode.reverse ? out + width : out) % 64 == 0;
    if (mode.reverse) {
      whole_groups<true>(sums, streams, in + width, whole, mode.exclusive, out + width);
    } else if constexpr (!kOrderMatters && G::kParts == 2) {
      mode.exclusive ? whole_halves<true>(sums, streams, in, whole, out)
                     : whole_halves<false>(sums, streams, in, whole, out);
    } else if constexpr (!kOrderMatters) {
      mode.exclusive ? whole_windows<true>(sums, streams, in, whole, out)
                     : whole_windows<false>(sums, streams, in, whole, out);
    } else {
      int64_t done = 0;
      if constexpr (kIsFloatSum) {
        done = width & -kScanRun;
        mode.exclusive ? whole_runs<true>(sums, streams, in, done, out)
                       : whole_runs<false>(sums, streams, in, done, out);
      }
      whole_groups<false>(sums, streams, in + done, whole - done, mode.exclusive, out + done);
    }
    if (streams) end_streaming();
    const int64_t at = mode.reverse ? 0 : whole;
    if (rest > 0) partial_group(sums, in + at, rest, mode, out + at);
    const V total = Op::combine(sums.runs, sums.groups);
    // A sum is NaN only if an input is, or if a term that it adds to is not finite. Either makes
    // the last result not finite, so float sums are decoded only then.
    if constexpr (kIsFloatSum) {
      if (!__builtin_isfinite(total[0] + chunks[0])) decode_all(out, width);
    }
    return {to_carry(total[0]), sums.watch.saw_large()};
  }

  static uint64_t total(const void* input, int64_t width) {
    return to_carry(total_of<Op>(input, width)[0]);
  }

  static void apply_carry(void* data, int64_t width, uint64_t carry) {
    const V chunks = from_carry(carry);
    auto* at = static_cast<Element*>(data);
#pragma GCC unroll 2
    for (; width >= kLanes; width -= kLanes, at += kLanes) {
      store(Op::decode(Op::combine(chunks, Op::encode(load<V>(at)))), at);
    }
    store_first(Op::decode(Op::combine(chunks, G::read_part(at, width))), at, width);
  }

  static bool blocks(const void* input, int64_t width, int64_t block, ScanMode mode, void* output) {
    const auto* in = static_cast<const Element*>(input);
    auto* out = static_cast<Element*>(output);
    Watch watch;
    int64_t begin =
        Packing<I>::pays(width, block) ? packed_blocks(in, width, block, mode, out, watch) : 0;
    bool may_have_wrapped = watch.saw_large();
    for (; begin < width; begin += block) {
      const int64_t length = lesser(block, width - begin);
      may_have_wrapped |=
          chunk(in + begin, length, mode, Stores::kCached, to_carry(Op::kIdentity), out + begin)
              .may_have_wrapped;
    }
    return may_have_wrapped;
  }

 private:
  static constexpr bool kIsFloatSum = kOrderMatters && std::is_same_v<Op, Add<typename Op::Lane>>;

  [[gnu::noinline]] static void decode_all(Element* at, int64_t width) {
    for (; width >= kLanes; width -= kLanes, at += kLanes) store(Op::decode(load<V>(at)), at);
    store_first(Op::decode(load_first<V>(at, width)), at, width);
  }

  // Looks for i32 sums outside [-2^30, 2^30). No step between two of the others can have wrapped.
  struct Watch {
    static constexpr bool kIsOn = std::is_same_v<Op, SignedAdd>;

    void note(V results) {
      if constexpr (kIsOn) bits |= I(results + (1U << 30));
    }
    bool saw_large() const {
      LaneOf<I> all = 0;
      for (int i = 0; kIsOn && i < kLanes; ++i) all |= bits[i];
      return all < 0;
    }

    I bits{};
  };

  // The three "earlier" terms in every lane, and the latest inclusive results.
  struct Sums {
    V chunks;
    V runs;
    V groups;
    V previous;
    Watch watch;

    // Turns the next group's inputs into its results.
    [[gnu::always_inline]] void advance(G& group, bool exclusive) {
      add_earlier(group, group.scan(), exclusive);
    }

    // The same for a group that has been scanned.
    [[gnu::always_inline]] void add_earlier(G& group, V total, bool exclusive) {
#pragma GCC unroll 4
      for (V& part : group.parts) {
        part = result(Op::combine(chunks, Op::combine(runs, Op::combine(groups, part))), exclusive);
      }
      groups = Op::combine(groups, total);
    }

    // What to store for the next vector, given its inclusive scan.
    [[gnu::always_inline]] V result(V inclusive, bool exclusive) {
      const V chosen = exclusive ? shuffle<ShiftedIn<1>>(previous, inclusive) : inclusive;
      previous = inclusive;
      watch.note(inclusive);
      return kIsFloatSum ? chosen : Op::decode(chosen);
    }

    void end_run() {
      runs = Op::combine(runs, groups);
      groups = G::kIdentity;
    }
  };

  template <bool kReverse = false>
  [[gnu::always_inline]] static G read(const Element* from) {
    prefetch(from, kReverse ? -kStreamAhead : kStreamAhead);
    return G::read(from);
  }

  template <bool kReverse = false>
  [[gnu::always_inline]] static void write(const G& group, bool streams, Element* to) {
    if (streams) [[unlikely]] {
#pragma GCC unroll 4
      for (int p = 0; p < G::kParts; ++p) stream(group.parts[p], to + p * kLanes);
      return;
    }
    prefetch(to, kReverse ? -kStreamAhead : kStreamAhead);
#pragma GCC unroll 4
    for (int p = 0; p < G::kParts; ++p) store(group.parts[p], to + p * kLanes);
  }

  // In reverse, `in` and `out` point at the end.
  template <bool kReverse>
  [[gnu::always_inline]] static void whole_groups(Sums& sums, bool streams, const Element* in,
                                                  int64_t width, bool exclusive, Element* out) {
    for (int64_t done = 0; done < width;) {
      const int64_t at = kReverse ? -done - G::kWidth : done;
      G group = read<kReverse>(in + at);
      if constexpr (kReverse) group = mirrored(group);
      sums.advance(group, exclusive);
      if constexpr (kReverse) group = mirrored(group);
      write<kReverse>(group, streams, out + at);
      done += G::kWidth;
      if (done % kScanRun == 0) [[unlikely]]
        sums.end_run();
    }
  }

  // A group's additions form a longer chain than the processor can look past. So each trip takes
  // three groups through a third of it, and the last two trips read the last group again.
  template <bool kExclusive>
  [[gnu::always_inline]] static void whole_runs(Sums& sums, bool streams, const Element* in,
                                                int64_t width, Element* out) {
    if (width == 0) return;
    const auto begin = [=](int64_t at) {
      G group = read(in + lesser(at, width - G::kWidth));
      group.scan_quarters();
      return group;
    };
    G scanned = begin(0);
    V total = scanned.join_quarters();
    G begun = begin(G::kWidth);
    for (int64_t run = 0; run < width; run += kScanRun) {
#pragma GCC unroll 2
      for (int64_t at = run; at < run + kScanRun; at += G::kWidth) {
        sums.add_earlier(scanned, total, kExclusive);
        write(scanned, streams, out + at);
        scanned = begun;
        total = scanned.join_quarters();
        begun = begin(at + 2 * G::kWidth);
      }
      sums.end_run();
    }
  }

  // Each lane takes in those before it, back into the last vector, until it covers kLanes.
  template <int kCovered = 1>
  [[gnu::always_inline]] static V widen(V windows, V* earlier) {
    if constexpr (kCovered < kLanes) {
      const V before = shuffle<ShiftedIn<kCovered>>(*earlier, windows);
      *earlier = windows;
      return widen<2 * kCovered>(Op::combine(before, windows), earlier + 1);
    }
    return windows;
  }

  // Takes fewer instructions where the order does not matter: a result is the one a vector earlier
  // plus the window of elements in between.
  template <bool kExclusive>
  [[gnu::always_inline]] static void whole_windows(Sums& sums, bool streams, const Element* in,
                                                   int64_t width, Element* out) {
    V earlier[] = {G::kIdentity, G::kIdentity, G::kIdentity, G::kIdentity};
    V own = G::kIdentity;
    for (int64_t at = 0; at < width; at += G::kWidth) {
      G group = read(in + at);
#pragma GCC unroll 4
      for (V& part : group.parts) {
        own = Op::combine(own, widen(part, earlier));
        part = sums.result(Op::combine(sums.chunks, own), kExclusive);
      }
      write(group, streams, out + at);
    }
    sums.groups = G::last(own);
  }

  // The same for AVX2, where few shuffles can cross the middle of a register. Each half is scanned
  // by itself, and its base is the one a vector earlier plus the two halves in between.
  template <bool kExclusive>
  [[gnu::always_inline]] static void whole_halves(Sums& sums, bool streams, const Element* in,
                                                  int64_t width, Element* out) {
    constexpr int kHalf = kLanes / 2;
    V bases = G::kIdentity;
    V earlier = G::kIdentity;
    for (int64_t at = 0; at < width; at += G::kWidth) {
      G group = read(in + at);
#pragma GCC unroll 2
      for (V& part : group.parts) {
        const V halves = G::template scan_part<1, kHalf>(part);
        const V totals = shuffle<EndOfEach<kHalf>>(halves, halves);
        bases =
            Op::combine(bases, Op::combine(earlier, shuffle<ShiftedIn<kHalf>>(earlier, totals)));
        earlier = totals;
        part = sums.result(Op::combine(sums.chunks, Op::combine(bases, halves)), kExclusive);
      }
      write(group, streams, out + at);
    }
    sums.groups = G::last(Op::combine(bases, earlier));
  }

  [[gnu::always_inline]] static void partial_group(Sums& sums, const Element* in, int width,
                                                   ScanMode mode, Element* out) {
    const auto count = [=](int p) -> int { return lesser(width - p * kLanes, kLanes); };
    const auto at = [=](int p) {
      return mode.reverse ? width - p * kLanes - count(p) : p * kLanes;
    };
    const auto turn = [=](int p, V v) {
      return mode.reverse ? permute(v, count(p) - 1 - kLaneNumbers<I>) : v;
    };
    G group = G::identity();
#pragma GCC unroll 4
    for (int p = 0; p < G::kParts; ++p) {
      if (count(p) > 0) group.parts[p] = turn(p, G::read_part(in + at(p), count(p)));
    }
    sums.advance(group, mode.exclusive);
#pragma GCC unroll 4
    for (int p = 0; p < G::kParts; ++p) {
      if (count(p) > 0) store_first(turn(p, group.parts[p]), out + at(p), count(p));
    }
  }

  static G mirrored(const G& group) {
    G result;
#pragma GCC unroll 4
    for (int p = 0; p < G::kParts; ++p) {
      result.parts[G::kParts - 1 - p] = shuffle_far<Mirrored>(group.parts[p]);
    }
    return result;
  }

  // Scans all but the last few blocks, and returns where those begin.
  static int64_t packed_blocks(const Element* in, int64_t width, int block, ScanMode mode,
                               Element* out, Watch& watch) {
    const Packing<I> packing(block, mode.reverse);
    V next = load<V>(in);
    for (int64_t at = 0;; at += packing.width) {
      V v = packing.template scan<Op>(Op::encode(next));
      watch.note(v);
      if (mode.exclusive) v = packing.position == 0 ? G::kIdentity : permute(v, packing.previous);
      v = Op::decode(v);
      if (at + packing.width + kLanes > width) {
        store_first(v, out + at, packing.width);
        return at + packing.width;
      }
      // The store spills into the next vector, which may be the input, so that is read first.
      next = load<V>(in + at + packing.width);
      store(v, out + at);
    }
  }
};

}  // namespace reprise::cpu::REPRISE_ISA
