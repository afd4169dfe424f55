// Loops and branches.
#include <absl/cleanup/cleanup.h>

#include "capi/handles.h"

using namespace reprise;

static_assert(RP_MAX_NESTING == limits::kNesting && RP_MAX_STATE == limits::kStateEntries);

namespace {

OwnedValues checked_values(const rp_value* values, size_t count, const char* name) {
  limits::check_state_entries(count);
  OwnedValues owned;
  for (const rp_value& value : required(values, count, name)) {
    check_value(value, [&] { return absl::StrCat(name, "[", owned.size(), "]"); }, false);
    owned.emplace_back(value);
  }
  return owned;
}

// `body` as the stream calls it.
auto calling(rp_stream* stream, rp_body body, void* user_data, const char* name) {
  if (body == nullptr) fail(RP_ERROR_ARGUMENT, name, " is null");
  return [=](const OwnedValues& state) {
    std::vector<rp_value> plain;
    plain.reserve(state.size());
    for (const OwnedValue& value : state) plain.push_back(value.get());
    std::optional<OwnedValues> yielded;
    const absl::Cleanup restore = [stream, outer = std::exchange(stream->yielded, &yielded)] {
      stream->yielded = outer;
    };
    const uint64_t failures = failed_calls();
    if (const rp_status status = body(stream, plain.data(), user_data); status != RP_OK) {
      if (failed_calls() != failures) throw Error(status, rp_last_error(), rp_last_error_cause());
      fail(status, name, " returned ", rp_status_name(status));
    }
    return std::move(yielded).value_or(OwnedValues());
  };
}

void hand_over(OwnedValues values, std::span<rp_value> results) {
  for (size_t i = 0; i < values.size(); ++i) results[i] = values[i].release();
}

struct LoopArguments {
  rp_body body;
  void* user_data;
  const rp_value* initial;
  rp_value* results;
  size_t count;
};

void run_loop(rp_stream* stream, const LoopArguments& given, const rp_loop_options& options,
              bool is_counted, rp_size limit, Body predicate) {
  OwnedValues initial = checked_values(given.initial, given.count, "initial");
  const std::span results = required(given.results, given.count, "results");
  std::vector<rp_value> bounds(given.count);
  for (size_t i = 0; options.bounds != nullptr && i < given.count; ++i) {
    bounds[i] = optional_size(options.bounds[i], "").value;
  }
  const auto body = calling(stream, given.body, given.user_data, "body");
  hand_over(
      stream->loop({is_counted, limit, std::move(initial), std::move(bounds), predicate, body}),
      results);
}

}  // namespace

rp_status rp_yield(rp_stream* stream, const rp_value* values, size_t count) {
  return on_stream(stream, [&](Stream&) {
    if (stream->yielded == nullptr)
      fail(RP_ERROR_STATE, "rp_yield is for the body of a loop or a branch");
    if (stream->yielded->has_value()) fail(RP_ERROR_STATE, "the body has yielded already");
    *stream->yielded = checked_values(values, count, "values");
  });
}

rp_status rp_while_loop(rp_stream* stream, rp_body predicate, rp_body body, void* user_data,
                        const rp_value* initial, rp_value* results, size_t count,
                        const rp_loop_options* options) {
  return on_stream(stream, [&](Stream&) {
    const rp_loop_options chosen = read_options(options);
    const rp_size limit =
        chosen.max_trips != nullptr ? *chosen.max_trips : rp_size_constant(RP_DEFAULT_MAX_TRIPS);
    run_loop(stream, {body, user_data, initial, results, count}, chosen, false, limit,
             calling(stream, predicate, user_data, "predicate"));
  });
}

rp_status rp_repeat(rp_stream* stream, rp_size trips, rp_body body, void* user_data,
                    const rp_value* initial, rp_value* results, size_t count,
                    const rp_loop_options* options) {
  return on_stream(stream, [&](Stream&) {
    const rp_loop_options chosen = read_options(options);
    if (chosen.max_trips != nullptr) fail(RP_ERROR_ARGUMENT, "rp_repeat takes no max_trips");
    run_loop(stream, {body, user_data, initial, results, count}, chosen, true, trips,
             [](const OwnedValues&) { return OwnedValues(); });
  });
}

rp_status rp_cond(rp_stream* stream, rp_value condition, rp_body on_true, rp_body on_false,
                  void* user_data, rp_value* results, size_t* count) {
  return on_stream(stream, [&](Stream& self) {
    check_value(condition, [] { return std::string("the condition"); }, false);
    const std::span room = required(results, required(count, "count"), "results");
    const auto fitting = [&](rp_body branch, const char* name) {
      return
          [&room, name, call = calling(stream, branch, user_data, name)](const OwnedValues& none) {
            OwnedValues values = call(none);
            if (values.size() <= room.size()) return values;
            fail(RP_ERROR_ARGUMENT, name, " gives ", values.size(),
                 " results but there is room for ", room.size());
          };
    };
    OwnedValues values = self.branch(OwnedValue(condition), fitting(on_true, "on_true"),
                                     fitting(on_false, "on_false"));
    *count = values.size();
    hand_over(std::move(values), room);
  });
}
