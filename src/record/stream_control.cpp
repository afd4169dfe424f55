// A stream's loops and branches. While it records, each body is traced once on stand-ins. When the
// outermost has ended, the host runs its statements, so that later ops have real values.
#include <absl/cleanup/cleanup.h>

#include "record/host_control.h"
#include "record/reissue.h"

namespace reprise {
namespace {

Arguments named_values(const OwnedValues& values, const char* name) {
  Arguments args;
  for (const OwnedValue& value : values) {
    args.push_back({value.get(), absl::StrCat(name, " ", args.size())});
  }
  return args;
}

}  // namespace

OwnedValues Stream::stand_ins(ValueId first) {
  OwnedValues values;
  for (ValueId id = first; id < recorder_->value_count(); ++id) {
    const Operand& value = recorder_->value(id);
    if (value.is_buffer()) {
      const size_t rank = rank_of(value, recorder_->recording().sizes);
      values.emplace_back(Buffer::stand_in(executor_.device, value.type, rank, value.is_strided()));
      recorder_->track(values.back().buffer(), id);
    } else {
      values.emplace_back(rp_value{static_cast<rp_kind>(value.kind),
                                   static_cast<rp_type>(value.type),
                                   {.size = recorder_->stand_in(id)}});
    }
  }
  return values;
}

Results Stream::trace(Action action, Arguments args, const std::string& label) {
  for (const Argument& arg : args) {
    if (arg.value.kind == RP_KIND_BUFFER) check_device(arg.buffer());
  }
  Results buffers;
  for (const OwnedValue& value : stand_ins(recorder_->add(std::move(action), args, label))) {
    buffers.push_back(BufferRef::share(value.buffer()));
  }
  return buffers;
}

OwnedValues Stream::call_body(Body body, const OwnedValues& state) {
  const bool was_recording = is_recording();
  OwnedValues results = body(state);
  if (was_recording && dropped_ != RP_OK) fail(dropped_, dropped_message_);
  if (is_recording() != was_recording) {
    fail(RP_ERROR_STATE, "a body must leave the stream recording or not, as it found it");
  }
  for (const OwnedValue& result : results) {
    if (result.is_buffer()) check_device(result.buffer());
  }
  return results;
}

// A result may be a buffer that the recording knows by another number, so each gets a new handle.
OwnedValues Stream::run_traced(ValueId first) {
  const HashMap<ValueId, OwnedValue> outer_values = recorder_->take_outer_values();
  OwnedValues results;
  {
    const size_t traced = std::exchange(traced_depth_, 0);
    const size_t depth = std::exchange(depth_, 0);
    ++pauses_;
    const absl::Cleanup resume = [&] {
      --pauses_;
      depth_ = depth;
      traced_depth_ = traced;
    };
    results = run_last_region(*this, recorder_->recording(), outer_values);
  }
  for (OwnedValue& result : results) {
    rp_value value = result.get();
    if (result.is_buffer()) {
      result = OwnedValue(pool_->view(result.buffer(), result.buffer().arrangement()));
      recorder_->track(result.buffer(), first++, /*is_new=*/false);
    } else {
      value.as.size = recorder_->tracked(value.as.size.bits_, first++);
      result = OwnedValue(value);
    }
  }
  return results;
}

OwnedValues Stream::in_region(absl::FunctionRef<OwnedValues()> on_host,
                              absl::FunctionRef<ValueId()> trace_region) {
  limits::check_nesting(depth_ + 1);
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  if (!is_recording()) {
    check_direct({});
    return on_host();
  }
  ++traced_depth_;
  const absl::Cleanup end_trace = [&] { --traced_depth_; };
  try {
    const ValueId first = trace_region();
    return traced_depth_ > 1 ? stand_ins(first) : run_traced(first);
  } catch (const Error& error) {
    // Even if the body has left it paused: the region cannot end.
    if (recorder_ != nullptr) drop(error.status(), error.what());
    throw;
  }
}

OwnedValues Stream::loop(const LoopCall& call) {
  const std::string label = std::exchange(label_, {});
  limits::check_state_entries(call.initial.size());
  for (const OwnedValue& entry : call.initial) {
    if (entry.is_buffer()) check_device(entry.buffer());
  }
  const auto predicate = [&](const OwnedValues& state) { return call_body(call.predicate, state); };
  const auto body = [&](const OwnedValues& state) { return call_body(call.body, state); };
  const auto on_host = [&] {
    return loop_on_host(*this,
                        {call.is_counted, call.limit, call.initial, call.bounds, predicate, body},
                        label.empty() ? "loop" : "loop " + label);
  };
  return in_region(on_host, [&] {
    Arguments args = named_values(call.initial, "initial value");
    args.insert(args.begin(), {rp_value_size(call.limit), "the limit on trips"});
    for (const rp_value& bound : call.bounds) args.push_back({bound, "a bound"});
    const OwnedValues state = stand_ins(recorder_->begin_region(
        BeginLoop{call.is_counted, std::vector<Variation>(call.initial.size()), /*is_draft=*/true},
        args, label));
    Arguments test;
    const OwnedValues condition = call.is_counted ? OwnedValues() : predicate(state);
    if (!call.is_counted) test.push_back({only_condition(condition).get(), "the condition"});
    recorder_->add(TestLoop{}, test, label);
    const OwnedValues next = body(state);
    args = named_values(next, "result");
    return recorder_->end_region(EndLoop{}, args, label);
  });
}

OwnedValues Stream::branch(const OwnedValue& condition, Body on_true, Body on_false) {
  const std::string label = std::exchange(label_, {});
  if (condition.is_buffer()) check_device(condition.buffer());
  const auto first = [&](const OwnedValues& none) { return call_body(on_true, none); };
  const auto second = [&](const OwnedValues& none) { return call_body(on_false, none); };
  const auto on_host = [&] {
    return branch_on_host(*this, condition, first, second, label.empty() ? "if" : "if " + label);
  };
  return in_region(on_host, [&] {
    Arguments args = {{condition.get(), "the condition"}};
    recorder_->begin_region(If{}, args, label);
    OwnedValues results = first({});
    args = named_values(results, "result");
    recorder_->add(Else{}, args, label);
    results = second({});
    args = named_values(results, "result");
    return recorder_->end_region(EndIf{}, args, label);
  });
}

}  // namespace reprise
