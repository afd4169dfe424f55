// A radix sort from the lowest byte up, for what has no quicksort. The keys become items, each pass
// moves the items between two arrays, and the result is read off them. A byte in which all keys
// agree takes no pass.
//
// Each thread counts one slice of the items, and later scatters it from cursors that start where
// the earlier slices end, which keeps the sort stable.
#include <array>
#include <span>
#include <utility>

#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/quicksort.h"
#include "backends/cpu/primitives/split.h"
#include "backends/key_order.h"

namespace reprise::cpu {
namespace {

constexpr int kDigits = 256;
// Up to here, comparing the keys is quicker than visiting every digit.
constexpr int64_t kInsertionWidth = 48;
constexpr int64_t kMinSortSlice = 16384;
constexpr int64_t kMaxSortSlices = 64;

using DigitCounts = std::array<uint32_t, kDigits>;

int64_t most_sort_slices(int64_t width) {
  return std::clamp<int64_t>(width / kMinSortSlice, 1, kMaxSortSlices);
}

// The workspace starts with each slice's counts for each byte of the keys.
int64_t counts_bytes(Type type, int64_t width) {
  if (width <= kInsertionWidth) return 0;
  return most_sort_slices(width) * size_of(type) * int64_t{sizeof(DigitCounts)};
}

// The items of sort. Unless keys of other bits can tie, a code is its own rank.
template <class Word, bool kHasTies>
struct Codes {
  using Key = Word;
  using Item = Word;
  using Result = Word;

  Item item(Word key, int64_t) const { return order.encode(key); }
  Word rank(Item item) const { return kHasTies ? order.rank(item) : item; }
  Result result(Item item) const { return order.decode(item); }

  KeyOrder<Word> order;
};

// The items of argsort.
template <class Word>
struct IndexedRanks {
  using Key = Word;
  struct [[gnu::packed, gnu::aligned(4)]] Item {
    Word rank;
    uint32_t index;
  };
  using Result = uint32_t;

  Item item(Word key, int64_t index) const {
    return {order.rank(order.encode(key)), static_cast<uint32_t>(index)};
  }
  Word rank(Item item) const { return item.rank; }
  Result result(Item item) const { return item.index; }

  KeyOrder<Word> order;
};

template <class Items>
class RadixSort {
 public:
  using Key = Items::Key;
  using Item = Items::Item;
  using Result = Items::Result;

  // `items` and `spare` have room for the keys. Only `spare` may be the keys or the result.
  RadixSort(const Items& kind, int64_t width, void* counts, void* items, void* spare)
      : kind_(kind),
        width_(width),
        slices_(width < 2 * kMinSortSlice
                    ? 1
                    : std::min<int64_t>(most_sort_slices(width), thread_count())),
        counts_(static_cast<DigitCounts*>(counts)),
        items_(static_cast<Item*>(items)),
        spare_(static_cast<Item*>(spare)) {}

  void run(const void* keys, void* out) {
    const auto make = [&](int64_t, int64_t begin, int64_t end) {
      make_items(kind_, static_cast<const Key*>(keys), begin, end, items_);
    };
    if (!for_each_part(make)) return;
    if (width_ <= kInsertionWidth) {
      insertion_sort();
    } else if (!sort_by_bytes()) {
      return;
    }
    for_each_part([&](int64_t, int64_t begin, int64_t end) {
      give_results(kind_, begin, end, items_, static_cast<Result*>(out));
    });
  }

 private:
  static constexpr int kBytes = sizeof(Key);

  static uint8_t digit(Key rank, int byte) { return static_cast<uint8_t>(rank >> 8 * byte); }

  // The loops take `kind` by value, so that their stores cannot be thought to change it.
  static void make_items(Items kind, const Key* __restrict keys, int64_t begin, int64_t end,
                         Item* __restrict items) {
    for (int64_t i = begin; i < end; ++i) items[i] = kind.item(keys[i], i);
  }

  static void give_results(Items kind, int64_t begin, int64_t end, const Item* items, Result* out) {
    for (int64_t i = begin; i < end; ++i) out[i] = kind.result(items[i]);
  }

  // Of `kCount` bytes from `first` on.
  template <int kCount>
  static void count_digits(Items kind, std::span<const Item> items, int first,
                           DigitCounts* counts) {
#pragma GCC unroll 2
    for (const Item item : items) {
      const Key rank = kind.rank(item);
#pragma GCC unroll 8
      for (int byte = 0; byte < kCount; ++byte) ++counts[byte][digit(rank, first + byte)];
    }
  }

  static void scatter(Items kind, std::span<const Item> items, int byte,
                      uint32_t* __restrict cursors, Item* __restrict out) {
#pragma GCC unroll 4
    for (const Item item : items) {
      Item* const place = out + cursors[digit(kind.rank(item), byte)]++;
      // There are too many streams for the processor to prefetch by itself.
      __builtin_prefetch(advance(place, 64), 1);
      *place = item;
    }
  }

