// A stable radix sort from the lowest byte up, in one launch. It reads the keys once to count the
// digits of all passes, and then once in each pass. Built for each REPRISE_WORD, which holds a key
// in registers, and for whether it REPRISE_MOVES_INDICES.
//
// Between passes memory holds the keys' codes or, beside indices, their ranks. A bad key of mkperm
// is sorted as the last good one, so even a failed call leaves a permutation.
#include <type_traits>

#include "cooperation.cuh"

using namespace reprise;
using namespace reprise::cuda;
using namespace reprise::cuda::sort;

namespace {

using Word = REPRISE_WORD;
constexpr bool kMovesIndices = REPRISE_MOVES_INDICES;
constexpr int kRows = most_rows(sizeof(Word));
static_assert(kDigits == kBlockThreads, "each thread looks after one digit");
static_assert(kMostPasses == kBlockWarps, "counting borrows a warp's counters for each pass");

// What the block works on. It is in shared memory, which leaves the registers to the keys.
struct Job {
  RP_DEVICE void start(const Arguments<SortCell::kOffsets + 1>& args, const Task& task) {
    width = args.at[SortCell::kWidth];
    buckets = args.at[SortCell::kBuckets];
    keys = keys_in = args.at[SortCell::kKeys];
    out = args.at[SortCell::kOut];
    offsets = args.at[SortCell::kOffsets];
    workspace = args.at[SortCell::kWorkspace];
    rows = rows_in_tile(width, task.key_bytes);
    const int magnitude_bits = lesser(8 * task.key_bytes - task.is_signed, 31);
    key_limit = lesser(buckets, 1u << magnitude_bits);
    tickets.start(width == 0 ? 1 : (width - 1) / (rows * kBlockThreads) + 1, task.passes(buckets));
    next_table = workspace + Layout(task, width, buckets).table_of(0);
  }

  RP_DEVICE void enter_pass(const Task& task) {
    const Layout layout(task, width, buckets);
    const int pass = tickets.pass;
    const auto ends_in_out = [&](int after) { return (tickets.passes - after) % 2 == 1; };
    const auto keys_after = [&](int after) {
      if (kMovesIndices) return workspace + layout.keys_after(after);
      return ends_in_out(after) ? out : workspace + layout.keys;
    };
    keys_in = pass == 0 ? keys : keys_after(pass - 1);
    keys_out = keys_after(pass);
    indices_in = ends_in_out(pass - 1) ? out : workspace + layout.indices;
    indices_out = ends_in_out(pass) ? out : workspace + layout.indices;
    table = workspace + layout.table_of(pass);
    next_table = workspace + layout.table_of(pass + 1);
  }

  RP_DEVICE Progress* progress() const { return global<Progress>(workspace); }
  RP_DEVICE bool is_last_pass() const { return tickets.pass == tickets.passes - 1; }

