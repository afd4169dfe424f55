#include "backends/cuda/wrapper.h"

#include <algorithm>

#include <absl/strings/substitute.h>

#include "backends/kernel_source.h"

namespace reprise::cuda {
namespace {

using absl::StrAppend;
using absl::Substitute;
using absl::SubstituteAndAppend;

// Past this many bytes for each element, tiles would cost too many registers, and one element
// already keeps enough loads in flight.
constexpr int64_t kMostTiledBytes = 32;
// Past this, checks are a small part of the work, and a second copy of it is slow to compile.
constexpr size_t kMostRepeatedSourceBytes = 8 << 10;

bool takes_value(const Port& port) {
  return port.is_in_memory() || (port.mode != Port::Mode::kElement && is_passed(port));
}
bool takes_width(const Port& port) { return port.mode == Port::Mode::kSpan || port.may_broadcast; }

bool has_tile(const Pipeline& pipeline) {
  if (pipeline.takes_point()) return false;
  int64_t bytes = 0;
  for (const Port& port : pipeline.ports) {
    if (port.mode == Port::Mode::kElement && !port.item().is_number()) return false;
    // A reduction does not ask whether the buffers are flat.
    if (port.feeds_reduction && pipeline.rank > 0) return false;
    if (port.is_in_memory()) bytes += std::max<int64_t>(size_of(port.type), 4);
  }
  return bytes <= kMostTiledBytes && !pipeline.raises();
}

// To keep a bad index and its extent costs registers, and instructions at every check. A small
// pipeline that changes nothing before its stores does without: it runs a failed element again.
bool repeats_failures(const Pipeline& pipeline) {
  size_t source_bytes = 0;
  bool checks_indices = false;
  for (const Stage& stage : pipeline.stages) {
    const Kernel& kernel = *stage.kernel;
    if (kernel.signature().raises || kernel.signature().prints) return false;
    for (const Param& param : kernel.arguments()) {
      if (param.kind == ParamKind::kMutableSpan || param.kind == ParamKind::kStruct) return false;
      checks_indices |= param.is_span() && !kernel.source().unchecked;
    }
    source_bytes += kernel.source().text.size();
  }
  return checks_indices && source_bytes <= kMostRepeatedSourceBytes;
}

std::shared_ptr<const Kernel> forgetting_kernel(Type type) {
  return std::make_shared<const Kernel>(
      KernelSource("template <class rp_type> void rp_forget(rp_type& rp_value) "
                   "{ rp::detail::forget(rp_value); }",
                   Substitute("rp_forget<$0>", variable_type(type)), false, false),
      Signature{{{ParamKind::kInOut, type}}});
}

// NVRTC assumes that no signed integer overflows and that every float fits the integer it becomes.
// So a stage gives the bits that it gives alone only if nothing is known of its arguments. This
// puts a stage that forgets before each use of a literal or of an earlier stage's result.
Pipeline with_stages_apart(const Pipeline& pipeline) {
  Pipeline apart{.ports = pipeline.ports, .rank = pipeline.rank};
  std::vector<bool> is_known(apart.ports.size());
  for (size_t k = 0; k < apart.ports.size(); ++k) {
    is_known[k] = apart.ports[k].mode == Port::Mode::kLiteral;
    if (is_known[k]) apart.ports[k].mode = Port::Mode::kValue;
  }
  for (const Stage& stage : pipeline.stages) {
    for (const uint32_t k : stage.ports) {
      if (is_known[k]) apart.stages.push_back({forgetting_kernel(apart.ports[k].type), {k}});
      is_known[k] = false;
    }
    apart.stages.push_back(stage);
    for (size_t arg = 0; arg < stage.ports.size(); ++arg) {
      const ParamKind kind = stage.kernel->arguments()[arg].kind;
      // A stage forgets its own results that are no numbers.
      const bool is_number = apart.ports[stage.ports[arg]].item().is_number();
      if (kind == ParamKind::kInOut || kind == ParamKind::kOut)
        is_known[stage.ports[arg]] = is_number;
    }
  }
  return apart;
}

// The statements that run one element, `i`.
struct ElementText {
  std::string before;
  std::string after;
};

// The Body of device/elementwise.cuh.
class BodyWriter {
 public:
  BodyWriter(const Pipeline& pipeline, int first_cell) : pipeline_(pipeline), cells_(first_cell) {
    for (size_t k = 0; k < pipeline.ports.size(); ++k) add(pipeline.ports[k], k);
    add_axes();
  }