  DigitCounts& counts(int64_t slice, int byte) const { return counts_[slice * kBytes + byte]; }
  std::span<const Item> part(int64_t begin, int64_t end) const {
    return {items_ + begin, items_ + end};
  }

  // Calls `visit(slice, begin, end)` on each slice's parts in order. False if cancelled.
  bool for_each_part(absl::FunctionRef<void(int64_t, int64_t, int64_t)> visit) const {
    parallel_for(slices_, [&](int64_t first, int64_t last) {
      for (int64_t slice = first; slice < last; ++slice) {
        in_slices(width_ * slice / slices_, width_ * (slice + 1) / slices_, kSlice,
                  [&](int64_t begin, int64_t end) { visit(slice, begin, end); });
      }
    });
    return !Cancellation::current().is_requested();
  }

  template <int kCount>
  bool count(int first) const {
    for (int64_t slice = 0; slice < slices_; ++slice) {
      std::fill_n(&counts(slice, first), kCount, DigitCounts{});
    }
    return for_each_part([&](int64_t slice, int64_t begin, int64_t end) {
      count_digits<kCount>(kind_, part(begin, end), first, &counts(slice, first));
    });
  }

  bool all_agree_in(int byte) const {
    const uint8_t first = digit(kind_.rank(items_[0]), byte);
    int64_t total = 0;
    for (int64_t slice = 0; slice < slices_; ++slice) total += counts(slice, byte)[first];
    return total == width_;
  }

  bool sort_by_bytes() {
    if (!count<kBytes>(0)) return false;
    bool have_moved = false;
    for (int byte = 0; byte < kBytes; ++byte) {
      if (all_agree_in(byte)) continue;
      // The totals still hold, but items have changed slices.
      if (std::exchange(have_moved, true) && slices_ > 1 && !count<1>(byte)) return false;
      uint32_t total = 0;
      for (int value = 0; value < kDigits; ++value) {
        for (int64_t slice = 0; slice < slices_; ++slice) {
          total += std::exchange(counts(slice, byte)[value], total);
        }
      }
      const auto move = [&](int64_t slice, int64_t begin, int64_t end) {
        scatter(kind_, part(begin, end), byte, counts(slice, byte).data(), spare_);
      };
      if (!for_each_part(move)) return false;
      std::swap(items_, spare_);
    }
    return true;
  }

  void insertion_sort() {
    for (int64_t next = 1; next < width_; ++next) {
      const Item item = items_[next];
      int64_t place = next;
      for (; place > 0 && kind_.rank(item) < kind_.rank(items_[place - 1]); --place) {
        items_[place] = items_[place - 1];
      }
      items_[place] = item;
    }
  }

  const Items kind_;
  const int64_t width_;
  const int64_t slices_;
  DigitCounts* const counts_;
  Item* items_;
  Item* spare_;
};

// Calls `visit` with the order of the keys, on words of their size.
template <class Visit>
void with_key_order(Type type, bool descending, const Visit& visit) {
  const auto order = KeyOrder<uint64_t>::of(type, descending);
  switch (size_of(type)) {
    case 1: return visit(order.as<uint8_t>());
    case 2: return visit(order.as<uint16_t>());
    case 4: return visit(order.as<uint32_t>());
    default: return visit(order);
  }
}

int64_t indexed_bytes(Type type, int64_t width) {
  return width * (std::max<int64_t>(size_of(type), 4) + 4);
}

}  // namespace

int64_t sort_workspace(Type type, int64_t width) {
  return std::max(counts_bytes(type, width) + width * size_of(type),
                  quicksort_workspace(type, width));
}

void sort(const Keys& keys, bool descending, void* out, void* workspace) {
  if (has_quicksort(keys.type)) return quicksort(keys, descending, out, workspace);
  void* const items = advance(workspace, counts_bytes(keys.type, keys.width));
  const auto run = [&](const auto& kind) {
    RadixSort(kind, keys.width, workspace, items, out).run(keys.data, out);
  };
  with_key_order(keys.type, descending, [&]<class Word>(const KeyOrder<Word>& order) {
    if (is_integer(keys.type)) return run(Codes<Word, false>{order});
    run(Codes<Word, true>{order});
  });
}

int64_t argsort_workspace(Type type, int64_t width) {
  return counts_bytes(type, width) + 2 * indexed_bytes(type, width);
}

void argsort(const Keys& keys, bool descending, uint32_t* indices, void* workspace) {
  void* const items = advance(workspace, counts_bytes(keys.type, keys.width));
  void* const spare = advance(items, indexed_bytes(keys.type, keys.width));
  with_key_order(keys.type, descending, [&]<class Word>(const KeyOrder<Word>& order) {
    RadixSort(IndexedRanks<Word>{order}, keys.width, workspace, items, spare)
        .run(keys.data, indices);
  });
}

}  // namespace reprise::cpu
