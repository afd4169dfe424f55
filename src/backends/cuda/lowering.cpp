#include "backends/cuda/lowering.h"

#include <algorithm>

#include "backends/cuda/device/columns.h"
#include "backends/cuda/device/single_pass/tiling.h"
#include "backends/cuda/device/strided_abi.h"
#include "backends/cuda/instructions.h"
#include "backends/cuda/mechanisms.h"
#include "backends/cuda/sort_task.h"
#include "backends/cuda/wrapper.h"

namespace reprise::cuda {
namespace {

constexpr int64_t kBytesPerThread = 16;

template <class T>
std::string bytes_of(const T& constants) {
  return {reinterpret_cast<const char*>(&constants), sizeof(T)};
}

KernelLaunch in_one_block(Function function, std::vector<i64> cells, std::string constants) {
  function.blocks = 1;
  return {function, std::move(cells), std::move(constants)};
}

// Calls `visit(first, batch)` on up to kBatch items at a time, and at least once.
template <class T, class Visit>
void for_each_batch(const std::vector<T>& items, Visit visit) {
  for (size_t first = 0; first == 0 || first < items.size(); first += kBatch) {
    visit(first, std::span(items).subspan(first, std::min<size_t>(kBatch, items.size() - first)));
  }
}

ColumnOperator column_operator(Type accumulator, const Reducer& reducer) {
  using enum ColumnOperator;
  const bool is_real = is_float(accumulator);
  if (reducer.kind == Operator::kAdd) return is_real ? kFloatSum : kSum;
  if (reducer.kind == Operator::kMul) return is_real ? kFloatProduct : kProduct;
  if (!reducer.compares()) return kUnion;
  return !is_real ? kLeast : reducer.ignores_nan ? kLeastNumber : kLeastFloat;
}

ColumnOptions column_options(Type result, const Reducer& reducer) {
  // These kernels have no accumulator of one byte.
  const Type accumulator = result == Type::kBool ? Type::kU32 : reducer.accumulator;
  return {OperatorCode(accumulator, reducer).flip,
          column_operator(accumulator, reducer),
          {static_cast<u8>(reducer.input_type), static_cast<u8>(accumulator)},
          {static_cast<u8>(accumulator), static_cast<u8>(result),
           checks_overflow(result, reducer.kind)}};
}

// The order of each kernel's cells is the one in device/.
class StepLowering {
 public:
  StepLowering(Gpu& gpu, const Program& program, const Step& step, const CudaCode* code,
               CUdeviceptr data)
      : gpu_(gpu), program_(program), step_(step), code_(code), data_(data) {}

  std::vector<KernelLaunch> run() && {
    std::visit(*this, step_.op);
    instructions_.add_step(&step_ - program_.steps.data());
    std::ranges::move(instructions_.launches(gpu_), std::back_inserter(launches_));
    return std::move(launches_);
  }

  void operator()(const Launch&) { add_pipeline({step_.width}); }

  void operator()(const ControlOp auto&) {}

  // It is a CallStep.
  void operator()(const Call&) {}

  // It cannot read the frame, so it is a ForeignCall. These come before that.
  void operator()(const ForeignLaunch& op) {
    const auto is_one = [&](uint32_t size) {
      const Cell cell = value(op.first_size() + size);
      return cell < program_.constant_cells && program_.initial_frame[cell] == 1;
    };
    const bool spans_width =
        is_one(Geometry::kGridIsFree) && is_one(Geometry::kGrid + 1) && is_one(Geometry::kGrid + 2);
    op.for_each_output([&](size_t param, size_t arg) {
      if (spans_width && code_->found.at(param).is_covered != 0) return;
      const int64_t bytes = size_of(op.kernel->arguments()[arg].type);
      KernelLaunch& zero =
          add("memory", "fill", {width(arg), value(arg), kZeroCell}, bytes_of(bytes));
      zero.width = width(arg);
      zero.per_block = kBlockThreads * kBytesPerThread / bytes;
    });
  }

  void operator()(const Copy& op) {
    if (op.strided_side) return add_strided_copy(*op.strided_side);
    std::vector<i64> cells = {width(Copy::kIn), value(Copy::kOut), value(Copy::kIn)};
    const std::string size = bytes_of(size_of(step_.type));
    if (!op.may_overlap) {
      add_bytewise("copy", cells, size);
      return;
    }
    cells.push_back(step_.workspace);
    add_bytewise("move_out", cells, size);
    add_bytewise("move_in", cells, size);
  }

  void operator()(const Upload& op) {
    const Cells<2> constants{{static_cast<i64>(data_), std::ssize(*op.bytes)}};
    add_bytewise("upload", {value(Upload::kOut)}, bytes_of(constants));
  }