  int cells() const { return cells_; }

  // Whether the loop over a tile is unrolled is left to the compiler, which knows its size.
  std::string text(const std::string& fed_type, const std::string& arguments) const {
    const bool repeats = repeats_failures(pipeline_);
    const std::string call =
        Substitute("rp_element(i, $0$1);", repeats ? "rp_brief" : "fault", arguments);
    const auto watched = [&](const std::string& work, const char* elements) {
      return !repeats
                 ? work
                 : Substitute(
                       "Fault rp_brief{kNoSite, 0, 0, false}; $0 repeat_if_failed(rp_brief, $1);",
                       work, elements);
    };
    const std::string loop = Substitute(R"(for (int rp_j = 0; rp_j < kTile; ++rp_j) {
      const i64 i = rp_first + tile_offset(rp_j, rp_gap);
      $0$1$2
      rp_fed[rp_j] = $3;
    })",
                                        tile_.before, call, tile_.after, fed_);
    const std::string repeat = Substitute(R"(
  RP_DEVICE void repeat_if_failed(const Fault& rp_brief, i64 rp_first, int rp_gap, int rp_count) {
    if (__builtin_expect(rp_brief.site == kNoSite, true)) return;
    Fault rp_full;
#pragma unroll 1
    for (int rp_j = 0; rp_j < rp_count; ++rp_j) {
      const i64 i = rp_first + tile_offset(rp_j, rp_gap);
      $0rp_element(i, rp_full$1);
    }
    report_fault(rp_header, rp_full.site != kNoSite ? rp_full : rp_brief);
  })",
                                          lone_.before, arguments);
    const std::string tile =
        Substitute(R"(
  RP_DEVICE void tile(i64 rp_first, int rp_gap, Fed (&rp_fed)[kTile]) {
$0    $1
$2  })",
                   tile_loads_, watched(loop, "rp_first, rp_gap, kTile"), tile_stores_);
    return Substitute(R"(struct rp_body {
  using Fed = $0;
  static constexpr bool kHasTile = $1;
  Arguments<$2> rp_args;
  const Header& rp_header;
  Fault fault;
$3
  RP_DEVICE Fed element(i64 i) {
    $4$5$6
    return $7;
  }$8$9
};
)",
                      fed_type, has_tile(pipeline_), cells_, members_, lone_.before,
                      watched(call, "i, 0, 1"), lone_.after, fed_, has_tile(pipeline_) ? tile : "",
                      repeats ? repeat : "");
  }

 private:
  // Their cells come after those of all the ports.
  void add_axes() {
    const auto first_cell = [&](uint32_t arg) {
      return cells_ + 2 * (arg - pipeline_.ports.size());
    };
    const int rank = pipeline_.rank;
    std::string is_flat = "true";
    if (rank > 0) {
      SubstituteAndAppend(&members_, "  Axes<$0> rp_shape{rp_args, $1};\n", rank,
                          first_cell(pipeline_.first_shape_axis()));
    }
    for (size_t k = 0; k < pipeline_.ports.size(); ++k) {
      if (pipeline_.ports[k].rank > 0) {
        members_ += view_axes(pipeline_, k, [&](uint32_t arg, bool is_extent) {
          return Substitute("rp_args.at[$0]", first_cell(arg) + (is_extent ? 1 : 0));
        });
      } else if (rank > 0 && pipeline_.ports[k].is_in_memory()) {
        SubstituteAndAppend(&members_, "  Axes<$0> rp_axes$1{rp_args, $2};\n", rank, k,
                            first_cell(pipeline_.first_axis(k)));
        SubstituteAndAppend(&is_flat,
                            " && (rp_broadcasts$0 || rp_axes$0.has_strides_of(rp_shape, $1))", k,
                            pipeline_.ports[k].item().count());
      }
    }
    SubstituteAndAppend(&members_, "  bool rp_is_flat = $0;\n", is_flat);
    cells_ += 2 * static_cast<int>(pipeline_.axis_count());
    if (rank > 0) lone_.before.insert(0, point_text());
  }

  std::string point_text() const {
    if (!pipeline_.takes_point()) {
      return Substitute("const auto rp_point = rp_is_flat ? Point<$0>{} : rp_shape.point_of(i); ",
                        int{pipeline_.rank});
    }
    return Substitute(
        "const auto rp_point = rp_shape.point_of(i); "
        "const rp::Index$0 at{rp_point.at[0], rp_point.at[1]$1}; ",
        int{pipeline_.rank}, pipeline_.rank == 3 ? ", rp_point.at[2]" : "");
  }

  void add(const Port& port, size_t k) {
    const std::string value = takes_value(port) ? Substitute("rp_args.at[$0]", cells_++) : "";
    const std::string width = takes_width(port) ? Substitute("rp_args.at[$0]", cells_++) : "";
    switch (port.mode) {
      case Port::Mode::kLiteral:
      case Port::Mode::kValue:
        SubstituteAndAppend(
            &members_, "  $0 p$1 = rp::detail::from_bits<$0>($2);\n", variable_type(port.type), k,
            is_passed(port) ? value : absl::StrCat(static_cast<u64>(port.literal), "u"));
        break;
      case Port::Mode::kSpan:
        SubstituteAndAppend(&members_, "  int64_t n$0 = $1 / $2;\n", k, width, port.item().count());
        [[fallthrough]];
      case Port::Mode::kStruct:
        SubstituteAndAppend(&members_, "  void* p$0 = user_pointer($1);\n", k, value);
        break;
      case Port::Mode::kElement:
        if (is_passed(port))
          add_element(port, k, value,
                      width.empty() ? "false" : absl::StrCat(width, " == ", port.item().count()));
    }
  }

  void add_element(const Port& port, size_t k, const std::string& address,
                   const std::string& broadcasts) {
    const std::string stored = memory_type(port);
    const auto access = [&](ElementText& text, const std::string& element) {
      SubstituteAndAppend(&text.before, port.load ? "$0 p$1 = $2; " : "$0 p$1{}; ",
                          variable_type(port), k, element);
      if (port.store) SubstituteAndAppend(&text.after, " $0 = p$1;", element, k);
    };
    access(lone_, Substitute(pipeline_.rank == 0
                                 ? "rp_data$0[rp_broadcasts$0 ? 0 : i]"
                                 : "*($1*)((char*)rp_data$0 + $2 * (!rp_is_flat ? "
                                   "rp_axes$0.offset_of(rp_point) : rp_broadcasts$0 ? 0 : i * $3))",
                             k, stored, size_of(port.type), port.item().count()));
    access(tile_, Substitute("rp_tile$0[rp_j]", k));
    if (port.feeds_reduction) fed_ = Substitute("rp::bit_cast<Fed>(($0)p$1)", stored, k);
    if (!port.is_in_memory()) return;

    SubstituteAndAppend(&members_, "  $0* rp_data$1 = global<$0>($2);\n", stored, k, address);
    SubstituteAndAppend(&members_, "  bool rp_broadcasts$0 = $1;\n", k, broadcasts);
    SubstituteAndAppend(&tile_loads_, "    $0 rp_tile$1[kTile];\n", stored, k);
    if (port.load) {
      SubstituteAndAppend(
          &tile_loads_,
          "    load_or_broadcast_tile(rp_data$0, rp_broadcasts$0, rp_first, rp_gap, rp_tile$0);\n",
          k);
    }
    if (port.store) {
      SubstituteAndAppend(&tile_stores_,
                          "    store_tile(rp_data$0 + rp_first, rp_gap, rp_tile$0);\n", k);
    }
  }

  const Pipeline& pipeline_;
  int cells_;
  std::string members_;
  ElementText lone_;
  ElementText tile_;
  std::string tile_loads_;
  std::string tile_stores_;
  std::string fed_ = "0";
};

}  // namespace

