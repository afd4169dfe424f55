#include "record/recorder.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "graph/invariants.h"
#include "graph/rewrite.h"

namespace reprise {
namespace {

uint64_t next_epoch() {
  static std::atomic<uint64_t> count{0};
  return count++ % UINT32_MAX + 1;
}

}  // namespace

Recorder::Recorder(const Queue& queue) : epoch_(next_epoch()), reservations_(queue, epoch_) {}

rp_value Recorder::add_input(const rp_input& input, bool is_shared) {
  rp_value value = input.value;
  const std::string name =
      input.name != nullptr ? input.name : absl::StrCat("in", builder_.recording().inputs.size());
  if (value.kind != RP_KIND_BUFFER) {
    require_value(value.as.size);
    const Literal number = literal_of(value);
    value.as.size = tracked(number.bits, builder_.add({TakeInput{name, number.kind, number.type}}));
    return value;
  }
  Buffer& buffer = *from_handle(value.as.buffer);
  if (buffer.holds_addresses()) {
    fail(RP_ERROR_ARGUMENT, name, " holds addresses, which cannot enter a recording");
  }
  Statement statement{
      TakeInput{name, Kind::kBuffer, buffer.type(), static_cast<uint8_t>(buffer.rank())}};
  if (const auto same = inputs_.find(buffer.identity()); same != inputs_.end()) {
    statement.args = {same->second};
  } else if (buffers_.contains(buffer.identity())) {
    fail(RP_ERROR_STATE, name, " cannot be an input, as the recording has made or captured it");
  }
  const ValueId id = builder_.add(std::move(statement));
  inputs_.try_emplace(buffer.identity(), id);
  buffers_.add(buffer.identity(), id);
  if (!is_shared) reservations_.add_input(buffer, name);
  return value;
}

void Recorder::track(Buffer& buffer, ValueId id, bool is_new) {
  buffers_.add(buffer.identity(), id);
  if (!is_new || buffer.is_stand_in()) return;
  const Slot& slot = builder_.recording().slots[builder_.value(id).slot];
  if (slot.origin == Slot::Origin::kTemporary) reservations_.add_temporary(buffer);
}

void Recorder::pause() {
  ++pauses_;
  reservations_.set_paused(true);
}

ValueId Recorder::find(const rp_value& value, absl::FunctionRef<std::string()> what) {
  if (value.kind == RP_KIND_NONE) return kAbsentValue;
  if (value.kind == RP_KIND_NEW) return kNewValue;
  if (value.kind == RP_KIND_BUFFER) {
    if (const ValueId* known = buffers_.find(from_handle(value.as.buffer)->identity()))
      return *known;
    if (from_handle(value.as.buffer)->is_stand_in()) refuse_stand_in("buffer");
    fail(
        RP_ERROR_STATE, what(), " is neither an input of the recording nor made inside it; ",
        "make it an input, or, only if it never changes, a constant: the recording then keeps its ",
        "present contents for good");
  }
  const uint64_t origin = value.as.size.origin_;
  if (origin == kConstantOrigin) {
    const Literal literal = literal_of(value);
    const std::tuple key{literal.kind, literal.type, literal.bits};
    if (const auto known = literals_.find(key); known != literals_.end()) return known->second;
    return literals_.emplace(key, builder_.add({literal})).first->second;
  }
  if (origin >> 32 != epoch_) {
    fail(RP_ERROR_STATE, what(), " was derived outside the recording, which cannot tell how; ",
         "derive it inside, or make it an input and use the tracked size that replaces it");
  }
  return static_cast<ValueId>(origin & ~kStandInOrigin);
}

Statement Recorder::statement_of(Action action, std::span<const Argument> args,
                                 const std::string& label) {
  Statement statement{std::move(action), {}, label};
  statement.args.reserve(args.size());
  for (size_t i = 0; i < args.size(); ++i) {
    const ValueId id = find(args[i].value, [&] {
      return builder_.title_of(statement) + ": " +
             name_of(args[i], i, std::get_if<OpKind>(&statement.action));
    });
    statement.args.push_back(id);
    if (region_start_ && id < kNewValue) keep_if_real(args[i].value, id);
  }
  return statement;
}

Arguments Recorder::renamed(Arguments args) const {
  for (Argument& arg : args) {
    if (arg.value.kind != RP_KIND_BUFFER) continue;
    arg.name = name_of(value(*buffers_.find(arg.buffer().identity())), recording().slots);
  }
  return args;
}

void Recorder::keep_if_real(rp_value value, ValueId id) {
  const bool is_buffer = value.kind == RP_KIND_BUFFER;
  if (is_buffer ? from_handle(value.as.buffer)->is_stand_in() : is_stand_in(value.as.size)) return;
  if (!is_buffer) value.as.size.origin_ = kConstantOrigin;
  outer_values_.try_emplace(id, value);
}

ValueId Recorder::add(Action action, std::span<const Argument> args, const std::string& label) {
  return builder_.add(statement_of(std::move(action), args, label));
}

ValueId Recorder::begin_region(Action action, std::span<const Argument> args,
                               const std::string& label) {
  if (builder_.depth() == 0) region_start_ = builder_.mark();
  return add(std::move(action), args, label);
}

ValueId Recorder::end_region(Action action, std::span<const Argument> args,
                             const std::string& label) {
  Statement end = statement_of(std::move(action), args, label);
  if (builder_.depth() > 1) return builder_.add(std::move(end));
  return end_with_invariants(builder_, std::exchange(region_start_, {}).value(), std::move(end));
}

bool Recorder::may_lack_contents(Buffer& buffer) const {
  const auto constant = captured_.find(buffer.identity());
  return constant != captured_.end() ? constant->second != pauses_
                                     : !buffers_.contains(buffer.identity());
}

void Recorder::capture(Buffer& buffer, const Constant& contents, bool may_change) {
  ValueId* const known = buffers_.find(buffer.identity());
  if (known == nullptr) {
    buffers_.add(buffer.identity(), add_constant(contents));
  } else if (*recording().slots[value(*known).slot].bytes != *contents.bytes) {
    *known = add_constant(contents);
  }
  captured_[buffer.identity()] = may_change ? -1 : pauses_;
}

ValueId Recorder::add_constant(const Constant& constant) {
  const auto [entry, is_new] = constants_.try_emplace(
      {*constant.bytes, constant.type, constant.is_shaped, constant.extents});
  if (is_new) entry->second = builder_.add({constant});
  return entry->second;
}

const Operand& Recorder::operand(const rp_value& value, const std::string& what) {
  const ValueId id = find(value, [&] { return what; });
  if (id >= builder_.value_count()) fail(RP_ERROR_ARGUMENT, what, " is not a value");
  return builder_.value(id);
}

bool Recorder::depends_on_data(const rp_value& number, const std::string& what) {
  const ExprId size = operand(number, what).size;
  return builder_.recording().sizes[size].stage > 0;
}

Recording Recorder::finish(std::span<const rp_output> outputs,
                           const rp_freeze_options& options) && {
  if (options.metadata != nullptr) builder_.set_metadata(options.metadata);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = outputs[i].name != nullptr ? outputs[i].name : absl::StrCat("out", i);
    if (outputs[i].buffer == nullptr) fail(RP_ERROR_ARGUMENT, "output ", name, " is null");
    builder_.add_output(name,
                        find(rp_value_buffer(outputs[i].buffer), [&] { return "output " + name; }));
  }
  const Recording& recording = builder_.recording();
  std::vector<size_t> order(recording.inputs.size());
  std::iota(order.begin(), order.end(), 0);
  if (options.input_order != nullptr) {
    order = find_inputs(recording, {options.input_order, order.size()});
  }
  if (!builder_.has_late_inputs() && std::ranges::is_sorted(order)) {
    return std::move(builder_).finish();
  }
  std::vector<Rewritten> inputs;
  inputs.reserve(order.size());
  for (const size_t index : order) inputs.push_back({index});
  return with_inputs(recording, inputs);
}

}  // namespace reprise
