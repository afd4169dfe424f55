#include "backends/cpu/ops.h"

#include <cstring>

#include "backends/cpu/primitives/split.h"
#include "backends/cpu/strided.h"

namespace reprise::cpu {
namespace {

// One run of one step.
class OpRunner {
 public:
  OpRunner(const Step& step, int64_t* frame) : step_(step), frame_(frame) {}

  void operator()(const Launch&) const {}
  void operator()(const ForeignLaunch&) const {}
  void operator()(const Call&) const {}
  void operator()(const ControlOp auto&) const {}

  void operator()(const Copy& op) const {
    const int64_t bytes = size_of(step_.type);
    if (!op.strided_side) return copy(data(Copy::kOut), data(Copy::kIn), width(Copy::kOut) * bytes);
    if (width(Copy::kOut) == 0) return;
    Walk walk;
    walk.add(1, bytes);
    for (size_t arg = Copy::kAxes; arg < step_.args.size(); arg += 2) {
      if (value(arg) > 1) walk.add(value(arg), value(arg + 1) * bytes);
    }
    const bool scatters = op.strided_side == Copy::kOut;
    copy_strided(walk, data<std::byte>(*op.strided_side),
                 data<std::byte>(scatters ? Copy::kIn : Copy::kOut), width(Copy::kOut), bytes,
                 scatters);
  }

  void operator()(const Upload& op) const {
    copy(data(Upload::kOut), op.bytes->data(), std::ssize(*op.bytes));
  }

  void operator()(const Fill&) const {
    const int64_t bytes = size_of(step_.type);
    if (is_record(step_.type)) return fill(data(Fill::kOut), width(Fill::kOut) * bytes, 1, 0);
    fill(data(Fill::kOut), width(Fill::kOut), bytes, value(Fill::kValue));
  }

  void operator()(const Reduce& op) {
    const Reducer& reducer = op.reducer;
    const void* const in = data(Reduce::kIn);
    void* const out = data(reducer.totals());
    if (reducer.takes_columns) {
      return require_fit(reduce_columns(columns(reducer), in, out, workspace()));
    }
    const Reduction reduction = reduction_of(step_, reducer, frame_);
    const auto widen_tile = [&](int64_t begin, int64_t end, void* tile) {
      convert(reducer.input_type, reduction.type, advance(in, begin * size_of(reducer.input_type)),
              end - begin, tile);
    };
    if (reducer.input_type == reduction.type) {
      require_fit(reduce(reduction, in, out, workspace()));
    } else {
      const bool is_shared = worth_splitting(reduction.width * size_of(reduction.type));
      require_fit(reduce_produced(reduction, widen_tile, is_shared, out, workspace()));
    }
    if (reducer.fills_empty_blocks) fill_empty_blocks(step_, frame_, out);
    if (reducer.is_staged) narrow_totals(reducer);
  }

  void operator()(const PrefixReduce& op) {
    const Reducer& reducer = op.reducer;
    const void* in = data(PrefixReduce::kIn);
    void* const out = data(reducer.totals());
    if (reducer.takes_columns) {
      return require_fit(
          prefix_reduce_columns(columns(reducer), op.exclusive, op.reverse, in, out));
    }
    const Reduction reduction = reduction_of(step_, reducer, frame_);
    if (reducer.input_type != reduction.type) {
      convert(reducer.input_type, reduction.type, std::exchange(in, out), reduction.width, out);
    }
    require_fit(prefix_reduce(reduction, op.exclusive, op.reverse, in, out, workspace()));
    if (reducer.is_staged) narrow_totals(reducer);
  }

  void operator()(const Compress& op) const {
    frame_[step_.count] = compress(data<uint8_t>(Compress::kMask), width(Compress::kMask),
                                   data<uint32_t>(Compress::kIndices), workspace(), op.keeps_rest);
  }

  void operator()(const Mkperm& op) {
    const Keys keys{op.key_type, data(Mkperm::kKeys), width(Mkperm::kKeys)};
    const int64_t buckets = value(Mkperm::kBuckets);
    const int64_t bad = mkperm(keys, buckets, data<uint32_t>(Mkperm::kPermutation),
                               data<uint32_t>(Mkperm::kOffsets), workspace());
    if (bad < 0) return;
    const int64_t key = load_number(keys.type, advance(keys.data, bad * size_of(keys.type)));
    fault = Fault{step_.op_failure, key, buckets};
  }