  Tickets tickets;
  u32 width;
  int rows;
  u32 buckets;
  // A key of mkperm is bad unless its bits are below this.
  u32 key_limit;
  // Addresses.
  i64 keys, out, offsets, workspace;
  i64 keys_in, keys_out, indices_in, indices_out, table, next_table;
};

__shared__ Job job;
// Of each warp and digit: first its keys, then the slot in `staged` of the next of them.
__shared__ u32 counters[kBlockWarps][kDigits];
// From a slot in `staged` to its place in the output.
__shared__ u32 shifts[kDigits];
// The sorted tile, so that a digit's keys are stored side by side.
__shared__ Word staged[kRows * kBlockThreads];

// The compiler cannot know its value.
__constant__ int minus_one = -1;

// Both sums over the threads below this one. The caller keeps two calls apart with a barrier.
RP_DEVICE uint2 block_exclusive_sums(uint2 values) {
  __shared__ uint2 warp_totals[kBlockWarps];
  uint2 sums = {warp_inclusive_sum(values.x), warp_inclusive_sum(values.y)};
  if (lane() == kWarpThreads - 1) warp_totals[warp()] = sums;
  __syncthreads();
#pragma unroll
  for (int other = 0; other < kBlockWarps - 1; ++other) {
    if (other < warp()) sums = {sums.x + warp_totals[other].x, sums.y + warp_totals[other].y};
  }
  return {sums.x - values.x, sums.y - values.y};
}

// The lanes whose digit agrees with this one's in `bit`. Ranking is bound by the unit that does
// logic, so the complement is a multiplication, which another unit does.
RP_DEVICE u32 lanes_agreeing(u32 digit, u32 bit) {
  u32 lanes;
  asm volatile(
      "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;"
      "  vote.sync.ballot.b32 %0, set, 0xffffffff; @!set mad.lo.s32 %0, %0, %3, -1; }"
      : "=&r"(lanes)
      : "r"(digit), "r"(bit), "r"(minus_one));
  return lanes;
}

RP_DEVICE u32 intersection(u32 a, u32 b, u32 c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// The lanes that hold this digit. Ballots beat match.any, which is slow on many distinct values.
RP_DEVICE u32 lanes_with(u32 digit) {
  u32 peers = lanes_agreeing(digit, 1);
#pragma unroll
  for (u32 bit = 2; bit < kDigits / 2; bit *= 4) {
    peers = intersection(peers, lanes_agreeing(digit, bit), lanes_agreeing(digit, 2 * bit));
  }
  return peers & lanes_agreeing(digit, kDigits / 2);
}

template <class T>
RP_DEVICE u32 byte_of(T word, int byte) {
  return sizeof(T) == 4 ? __byte_perm(word, 0, 0x4440 + byte) : word >> 8 * byte & 255;
}

// A branch would make the loads for each store wait for those of the last.
template <class T>
RP_DEVICE void store_if(bool condition, T* to, Word value) {
#define RP_STORE_IF(type, operand)                                        \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global." type \
               " [%1], %2; }" ::"r"(u32{condition}),                      \
               "l"(to), operand)
  if constexpr (sizeof(T) == 1) RP_STORE_IF("u8", "r"(static_cast<u32>(value)));
  if constexpr (sizeof(T) == 2) RP_STORE_IF("u16", "r"(static_cast<u32>(value)));
  if constexpr (sizeof(T) == 4) RP_STORE_IF("u32", "r"(static_cast<u32>(value)));
  if constexpr (sizeof(T) == 8) RP_STORE_IF("u64", "l"(static_cast<u64>(value)));
#undef RP_STORE_IF
}

// Calls `visit` with a null pointer to the type that keys have in memory.
template <class Visit>
RP_DEVICE void with_key_type(const Task& task, Visit visit) {
  if (sizeof(Word) == 8 || task.key_bytes == 4) return visit(static_cast<Word*>(nullptr));
  if (task.key_bytes == 2) return visit(static_cast<u16*>(nullptr));
  visit(static_cast<u8*>(nullptr));
}

// All of a block's threads call its methods. A warp holds consecutive rows of 32 keys, so ranking
// them row by row is stable.
class Tile {
 public:
  RP_DEVICE Tile(const Task& task, u32 number)
      : task_(task),
        order_(task.order.as<Word>()),
        number_(number),
        rows_(job.rows),
        begin_(number * rows_ * kBlockThreads),
        size_(lesser<u32>(job.width - begin_, rows_ * kBlockThreads)),
        first_slot_(warp() * rows_ * kWarpThreads + lane()) {}

  // Adds to a row of `counters` for each pass. Padding counts as the last digit, whose total
  // nothing needs.
  RP_DEVICE void count() {
    DigitColumn(job.next_table).clear(number_);
    if (load_keys(/*are_original=*/true)) atomicMax(&job.progress()->bad_tile, ~number_);
    if (!kMovesIndices) for_rows([&](int row) { keys_[row] = order_.rank(keys_[row]); });
    pad(~Word{0});
#pragma unroll 1
    for (int pass = job.tickets.passes - 1; pass >= 0; --pass) {
      for_rows([&](int row) { atomicAdd(&counters[pass][byte_of(keys_[row], pass)], 1); });
    }
  }

  RP_DEVICE void sort(const Header& header) {
    pass_ = job.tickets.pass;
    const bool has_bad_key = load_keys(pass_ == 0);
    const u32 in_all_tiles = is_lone() ? 0 : job.progress()->histograms[pass_][threadIdx.x];
    // Padding has the highest digit and comes last, so it stays at the end.
    pad(Word{255} << 8 * pass_);
    count_digits();
    if (__syncthreads_or(has_bad_key) && kMovesIndices) report_bad_key(header);
    const u32 count = place_digits(in_all_tiles);
    __syncthreads();

    u32 slots[kRows];
    stage_keys(slots);
    u32 indices[kRows];
    if (kMovesIndices) load_indices(indices);
    look_back(count);
    __syncthreads();

    store_keys();
    if (!kMovesIndices) return;
    __syncthreads();
    for_rows([&](int row) { staged[slots[row]] = indices[row]; });
    __syncthreads();
    u32* const out = global<u32>(job.indices_out);
    for_rows([&](int row) { store(out, row, kept_digit(row), staged[outgoing(row)]); });
  }

