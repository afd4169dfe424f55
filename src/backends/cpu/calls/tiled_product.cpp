#include "backends/cpu/calls/tiled_product.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <exception>
#include <memory>

#include "backends/cancellation.h"
#include "backends/cpu/calls/gemm.h"
#include "backends/cpu/primitives/parallel.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/strided.h"

namespace reprise::cpu {
namespace {

using matmul::kA;
using matmul::kB;
using matmul::kBias;
using matmul::kOut;
using matmul::Matrix;
using matmul::Product;

// About 10 µs of multiplying and adding.
constexpr double kWorkPerThread = 600e3;
// Reading an element of `b` takes as long as using it in so many rows: 3 from the core's own
// cache, and 13 from the shared one.
constexpr double kRowsPerRead = 8;

struct TileShape {
  int64_t rows;
  int64_t columns;
  int64_t depth;
};

// A cancellation is seen between tiles.
constexpr TileShape kLargestTile{1024, 4096, 2048};
// For operands that go through a thread's own memory, which should stay in its cache.
constexpr TileShape kLargestStagedTile{512, 512, 512};

// With a transposed `b` of f32 and a few rows, oneDNN and MKL read all of `b` several times. Tiles
// of it that stay in the cache are up to twice as fast.
constexpr int64_t kLeastRowsOfThinTile = 4;
constexpr int64_t kMostElementsOfThinTile = 150'000;
// With more rows, oneDNN is up to 3x slower outside these widths.
constexpr int64_t kLeastRowsOfFussyTile = 16;
constexpr int64_t kMostRowsOfFussyTile = 199;
constexpr int64_t kNarrowestFussyTile = 112;
constexpr int64_t kWidestFussyTile = 1152;

constexpr int64_t kTileGrain = 16;
constexpr int64_t kTilesPerThread = 4;

int64_t parts_of(int64_t whole, int64_t part) { return whole <= part ? 1 : (whole - 1) / part + 1; }

bool has_transposed_f32(const Product& product, const Gemm& gemm) {
  return gemm.factor_type == Type::kF32 && product.matrices[kB].rows.stride == 1;
}

bool is_thin(const Product& product, const Gemm& gemm) {
  return has_transposed_f32(product, gemm) && product.rows() >= kLeastRowsOfThinTile &&
         product.rows() < kLeastRowsOfFussyTile &&
         product.columns() * product.depth() > kMostElementsOfThinTile;
}

// An extent in equal parts, but for the last.
struct Cut {
  Cut(int64_t extent, int64_t wanted) : extent(extent), step(extent) {
    if (wanted == 1) return;
    step = parts_of(parts_of(extent, wanted), kTileGrain) * kTileGrain;
    count = parts_of(extent, step);
  }
  matmul::Range operator[](int64_t index) const {
    return {index * step, std::min(step, extent - index * step)};
  }

  int64_t extent;
  int64_t step;
  int64_t count = 1;
};

Walk walk_of(PlainAxis axis, Type type) {
  Walk walk;
  walk.add(axis.extent, axis.stride * size_of(type));
  return walk;
}

// Copies a matrix to rows that are `step` elements apart, or back, and converts its elements. Where
// the types differ, it is no larger than a staged tile.
template <bool kWritesMatrix>
void transfer_matrix(const Matrix& matrix, Type type, std::byte* packed, int64_t step,
                     Type packed_type) {
  const int64_t count = matrix.columns.extent;
  const bool is_contiguous = count == 1 || matrix.columns.stride == 1;
  alignas(uint16_t) std::byte line[kLargestStagedTile.columns * sizeof(uint16_t)];
  for (int64_t row = 0; row < matrix.rows.extent; ++row) {
    std::byte* const far = matrix.data + row * matrix.rows.stride * size_of(type);
    std::byte* const near = packed + row * step * size_of(packed_type);
    if (type == packed_type && is_contiguous) {
      std::memcpy(kWritesMatrix ? far : near, kWritesMatrix ? near : far, count * size_of(type));
      continue;
    }
    std::byte* const between = is_contiguous ? far : type == packed_type ? near : line;
    if (kWritesMatrix && between != near) convert(packed_type, type, near, count, between);
    if (between != far) {
      Cursor cursor(walk_of(matrix.columns, type), far, 0);
      kWritesMatrix ? cursor.scatter(between, count, size_of(type))
                    : cursor.gather(between, count, size_of(type));
    }
    if (!kWritesMatrix && between != near) convert(type, packed_type, between, count, near);
  }
}

class Tiles {
 public:
  // With 0 threads the library chooses them.
  Tiles(const Product& product, const Gemm& gemm, int threads);

