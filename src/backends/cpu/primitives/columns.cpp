// Reductions and scans along an axis that is not the last. A slab is the rows of one outer index.
//
// The order of a reduction: a slab of many short rows is first folded, by laying a power of two of
// its rows side by side. It is cut into parts of kRowsInPart such rows, in which each column is
// taken from top to bottom. The right half of the totals is then joined to the left until the fold
// is undone. If there are several parts, their totals are reduced by this same rule.
//
// A scan takes each column from one end to the other.
#include <bit>
#include <cstring>

#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"
#include "graph/accumulators.h"

namespace reprise::cpu {
namespace {

// These four are part of the float order.
constexpr int64_t kWidestSmallSlab = 128;
constexpr int64_t kRowsInPart = 128;
constexpr int64_t kWidestFold = 512;
constexpr int64_t kLeastFoldedRows = 16;

// The most columns that a task takes, whose totals stay in the first-level cache.
constexpr int64_t kWidestStrip = 2048;
// Threads that take fewer spend their time on the cache lines that they share.
constexpr int64_t kNarrowestSharedStrip = 128;
constexpr int64_t kWidestTotal = 8;

struct alignas(64) StripBuffer {
  std::byte bytes[kWidestStrip * kWidestTotal];
};

// Some columns of one part of one slab.
struct ColumnTask {
  int64_t slab;
  int64_t part;
  int64_t column;
  int64_t width;
};

// What a reduction and a scan share: their types, and how they are split over threads.
class ColumnWork {
 protected:
  ColumnWork(const Columns& columns, const void* in)
      : columns_(columns),
        accumulator_(column_accumulator_for(columns.result_type, columns.op)),
        loops_(kernels(accumulator_, columns.op, columns.ignores_nan)),
        in_(in) {}

  int64_t slab_width() const { return columns_.extent * columns_.inner; }
  bool is_shared() const {
    return worth_splitting(columns_.outer * slab_width() * size_of(accumulator_));
  }
  bool narrows() const { return columns_.result_type != accumulator_; }
  bool widens() const { return columns_.input_type != accumulator_; }
  bool fits() const { return fits_.load(std::memory_order_relaxed); }

  // How many of the rows can be converted at once.
  static int64_t rows_in_buffer(Rows rows) {
    return rows.width == rows.stride ? kWidestStrip / rows.width : 1;
  }

  // The input's rows from element `first` on, as accumulators.
  const void* read(int64_t first, Rows rows, StripBuffer& buffer) const {
    const void* const from = advance(in_, first * size_of(columns_.input_type));
    if (!widens()) return from;
    convert(columns_.input_type, accumulator_, from, rows.count * rows.width, &buffer);
    return &buffer;
  }

  void write_narrowed(const StripBuffer& totals, int64_t width, void* to) {
    if (!convert(accumulator_, columns_.result_type, &totals, width, to) &&
        checks_overflow(columns_.result_type, columns_.op)) {
      fits_.store(false, std::memory_order_relaxed);
    }
  }

  // Tasks of their own would cost such slabs more than their work does.
  bool has_small_slabs() const { return slab_width() > 0 && slab_width() <= kWidestSmallSlab; }

  // Calls `visit(first slab, slabs)` with as many as a buffer holds.
  template <class Visit>
  void for_each_batch(const Visit& visit) const {
    const int64_t batch = kWidestStrip / slab_width();
    const auto body = [&](int64_t begin, int64_t end) {
      in_slices(begin, end, batch,
                [&](int64_t first, int64_t last) { visit(first, last - first); });
    };
    is_shared() ? parallel_ranges(columns_.outer, batch, body) : body(0, columns_.outer);
  }

