#include "record/host_control.h"

#include <algorithm>

#include "graph/instruction.h"
#include "graph/region_builder.h"

namespace reprise {
namespace {

int64_t plain_number(const rp_value& number) {
  require_value(number.as.size);
  Reservations::check_number(number.as.size);
  return number.as.size.bits_;
}

int64_t extent_of(const OwnedValue& value) {
  return value.is_buffer() ? value.buffer().width() : plain_number(value.get());
}

bool holds(Stream& stream, const OwnedValue& condition, const std::string& title) {
  if (!condition.is_buffer()) {
    if (!is_float(condition.type())) return plain_number(condition.get()) != 0;
    fail(RP_ERROR_TYPE, title, ": the condition is a float; compare it with something");
  }
  if (is_record(condition.type())) fail(RP_ERROR_TYPE, title, ": the condition holds records");
  if (const int64_t width = condition.buffer().width(); width != 1) {
    fail(RP_ERROR_GUARD, title, ": the condition is one element but has width ", width);
  }
  int64_t element = 0;
  stream.read(condition.buffer(), &element, 1);
  return is_true(condition.type(), element);
}

// A replay learns of these only once it has got into the body.
Error met_in_body(const Error& error) {
  const bool is_check = error.status() == RP_ERROR_GUARD || error.status() == RP_ERROR_OVERFLOW;
  return is_check ? Error(RP_ERROR_DATA, error.what()) : error;
}

void check_carried(const OwnedValues& values, const std::string& title) {
  limits::check_state_entries(values.size());
  for (const OwnedValue& value : values) {
    extent_of(value);
    if (!value.is_buffer() || !value.buffer().holds_addresses()) continue;
    fail(RP_ERROR_ARGUMENT, title, ": a buffer that holds addresses cannot be carried");
  }
}

class HostLoop {
 public:
  HostLoop(Stream& stream, const LoopCall& loop, const std::string& title)
      : stream_(stream), loop_(loop), title_(title), state_(loop.initial) {}

  OwnedValues run() && {
    const int64_t limit = plain_number(rp_value_size(loop_.limit));
    if (limit < 0) {
      fail(RP_ERROR_GUARD, title_, ": ", loop_.is_counted ? "the number of trips" : "max_trips",
           " is ", limit, " but cannot be negative");
    }
    check_carried(state_, title_);
    find_bounds();
    check_bounds(state_);
    for (int64_t trip = 0;; ++trip) {
      try {
        if (!take_trip(trip, limit)) return std::move(state_);
      } catch (const Error& error) {
        const Error met = met_in_body(error);
        throw met.status() == RP_ERROR_DATA ? on_trip(met, trip, title_) : met;
      }
    }
  }

 private:
  void find_bounds() {
    int64_t widest = 0;
    for (const OwnedValue& entry : state_) {
      if (entry.is_buffer()) widest = std::max(widest, entry.buffer().width());
    }
    for (size_t i = 0; i < state_.size(); ++i) {
      if (loop_.bounds[i].kind == RP_KIND_NONE) {
        bounds_.push_back(state_[i].is_buffer() ? std::optional(widest) : std::nullopt);
      } else if (state_[i].kind() == Kind::kScalar) {
        fail(RP_ERROR_TYPE, title_, ": ", entry_name(i), " is a scalar, so it has no bound");
      } else {
        bounds_.emplace_back(plain_number(loop_.bounds[i]));
      }
    }
  }

  void check_bounds(const OwnedValues& state) const {
    for (size_t i = 0; i < state.size(); ++i) {
      const std::optional<int64_t> bound = bounds_[i];
      const int64_t extent = extent_of(state[i]);
      if (!bound) continue;
      if (extent < 0) {
        fail(RP_ERROR_GUARD, title_, ": ", entry_name(i), " is ", extent,
             " but cannot be negative");
      }
      if (extent <= *bound) continue;
      Failure failure = past_bound(entry_name(i), state[i].kind());
      failure.prepend(title_ + ": ");
      throw failure.error(extent, *bound);
    }
  }

  void check_next(const OwnedValues& next) const {
    if (next.size() != state_.size()) {
      fail(RP_ERROR_TYPE, title_, ": the state has ", state_.size(), " entries but the body gives ",
           next.size());
    }
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i].kind() == state_[i].kind() && next[i].type() == state_[i].type() &&
          next[i].rank() == state_[i].rank())
        continue;
      fail(RP_ERROR_TYPE, title_, ": ", entry_name(i), " is ",
           description_of(state_[i].kind(), state_[i].type(), state_[i].rank()),
           " but the body gives ", description_of(next[i].kind(), next[i].type(), next[i].rank()));
    }
    check_carried(next, title_);
    check_bounds(next);
    for (size_t i = 0; i < next.size(); ++i) {
      for (size_t k = 1; k < next[i].rank(); ++k) {
        PlainMath(title_.c_str())
            .require(SizeOp::kRequireEq, state_[i].buffer().axis(k).extent,
                     next[i].buffer().axis(k).extent,
                     [&] { return changed_extent(entry_name(i), k); });
      }
    }
  }

  bool take_trip(int64_t trip, int64_t limit) {
    Queue& queue = stream_.executor().queue;
    const uint64_t position = queue.position();
    const bool goes_on = loop_.is_counted
                             ? trip < limit
                             : holds(stream_, only_condition(loop_.predicate(state_)), title_);
    if (goes_on && trip == limit) {
      fail(RP_ERROR_DATA, title_, ": the condition still holds, but max_trips is ", limit);
    }
    if (goes_on) {
      OwnedValues next = loop_.body(state_);
      check_next(next);
      state_ = std::move(next);
    }
    // So that a fault ends the loop on its own trip.
    if (!queue.is_capturing()) queue.wait(position);
    queue.cancellation.check();
    return goes_on;
  }

  Stream& stream_;
  const LoopCall& loop_;
  const std::string& title_;
  OwnedValues state_;
  std::vector<std::optional<int64_t>> bounds_;
};

}  // namespace

const OwnedValue& only_condition(const OwnedValues& results) {
  if (results.size() != 1) {
    fail(RP_ERROR_TYPE, "a predicate gives one condition, not ", results.size(), " values");
  }
  return results[0];
}

OwnedValues loop_on_host(Stream& stream, const LoopCall& loop, const std::string& title) {
  return HostLoop(stream, loop, title).run();
}

OwnedValues branch_on_host(Stream& stream, const OwnedValue& condition, Body on_true, Body on_false,
                           const std::string& title) {
  const Body taken = holds(stream, condition, title) ? on_true : on_false;
  try {
    OwnedValues results = taken({});
    check_carried(results, title);
    return results;
  } catch (const Error& error) {
    throw met_in_body(error);
  }
}

}  // namespace reprise