  int64_t count() const { return product_.batch_count() * rows_.count * columns_.count; }
  void multiply(int64_t begin, int64_t end) const;

 private:
  void share_among(int threads, int64_t narrowest);
  void multiply_tile(int64_t index, std::byte* staging) const;
  Factor factor(int arg, const Matrix& matrix, std::byte* staging) const;

  const Product& product_;
  const Gemm& gemm_;
  const bool runs_alone_;
  // Whether the library cannot take that operand as it is.
  std::array<bool, kBias> is_staged_{};
  Cut rows_;
  Cut columns_;
  Cut depth_;
  // Where each staged operand starts in a thread's own memory, and where that ends.
  std::array<int64_t, kBias + 1> starts_{};
};

Tiles::Tiles(const Product& product, const Gemm& gemm, int threads)
    : product_(product),
      gemm_(gemm),
      runs_alone_(threads > 0),
      rows_(product.rows(), 1),
      columns_(product.columns(), 1),
      depth_(product.depth(), 1) {
  const auto staged_type = [&](int arg) { return arg == kOut ? gemm.sum_type : gemm.factor_type; };
  TileShape most = kLargestTile;
  for (const int arg : {kOut, kA, kB}) {
    is_staged_[arg] = product.type != staged_type(arg) || !product.matrices[arg].order();
    if (is_staged_[arg]) most = kLargestStagedTile;
  }
  const bool is_fussy = gemm.is_onednn && has_transposed_f32(product, gemm) &&
                        product.rows() >= kLeastRowsOfFussyTile;
  if (is_fussy && product.rows() <= kMostRowsOfFussyTile) {
    most.columns = std::min(most.columns, kWidestFussyTile);
  } else if (is_thin(product, gemm)) {
    const int64_t columns = kMostElementsOfThinTile / std::min(product.depth(), most.depth);
    most.columns = std::min(most.columns, columns);
  }
  rows_ = Cut(rows_.extent, parts_of(rows_.extent, most.rows));
  columns_ = Cut(columns_.extent, parts_of(columns_.extent, most.columns));
  depth_ = Cut(depth_.extent, parts_of(depth_.extent, most.depth));
  if (threads > 1) share_among(threads, is_fussy ? kNarrowestFussyTile : kTileGrain);

  const int64_t elements[] = {rows_.step * columns_.step, rows_.step * depth_.step,
                              depth_.step * columns_.step};
  for (const int arg : {kOut, kA, kB}) {
    starts_[arg + 1] =
        starts_[arg] + (is_staged_[arg] ? elements[arg] * size_of(staged_type(arg)) : 0);
  }
}

// Every cut makes the library read an operand again, so it makes no more than the threads need.
// Narrow tiles fill its vectors badly, so a square is cut into rows.
void Tiles::share_among(int threads, int64_t narrowest) {
  int64_t row_parts = rows_.count;
  int64_t column_parts = columns_.count;
  while (count() < kTilesPerThread * threads && count() % threads != 0) {
    const bool may_cut_rows = rows_.extent >= (row_parts + 1) * kTileGrain;
    const bool may_cut_columns = columns_.extent >= (column_parts + 1) * narrowest;
    if (may_cut_columns && (!may_cut_rows || columns_.step > rows_.step)) {
      columns_ = Cut(columns_.extent, ++column_parts);
    } else if (may_cut_rows) {
      rows_ = Cut(rows_.extent, ++row_parts);
    } else {
      return;
    }
  }
}

void Tiles::multiply(int64_t begin, int64_t end) const {
  std::unique_ptr<std::byte[]> staging;
  if (starts_.back() > 0 && begin < end)
    staging = std::make_unique_for_overwrite<std::byte[]>(starts_.back());
  for (int64_t index = begin; index < end; ++index) multiply_tile(index, staging.get());
}

Factor Tiles::factor(int arg, const Matrix& matrix, std::byte* staging) const {
  if (const auto order = matrix.order(); order && !is_staged_[arg]) return {matrix.data, *order};
  const bool is_transposed = matrix.rows.stride == 1 || matrix.columns.extent == 1;
  const Matrix lines = is_transposed ? matrix.transposed() : matrix;
  std::byte* const packed = staging + starts_[arg];
  transfer_matrix<false>(lines, product_.type, packed, lines.columns.extent, gemm_.factor_type);
  return {packed, {is_transposed, lines.columns.extent}};
}

void Tiles::multiply_tile(int64_t index, std::byte* staging) const {
  const auto next = [&](const Cut& cut) {
    return cut.count == 1 ? cut[0] : cut[std::exchange(index, index / cut.count) % cut.count];
  };
  const matmul::Range rows = next(rows_);
  const matmul::Range columns = next(columns_);
  const Type type = product_.type;
  const std::array matrices = product_.at(index);
  const Matrix out = matrices[kOut].part(rows, columns, type);
  std::byte* const sums = is_staged_[kOut] ? staging + starts_[kOut] : out.data;
  const int64_t step = is_staged_[kOut] || rows.count == 1 ? columns.count : out.rows.stride;

  if (product_.has_bias()) {
    transfer_matrix<false>(matrices[kBias].part(rows, columns, type), type, sums, step,
                           gemm_.sum_type);
  } else if (product_.depth() == 0) {
    const int64_t size = size_of(gemm_.sum_type);
    for (int64_t row = 0; row < rows.count; ++row)
      std::memset(sums + row * step * size, 0, columns.count * size);
  }
  Cancellation::current().check();
  for (int64_t part = 0; part < depth_.count && product_.depth() > 0; ++part) {
    const matmul::Range depth = depth_[part];
    const GemmCall call{rows.count,
                        columns.count,
                        depth.count,
                        factor(kA, matrices[kA].part(rows, depth, type), staging),
                        factor(kB, matrices[kB].part(depth, columns, type), staging),
                        part > 0 || product_.has_bias(),
                        sums,
                        step};
    runs_alone_ ? gemm_.run_alone(call) : gemm_.run(call);
    Cancellation::current().check();
  }
  if (is_staged_[kOut]) transfer_matrix<true>(out, type, sums, step, gemm_.sum_type);
}

class TiledProduct {
 public:
  explicit TiledProduct(matmul::Form form) : gemm_(Gemm::for_type(form.type)) {
    if ((form.flags & matmul::kOpenMp) != 0 && gemm_.openmp) team_ = &*gemm_.openmp;
  }
  void run(const Product& product, const rp_call_frame& frame) const;

