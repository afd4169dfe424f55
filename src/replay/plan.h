// A recording optimised for one back end: a program, and how to fill in its frame. Immutable.
// Making one needs no device and compiles nothing.
#pragma once

#include <memory>
#include <vector>

#include "backends/backend.h"
#include "graph/recording.h"
#include "replay/reduced_values.h"

namespace reprise {

struct Plan {
  struct Input {
    Kind kind;
    Type type;
    // Whether any op or output uses the buffer.
    bool used = false;
    bool written = false;
    bool read_as_struct = false;
    // In bytes, less 1.
    uint8_t alignment_mask = 0;
    // The only op that uses it, if that lets it overlap its other operands. Otherwise kNone.
    uint32_t sharing_op = kNone;
    Effect effect = Effect::kNone;
    uint32_t same_as;
    Arg cells;
    uint8_t rank = 1;
    // The strides that a replay follows. It takes no others.
    Strides accepted = Strides::kContiguous;
    // Empty if it is flat. A stride's cell is kNone unless the input decides it.
    std::vector<Arg> axes;
  };

  struct Extent {
    Cell width;
    Type type;
  };

  // Part of the scratch, as large as the largest of its tenants.
  struct Block {
    Cell address;
    std::vector<Extent> extents;
    // The steps whose workspace it is.
    std::vector<uint32_t> workspaces;
  };

  // A slot that outputs refer to.
  struct Allocation {
    Cell address;
    Extent extent;
    // An output that is the whole slot, so that a buffer supplied for it can be the slot, or kNone.
    uint32_t whole_output = kNone;
    // In bytes.
    int64_t alignment = 1;
    std::shared_ptr<const Packing> packing;
    std::optional<IfReduced> is_reduced;
    uint32_t output_count = 0;
    // It takes the axes of `whole_output`, which the dry run knows.
    bool is_shaped = false;
  };

  struct Constant {
    Cell address;
    Type type;
    Bytes bytes;
  };

  struct Output {
    bool from_input;
    // Of the input or the allocation.
    uint32_t source;
    bool whole;
    Cell offset;
    Extent extent;
    bool width_is_bound;
    // If the range depends on data: where Program::exports has its offset, and then its width.
    uint32_t first_export = kNone;
    // The dry run knows the range, though perhaps not that it lies within its buffer.
    bool is_range_known = false;
    // It has only a bound on some extent.
    bool shape_is_bound = false;
    bool is_flat = true;
    bool is_strided = false;
    // It is all of its source, in that shape. An allocation has that of its `whole_output`.
    bool is_source = false;
    // Empty if it is flat. Their exports follow those of the range.
    std::vector<Arg> axes;
  };

  const Backend* backend;
  std::shared_ptr<const Program> program;

  std::vector<Input> inputs;
  // The sizes and guards that the inputs decide, in recorded order. One with no failure gives 0
  // where it would fail.
  std::vector<Instruction> checks;
  // Those inside regions. The first of a scope that fails is left in the three cells from `result`
  // on, for the run to raise if it gets there.
  std::vector<Instruction> deferred;
  // The sizes that depend on counts, to be bounded.
  std::vector<Instruction> bounds;
  // The addresses of views, once those of the slots are known.
  std::vector<Instruction> addresses;

  std::vector<Block> blocks;
  std::vector<Allocation> allocations;
  std::vector<Constant> constants;
  std::vector<Output> outputs;
  bool writes_inputs = false;
  std::vector<WidthlessLaunch> widthless_launches;

  // For each step, why it was not fused into the next one that depends on it, or null.
  std::vector<const char*> unfused;
};

struct PlanOptions {
  uint32_t disabled_passes = 0;
  // Only for a direct copy, or a direct call that allows it.
  bool inputs_overlap = false;
};

Plan make_plan(const Recording& recording, const Backend& backend, PlanOptions options);

}  // namespace reprise
