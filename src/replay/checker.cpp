#include "replay/checker.h"

#include "graph/limits.h"
#include "graph/stand_in.h"

namespace reprise {
namespace {

// Keeps a context's frame off the cache lines of another's.
constexpr size_t kPaddingCells = 8;

const char* kind_name(rp_kind kind) {
  if (kind == RP_KIND_WIDTH) return "a width";
  if (kind == RP_KIND_SHAPE) return "a shape";
  return kind >= 0 && kind < RP_KIND_WIDTH ? name_of(static_cast<Kind>(kind)) : "not a value";
}

}  // namespace

Checker::Checker(const Recording& recording, const Plan& plan)
    : recording_(recording), plan_(plan), lows_(plan.bounds.size()) {
  frame_.reserve(plan.program->initial_frame.size() + kPaddingCells);
  frame_ = plan.program->initial_frame;
}

inline void Checker::take_axes(size_t index, size_t rank, auto axis) {
  const Plan::Input& input = plan_.inputs[index];
  if (rank != input.rank) [[unlikely]] {
    if (input.rank == kAnyRank) return;
    refuse(RP_ERROR_TYPE, index, " has rank ", rank, " but was recorded with rank ",
           int{input.rank});
  }
  for (size_t k = 0; k < input.axes.size(); ++k) {
    const auto [extent, stride] = axis(k);
    const Arg cells = input.axes[k];
    if (input.same_as != kNone) [[unlikely]] {
      if (frame_[cells.width] != extent) throw not_the_same(recording_, index);
      continue;
    }
    frame_[cells.width] = extent;
    if (cells.value != kNone) frame_[cells.value] = stride;
  }
}

// Returns its width.
int64_t Checker::take_stand_in(size_t index, const rp_value& value) {
  const Type type = plan_.inputs[index].type;
  if (value.kind == RP_KIND_WIDTH) {
    const int64_t width = value.as.size.bits_;
    if (width < 0) refuse(RP_ERROR_ARGUMENT, index, " has the negative width ", width);
    checked_bytes(type, width);
    take_axes(index, 1, [&](size_t) { return PlainAxis{width, 1}; });
    return width;
  }
  if (value.as.shape == nullptr) refuse(RP_ERROR_ARGUMENT, index, " is a null shape");
  const Arrangement<int64_t> given = checked_arrangement(type, *value.as.shape);
  take_axes(index, given.axes.size(), [&](size_t k) { return given.axes[k]; });
  return given.width;
}

// What a replay packs first is passed as an aligned copy.
void Checker::refuse_if_passed_misaligned(size_t index, Buffer& buffer) const {
  const Plan::Input& input = plan_.inputs[index];
  if (buffer.width() == 0 || buffer.strides() > input.accepted) return;
  throw Error(RP_ERROR_GUARD,
              absl::StrCat(recording_.inputs[index].name, " must be aligned to ",
                           input.alignment_mask + 1, " bytes for a kernel, but starts ",
                           reinterpret_cast<uintptr_t>(buffer.data()) & input.alignment_mask,
                           " bytes past a multiple of that"),
              RP_CAUSE_ASSUMPTION);
}

[[gnu::hot]] inline void Checker::take_buffer(size_t index, const rp_value& value,
                                              const Device* device) {
  const Plan::Input& input = plan_.inputs[index];
  int64_t address = 0;
  int64_t width = 0;
  if (value.kind == RP_KIND_BUFFER) [[likely]] {
    Buffer* buffer = from_handle(value.as.buffer);
    if (buffer == nullptr) refuse(RP_ERROR_ARGUMENT, index, " is a null buffer");
    if (buffer->type() != input.type) {
      refuse(RP_ERROR_TYPE, index, " holds ", name_of(buffer->type()), " but was recorded with ",
             name_of(input.type));
    }
    if (device != nullptr && &buffer->device() != device) {
      refuse(RP_ERROR_ARGUMENT, index, " is on ", buffer->device().name(), " but the stream is on ",
             device->name());
    }
    if (input.written && buffer->read_only()) {
      throw Error(RP_ERROR_ARGUMENT,
                  recording_.inputs[index].name + " is read-only" +
                      (buffer->is_strided() ? ", or has elements that share memory," : "") +
                      " but would be written",
                  RP_CAUSE_READ_ONLY);
    }
    if (buffer->holds_addresses() &&
        recording_.slots[recording_.inputs[index].value.slot].targets.empty()) {
      refuse(RP_ERROR_ARGUMENT, index, " holds addresses, which cannot enter a recording");
    }
    address = reinterpret_cast<int64_t>(buffer->data());
    width = buffer->width();
    if (input.read_as_struct && address % kStructAlignment != 0) {
      refuse(RP_ERROR_GUARD, index, " is read as a struct, so its address must be a multiple of ",
             kStructAlignment);
    }
    if ((address & input.alignment_mask) != 0) [[unlikely]] {
      refuse_if_passed_misaligned(index, *buffer);
    }
    if (!buffer->is_flat() || input.rank != 1) {
      take_axes(index, buffer->rank(), [&](size_t k) { return buffer->axis(k); });
    }
  } else if ((value.kind == RP_KIND_WIDTH || value.kind == RP_KIND_SHAPE) && device == nullptr) {
    width = take_stand_in(index, value);
  } else {
    refuse(RP_ERROR_TYPE, index, " must be a buffer but is ", kind_name(value.kind));
  }

  if (input.same_as == kNone) [[likely]] {
    frame_[input.cells.value] = address;
    frame_[input.cells.width] = width;
    return;
  }
  const int64_t first_address = frame_[input.cells.value];
  if (frame_[input.cells.width] != width ||
      (width > 0 && address != 0 && first_address != 0 && first_address != address)) {
    throw not_the_same(recording_, index);
  }
}

inline void Checker::take_number(size_t index, const rp_value& value) {
  const Plan::Input& input = plan_.inputs[index];
  if (value.kind != static_cast<rp_kind>(input.kind)) {
    refuse(RP_ERROR_TYPE, index, " must be ", name_of(input.kind), " but is ",
           kind_name(value.kind));
  }
  if (input.kind == Kind::kScalar && value.type != static_cast<rp_type>(input.type)) {
    refuse(RP_ERROR_TYPE, index, " is ", rp_type_name(value.type), " but was recorded as ",
           name_of(input.type));
  }
  require_value(value.as.size);
  frame_[input.cells.value] = value.as.size.bits_;
}

void Checker::defer_failures() {
  int64_t* const frame = frame_.data();
  for (const Instruction& size : plan_.deferred) frame[size.result] = 0;
  for (const Instruction& size : plan_.deferred) {
    int64_t unused = 0;
    int64_t* const fault = frame + size.result;
    if (fault[0] != 0 || evaluate(size.typed, frame[size.a], frame[size.b], unused)) continue;
    fault[0] = int64_t{size.failure} + 1;
    fault[1] = frame[size.a];
    fault[2] = frame[size.b];
  }
}

void Checker::bound_sizes() {
  const Cell first = plan_.program->first_counted_cell;
  const auto interval = [&](Cell cell) {
    const int64_t low = cell >= first ? lows_[cell - first] : frame_[cell];
    return Interval{low, frame_[cell]};
  };
  for (const Instruction& size : plan_.bounds) {
    const Interval result = evaluate_bounds(size.typed.op, interval(size.a), interval(size.b));
    lows_[size.result - first] = result.low;
    frame_[size.result] = result.high;
  }
}

[[gnu::hot]] inline int64_t Checker::bytes(const Plan::Extent& extent) const {
  if (width(extent) > limits::kBufferBytes && extent.width >= plan_.program->first_counted_cell)
      [[unlikely]] {
    fail(RP_ERROR_OVERFLOW, "a buffer's width may be as much as ", width(extent),
         "; clamp its size with a minimum",
         recording_.regions.empty()
             ? ""
             : " or, if a loop carries it, give that entry a bound in `bounds`");
  }
  return checked_bytes(extent.type, width(extent));
}

[[gnu::hot]] int64_t Checker::lay_out_scratch() {
  int64_t total = 0;
  for (const Plan::Block& block : plan_.blocks) {
    int64_t largest = 0;
    for (const Plan::Extent& extent : block.extents) largest = std::max(largest, bytes(extent));
    for (const uint32_t index : block.workspaces) {
      const Step& step = plan_.program->steps[index];
      bytes({step.width, Type::kU8});
      largest = std::max(largest, plan_.backend->workspace_bytes(step, frame_.data()));
    }
    frame_[block.address] = total;
    total += (largest + kScratchAlignment - 1) & -kScratchAlignment;
    if (total > limits::kBufferBytes) {
      fail(RP_ERROR_OVERFLOW, "the scratch would exceed ", limits::kBufferBytes, " bytes");
    }
  }
  return total;
}

[[gnu::hot]] int64_t Checker::check(std::span<const rp_value> inputs, const Device* device) {
  if (inputs.size() != plan_.inputs.size()) {
    fail(RP_ERROR_ARGUMENT, "the recording has ", plan_.inputs.size(), " inputs but was given ",
         inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (plan_.inputs[i].kind == Kind::kBuffer) {
      take_buffer(i, inputs[i], device);
    } else {
      take_number(i, inputs[i]);
    }
  }
  int64_t* const frame = frame_.data();
  for (const Instruction& size : plan_.checks) {
    if (!evaluate(size.typed, frame[size.a], frame[size.b], frame[size.result])) [[unlikely]] {
      if (size.failure != kNone)
        throw plan_.program->failures[size.failure].error(frame[size.a], frame[size.b], frame);
      frame[size.result] = 0;
    }
  }
  if (!plan_.deferred.empty()) defer_failures();
  open_structs_.check(inputs);
  if (!plan_.bounds.empty()) bound_sizes();
  for (const Plan::Allocation& allocation : plan_.allocations) bytes(allocation.extent);
  return lay_out_scratch();
}

rp_shape Checker::shape(const Plan::Output& output) const {
  if (output.is_flat) return {1, {width(output.extent)}};
  rp_shape shape{};
  for (const Arg& axis : output.axes) shape.extents[shape.rank++] = width({axis.width});
  return shape;
}

rp_dry_run_report Checker::report(int64_t scratch_bytes) const {
  rp_dry_run_report report{sizeof(report), static_cast<uint64_t>(scratch_bytes)};
  for (const Plan::Allocation& allocation : plan_.allocations) {
    report.output_bytes += bytes(allocation.extent);
  }
  for (const Plan::Input& input : plan_.inputs) {
    if (input.kind == Kind::kBuffer && input.same_as == kNone) {
      report.input_bytes += bytes({input.cells.width, input.type});
    }
  }
  for (const Plan::Constant& constant : plan_.constants) {
    report.constant_bytes += constant.bytes->size();
  }
  return report;
}

}  // namespace reprise