OperatorCode::OperatorCode(Type type, const Reducer& reducer) {
  const Operator op = reducer.kind;
  const bool is_wide = size_of(type) == 8;
  const u64 sign = is_float(type) || is_signed_integer(type) ? u64{1} << (is_wide ? 63 : 31) : 0;
  element = is_wide ? "u64" : "u32";
  switch (op) {
    case Operator::kAdd:
    case Operator::kMul:
      name = op == Operator::kAdd ? "Sum" : "Product";
      if (checks_overflow(type, op)) name = op == Operator::kAdd ? "SignedSum" : "SignedProduct";
      if (is_float(type)) element = variable_type(type);
      break;
    case Operator::kMin:
    case Operator::kMax:
      name = !is_float(type) ? "Least" : reducer.ignores_nan ? "LeastNumber" : "LeastFloat";
      flip = op == Operator::kMin ? sign : ~sign;
      break;
    case Operator::kAnd:
    case Operator::kOr:
      name = type == Type::kBool ? "Any" : "Union";
      if (type == Type::kBool) element = "u8";
      flip = op == Operator::kOr ? 0 : ~u64{0};
  }
}

bool can_fault(const Pipeline& pipeline) {
  return std::ranges::any_of(pipeline.stages,
                             [](const Stage& stage) { return stage.kernel->can_fault(); });
}

