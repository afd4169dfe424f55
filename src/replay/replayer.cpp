#include "replay/replayer.h"

#include <algorithm>

#include <absl/cleanup/cleanup.h>

#include "replay/profile/profiler.h"

namespace reprise {
namespace {

// Keeps the vectors that a replay writes off the cache lines of another context's.
constexpr size_t kPaddingEntries = 8;

Buffer* supplied(rp_buffer* const* into, uint32_t output) {
  return into != nullptr && output != kNone ? from_handle(into[output]) : nullptr;
}

// The supplied buffer that can stand for an allocation. Kernels may count on its alignment.
Buffer* stand_in(const Plan::Allocation& allocation, rp_buffer* const* into) {
  Buffer* given = supplied(into, allocation.whole_output);
  const bool misaligned = given != nullptr && (reinterpret_cast<int64_t>(given->data()) &
                                               (allocation.alignment - 1)) != 0;
  return misaligned || (given != nullptr && given->is_strided()) ? nullptr : given;
}

bool are_reduced(const IfReduced& which, std::span<const rp_value> inputs) {
  return std::ranges::all_of(
      which, [&](uint32_t input) { return from_handle(inputs[input].as.buffer)->is_reduced(); });
}

[[noreturn]] void ask_for_width(const Op& launch) {
  fail(RP_ERROR_ARGUMENT, launch.title,
       ": the kernel takes rp::Index, but every per-element argument is a reduced scalar, so the "
       "width must be given (width= in Python)");
}

}  // namespace

Replayer::Replayer(const Recording& recording, const Prepared& prepared, bool reused)
    : prepared_(prepared), plan_(prepared.plan), reused_(reused), checker_(recording, plan_) {
  if (OpenStructs& open = checker_.open_structs(); open.needs_compiler()) {
    open.settle(prepared.device.compiler());
  }
  const size_t buffers = plan_.inputs.size() + plan_.outputs.size() + kPaddingEntries;
  allocations_.reserve(plan_.allocations.size() + kPaddingEntries);
  results_.reserve(plan_.outputs.size() + kPaddingEntries);
  if (!plan_.program->exports.empty()) {
    late_results_.reserve(plan_.outputs.size() + kPaddingEntries);
    late_ranges_.reserve(plan_.outputs.size() + kPaddingEntries);
  }
  ranges_.reserve(buffers);
  if (reused && SteadyLayout::suits(plan_)) steady_layout_ = std::make_unique<SteadyLayout>(plan_);
  for (size_t i = 0; i < plan_.constants.size(); ++i) {
    checker_.frame()[plan_.constants[i].address] =
        reinterpret_cast<int64_t>(prepared.constants[i]->data());
  }
}

void Replayer::check_supplied(size_t index, Buffer& buffer) const {
  const Plan::Output& output = plan_.outputs[index];
  const auto refuse = [&](rp_status status, const auto&... parts) {
    fail(status, "the buffer supplied for ", checker_.recording().outputs[index].name, parts...);
  };
  if (buffer.type() != output.extent.type) {
    refuse(RP_ERROR_TYPE, " holds ", name_of(buffer.type()), " but must hold ",
           name_of(output.extent.type));
  }
  if (&buffer.device() != &device()) refuse(RP_ERROR_ARGUMENT, " is on ", buffer.device().name());
  if (buffer.read_only() || buffer.holds_addresses()) refuse(RP_ERROR_ARGUMENT, " is read-only");
  const int64_t width = checker_.width(output.extent);
  if (output.width_is_bound ? buffer.width() < width : buffer.width() != width) {
    refuse(RP_ERROR_GUARD, " has width ", buffer.width(), " but must have ",
           output.width_is_bound ? "at least " : "", width);
  }
  if (buffer.is_flat()) return;
  if (output.width_is_bound || (output.shape_is_bound && buffer.rank() > 1)) {
    refuse(RP_ERROR_ARGUMENT,
           " must be contiguous and have one axis, as the shape depends on data");
  }
  const rp_shape shape = checker_.shape(output);
  const std::span extents(shape.extents, shape.rank);
  if (shape.rank <= 1 || buffer.rank() <= 1 ||
      std::ranges::equal(extents, extents_of(buffer.arrangement().axes)))
    return;
  refuse(RP_ERROR_GUARD, " has shape ", shape_text(extents_of(buffer.arrangement().axes)),
         " but must have ", shape_text(extents));
}

// The plan took distinct slots for distinct memory, which matters as soon as one is written.
void Replayer::check_overlap(std::span<const rp_value> inputs, rp_buffer* const* into) {
  const auto input_count = static_cast<uint32_t>(plan_.inputs.size());
  const auto add = [&](Buffer& buffer, bool written, uint32_t owner) {
    const std::span<std::byte> hull = buffer.hull();
    const auto begin = reinterpret_cast<int64_t>(hull.data());
    if (!hull.empty())
      ranges_.push_back({begin, begin + std::ssize(hull), written, owner, &buffer});
  };
  ranges_.clear();
  for (uint32_t i = 0; i < input_count; ++i) {
    const Plan::Input& input = plan_.inputs[i];
    if (input.used) add(*from_handle(inputs[i].as.buffer), input.written, i);
  }
  for (uint32_t i = 0; i < plan_.outputs.size(); ++i) {
    Buffer* buffer = supplied(into, i);
    if (buffer == nullptr) continue;
    check_supplied(i, *buffer);
    add(*buffer, true, input_count + i);
  }

  // A model has many weights and few outputs, which it is quicker to compare than to sort.
  constexpr int kFewWritten = 4;
  const auto is_alone = [&](const Range& range) {
    return !range.written || std::ranges::count_if(ranges_, [&](const Range& other) {
                               return other.begin < range.end && range.begin < other.end;
                             }) == 1;
  };
  if (std::ranges::count(ranges_, true, &Range::written) <= kFewWritten &&
      std::ranges::all_of(ranges_, is_alone)) {
    return;
  }

  std::ranges::sort(ranges_, {}, &Range::begin);
  int64_t end = 0;
  int64_t written_end = 0;
  for (const Range& range : ranges_) {
    if ((range.written ? end : written_end) > range.begin) [[unlikely]] {
      return check_pairs();
    }
    end = std::max(end, range.end);
    if (range.written) written_end = std::max(written_end, range.end);
  }
}

// Strided buffers may interleave.
void Replayer::check_pairs() const {
  const Recording& recording = checker_.recording();
  const auto name = [&](const Range& of) {
    return of.owner < recording.inputs.size()
               ? recording.inputs[of.owner].name
               : "the buffer supplied for " +
                     recording.outputs[of.owner - recording.inputs.size()].name;
  };
  // A packed copy would share nothing.
  const auto sharing_op = [&](const Range& of) {
    if (of.owner >= plan_.inputs.size()) return kNone;
    const Plan::Input& input = plan_.inputs[of.owner];
    return of.buffer->strides() <= input.accepted ? input.sharing_op : kNone;
  };
  for (auto first = ranges_.begin(); first != ranges_.end(); ++first) {
    for (auto next = first + 1; next != ranges_.end() && next->begin < first->end; ++next) {
      if ((!first->written && !next->written) || are_apart(*first->buffer, *next->buffer)) continue;
      if (sharing_op(*first) != kNone && sharing_op(*first) == sharing_op(*next)) continue;
      throw Error(RP_ERROR_GUARD,
                  name(next->written ? *next : *first) + " is written but overlaps " +
                      name(next->written ? *first : *next),
                  RP_CAUSE_OVERLAP);
    }
  }
}

void Replayer::check(const Executor& executor, std::span<const rp_value> inputs,
                     rp_buffer* const* into) {
  checker_.check(inputs, &executor.device);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const uint32_t first = plan_.inputs[i].same_as;
    if (first == kNone) continue;
    Buffer& buffer = *from_handle(inputs[i].as.buffer);
    if (buffer.width() > 0 && !buffer.is_alias_of(*from_handle(inputs[first].as.buffer))) {
      throw not_the_same(checker_.recording(), i);
    }
  }
  check_overlap(inputs, into);
}