  // Strips are no narrower than `narrowest`, unless the rows are.
  template <class Visit>
  void for_each_task(int64_t parts, int64_t narrowest, const Visit& visit) const {
    const int64_t inner = columns_.inner;
    const int64_t all_parts = columns_.outer * parts;
    if (all_parts == 0 || inner == 0) return;
    int64_t strip = kWidestStrip;
    if (is_shared()) {
      const int64_t share = divide_up(inner, divide_up(thread_count(), all_parts));
      strip = std::clamp(divide_up(share, kColumnPadding) * kColumnPadding, narrowest, strip);
    }
    const int64_t strips = divide_up(inner, strip);
    const auto body = [&](int64_t first, int64_t last) {
      const Cancellation& cancellation = Cancellation::current();
      ColumnTask task{first / strips / parts, first / strips % parts, first % strips * strip};
      for (int64_t i = first; i < last && !cancellation.is_requested(); ++i) {
        task.width = std::min(strip, inner - task.column);
        visit(task);
        task.column += strip;
        if (task.column < inner) continue;
        task = task.part + 1 < parts ? ColumnTask{task.slab, task.part + 1}
                                     : ColumnTask{task.slab + 1};
      }
    };
    is_shared() ? parallel_for(all_parts * strips, body) : body(0, all_parts * strips);
  }

  const Columns columns_;
  const Type accumulator_;
  const OperatorKernels& loops_;

 private:
  const void* const in_;
  std::atomic<bool> fits_ = true;
};

class ColumnReducer : ColumnWork {
 public:
  ColumnReducer(const Columns& columns, const void* in)
      : ColumnWork(columns, in),
        fold_(fold_of(columns)),
        parts_(std::max<int64_t>(divide_up(columns.extent, fold_ * kRowsInPart), 1)) {}

  bool run(void* out, void* workspace) {
    if (has_small_slabs()) {
      for_each_batch([&](int64_t first, int64_t count) { reduce_slabs(first, count, out); });
      return fits();
    }
    void* const to = parts_ == 1 ? out : workspace;
    const Type type = parts_ == 1 ? columns_.result_type : accumulator_;
    for_each_task(parts_, kWidestFold, [&](const ColumnTask& task) {
      const int64_t first = (task.slab * parts_ + task.part) * columns_.inner + task.column;
      reduce_part(task, type, advance(to, first * size_of(type)));
    });
    if (parts_ == 1) return fits();
    Columns totals = columns_;
    totals.input_type = accumulator_;
    totals.extent = parts_;
    const int64_t bytes = totals.outer * parts_ * totals.inner * size_of(accumulator_);
    return reduce_columns(totals, workspace, out, advance(workspace, bytes));
  }

 private:
  static int64_t fold_of(const Columns& columns) {
    const int64_t most = std::min(kWidestFold / std::max<int64_t>(columns.inner, 1),
                                  columns.extent / kLeastFoldedRows);
    return static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
  }

  void reduce_slabs(int64_t first, int64_t count, void* out) {
    StripBuffer buffer;
    StripBuffer totals;
    const Rows rows{columns_.extent, columns_.inner, columns_.inner};
    const int64_t size = size_of(accumulator_);
    const void* in =
        read(first * slab_width(), {count * rows.count, rows.width, rows.stride}, buffer);
    void* const results = advance(out, first * rows.width * size_of(columns_.result_type));
    void* const to = narrows() ? &totals : results;
    for (int64_t i = 0; i < count; ++i, in = advance(in, slab_width() * size)) {
      loops_.reduce_rows(in, rows, /*is_fresh=*/true, advance(to, i * rows.width * size));
    }
    if (narrows()) write_narrowed(totals, count * rows.width, results);
  }

  void reduce_part(const ColumnTask& task, Type type, void* to) {
    const int64_t inner = columns_.inner;
    const int64_t top = task.part * fold_ * kRowsInPart;
    const int64_t count = std::min(fold_ * kRowsInPart, columns_.extent - top);
    const int64_t first = (task.slab * columns_.extent + top) * inner + task.column;
    StripBuffer buffer;
    void* const totals = fold_ == 1 && type == accumulator_ ? to : &buffer;
    if (fold_ == 1) {
      take_rows(first, {count, task.width, inner}, /*is_fresh=*/true, totals);
    } else {
      take_folded_rows(first, count, totals);
    }
    if (type != accumulator_) {
      write_narrowed(buffer, task.width, to);
    } else if (totals != to) {
      std::memcpy(to, totals, task.width * size_of(type));
    }
  }

