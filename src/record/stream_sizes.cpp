// A stream's sizes, scalars and guards. Outside a recording a size is just its number.
#include "graph/arithmetic.h"
#include "graph/builder.h"
#include "record/stream.h"

namespace reprise {
namespace {

void check_untracked(rp_size number) {
  require_value(number);
  Reservations::check_number(number);
}

// Throws if the operands' kinds and types do not suit the operation.
Computation computation_of(const Arithmetic& arithmetic, std::span<const rp_value> operands) {
  absl::InlinedVector<NumberForm, 2> forms;
  for (const rp_value& operand : operands) {
    const Literal number = literal_of(operand);
    forms.push_back({number.kind, number.type});
  }
  return check_arithmetic(arithmetic, forms, {});
}

// Throws if the operands' values have no result.
int64_t bits_of(TypedOp typed, std::span<const rp_value> operands) {
  const int64_t a = operands[0].as.size.bits_;
  const int64_t b = operands.size() > 1 ? operands[1].as.size.bits_ : 0;
  int64_t result = 0;
  if (!evaluate(typed, a, b, result)) throw arithmetic_error(typed, a, b);
  return result;
}

rp_value number_of(NumberForm form, rp_size size) {
  return {static_cast<rp_kind>(form.kind), static_cast<rp_type>(form.type), {.size = size}};
}

}  // namespace

rp_value compute_now(const Arithmetic& arithmetic, std::span<const rp_value> operands) {
  const Computation computation = computation_of(arithmetic, operands);
  return number_of(computation.result, rp_size_constant(bits_of(computation.typed, operands)));
}

void require_now(SizeOp guard, int64_t a, int64_t b, const std::string& label) {
  int64_t unused = 0;
  if (evaluate({guard}, a, b, unused)) return;
  fail(RP_ERROR_GUARD, a, " ", symbol_of(guard), " ", b, " is required", place_of(label),
       ", but does not hold");
}

rp_size Stream::derived(int64_t bits, ValueId id) const {
  return is_recording() ? recorder_->tracked(bits, id) : rp_size{bits, kUntrackedOrigin};
}

rp_size Stream::width(Buffer& buffer) {
  if (!is_recording()) return {buffer.width(), kUntrackedOrigin};
  const ValueId id = record(Width{}, {{value_of(buffer), "the buffer whose width is taken"}});
  return buffer.is_stand_in() ? recorder_->stand_in(id) : derived(buffer.width(), id);
}

rp_value Stream::compute(const Arithmetic& arithmetic, std::span<const rp_value> operands) {
  const Computation computation = computation_of(arithmetic, operands);
  Arguments args;
  bool is_constant = true;
  bool has_value = true;
  for (const rp_value& operand : operands) {
    if (!is_recording()) check_untracked(operand.as.size);
    is_constant = is_constant && operand.as.size.origin_ == kConstantOrigin;
    has_value = has_value && !is_stand_in(operand.as.size);
    args.push_back({operand, operand_role(arithmetic.op, args.size())});
  }
  int64_t bits = 0;
  try {
    if (has_value) bits = bits_of(computation.typed, operands);
  } catch (const Error&) {
    // A body may never run.
    if (!is_tracing()) throw;
    has_value = false;
  }
  if (is_constant && has_value) return number_of(computation.result, rp_size_constant(bits));
  const ValueId id = record(arithmetic, args);
  return number_of(computation.result, has_value ? derived(bits, id) : recorder_->stand_in(id));
}

void Stream::guard(Guard guard, const rp_value& a, const rp_value& b) {
  const std::string label = std::exchange(label_, {});
  if (is_tracing() && guard.cause == Guard::Cause::kRequired) {
    record(guard, {{a, "the left side"}, {b, "the right side"}}, label);
    return;
  }
  require_value(a.as.size);
  require_value(b.as.size);
  require_now(guard.op, a.as.size.bits_, b.as.size.bits_, label);
  if (!is_recording()) {
    check_untracked(a.as.size);
    return check_untracked(b.as.size);
  }
  if (a.as.size.origin_ == kConstantOrigin && b.as.size.origin_ == kConstantOrigin) return;
  if (guard.cause != Guard::Cause::kRequired &&
      (recorder_->depends_on_data(a, "the value") || recorder_->depends_on_data(b, "the value"))) {
    refuse_while_recording("read or compare a run-time count on the host",
                           "pass the count to an op, or return it in a buffer");
  }
  record(guard, {{a, "the left side"}, {b, "the right side"}}, label);
}

rp_size Stream::size_from_element(Buffer& buffer, rp_size index, rp_size bound) {
  const std::string label = std::exchange(label_, {});
  Arguments args = {{value_of(buffer), "the buffer"},
                    {rp_value_size(index), "the index"},
                    {rp_value_size(bound), "the bound"}};
  ValueId id = kAbsentValue;
  if (is_recording()) {
    id = recorder_->add(ReadCount{}, args, label);
    if (is_tracing()) return recorder_->stand_in(id);
  } else {
    check_direct(args);
  }
  if (queue_->is_capturing()) {
    fail(RP_ERROR_STATE,
         "cannot read a count while the stream is being captured into a CUDA graph; ",
         "record before the capture, and replay in it");
  }
  // The op checks the element. Its count stays on the device, so the host reads its own copy.
  const uint64_t position = queue_->position();
  run(ReadCount{}, args, label);
  queue_->wait(position);
  int64_t element = 0;
  PlainMath math(ReadCount::kName);
  const int64_t offset = Arranger(math).offset_of(buffer.arrangement(), index.bits_);
  queue_->read(&element, *pool_->view(buffer, offset, 1));
  return derived(load_number(buffer.type(), &element), id);
}

}  // namespace reprise