 private:
  RP_DEVICE bool is_lone() const { return job.tickets.tiles == 1; }
  RP_DEVICE bool is_last() const { return number_ + 1 == job.tickets.tiles; }
  RP_DEVICE bool holds(int row) const { return row * kWarpThreads < size_ - first_slot_; }
  RP_DEVICE u32 digit(Word key) const {
    return byte_of(kMovesIndices ? key : order_.rank(key), pass_);
  }

  // Digits wait here between two steps, four to a register.
  RP_DEVICE void keep_digit(int row, u32 digit) {
    digits_[row / 4] = row % 4 == 0 ? digit : digits_[row / 4] + (digit << 8 * (row % 4));
  }
  RP_DEVICE u32 kept_digit(int row) const { return byte_of(digits_[row / 4], row % 4); }

  template <class Visit>
  RP_DEVICE void for_rows(Visit visit) const {
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      if (row % kRowsInStep == 0 && row > 0 && row >= rows_) break;
      visit(row);
    }
  }

  // The slot in `staged` that this thread stores for a row.
  static RP_DEVICE int outgoing(int row) { return row * kBlockThreads + threadIdx.x; }

  template <class T>
  RP_DEVICE void store(T* out, int row, u32 digit, Word value) const {
    store_if(outgoing(row) < size_, out + (shifts[digit] + outgoing(row)), value);
  }