 private:
  int threads_for(const Product& product) const;

  const Gemm& gemm_;
  // The caller's OpenMP team does the work, or with null Reprise's workers.
  const OpenMp* team_ = nullptr;
};

// 0 leaves the choice to the library.
int TiledProduct::threads_for(const Product& product) const {
  if (!gemm_.can_run_alone()) return 0;
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const double work = real(product.batch_count() * product.columns()) * real(product.depth()) *
                      (real(product.rows()) + kRowsPerRead);
  if (work < 2 * kWorkPerThread || thread_count() == 1) return 1;
  if (team_ != nullptr && !gemm_.is_onednn && product.batch_rank == 0 &&
      product.type == gemm_.factor_type && !is_thin(product, gemm_)) {
    return 0;
  }
  const int most = team_ != nullptr ? team_->team_size() : thread_count();
  return static_cast<int>(std::min(real(most), work / kWorkPerThread));
}

void TiledProduct::run(const Product& product, const rp_call_frame&) const {
  const int threads = threads_for(product);
  const Tiles tiles(product, gemm_, threads);
  const int64_t count = tiles.count();
  if (threads <= 1 || count == 1) return tiles.multiply(0, count);

  std::atomic<bool> has_failed = false;
  std::exception_ptr failure;
  const auto multiply = [&](int64_t begin, int64_t end) {
    try {
      if (!has_failed) tiles.multiply(begin, end);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  };
  if (team_ != nullptr) {
    const Cancellation& cancellation = Cancellation::current();
    // Each thread has the same tiles every time, and so may find them in its cache.
    team_->on_team([&](int thread, int members) {
      const Cancellation::Scope scope(cancellation);
      multiply(count * thread / members, count * (thread + 1) / members);
    });
  } else {
    parallel_for(count, multiply);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

rp_call_definition matmul_definition() {
  return matmul::definition<TiledProduct>(
      nullptr, [](void*, const rp_call_frame* frame, void** state) -> rp_status {
        *state = new TiledProduct(matmul::Form::of(*frame));
        return RP_OK;
      });
}

}  // namespace reprise::cpu