// A layout that the device has no memory for must not outlast the replay that wanted it.
BufferRef Replayer::take_steady_scratch(Pool& pool, int64_t bytes) {
  absl::Cleanup reset = [&] { steady_layout_->reset(); };
  bytes = steady_layout_->spread(checker_.frame(), bytes);
  BufferRef block = kept_scratch_.take(pool, checked_bytes(Type::kU8, bytes));
  std::move(reset).Cancel();
  return block;
}

void Replayer::bind_scratch(const Executor& executor, int64_t bytes) {
  if (steady_layout_ != nullptr) [[unlikely]] {
    scratch_ = take_steady_scratch(executor.pool, bytes);
  } else {
    scratch_ =
        reused_ ? kept_scratch_.take(executor.pool, bytes) : executor.pool.create(Type::kU8, bytes);
  }
  const auto base = reinterpret_cast<int64_t>(scratch_->data());
  for (const Plan::Block& block : plan_.blocks) checker_.frame()[block.address] += base;
}

bool Replayer::writes_directly(size_t output, rp_buffer* const* into) const {
  if (plan_.outputs[output].from_input) return false;
  const Plan::Allocation& allocation = plan_.allocations[plan_.outputs[output].source];
  return allocation.whole_output == output && stand_in(allocation, into) != nullptr;
}