  void operator()(const Fill&) {
    add_bytewise("fill", {width(Fill::kOut), value(Fill::kOut), value(Fill::kValue)},
                 bytes_of(size_of(step_.type)));
  }

  void operator()(const Reduce& op) {
    const Reducer& reducer = op.reducer;
    if (reducer.takes_columns) return add_column_reduction(reducer);
    const OperatorCode code(reducer.accumulator, reducer);
    const std::string options =
        bytes_of(ReduceOptions{.flip = code.flip, .types = widening(reducer)});
    const std::vector<i64> cells = reduce_cells(reducer);
    const std::vector<i64> without_input(cells.begin(), cells.begin() + ReduceCell::kIn);
    if (code_ != nullptr) {
      add_pipeline(without_input);
    } else {
      add(code.module(), widens(reducer) ? "reduce_widened" : "reduce", cells, options);
    }
    for_pieces(launches_.back());
    for_split_blocks(add(code.module(), "reduce_totals", without_input, options));
    if (reducer.fills_empty_blocks) add_fill_of_empty_blocks(reducer);
    if (reducer.is_staged) add_narrowing(reducer);
  }

  void operator()(const PrefixReduce& op) {
    const Reducer& reducer = op.reducer;
    if (reducer.takes_columns) return add_column_scan(op);
    const OperatorCode code(reducer.accumulator, reducer);
    const std::string options = bytes_of(ReduceOptions{code.flip, op.exclusive, op.reverse});
    const int64_t bytes = size_of(reducer.accumulator);
    std::vector<i64> cells = reduce_cells(reducer);
    if (widens(reducer)) {
      add("memory", bytes == 4 ? "widen_to_4" : "widen_to_8",
          {width(Reduce::kIn), value(reducer.totals()), value(Reduce::kIn)},
          bytes_of(widening(reducer)));
      cells[ReduceCell::kIn] = cells[ReduceCell::kOut];
    }
    if (mechanisms().single_pass) {
      add_single_pass_scan("single_pass_" + code.module(), bytes, cells, options);
    } else {
      add_three_pass_scan("three_pass_" + code.module(), cells, options);
    }
    if (reducer.is_staged) add_narrowing(reducer);
  }

  void operator()(const Compress&) {
    const std::vector<i64> cells = {width(Compress::kMask), value(Compress::kMask),
                                    value(Compress::kIndices), step_.workspace};
    if (mechanisms().single_pass) {
      add_single_pass_compress(cells);
    } else {
      add_three_pass_compress(cells);
    }
  }

  void operator()(const Mkperm& op) {
    const Cell buckets = value(Mkperm::kBuckets);
    const std::vector<i64> cells = {width(Mkperm::kKeys),
                                    value(Mkperm::kKeys),
                                    value(Mkperm::kPermutation),
                                    step_.workspace,
                                    buckets,
                                    value(Mkperm::kOffsets)};
    const sort::Task task = sort_task(op);
    add_sort(task, cells);
    KernelLaunch& offsets = add("sort_support", "find_offsets", cells, bytes_of(task));
    offsets.width = buckets;
    only_above(offsets, buckets, sort::kDigits);
  }

  void operator()(const std::derived_from<Sorting> auto& op) {
    add_sort(sort_task(op), {width(Sorting::kKeys), value(Sorting::kKeys), value(Sorting::kOut),
                             step_.workspace, kZeroCell, kZeroCell});
  }

  void operator()(const Aggregate& op) {
    std::vector<std::pair<Cell, FieldBatch::Store>> stores;
    for (size_t i = 0; i < op.fields.size(); ++i) {
      const Field& field = op.fields[i];
      const bool is_element = field.kind == FieldKind::kElement;
      const auto bytes = static_cast<u8>(std::min<int64_t>(field.bytes(), sizeof(int64_t)));
      stores.push_back(
          {value(i), {field.offset, bytes, is_element, is_element && field.type == Type::kBool}});
      if (field.holds_width()) stores.push_back({width(i), {field.offset + bytes, bytes}});
    }
    for_each_batch(stores, [&](size_t first, auto batch) {
      std::vector<i64> cells(kBatch + 1, value(op.fields.size()));
      FieldBatch fields{first == 0 ? static_cast<u32>(op.bytes) : 0};
      for (const auto& [cell, store] : batch) {
        fields.stores[fields.count++] = store;
        cells[fields.count] = cell;
      }
      launches_.push_back(
          in_one_block(gpu_.primitive("memory", "aggregate"), cells, bytes_of(fields)));
    });
  }