std::vector<Cell> port_cells(const Pipeline& pipeline, const Step& step) {
  std::vector<Cell> cells;
  for (size_t k = 0; k < pipeline.ports.size(); ++k) {
    if (takes_value(pipeline.ports[k])) cells.push_back(step.ports[k].value);
    if (takes_width(pipeline.ports[k])) cells.push_back(step.ports[k].width);
  }
  for (const Arg& axis : std::span(step.ports).subspan(pipeline.ports.size())) {
    cells.insert(cells.end(), {axis.value, axis.width});
  }
  return cells;
}

std::string wrapper_source(const Pipeline& pipeline, const Step& step) {
  const auto* reduce = std::get_if<Reduce>(&step.op);
  const BodyWriter body(pipeline, reduce != nullptr ? ReduceCell::kIn : 1);
  const Pipeline apart = with_stages_apart(pipeline);

  std::string fed_type = "int";
  std::string run = "for_each_element(rp_run, rp_run.rp_args.at[0]);";
  if (reduce != nullptr) {
    const OperatorCode code(step.type, reduce->reducer);
    const std::string op = Substitute("$0<$1>", code.name, code.element);
    fed_type = op + "::Element";
    run = Substitute("reduce_pieces(rp_header, $0($1ull), rp_run, rp_run.rp_args);", op, code.flip);
  }
  std::string raise;
  if (pipeline.raises()) {
    raise =
        "extern \"C\" __device__ void rp_raise(uint32_t site, int64_t index, int64_t extent) "
        "{ reprise::cuda::raise(site, index, extent); }";
    run = Substitute("begin_raising(); $0 end_raising(rp_run.fault);", run);
  }
  if (can_fault(pipeline)) {
    run = Substitute(
        "dummies_address = rp_header.dummies; $0 report_fault(rp_header, rp_run.fault);", run);
  }

  return Substitute(R"(#include "elementwise.cuh"
$0
$1
#include "faults.cuh"
$2
extern "C" RP_DEVICE void* rp_dummy() { return reprise::cuda::own_dummy(); }
extern "C" RP_DEVICE uint32_t* rp_division_flag() {
  return reprise::cuda::division_flags + threadIdx.x;
}
namespace reprise::cuda {
$3
extern "C" __global__ void $4(Header rp_header, Cells<$5> rp_cells) {
  rp_body rp_run{{rp_header, rp_cells}, rp_header};
  if (block_is_halted(rp_header)) return;
  $6
}
}
)",
                    reduce != nullptr ? "#include \"reduce.cuh\"" : "", element_source(apart),
                    raise, body.text(fed_type, element_arguments(apart)), kWrapperName,
                    body.cells(), run);
}

}  // namespace reprise::cuda
