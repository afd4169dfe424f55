// What a back end runs. Every address, width and scalar is a cell of a frame, an array of 64-bit
// values that the caller fills in for each run, so the program itself never changes.
#pragma once

#include <vector>

#include "alloc/hazards.h"
#include "backends/pipeline.h"
#include "graph/hash_map.h"
#include "graph/instruction.h"
#include "graph/statement.h"

namespace reprise {

// A buffer's address and width, or a scalar's value.
struct Arg {
  Cell value = 0;
  Cell width = 0;
};

// A temporary whose memory a call may replace with its own.
struct Adoption {
  uint32_t arg;
  Cell address;
  Cell width;
  // The addresses that follow from that one.
  std::vector<Instruction> views;
  // The last that uses it.
  uint32_t last_step;
};

struct Step {
  // Of its pipeline.
  Fault fault_of(const KernelFault& fault) const {
    return {first_failure + fault.code(), fault.index,
            Failure::with_line(fault.extent, fault.line())};
  }

  // For a fused step, its last op. Whatever only that kind of op needs is settled in it.
  OpKind op;
  Traits traits;
  // Of the op's first operand.
  Type type = Type::kU8;
  // The op's operands. Empty for a Launch, which has ports.
  std::vector<Arg> args;

  // The pipeline that is launched, or that produces the input of a reduction, or kNone.
  uint32_t pipeline = kNone;
  // Its ports, and then their axes. For a call, the stride and the extent of its arguments' axes.
  std::vector<Arg> ports;
  // Of a launch; for other steps, of their widest role, to estimate their cost.
  Cell width = 0;

  // The address of Backend::workspace_bytes of garbage, aligned to kScratchAlignment, or kNone.
  Cell workspace = kNone;

  // Where the op stores its run-time count, or kNone. `then` is evaluated right after that, and
  // every later step follows this one.
  Cell count = kNone;
  std::vector<Instruction> then;

  // The innermost flow that it is in or controls, or kNone. A step that controls one runs `then`.
  uint32_t flow = kNone;

  // A pipeline's fault code is added to this to give the failure.
  uint32_t first_failure = 0;
  // The op's own, or kNone. It comes after the pipeline's.
  uint32_t op_failure = kNone;

  // It could do harm if it ran after a fault, and so follows every earlier step that can have one.
  bool needs_success = false;
  // The replay has made all that it writes, so no other stream can reach that yet.
  bool writes_only_own_memory = true;
  // The steps this one must follow, ascending. Any order that respects them is correct.
  Numbers after;
  // The recording's ops that this step carries out, in order.
  Numbers ops;
};

inline constexpr int64_t kScratchAlignment = 64;

// A loop, or a pair of branches. Each of its three steps follows all earlier ones, and all later
// ones follow it.
struct Flow {
  // The step that decides where to go on. After its `then` it runs one of the two lists below.
  uint32_t branch() const { return is_loop ? middle : begin; }
  // The step that runs after one of its own.
  uint32_t next(uint32_t step, bool holds) const {
    if (step == branch()) return (holds ? step : is_loop ? end : middle) + 1;
    if (is_loop) return begin + 1;
    return end + 1;
  }

  bool is_loop;
  uint32_t begin;
  uint32_t middle;
  uint32_t end;
  // The condition holds unless this is 0.
  Cell condition;
  std::vector<Instruction> if_true;
  std::vector<Instruction> if_false;
  // For messages: the flow around it or kNone, and for a loop where the exports have its trip.
  uint32_t parent;
  uint32_t trip_export;
  std::string title;
};

struct Program {
  std::vector<Step> steps;
  std::vector<Pipeline> pipelines;
  std::vector<Flow> flows;
  std::vector<Failure> failures;
  // For each failure, the flow that it is in. Empty if there are no flows.
  std::vector<uint32_t> failure_flows;
  // By the step of the call, for a back end that adopts memory.
  HashMap<uint32_t, std::vector<Adoption>> adoptions;

  // Cells below `constant_cells` keep their initial value in every run. Before a run, a cell that
  // depends on a run-time count holds an upper bound on its value, unless it is an address.
  std::vector<int64_t> initial_frame;
  Cell constant_cells = 0;
  // The sizes from this cell on are those that depend on counts.
  Cell first_counted_cell = 0;
  // The cells that the host needs after the run: offsets and widths of outputs, and trips.
  std::vector<Cell> exports;

  bool is_branch(uint32_t step) const {
    return steps[step].traits.is_control && flows[steps[step].flow].branch() == step;
  }

  // `exported(i)` is the value of export i when the fault was met.
  Error error(const Fault& fault, absl::FunctionRef<int64_t(uint32_t)> exported) const {
    return inside(flows.empty() ? kNone : failure_flows[fault.failure],
                  failures[fault.failure].error(fault.a, fault.b), exported);
  }
  // The error with the trips of that flow and those around it.
  Error inside(uint32_t flow, Error met, absl::FunctionRef<int64_t(uint32_t)> exported) const {
    for (uint32_t at = flow; at != kNone; at = flows[at].parent) {
      if (flows[at].is_loop) met = on_trip(met, exported(flows[at].trip_export), flows[at].title);
    }
    return met;
  }
  Error error(const Fault& fault, const int64_t* frame) const {
    return error(fault, [&](uint32_t index) { return frame[exports[index]]; });
  }
};

}  // namespace reprise
