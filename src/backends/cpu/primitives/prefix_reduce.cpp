// Splits a prefix reduction over threads. simd/scan.h states the order, which no split changes.
#include "backends/cpu/primitives/chain.h"
#include "backends/cpu/primitives/overflow.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

// Results of this size have left the shared cache by the time that anything reads them.
constexpr int64_t kUncachedScanBytes = 32 << 20;

class Scanner {
 public:
  Scanner(const Reduction& reduction, ScanMode mode, const void* in, void* out)
      : loops_(kernels(reduction.type, reduction.op, reduction.ignores_nan)),
        size_(size_of(reduction.type)),
        mode_(mode),
        in_(in),
        out_(out),
        stores_(in != out && reduction.width * size_ >= kUncachedScanBytes ? Stores::kStreamed
                                                                           : Stores::kCached) {}

  bool fits() const { return fits_.load(std::memory_order_relaxed); }

  void lone_chunk(int64_t width) { chunk({0, width}, loops_.identity, /*ends_block=*/true); }

  // `begin` is the start of a block.
  [[gnu::noinline]] void serially(int64_t begin, int64_t end, int64_t block) {
    if (block <= kScanChunk) {
      in_slices(begin, end, kScanChunk - kScanChunk % block,
                [&](int64_t first, int64_t last) { short_blocks({first, last - first}, block); });
      return;
    }
    const Pieces chunks(end - begin, block, kScanChunk);
    uint64_t carry = loops_.identity;
    for (int64_t i = 0; i < chunks.count() && !Cancellation::current().is_requested(); ++i) {
      const Range range = chunks.at(i, mode_.reverse);
      const uint64_t total = chunk({begin + range.begin, range.width}, carry, chunks.ends_block(i));
      carry = chunks.ends_block(i) ? loops_.identity : loops_.combine(carry, total);
    }
  }

  [[gnu::noinline]] void in_parallel(int64_t width, int64_t block, void* workspace) {
    constexpr int64_t kBlocksToBalanceAThread = 4;
    if (block <= kScanChunk || width / block >= kBlocksToBalanceAThread * thread_count()) {
      return parallel_ranges(width, divide_up(kScanChunk / 4, block) * block,
                             [&](int64_t begin, int64_t end) { serially(begin, end, block); });
    }

    const Pieces chunks(width, block, kScanChunk);
    const Chain chain = {chunks.count(), chunks.per_block(), loops_.identity, loops_.combine};
    const auto scan = [&](int64_t i, uint64_t carry) {
      return chunk(chunks.at(i, mode_.reverse), carry, chunks.ends_block(i));
    };

    // Taking the total first keeps memory busy in both halves: one reads and the other writes.
    if (loops_.chunk_total != nullptr) {
      return run_chain(
          chain, workspace,
          [&](const ChainStep& step) {
            const Range range = chunks.at(step.chunk, mode_.reverse);
            return loops_.chunk_total(input(range), range.width);
          },
          [&](const ChainStep& step) { scan(step.chunk, step.carry); });
    }
    // The carry is mostly added afterwards.
    stores_ = Stores::kCached;
    run_chain(
        chain, workspace, [&](const ChainStep& step) { return scan(step.chunk, step.early_carry); },
        [&](const ChainStep& step) {
          if (step.carry == step.early_carry) return;
          const Range range = chunks.at(step.chunk, mode_.reverse);
          loops_.apply_carry(output(range), range.width, step.carry);
        });
  }

 private:
  const void* input(Range range) const { return advance(in_, range.begin * size_); }
  void* output(Range range) const { return advance(out_, range.begin * size_); }
  const int32_t* sums(Range range) const { return static_cast<const int32_t*>(output(range)); }

  void require(bool fits) {
    if (!fits) fits_.store(false, std::memory_order_relaxed);
  }

  void short_blocks(Range range, int64_t block) {
    if (loops_.scan_blocks(input(range), range.width, block, mode_, output(range))) {
      require(sum_steps_fit(sums(range), range.width, block, mode_.reverse));
    }
  }

  uint64_t chunk(Range range, uint64_t carry, bool ends_block) {
    const Scanned scanned =
        loops_.scan_chunk(input(range), range.width, mode_, stores_, carry, output(range));
    if (scanned.may_have_wrapped) [[unlikely]]
      check_chunk(range, carry, scanned.total, ends_block);
    return scanned.total;
  }

  // An inclusive chunk also has the step to its first result, and an exclusive one that to the
  // next chunk's.
  void check_chunk(Range range, uint64_t carry, uint64_t total, bool ends_block) {
    const int32_t* const results = sums(range);
    const int64_t first = mode_.reverse ? range.width - 1 : 0;
    require(sum_steps_fit(results, range.width, range.width, mode_.reverse));
    if (!mode_.exclusive) {
      require(sum_step_fits(static_cast<int32_t>(carry), results[first]));
    } else if (!ends_block) {
      require(sum_step_fits(results[range.width - 1 - first], static_cast<int32_t>(carry + total)));
    }
  }

  const OperatorKernels& loops_;
  const int64_t size_;
  const ScanMode mode_;
  const void* const in_;
  void* const out_;
  Stores stores_;
  std::atomic<bool> fits_ = true;
};

}  // namespace

int64_t prefix_reduce_workspace(int64_t width) {
  return width <= kScanChunk ? 0 : chain_workspace(Pieces::bound(width, kScanChunk));
}

bool prefix_reduce(const Reduction& reduction, bool exclusive, bool reverse, const void* in,
                   void* out, void* workspace) {
  const ScanMode mode = {exclusive, reverse};
  const int64_t width = reduction.width;
  const int64_t block = reduction.block == 0 ? width : std::min(reduction.block, width);
  if (reduction.op == Operator::kMul && checks_overflow(reduction.type, reduction.op)) {
    return scan_products(static_cast<const int32_t*>(in), width, block, mode,
                         static_cast<int32_t*>(out));
  }
  Scanner scanner(reduction, mode, in, out);
  if (block == width && width <= kScanChunk) {
    scanner.lone_chunk(width);
  } else if (worth_splitting(width * size_of(reduction.type))) {
    scanner.in_parallel(width, block, workspace);
  } else {
    scanner.serially(0, width, block);
  }
  return scanner.fits();
}

}  // namespace reprise::cpu
