#include "backends/cpu/entry_source.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/substitute.h>

#include "backends/kernel_source.h"

namespace reprise::cpu {
namespace {

using absl::SubstituteAndAppend;

// The pieces of the two generated functions.
struct Text {
  std::string parameters;
  std::string loads;
  std::string stores;
  std::string setup;
  std::string arguments;
  // For a launch that runs row by row.
  std::string point;
  std::string before_run;
  std::string after_run;
};

std::string axis_cell(uint32_t arg, bool is_extent) {
  return absl::Substitute("frame[ports[$0].$1]", arg, is_extent ? "width" : "value");
}

// Only the first element's point takes a division.
void add_rows(const Pipeline& pipeline, Text& text) {
  const uint32_t last = pipeline.first_shape_axis() + pipeline.rank - 1;
  SubstituteAndAppend(&text.setup, R"(  const int64_t columns = $0;
  int64_t row = begin < columns ? 0 : begin / columns, column = begin - row * columns;
)",
                      axis_cell(last, true));
  text.before_run = "    if (count > columns - column) count = columns - column;\n";
  text.after_run = "    if ((column += count) == columns) column = 0, ++row;\n";
  if (pipeline.rank == 2) {
    text.parameters = ", int64_t row, int64_t column";
    text.arguments = ", row, column";
    text.point = "    const rp::Index2 at{row, column + j};\n";
    return;
  }
  SubstituteAndAppend(&text.setup, R"(  const int64_t rows = $0;
  int64_t plane = row < rows ? 0 : row / rows;
  row -= plane * rows;
)",
                      axis_cell(last - 1, true));
  text.after_run += "    if (row == rows) row = 0, ++plane;\n";
  text.parameters = ", int64_t plane, int64_t row, int64_t column";
  text.arguments = ", plane, row, column";
  text.point = "    const rp::Index3 at{plane, row, column + j};\n";
}

// Each extent and stride is a parameter, so that a run's length can be worked out from it.
void add_view(const Pipeline& pipeline, size_t k, Text& text) {
  text.loads += view_axes(pipeline, k, [&](uint32_t arg, bool is_extent) {
    std::string name = absl::StrCat(is_extent ? "extent" : "stride", arg);
    absl::StrAppend(&text.parameters, ", int64_t ", name);
    absl::StrAppend(&text.arguments, ", ", axis_cell(arg, is_extent));
    return name;
  });
}

// A buffer that broadcasts is read from a run of copies of its element, one run's worth at a time.
// So one loop, with plain vector loads, serves every combination of widths.
void add_element(const Port& port, size_t k, Text& text) {
  const std::string stored = memory_type(port);
  SubstituteAndAppend(&text.loads, port.load ? "    $0 p$1 = e$1[j];\n" : "    $0 p$1{};\n",
                      variable_type(port), k);
  SubstituteAndAppend(&text.parameters, ", $0* e$1", stored, k);
  if (port.store) SubstituteAndAppend(&text.stores, "    e$0[j] = p$0;\n", k);
  if (port.feeds_reduction) {
    SubstituteAndAppend(&text.stores, "    (($0*)tile)[offset + j] = p$1;\n", stored, k);
  }
  if (!port.load && !port.store) return absl::StrAppend(&text.arguments, ", nullptr");

  SubstituteAndAppend(&text.setup, "  $0* e$1 = ($0*)frame[ports[$1].value];\n", stored, k);
  if (!port.may_broadcast) return SubstituteAndAppend(&text.arguments, ", e$0 + first", k);
  SubstituteAndAppend(&text.setup, R"(  const bool b$1 = frame[ports[$1].width] == $2 && end > 1;
  [[clang::uninitialized]] alignas(64) $0 s$1[kRun];
  if (b$1) run = kRun, rp_splat(s$1, *e$1);
)",
                      stored, k, port.item().count());
  SubstituteAndAppend(&text.arguments, ", b$0 ? s$0 : e$0 + first", k);
}

// How many copies of an element that broadcasts go on the stack.
int64_t run_width(const Pipeline& pipeline) {
  constexpr int64_t kMostRunBytes = 2048;
  int64_t width = 128;
  for (const Port& port : pipeline.ports) {
    while (port.may_broadcast && width * port.item().bytes() > kMostRunBytes) width /= 2;
  }
  return width;
}

// A buffer that a pipeline writes overlaps no span or struct, which makes them restrict.
void add_port(const Port& port, size_t k, Text& text) {
  switch (port.mode) {
    case Port::Mode::kElement: return add_element(port, k, text);
    case Port::Mode::kValue:
      SubstituteAndAppend(&text.parameters, ", $0 p$1", variable_type(port.type), k);
      return SubstituteAndAppend(&text.arguments,
                                 ", rp::detail::from_bits<$0>(frame[ports[$1].value])",
                                 variable_type(port.type), k);
    default:
      SubstituteAndAppend(&text.parameters, ", void* __restrict p$0", k);
      SubstituteAndAppend(&text.arguments, ", (void*)frame[ports[$0].value]", k);
      if (port.mode != Port::Mode::kSpan) return;
      SubstituteAndAppend(&text.parameters, ", int64_t n$0", k);
      SubstituteAndAppend(&text.arguments, ", frame[ports[$0].width] / $1", k, port.item().count());
  }
}

}  // namespace

std::string entry_source(const Pipeline& pipeline) {
  Text text;
  if (pipeline.takes_point()) add_rows(pipeline, text);
  for (size_t k = 0; k < pipeline.ports.size(); ++k) {
    if (is_passed(pipeline.ports[k])) add_port(pipeline.ports[k], k, text);
    if (pipeline.ports[k].rank > 0) add_view(pipeline, k, text);
  }
  std::string out = element_source(pipeline);
  absl::StrAppend(&out, "constexpr int64_t kRun = ", run_width(pipeline), ";");
  SubstituteAndAppend(&out, R"(
struct rp_arg { uint32_t value, width; };
template <class T> RP_INLINE void rp_splat(T* run, T value) {
  for (int j = 0; j < kRun; ++j) run[j] = value;
}
extern "C" void rp_body(int64_t j, int64_t, int64_t first, void* tile, int64_t offset$0) {
    rp::detail::Fault fault;
$1    rp_element(first + j, fault$2);
$3}
extern "C" void $6(int64_t count, int64_t first, void* tile, int64_t offset$0) noexcept;
extern "C" uint32_t rp_entry(const int64_t* __restrict frame, const rp_arg* __restrict ports,
                             int64_t begin, int64_t end, void* tile, const void* cancellation) {
  if (begin >= end) return ~0u;
  int64_t run = end - begin;
$4  int64_t first = begin;
  do {
    int64_t count = run < end - first ? run : end - first;
$7    $6(count, first, tile, first - begin$5);
    first += count;
$8  } while (first != end);
  return ~0u;
}
)",
                      text.parameters, text.point + text.loads, element_arguments(pipeline),
                      text.stores, text.setup, text.arguments,
                      text.point.empty() ? "rp_loop" : "rp_row_loop", text.before_run,
                      text.after_run);
  return out;
}

}  // namespace reprise::cpu