  void operator()(const Sort& op) const {
    sort({op.key_type, data(Sort::kKeys), width(Sort::kKeys)}, op.descending, data(Sort::kOut),
         workspace());
  }

  void operator()(const Argsort& op) const {
    argsort({op.key_type, data(Argsort::kKeys), width(Argsort::kKeys)}, op.descending,
            data<uint32_t>(Argsort::kOut), workspace());
  }

  void operator()(const Aggregate& op) const {
    auto* out = data<std::byte>(op.fields.size());
    std::fill_n(out, op.bytes, std::byte{0});
    for (size_t i = 0; i < op.fields.size(); ++i) {
      const Field& field = op.fields[i];
      const int64_t words[] = {
          field.kind == FieldKind::kElement ? load_number(field.type, data(i)) : value(i),
          field.holds_width() ? width(i) : 0};
      std::memcpy(out + field.offset, words, field.bytes());
    }
  }

  void operator()(const ReadCount&) const {
    frame_[step_.count] = load_number(step_.type, data(ReadCount::kElement));
  }

  std::optional<Fault> fault;

 private:
  void require_fit(bool fits) {
    if (!fits) fault = Fault{step_.op_failure};
  }

  Columns columns(const Reducer& reducer) const {
    return {reducer.input_type,
            step_.type,
            reducer.kind,
            value(Reducer::kOuter),
            value(Reducer::kExtent),
            value(Reducer::kInner),
            reducer.ignores_nan};
  }

  void narrow_totals(const Reducer& reducer) {
    if (fault) return;
    const bool fits = convert(reducer.accumulator, step_.type, data(reducer.totals()),
                              width(Reduce::kOut), data(Reduce::kOut));
    require_fit(fits || !checks_overflow(step_.type, reducer.kind));
  }

  int64_t value(size_t arg) const { return frame_[step_.args[arg].value]; }
  int64_t width(size_t arg) const { return frame_[step_.args[arg].width]; }
  template <class T = void>
  T* data(size_t arg) const {
    return reinterpret_cast<T*>(value(arg));
  }
  void* workspace() const { return reinterpret_cast<void*>(frame_[step_.workspace]); }

  const Step& step_;
  int64_t* frame_;
};

}  // namespace

Reduction reduction_of(const Step& step, const Reducer& reducer, const int64_t* frame) {
  return {reducer.accumulator, reducer.kind, frame[step.args[Reduce::kIn].width],
          frame[step.args[Reduce::kBlock].value], reducer.ignores_nan};
}

void fill_empty_blocks(const Step& step, const int64_t* frame, void* totals) {
  fill(totals, frame[step.args[Reducer::kEmptyBlocks].value],
       size_of(std::get<Reduce>(step.op).reducer.accumulator),
       frame[step.args[Reducer::kIdentity].value]);
}

int64_t workspace_bytes(const Step& step, const int64_t* frame) {
  const int64_t width = std::max<int64_t>(frame[step.width], 0);
  if (const auto* op = std::get_if<Reduce>(&step.op)) {
    return op->reducer.takes_columns ? reduce_columns_workspace(width) : reduce_workspace(width);
  }
  if (std::holds_alternative<PrefixReduce>(step.op)) return prefix_reduce_workspace(width);
  if (std::holds_alternative<Compress>(step.op)) return compress_workspace(width);
  if (const auto* op = std::get_if<Sort>(&step.op)) return sort_workspace(op->key_type, width);
  if (const auto* op = std::get_if<Argsort>(&step.op))
    return argsort_workspace(op->key_type, width);
  const int64_t buckets = frame[step.args[Mkperm::kBuckets].value];
  return mkperm_workspace(width, std::clamp<int64_t>(buckets, 0, limits::kBuckets));
}

std::optional<Fault> run_op(const Step& step, int64_t* frame) {
  OpRunner runner(step, frame);
  std::visit(runner, step.op);
  return runner.fault;
}

}  // namespace reprise::cpu
