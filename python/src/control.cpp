// Loops and branches of a recording in progress. _trace/control.py gives them their bodies.
#include <exception>
#include <vector>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "call.h"

namespace reprise::python {
namespace {

std::vector<rp_value> values_of(Call& call, const nb::list& objects) {
  std::vector<rp_value> values;
  for (const nb::handle object : objects) values.push_back(call.value(object));
  return values;
}

// One call of the library, which has the stream except while it calls one of two Python functions.
// Each takes a list of Arrays and Symbols, and returns a list.
class TracedRegion {
 public:
  TracedRegion(Call& call, nb::handle first, nb::handle second, size_t state_count)
      : stream_(call.stream()), functions_{first, second}, state_count_(state_count) {}

  template <int kWhich>
  static rp_status body(rp_stream* /*stream*/, const rp_value* state, void* user_data) {
    auto& self = *static_cast<TracedRegion*>(user_data);
    self.turn_.reset();
    rp_status status = RP_OK;
    try {
      self.call_function(self.functions_[kWhich], state);
    } catch (...) {
      self.thrown_ = std::current_exception();
      status = RP_ERROR_CANCELLED;
    }
    self.turn_.emplace(self.stream_, /*release_gil=*/true);
    return status;
  }

  // `op(stream)` leaves `count` values in `results`.
  nb::list run(const std::optional<std::string>& label, const rp_value* results,
               const size_t& count, auto op) {
    turn_.emplace(stream_, /*release_gil=*/true);
    rp_status status = label ? rp_stream_label(stream_.handle(), label->c_str()) : RP_OK;
    if (status == RP_OK) status = op(stream_.handle());
    turn_.reset();
    if (thrown_ != nullptr) std::rethrow_exception(thrown_);
    rp::check(status);
    return objects_of({results, count}, /*are_borrowed=*/false);
  }

 private:
  nb::list objects_of(std::span<const rp_value> values, bool are_borrowed) {
    nb::list objects;
    for (const rp_value& value : values) {
      if (value.kind != RP_KIND_BUFFER) {
        objects.append(Symbol{value});
        continue;
      }
      if (are_borrowed) rp_buffer_retain(value.as.buffer);
      objects.append(make_array(rp::Buffer(value.as.buffer), &stream_));
    }
    return objects;
  }

  void call_function(nb::handle function, const rp_value* state) {
    const nb::object given =
        call_python(function, objects_of({state, state_count_}, /*are_borrowed=*/true));
    Call call;
    const std::vector<rp_value> results = values_of(call, nb::cast<nb::list>(given));
    call.run_briefly(
        [&](rp_stream* stream) { return rp_yield(stream, results.data(), results.size()); });
  }

  Stream& stream_;
  const nb::handle functions_[2];
  const size_t state_count_;
  std::exception_ptr thrown_;
  std::optional<Stream::Turn> turn_;
};

// With None for the predicate, it takes `limit` trips.
nb::list loop(nb::handle predicate, nb::handle body, const nb::list& initial, nb::handle limit,
              const nb::list& bounds, const std::optional<std::string>& label) {
  Call call;
  std::vector<rp_value> state = values_of(call, initial);
  const size_t count = state.size();
  std::vector<rp_size> sizes(count);
  std::vector<const rp_size*> bound_of(count);
  for (size_t i = 0; i < count; ++i) bound_of[i] = call.optional_size(bounds[i], sizes[i]);
  const rp_size trips = call.size(limit);
  const bool is_counted = predicate.is_none();
  const rp_loop_options options{sizeof(options), is_counted ? nullptr : &trips, bound_of.data()};

  TracedRegion region(call, predicate, body, count);
  return region.run(label, state.data(), count, [&](rp_stream* stream) {
    return is_counted ? rp_repeat(stream, trips, TracedRegion::body<1>, &region, state.data(),
                                  state.data(), count, &options)
                      : rp_while_loop(stream, TracedRegion::body<0>, TracedRegion::body<1>, &region,
                                      state.data(), state.data(), count, &options);
  });
}

nb::list branch(nb::handle condition, nb::handle on_true, nb::handle on_false,
                const std::optional<std::string>& label) {
  Call call;
  const rp_value value = call.value(condition);
  std::vector<rp_value> results(RP_MAX_STATE);
  size_t count = results.size();
  TracedRegion region(call, on_true, on_false, 0);
  return region.run(label, results.data(), count, [&](rp_stream* stream) {
    return rp_cond(stream, value, TracedRegion::body<0>, TracedRegion::body<1>, &region,
                   results.data(), &count);
  });
}

}  // namespace

void bind_control(nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("loop", loop, any, any, any, any, any, any);
  module.def("branch", branch, any, any, any, any);
}

}  // namespace reprise::python