  void operator()(const ReadCount&) {
    const Cell element = value(ReadCount::kElement);
    instructions_.add({{SizeOp::kLoad, step_.type}, step_.count, element, element, kNone});
  }

 private:
  Cell value(size_t arg) const { return step_.args[arg].value; }
  Cell width(size_t arg) const { return step_.args[arg].width; }

  KernelLaunch& add(const std::string& module, const char* name, std::vector<i64> cells,
                    std::string constants = {}) {
    return launches_.emplace_back(KernelLaunch{gpu_.primitive(module, name), std::move(cells),
                                               std::move(constants), step_.width, kBlockThreads});
  }

  void add_bytewise(const char* name, std::vector<i64> cells, std::string constants) {
    add("memory", name, std::move(cells), std::move(constants)).per_block =
        kBlockThreads * kBytesPerThread / size_of(step_.type);
  }

  void add_strided_copy(int side) {
    static_assert(StridedCell::kMostAxes == kMaxRank);
    const bool scatters = side == Copy::kOut;
    std::vector<i64> cells = {width(side), value(scatters ? Copy::kIn : Copy::kOut), value(side)};
    StridedOptions options{0, static_cast<int>(size_of(step_.type)), scatters ? 1 : 0};
    for (size_t end = step_.args.size(); end > Copy::kAxes; end -= 2, ++options.rank) {
      cells.insert(cells.end(), {value(end - 2), value(end - 1)});
    }
    cells.resize(StridedCell::kCount, kZeroCell);
    add("strided", "copy_strided", std::move(cells), bytes_of(options));
  }

  void add_pipeline(std::vector<i64> cells) {
    for (const Cell cell : port_cells(program_.pipelines[step_.pipeline], step_)) {
      cells.push_back(cell);
    }
    launches_.push_back({code_->entry, std::move(cells), {}, step_.width, code_->entry.threads});
  }

  void add_fill_of_empty_blocks(const Reducer& reducer) {
    const Cell count = value(Reducer::kEmptyBlocks);
    KernelLaunch& fill =
        add("memory", "fill", {count, value(reducer.totals()), value(Reducer::kIdentity)},
            bytes_of(size_of(reducer.accumulator)));
    fill.width = count;
    only_above(fill, count, 0);
  }

  void add_narrowing(const Reducer& reducer) {
    const NarrowOptions options{static_cast<u8>(reducer.accumulator), static_cast<u8>(step_.type),
                                checks_overflow(step_.type, reducer.kind)};
    add("memory", "narrow", {width(Reduce::kOut), value(Reduce::kOut), value(reducer.totals())},
        bytes_of(options))
        .width = width(Reduce::kOut);
  }

  KernelLaunch& add_for_columns(const char* name, const ColumnOptions& options) {
    const bool is_wide = size_of(static_cast<Type>(options.input.to)) == 8;
    return add(is_wide ? "columns_u64" : "columns_u32", name,
               {value(Reducer::kOuter), value(Reducer::kExtent), value(Reducer::kInner),
                value(Reduce::kOut), value(Reduce::kIn), step_.workspace},
               bytes_of(options));
  }

  void only_for_column_parts(KernelLaunch& launch) const {
    only_above(launch, value(Reducer::kExtent), kShortestColumnPart);
  }

  void add_column_reduction(const Reducer& reducer) {
    ColumnOptions options = column_options(step_.type, reducer);
    const bool converts = options.input.from != options.input.to;
    const char* const name = converts ? "reduce_converted_columns" : "reduce_columns";
    add_for_columns(name, options);
    options.is_second = true;
    KernelLaunch& second = add_for_columns(name, options);
    second.width = width(Reduce::kOut);
    second.per_block = 1;
    only_for_column_parts(second);
  }

  void add_column_scan(const PrefixReduce& op) {
    ColumnOptions options = column_options(step_.type, op.reducer);
    options.exclusive = op.exclusive;
    options.reverse = op.reverse;
    only_for_column_parts(add_for_columns("scan_columns", options));
    KernelLaunch& parts = add_for_columns("scan_column_parts", options);
    parts.per_block = kBlockThreads * kShortestColumnPart;
    only_for_column_parts(parts);
    options.is_second = true;
    add_for_columns("scan_columns", options);
  }

  void add_single_pass_scan(const std::string& module, int64_t element_bytes,
                            const std::vector<i64>& cells, const std::string& options) {
    const single_pass::Tiling tiling = single_pass::scan_tiling(element_bytes);
    add_reset(tiling, width(Reduce::kIn));
    const char* name = is_whole() ? "scan_whole" : "scan_in_blocks";
    add(module, name, cells, options).per_block = tiling.length;
  }