  // Returns whether this thread may have a bad key.
  RP_DEVICE bool load_keys(bool are_original) {
    with_key_type(task_, [&]<class Key>(Key*) {
      const Key* const in = global<Key>(job.keys_in) + begin_ + first_slot_;
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        keys_[row] = row * kWarpThreads < held() ? in[row * kWarpThreads] : 0;
      }
    });
    if (!are_original) return false;
    if (!kMovesIndices || task_.result != Result::kBuckets) {
      for_rows([&](int row) {
        const Word code = order_.encode(keys_[row]);
        keys_[row] = kMovesIndices ? order_.rank(code) : code;
      });
      return false;
    }
    const Word last_good = greater(job.key_limit, 1u) - 1;
    Word largest = 0;
    for_rows([&](int row) {
      largest = greater(largest, keys_[row]);
      keys_[row] = lesser(keys_[row], last_good);
    });
    return largest >= job.key_limit;
  }

  // How far this thread's keys reach from its first.
  RP_DEVICE int held() const { return lesser(size_ - first_slot_, rows_ * kWarpThreads); }

  RP_DEVICE void pad(Word padding) {
    if (size_ == rows_ * kBlockThreads) return;
    for_rows([&](int row) { keys_[row] = holds(row) ? keys_[row] : padding; });
  }

  RP_DEVICE void report_bad_key(const Header& header) const {
    if (threadIdx.x != 0 || (!is_lone() && job.progress()->bad_tile != ~number_)) return;
    with_key_type(task_, [&]<class Key>(Key*) {
      const Key* const in = global<Key>(job.keys) + begin_;
      int slot = 0;
      while (slot < size_ && in[slot] < job.key_limit) ++slot;
      if (slot == size_) return;
      const i64 key = task_.is_signed ? i64{std::make_signed_t<Key>(in[slot])} : i64(in[slot]);
      raise_failure(header, header.op_failure, key, job.buckets);
    });
  }

  RP_DEVICE void count_digits() {
    u32* const own = counters[warp()];
#pragma unroll
    for (int first = 0; first < kDigits; first += kWarpThreads) own[first + lane()] = 0;
    __syncwarp();
    for_rows([&](int row) {
      if (!kMovesIndices) keep_digit(row, digit(keys_[row]));
      atomicAdd(&own[digit(keys_[row])], 1);
    });
  }

  // Turns the counters into slots, and returns the tile's count of this thread's digit. Publishing
  // that before the keys are ranked means that later tiles seldom wait for it.
  RP_DEVICE u32 place_digits(u32 in_all_tiles) {
    u32 before[kBlockWarps];
    u32 count = 0;
#pragma unroll
    for (int other = 0; other < kBlockWarps; ++other) {
      before[other] = count;
      count += counters[other][threadIdx.x];
    }
    if (!is_last()) DigitColumn(job.table).publish_count(number_, count);
    if (!is_lone() && !job.is_last_pass()) DigitColumn(job.next_table).clear(number_);

    const auto [slot, place] = block_exclusive_sums({count, is_lone() ? count : in_all_tiles});
#pragma unroll
    for (int other = 0; other < kBlockWarps; ++other) {
      counters[other][threadIdx.x] = slot + before[other];
    }
    shifts[threadIdx.x] = place - slot;
    if (kMovesIndices && task_.result == Result::kBuckets && job.tickets.passes == 1 &&
        number_ == 0) {
      u32* const offsets = global<u32>(job.offsets);
      if (threadIdx.x < job.buckets) offsets[threadIdx.x] = place;
      if (threadIdx.x == 0) offsets[job.buckets] = job.width;
    }
    return count;
  }

  RP_DEVICE void stage_keys(u32 (&slots)[kRows]) {
    u32* const own = counters[warp()];
    const u32 lower_lanes = (1u << lane()) - 1;
    const u32 higher_lanes = ~1u << lane();
    for_rows([&](int row) {
      const u32 own_digit = kMovesIndices ? digit(keys_[row]) : kept_digit(row);
      const u32 peers = lanes_with(own_digit);
      slots[row] = own[own_digit] + __popc(peers & lower_lanes);
      __syncwarp();
      if ((peers & higher_lanes) == 0) own[own_digit] = slots[row] + 1;
      staged[slots[row]] = keys_[row];
      __syncwarp();
    });
  }

  RP_DEVICE void load_indices(u32 (&indices)[kRows]) const {
    const u32* const in = global<u32>(job.indices_in) + begin_ + first_slot_;
    const int reach = pass_ == 0 ? 0 : held();
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      const int offset = row * kWarpThreads;
      indices[row] = offset < reach ? in[offset] : begin_ + first_slot_ + offset;
    }
  }

  RP_DEVICE void look_back(u32 count) const {
    const DigitColumn column(job.table);
    const u32 before = column.sum_before(number_);
    if (!is_last()) column.publish_sum(number_, before + count);
    shifts[threadIdx.x] += before;
  }

  RP_DEVICE void store_keys() {
    const bool is_last_pass = job.is_last_pass();
    if (kMovesIndices && is_last_pass && (task_.result == Result::kIndices || pass_ == 0)) {
      return for_rows([&](int row) { keep_digit(row, digit(staged[outgoing(row)])); });
    }
    with_key_type(task_, [&]<class Key>(Key*) {
      Key* const out = global<Key>(job.keys_out);
      const auto store_all = [&](auto finish) {
        for_rows([&](int row) {
          const Word key = staged[outgoing(row)];
          if (kMovesIndices) keep_digit(row, digit(key));
          store(out, row, digit(key), finish(key));
        });
      };
      if (kMovesIndices || !is_last_pass) return store_all([](Word key) { return key; });
      store_all([&](Word code) { return order_.decode(code); });
    });
  }

  const Task& task_;
  const KeyOrder<Word> order_;
  const u32 number_;
  const int rows_;
  const u32 begin_;
  const int size_;
  const int first_slot_;
  int pass_ = 0;
  Word keys_[kRows];
  u32 digits_[(kRows + 3) / 4];
};

RP_DEVICE void count_tiles(const Task& task) {
  for (int pass = 0; pass < kMostPasses; ++pass) counters[pass][threadIdx.x] = 0;
  __syncthreads();
  for (u32 tile = job.tickets.number; tile < job.tickets.tiles; tile += job.tickets.counters) {
    Tile(task, tile).count();
  }
  __syncthreads();
#pragma unroll 1
  for (int pass = 0; pass < job.tickets.passes; ++pass) {
    const u32 count = counters[pass][threadIdx.x];
    if (count > 0) atomicAdd(&job.progress()->histograms[pass][threadIdx.x], count);
  }
}

}  // namespace

extern "C" __global__ __launch_bounds__(kBlockThreads,
                                        kMovesIndices ? 3 : 4) void radix_sort(Header header,
                                                                               SortCells cells,
                                                                               Task task) {
  if (threadIdx.x == 0) job.start(Arguments(header, cells), task);
  if (block_is_halted(header)) return;
  __syncthreads();
  if (blockIdx.x >= job.tickets.tiles) return;
  for (;;) {
    if (threadIdx.x == 0 && job.tickets.next(job.progress())) job.enter_pass(task);
    __syncthreads();
    if (job.tickets.pass == job.tickets.passes) return;
    if (job.tickets.pass == kCounting) {
      count_tiles(task);
    } else {
      Tile(task, job.tickets.number).sort(header);
    }
    __syncthreads();
  }
}