[[gnu::hot]] void Replayer::allocate_outputs(const Executor& executor,
                                             std::span<const rp_value> inputs,
                                             rp_buffer* const* into) {
  for (const Plan::Allocation& allocation : plan_.allocations) {
    Buffer* given = stand_in(allocation, into);
    const int64_t width = checker_.width(allocation.extent);
    allocations_.push_back(given != nullptr ? BufferRef::share(*given)
                                            : executor.pool.create(allocation.extent.type, width));
    if (width == 1 && given == nullptr && allocation.is_reduced &&
        are_reduced(*allocation.is_reduced, inputs)) {
      allocations_.back()->mark_reduced();
    }
    if (allocation.is_shaped && given == nullptr) {
      const std::vector<Arg>& cells = plan_.outputs[allocation.whole_output].axes;
      PlainAxis* axis = allocations_.back()->reshape(cells.size(), /*is_strided=*/false);
      for (const Arg& each : cells)
        *axis++ = {checker_.frame()[each.width], checker_.frame()[each.value]};
    }
    checker_.frame()[allocation.address] = reinterpret_cast<int64_t>(allocations_.back()->data());
    if (allocation.packing != nullptr && given == nullptr) [[unlikely]] {
      const std::optional<uint32_t> input = allocation.packing->input;
      auto packing = input ? from_handle(inputs[*input].as.buffer)->packing() : allocation.packing;
      if (packing != nullptr) allocations_.back()->set_packing(std::move(packing));
    }
  }
}

Buffer& Replayer::source_of(const Plan::Output& output, std::span<const rp_value> inputs) const {
  return output.from_input ? *from_handle(inputs[output.source].as.buffer)
                           : *allocations_[output.source];
}

PlainAxes Replayer::axes_of(const Plan::Output& output) const {
  const int64_t* frame = checker_.frame();
  PlainAxes axes;
  for (const Arg& axis : output.axes) axes.push_back({frame[axis.width], frame[axis.value]});
  return axes;
}

[[gnu::noinline]] BufferRef Replayer::view_for(const Executor& executor, const Plan::Output& output,
                                               Buffer& source, ResultRange range) const {
  if (output.is_flat) return executor.pool.view(source, range.offset, range.width);
  return executor.pool.view(source,
                            {range.offset, range.width, axes_of(output), output.is_strided});
}

// A range that depends on data starts as a handle of its own at offset 0, to be narrowed later.
[[gnu::hot]] void Replayer::prepare_results(const Executor& executor,
                                            std::span<const rp_value> inputs) {
  const int64_t* frame = checker_.frame();
  for (const Plan::Output& output : plan_.outputs) {
    Buffer& source = source_of(output, inputs);
    const auto fits = [&] {
      const int64_t offset = frame[output.offset];
      return output.is_range_known && offset <= source.width() - frame[output.extent.width];
    };
    if (output.first_export != kNone && !fits()) {
      late_results_.push_back(static_cast<uint32_t>(results_.size()));
      results_.push_back(view_for(executor, output, source, {0, 0}));
    } else if (output.is_source && source.rank() == (output.is_flat ? 1 : output.axes.size())) {
      results_.push_back(BufferRef::share(source));
    } else {
      results_.push_back(
          view_for(executor, output, source, {frame[output.offset], frame[output.extent.width]}));
    }
  }
}

void Replayer::list_uses(const Executor& executor, std::span<const rp_value> inputs,
                         rp_buffer* const* into) {
  const auto add = [&](Buffer& buffer, Effect effect) {
    uses_.push_back({&buffer, effect, buffer.memory_pool() == &executor.pool});
  };
  uses_.clear();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].kind != RP_KIND_BUFFER) continue;
    Buffer& buffer = *from_handle(inputs[i].as.buffer);
    // What lies between a strided buffer's elements stays.
    const Effect effect = plan_.inputs[i].effect;
    add(buffer, effect == Effect::kOverwrite && buffer.is_strided() ? Effect::kUpdate : effect);
  }
  // They were in place before any run, and never change.
  for (const BufferRef& constant : prepared_.constants) add(*constant, Effect::kNone);
  if (scratch_) add(*scratch_, Effect::kScratch);
  for (size_t i = 0; i < allocations_.size(); ++i) {
    const bool is_supplied = stand_in(plan_.allocations[i], into) != nullptr;
    add(*allocations_[i], is_supplied ? Effect::kOverwrite : Effect::kMake);
  }
}

