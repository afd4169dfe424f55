// Names and workspace sizes: all that planning and dry runs need, with or without the toolkit.
#include "backends/cuda/cuda_backend.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "backends/cuda/call_cells.h"
#include "backends/cuda/device/abi.h"
#include "backends/cuda/device/columns.h"
#include "backends/cuda/device/single_pass/tiling.h"
#include "backends/cuda/device/three_pass/workspace.h"
#include "backends/cuda/mechanisms.h"
#include "backends/cuda/sort_task.h"
#include "graph/ops/matmul.h"

namespace reprise::cuda {
namespace {

// The number in "cuda:0" or "sm_90". Each number has one spelling.
std::optional<int> number_after(const std::string& prefix, const std::string& name) {
  if (!name.starts_with(prefix)) return {};
  int number = -1;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (number < 0 || name != absl::StrCat(prefix, number)) return {};
  return number;
}

int64_t lane_bytes(const Reducer& reducer) {
  return std::max<int64_t>(size_of(reducer.accumulator), sizeof(u32));
}

i64 reduction_workspace(const Reducer& reducer, int64_t width) {
  if (reducer.takes_columns) return column_part_bound(width) * lane_bytes(reducer);
  const bool is_exact = checks_overflow(reducer.accumulator, reducer.kind);
  return split_piece_bound(width) * (is_exact ? 2 : 1) * lane_bytes(reducer);
}

i64 scan_workspace(const Reducer& reducer, int64_t width) {
  if (reducer.takes_columns) return column_part_bound(width) * lane_bytes(reducer);
  return mechanisms().single_pass
             ? single_pass::scan_tiling(size_of(reducer.accumulator)).workspace_bytes(width)
             : three_pass::scan_workspace_bytes(width, lane_bytes(reducer));
}

// With room to align it. Algorithms that split the depth keep their partial sums there.
constexpr i64 kCublasWorkspaceBytes = (4 << 20) + 256;

class CudaBackend final : public Backend {
 public:
  bool owns_device(const std::string& name) const override {
    return number_after("cuda:", name).has_value();
  }
  bool owns_target(const std::string& target) const override {
    return number_after("sm_", target).has_value();
  }

  Device& device(const std::string& name) override {
    // Reports a mistake in the variable at once.
    mechanisms();
    try {
      return open_device(*number_after("cuda:", name));
    } catch (const Error& error) {
      fail(RP_ERROR_UNAVAILABLE, name, " is unavailable: ", error.what());
    }
  }

  Compiler& compiler(const std::string& target) override {
    return open_compiler(*number_after("sm_", target));
  }

  bool needs_workspace(const Step& step) const override {
    const auto* copy = std::get_if<Copy>(&step.op);
    const auto* call = std::get_if<Call>(&step.op);
    return step.traits.needs_workspace || (copy != nullptr && copy->may_overlap) ||
           (call != nullptr && matmul::is_called(*call->site));
  }

  int64_t workspace_bytes(const Step& step, const int64_t* frame) const override {
    const int64_t width = std::max<int64_t>(frame[step.width], 0);
    return std::visit(
        Overloaded{[&](const Reduce& op) { return reduction_workspace(op.reducer, width); },
                   [&](const PrefixReduce& op) { return scan_workspace(op.reducer, width); },
                   [&](const Compress&) {
                     return mechanisms().single_pass
                                ? single_pass::kCompressTiling.workspace_bytes(width)
                                : three_pass::compress_workspace_bytes(width);
                   },
                   [&](const Mkperm& op) {
                     const int64_t buckets = frame[step.args[Mkperm::kBuckets].value];
                     return sort::Layout(sort_task(op), width, buckets).bytes;
                   },
                   [&](const Sort& op) { return sort::Layout(sort_task(op), width, 0).bytes; },
                   [&](const Argsort& op) { return sort::Layout(sort_task(op), width, 0).bytes; },
                   [&](const Call&) { return kCublasWorkspaceBytes; },
                   [&](const auto&) { return i64{width} * size_of(step.type); }},
        step.op);
  }

  bool fuses_reduction(bool) const override { return true; }
  // Branches that share a scratch block cannot overlap.
  size_t blocks_for_overlap() const override { return 2; }

  bool captures_calls() const override { return true; }
  std::vector<const char*> host_waits(const Program& program) const override {
    return find_late_calls(program);
  }

  void release_finished() override { release_finished_work(); }
};

}  // namespace

Backend& backend() {
  static Backend& instance = *new CudaBackend;
  return instance;
}

}  // namespace reprise::cuda