  void add_single_pass_compress(const std::vector<i64>& cells) {
    const single_pass::Tiling tiling = single_pass::kCompressTiling;
    add_reset(tiling, width(Compress::kMask));
    add("single_pass_compress", "compress", cells, bytes_of(step_.count)).per_block = tiling.length;
  }

  void add_reset(const single_pass::Tiling& tiling, Cell input_width) {
    // They clear the workspace of 256M elements with about ten stores from each thread.
    constexpr unsigned kMostBlocks = 16;
    KernelLaunch& reset =
        add("single_pass_reset", "reset", {input_width, step_.workspace}, bytes_of(tiling));
    reset.function.blocks = std::min(reset.function.blocks, kMostBlocks);
    reset.per_block = int64_t{kBlockThreads} / tiling.words_in_total * tiling.length;
    only_above(reset, input_width, tiling.lone_tile_width());
  }

  void add_sort(const sort::Task& task, const std::vector<i64>& cells) {
    const auto keys_width = static_cast<Cell>(cells[sort::SortCell::kWidth]);
    KernelLaunch reset =
        in_one_block(gpu_.primitive("sort_support", "reset"), cells, bytes_of(task));
    only_above(reset, keys_width, sort::longest_tile(task.key_bytes));
    launches_.push_back(std::move(reset));
    const std::string module = absl::StrCat(task.result == sort::Result::kKeys ? "sort" : "argsort",
                                            task.key_bytes == 8 ? "_u64" : "_u32");
    KernelLaunch& launch = add(module, "radix_sort", cells, bytes_of(task));
    launch.width = keys_width;
    launch.per_block = sort::kShortestTile;
  }

  void add_three_pass_scan(const std::string& module, const std::vector<i64>& cells,
                           const std::string& options) {
    only_above(for_pieces(add(module, "scan_pieces", cells, options)), step_.width, kWarpTile);
    for_split_blocks(add(module, "scan_bases", cells, options));
    for_pieces(add(module, "scan", cells, options));
  }

  void add_three_pass_compress(const std::vector<i64>& cells) {
    constexpr const char* kModule = "three_pass_compress";
    constexpr int64_t kPerBlock = int64_t{kBlockWarps} * kMaskTile;
    add(kModule, "compress_pieces", cells).per_block = kPerBlock;
    add(kModule, "compress_bases", cells, bytes_of(step_.count)).function.blocks = 1;
    add(kModule, "compress", cells).per_block = kPerBlock;
  }

  std::vector<i64> reduce_cells(const Reducer& reducer) const {
    return {width(Reduce::kIn), value(Reduce::kBlock), value(reducer.totals()), step_.workspace,
            value(Reduce::kIn)};
  }

  static bool widens(const Reducer& reducer) { return reducer.input_type != reducer.accumulator; }
  static WidenOptions widening(const Reducer& reducer) {
    return {static_cast<u8>(reducer.input_type), static_cast<u8>(reducer.accumulator)};
  }

  static void only_above(KernelLaunch& launch, Cell gate, int64_t above) {
    launch.gate = gate;
    launch.above = above;
  }

  // Of a reduction or a scan, if it is the same in every run.
  std::optional<int64_t> constant_block_size() const {
    const Cell block = value(Reduce::kBlock);
    if (block >= program_.constant_cells) return {};
    return program_.initial_frame[block];
  }
  bool is_whole() const { return constant_block_size() == 0; }

  // For a kernel that gives each piece a group of lanes. In blocks, a lane may get as little as
  // half a tile, or one whole block if that is less.
  KernelLaunch& for_pieces(KernelLaunch& launch) const {
    const int64_t block = constant_block_size().value_or(1);
    const int64_t per_thread = is_whole() ? kTile : std::clamp<int64_t>(block, 1, kTile / 2);
    launch.per_block = launch.function.threads * per_thread;
    return launch;
  }

  // For the kernel that joins a block's pieces.
  void for_split_blocks(KernelLaunch& launch) const {
    if (is_whole()) launch.function.blocks = 1;
    launch.per_block = std::max<int64_t>(constant_block_size().value_or(0), kWarpTile + 1);
    only_above(launch, is_whole() ? step_.width : value(Reduce::kBlock), kWarpTile);
  }

  Gpu& gpu_;
  const Program& program_;
  const Step& step_;
  const CudaCode* code_;
  CUdeviceptr data_;
  std::vector<KernelLaunch> launches_;
  InstructionList instructions_{program_};
};

}  // namespace

std::vector<KernelLaunch> lower_step(Gpu& gpu, const Program& program, const Step& step,
                                     const CudaCode* code, CUdeviceptr data) {
  return StepLowering(gpu, program, step, code, data).run();
}

}  // namespace reprise::cuda