void Replayer::narrow_now(const Executor& executor, std::span<const uint32_t> results,
                          BufferRef memory, bool may_move) {
  const int64_t* frame = checker_.frame();
  late_ranges_.clear();
  for (const uint32_t i : results) {
    late_ranges_.push_back({frame[plan_.outputs[i].offset], frame[plan_.outputs[i].extent.width]});
  }
  if (may_move) move_if_sparse(memory, late_ranges_, &executor);
  for (size_t k = 0; k < results.size(); ++k) {
    results_[results[k]]->point_at(*memory, late_ranges_[k].offset, late_ranges_[k].width);
    const Plan::Output& output = plan_.outputs[results[k]];
    if (!output.is_flat) results_[results[k]]->set_axes(axes_of(output));
  }
}

void Replayer::narrow_later(const std::shared_ptr<LateSizes>& exports,
                            std::span<const uint32_t> results, BufferRef memory, bool may_move) {
  std::vector<LateResults::Exports> places;
  places.reserve(results.size());
  for (const uint32_t i : results) {
    places.push_back(
        {plan_.outputs[i].first_export, static_cast<uint32_t>(plan_.outputs[i].axes.size())});
  }
  const auto late =
      std::make_shared<LateResults>(std::move(memory), may_move, exports, std::move(places));
  exports->finish_later(late);
  for (uint32_t k = 0; k < results.size(); ++k) results_[results[k]]->point_later(late, k);
}

void Replayer::narrow_results(const Executor& executor, std::span<const rp_value> inputs,
                              rp_buffer* const* into, const std::shared_ptr<LateSizes>& exports) {
  const auto source = [&](uint32_t i) {
    return std::pair(plan_.outputs[i].from_input, plan_.outputs[i].source);
  };
  std::ranges::sort(late_results_, {}, source);
  for (auto next = late_results_.begin(); next != late_results_.end();) {
    const Plan::Output& output = plan_.outputs[*next];
    const std::span group(next, std::ranges::upper_bound(late_results_, source(*next), {}, source));
    next += std::ssize(group);
    const bool may_move =
        !output.from_input &&
        std::ranges::none_of(group, [&](uint32_t i) { return plan_.outputs[i].is_strided; }) &&
        group.size() == plan_.allocations[output.source].output_count &&
        stand_in(plan_.allocations[output.source], into) == nullptr;
    BufferRef memory = BufferRef::share(source_of(output, inputs));
    if (exports == nullptr) {
      narrow_now(executor, group, std::move(memory), may_move);
    } else {
      narrow_later(exports, group, std::move(memory), may_move);
    }
  }
}

[[gnu::hot]] void Replayer::run(const Executor& executor, std::span<const rp_value> inputs,
                                rp_buffer* const* into, rp_buffer** outputs) {
  const int64_t scratch_bytes = checker_.check(inputs, &executor.device);
  for (const WidthlessLaunch& launch : plan_.widthless_launches) {
    if (are_reduced(launch.inputs, inputs)) ask_for_width(checker_.recording().ops[launch.op]);
  }
  if (plan_.writes_inputs || into != nullptr) check_overlap(inputs, into);

  executor.queue.is_running = true;
  const absl::Cleanup forget_buffers = [&] {
    executor.queue.is_running = false;
    results_.clear();
    allocations_.clear();
    late_results_.clear();
    if (!scratch_) return;
    if (BufferRef block = std::move(scratch_); reused_) kept_scratch_.keep(std::move(block));
  };
  if (!plan_.blocks.empty()) bind_scratch(executor, scratch_bytes);
  allocate_outputs(executor, inputs, into);
  prepare_results(executor, inputs);

  int64_t* const frame = checker_.frame();
  for (const Instruction& view : plan_.addresses) {
    evaluate({SizeOp::kAddress, view.typed.type}, frame[view.a], frame[view.b], frame[view.result]);
  }
  if (executor.defers_work) list_uses(executor, inputs, into);
  const Run run{prepared_.executable, reused_ ? &state_ : nullptr, frame, uses_,
                !late_results_.empty()};
  const Issued issued =
      profiling.load(std::memory_order_relaxed)
          ? run_profiled(checker_.recording(), prepared_, executor.queue, run, /*direct=*/!reused_)
          : executor.queue.run(run);
  if (issued.is_captured) scratch_ = {};

  if (run.needs_exports) narrow_results(executor, inputs, into, issued.exports);
  for (size_t i = 0; i < results_.size(); ++i) outputs[i] = to_handle(results_[i].detach());
}

}  // namespace reprise
