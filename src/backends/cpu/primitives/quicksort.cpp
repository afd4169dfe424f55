// A split puts a part's low keys in their place in the result and its high ones in a spare array,
// and a network sorts each part that is small enough. The first split turns the keys into codes,
// and the networks turn them back.
//
// That is not stable, which shows only where keys of other bits tie. So such zeros and NaNs are
// afterwards written again, in the order in which they came.
#include "backends/cpu/primitives/quicksort.h"

#include <bit>
#include <numeric>
#include <tuple>

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

// The order of keys that are codes already.
constexpr auto kOwnCodes = KeyOrder<uint64_t>::of(Type::kU64, /*descending=*/false);

const SortKernels& sort_loops(int64_t size) {
  return size == 4 ? kernels().sort_32 : kernels().sort_64;
}

template <class Word>
class Quicksort {
 public:
  // `out` and `spare` have room for the keys.
  Quicksort(const KeyOrder<uint64_t>& order, int64_t width, void* out, void* spare)
      : order_(order),
        width_(width),
        out_(static_cast<Word*>(out)),
        spare_(static_cast<Word*>(spare)) {}

  // `keys` may be `out`.
  void run(const Word* keys) const {
    const Part whole{.keys = keys,
                     .order = &order_,
                     .width = width_,
                     .place = out_,
                     .room = spare_,
                     .most = order_.all,
                     .samplings = 2 * static_cast<int>(std::bit_width<uint64_t>(width_))};
    width_ >= kLeastSharedWidth&& thread_count() > 1 ? sort_in_parallel(whole) : sort(whole);
  }

  // `keys` are as they were before run().
  void restore_ties(const Word* keys) const {
    const auto rank = [order = order_.as<Word>()](Word key) {
      return order.rank(order.encode(key));
    };
    for (const Word tie : {order_.exception_rank, order_.last_rank}) {
      if (Cancellation::current().is_requested()) return;
      const auto tied = std::ranges::equal_range(out_, out_ + width_, tie, {}, rank);
      if (tied.empty() || tied.front() == tied.back()) continue;
      Word* to = tied.begin();
      in_slices(0, width_, kSlice, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end && to != tied.end(); ++i) {
          if (rank(keys[i]) == tie) *to++ = keys[i];
        }
      });
    }
  }

 private:
  static constexpr int64_t kLeastSharedWidth = 32768;
  static constexpr int kPartsPerThread = 2;
  static constexpr int kMostParts = 128;
  static constexpr int64_t kFew = kFewKeysBytes / sizeof(Word);

  // Keys with codes from `least` to `most`, and the range of each array that they own.
  struct Part {
    const Word* keys = nullptr;
    const KeyOrder<uint64_t>* order = &kOwnCodes;
    int64_t width = 0;
    Word* place = nullptr;
    Word* room = nullptr;
    uint64_t least = 0;
    uint64_t most = 0;
    // How many more pivots may come from samples. The others halve the range of codes, so no order
    // of keys takes more splits than that and their bits.
    int samplings = 0;
  };

  bool needs_split(const Part& part) const {
    return part.width > loops_.few && part.least < part.most;
  }

  // Between the two middle codes of so many keys, evenly spread.
  template <int kSamples>
  uint64_t sampled_pivot(const Part& part) const {
    const int64_t step = part.width / kSamples;
    alignas(64) Word samples[kFew];
    for (int i = 0; i < kSamples; ++i) samples[i] = part.keys[i * step + step / 2];
    loops_.sort_few(samples, kSamples, *part.order, kOwnCodes, samples);
    return std::midpoint(samples[kSamples / 2 - 1], samples[kSamples / 2]);
  }

  // Below `most`, so that each side has a narrower range of codes than the part.
  [[gnu::noinline]] uint64_t pivot_of(const Part& part) const {
    if (part.samplings <= 0) return std::midpoint(part.least, part.most);
    return std::min(part.width < 8192 ? sampled_pivot<8>(part) : sampled_pivot<128>(part),
                    part.most - 1);
  }

  std::pair<Part, Part> split(const Part& part) const {
    const uint64_t pivot = pivot_of(part);
    int64_t highs = 0;
    in_slices(0, part.width, kSlice, [&](int64_t begin, int64_t end) {
      highs += loops_.split(part.keys + begin, end - begin, *part.order, pivot,
                            part.place + (begin - highs), part.room + highs);
    });
    const int64_t lows = part.width - highs;
    const int samplings = part.samplings - 1;
    return {
        {part.place, &kOwnCodes, lows, part.place, part.room + highs, part.least, pivot, samplings},
        {part.room, &kOwnCodes, highs, part.place + lows, part.room, pivot + 1, part.most,
         samplings}};
  }

  [[gnu::noinline]] void finish(const Part& part) const {
    if (part.width > loops_.few)
      return fill(part.place, part.width, sizeof(Word), order_.decode(part.least));
    alignas(64) Word sorted[kFew];
    loops_.sort_few(part.keys, part.width, *part.order, order_, sorted);
    std::copy_n(sorted, part.width, part.place);
  }

  void sort(const Part& part) const {
    if (Cancellation::current().is_requested()) return;
    if (!needs_split(part)) return finish(part);
    auto [low, high] = split(part);
    sort(high);
    // That room is free again, and in the cache.
    low.room = high.room;
    sort(low);
  }

  void sort_in_parallel(const Part& whole) const {
    Part parts[kMostParts] = {whole};
    int count = 1;
    for (; count < std::min(kPartsPerThread * thread_count(), kMostParts); count *= 2) {
      parallel_ranges(count, 1, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i) {
          if (needs_split(parts[i])) std::tie(parts[i], parts[i + count]) = split(parts[i]);
        }
      });
    }
    parallel_ranges(count, 1, [&](int64_t first, int64_t last) {
      for (int64_t i = first; i < last; ++i) sort(parts[i]);
    });
  }

  const SortKernels& loops_ = sort_loops(sizeof(Word));
  const KeyOrder<uint64_t> order_;
  const int64_t width_;
  Word* const out_;
  Word* const spare_;
};

template <class Word>
void quicksort_words(const Keys& keys, bool descending, void* out, void* workspace) {
  const Quicksort<Word> sort(KeyOrder<uint64_t>::of(keys.type, descending), keys.width, out,
                             workspace);
  const auto* given = static_cast<const Word*>(keys.data);
  if (!is_float(keys.type)) return sort.run(given);
  if (given == out) {
    Word* const kept = static_cast<Word*>(workspace) + keys.width;
    copy(kept, given, keys.width * sizeof(Word));
    given = kept;
  }
  sort.run(given);
  sort.restore_ties(given);
}

}  // namespace

bool has_quicksort(Type type) { return size_of(type) >= 4 && sort_loops(size_of(type)).few > 0; }

int64_t quicksort_workspace(Type type, int64_t width) {
  return size_of(type) < 4 ? 0 : (is_float(type) ? 2 : 1) * width * size_of(type);
}

void quicksort(const Keys& keys, bool descending, void* out, void* workspace) {
  if (size_of(keys.type) == 4) return quicksort_words<uint32_t>(keys, descending, out, workspace);
  quicksort_words<uint64_t>(keys, descending, out, workspace);
}

}  // namespace reprise::cpu