  void take_folded_rows(int64_t first, int64_t count, void* totals) const {
    const int64_t width = fold_ * columns_.inner;
    const int64_t whole = count / fold_;
    take_rows(first, {whole, width, width}, /*is_fresh=*/true, totals);
    if (const int64_t rest = count % fold_ * columns_.inner; rest > 0) {
      take_rows(first + whole * width, {1, rest, rest}, /*is_fresh=*/false, totals);
    }
    for (int64_t half = width / 2; half >= columns_.inner; half /= 2) {
      loops_.reduce_rows(advance(totals, half * size_of(accumulator_)), {1, half, half},
                         /*is_fresh=*/false, totals);
    }
  }

  void take_rows(int64_t first, Rows rows, bool is_fresh, void* totals) const {
    StripBuffer buffer;
    const int64_t batch = widens() ? rows_in_buffer(rows) : kRowsInPart;
    if (rows.count == 0) loops_.reduce_rows(nullptr, rows, is_fresh, totals);
    for (int64_t row = 0; row < rows.count; row += batch) {
      const Rows some{std::min(batch, rows.count - row), rows.width, rows.stride};
      loops_.reduce_rows(read(first + row * rows.stride, some, buffer), some, is_fresh && row == 0,
                         totals);
    }
  }

  const int64_t fold_;
  const int64_t parts_;
};

class ColumnScanner : ColumnWork {
 public:
  ColumnScanner(const Columns& columns, ScanMode mode, const void* in, void* out)
      : ColumnWork(columns, in), mode_(mode), out_(out) {}

  bool run() {
    if (has_small_slabs()) {
      for_each_batch([&](int64_t first, int64_t count) { scan_slabs(first, count); });
    } else if (columns_.extent > 0) {
      for_each_task(1, kNarrowestSharedStrip, [&](const ColumnTask& task) { scan_strip(task); });
    }
    return fits();
  }

 private:
  void scan_slabs(int64_t first, int64_t count) {
    StripBuffer totals;
    StripBuffer buffer;
    const Rows rows{columns_.extent, columns_.inner, columns_.inner};
    const int64_t bytes = slab_width() * size_of(accumulator_);
    const void* const in =
        read(first * slab_width(), {count * rows.count, rows.width, rows.stride}, buffer);
    void* const results = advance(out_, first * slab_width() * size_of(columns_.result_type));
    void* const to = narrows() ? &buffer : results;
    for (int64_t i = 0; i < count; ++i) {
      loops_.scan_rows(advance(in, i * bytes), rows, mode_, /*is_fresh=*/true, &totals,
                       advance(to, i * bytes));
    }
    if (narrows()) write_narrowed(buffer, count * slab_width(), results);
  }

  void scan_strip(const ColumnTask& task) {
    StripBuffer totals;
    StripBuffer buffer;
    const Rows all{columns_.extent, task.width, columns_.inner};
    const int64_t batch = widens() ? rows_in_buffer(all) : kSlice / kWidestStrip;
    in_slices(0, all.count, batch, [&](int64_t begin, int64_t end) {
      const Rows rows{end - begin, all.width, all.stride};
      const int64_t top = mode_.reverse ? all.count - end : begin;
      const int64_t first = (task.slab * all.count + top) * all.stride + task.column;
      void* const to = advance(out_, first * size_of(columns_.result_type));
      loops_.scan_rows(read(first, rows, buffer), rows, mode_, /*is_fresh=*/begin == 0, &totals,
                       narrows() ? &buffer : to);
      if (narrows()) write_narrowed(buffer, rows.count * rows.width, to);
    });
  }

  const ScanMode mode_;
  void* const out_;
};

}  // namespace

// A slab of several parts has a total for every kRowsInPart / 2 of its elements at most.
int64_t reduce_columns_workspace(int64_t width) {
  if (width <= kRowsInPart) return 0;
  const int64_t totals = width / (kRowsInPart / 2);
  return totals * kWidestTotal + reduce_columns_workspace(totals);
}

bool reduce_columns(const Columns& columns, const void* in, void* out, void* workspace) {
  return ColumnReducer(columns, in).run(out, workspace);
}

bool prefix_reduce_columns(const Columns& columns, bool exclusive, bool reverse, const void* in,
                           void* out) {
  return ColumnScanner(columns, {exclusive, reverse}, in, out).run();
}

}  // namespace reprise::cpu
