// Loops and branches in C++. control.h has their rules.
#pragma once

#include <exception>
#include <functional>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include <reprise/reprise.hpp>

namespace rp {

// An entry of a loop's state, a result of a branch, or a condition.
class Carried : public std::variant<Buffer, Size, Scalar> {
 public:
  Carried(Buffer buffer) : variant(std::move(buffer)) {}
  Carried(const Size& size) : variant(size) {}
  Carried(const Scalar& scalar) : variant(std::in_place_type<Scalar>, scalar) {}
  Carried(const Condition& condition) : Carried(condition.scalar()) {}

  template <class T>
  const T& as() const {
    if (const T* held = std::get_if<T>(this)) return *held;
    throw Error(RP_ERROR_TYPE, "the value is of another kind");
  }

  Value value() const {
    return std::visit([](const auto& held) { return Value(held); },
                      static_cast<const variant&>(*this));
  }
};

// Each function below takes a State, whose length and kinds may be known only at run time. Or it
// takes a tuple of Buffers, Sizes and Scalars: its bodies then have a parameter for each, and
// return such a tuple, the one value, or nothing if there is none.
using State = std::vector<Carried>;

struct LoopOptions {
  std::optional<Size> max_trips{};
  // Empty, or one for each entry of the state.
  std::vector<std::optional<Size>> bounds{};
};

namespace detail {

using Body = std::function<State(const State&)>;

// Two bodies as C callbacks, which no exception may leave.
class Bodies {
 public:
  Bodies(Stream& stream, size_t count, Body first, Body second)
      : stream_(stream.get()), count_(count), bodies_{std::move(first), std::move(second)} {}

  template <int kWhich>
  static rp_status call(rp_stream* stream, const rp_value* state, void* user_data) {
    auto& self = *static_cast<Bodies*>(user_data);
    try {
      const State results = self.bodies_[kWhich](self.wrap(state, self.count_, true));
      return rp_yield(stream, unwrap(results).data(), results.size());
    } catch (const Error& error) {
      self.thrown_ = std::current_exception();
      // The library adds the trip to an error of its own.
      if (std::string_view(error.what()) == rp_last_error()) self.thrown_ = nullptr;
      return error.status();
    } catch (...) {
      self.thrown_ = std::current_exception();
      return RP_ERROR_CANCELLED;
    }
  }

  static std::vector<rp_value> unwrap(const State& state) {
    std::vector<rp_value> plain;
    plain.reserve(state.size());
    for (const Carried& entry : state) plain.push_back(entry.value().get());
    return plain;
  }

  State finish(rp_status status, const rp_value* results, size_t count) const {
    if (thrown_ != nullptr) std::rethrow_exception(thrown_);
    check(status);
    return wrap(results, count, false);
  }

 private:
  State wrap(const rp_value* values, size_t count, bool are_borrowed) const {
    State state;
    state.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const rp_value& value = values[i];
      if (value.kind == RP_KIND_BUFFER) {
        state.emplace_back(
            Buffer(are_borrowed ? rp_buffer_retain(value.as.buffer) : value.as.buffer));
      } else if (value.kind == RP_KIND_SIZE) {
        state.emplace_back(Size(stream_, value.as.size));
      } else {
        state.emplace_back(Scalar(stream_, value));
      }
    }
    return state;
  }

  rp_stream* stream_;
  size_t count_;
  Body bodies_[2];
  std::exception_ptr thrown_;
};

// `call(bodies, values, options)` runs the loop on the values, in place.
State loop(Stream& stream, Body predicate, Body body, const State& initial,
           const LoopOptions& options, auto call) {
  if (!options.bounds.empty() && options.bounds.size() != initial.size()) {
    throw Error(RP_ERROR_ARGUMENT, "`bounds` needs one entry for each of the state");
  }
  std::vector<const rp_size*> bounds;
  bounds.reserve(options.bounds.size());
  for (const std::optional<Size>& bound : options.bounds) bounds.push_back(unwrap(bound));
  const rp_loop_options plain{sizeof(plain), unwrap(options.max_trips),
                              bounds.empty() ? nullptr : bounds.data()};
  Bodies bodies(stream, initial.size(), std::move(predicate), std::move(body));
  std::vector<rp_value> values = Bodies::unwrap(initial);
  const rp_status status = call(&bodies, values.data(), &plain);
  return bodies.finish(status, values.data(), values.size());
}

inline State to_state(const Carried& only) { return {only}; }

template <class... T>
State to_state(const std::tuple<T...>& values) {
  return std::apply([](const auto&... each) { return State{Carried(each)...}; }, values);
}

template <class T>
T from_state(const State& state, std::type_identity<T> /*type*/) {
  return state[0].as<T>();
}

template <class... T>
std::tuple<T...> from_state(const State& state, std::type_identity<std::tuple<T...>> /*type*/) {
  return [&]<size_t... kAt>(std::index_sequence<kAt...>) {
    return std::tuple<T...>(state[kAt].as<T>()...);
  }(std::index_sequence_for<T...>());
}

template <class... T>
Body spread(auto& function) {
  return [&](const State& state) {
    const std::tuple<T...> values = from_state(state, std::type_identity<std::tuple<T...>>());
    if constexpr (std::is_void_v<decltype(std::apply(function, values))>) {
      return std::apply(function, values), State();
    } else {
      return to_state(std::apply(function, values));
    }
  };
}

}  // namespace detail

inline State while_loop(Stream& stream, const std::function<Carried(const State&)>& predicate,
                        const detail::Body& body, const State& initial,
                        const LoopOptions& options = {}) {
  using detail::Bodies;
  return detail::loop(
      stream, [&](const State& state) { return State{predicate(state)}; }, body, initial, options,
      [&](Bodies* bodies, rp_value* values, const rp_loop_options* plain) {
        return rp_while_loop(stream.get(), Bodies::call<0>, Bodies::call<1>, bodies, values, values,
                             initial.size(), plain);
      });
}

inline State repeat(Stream& stream, Size trips, const detail::Body& body, const State& initial,
                    const LoopOptions& options = {}) {
  using detail::Bodies;
  return detail::loop(stream, nullptr, body, initial, options,
                      [&](Bodies* bodies, rp_value* values, const rp_loop_options* plain) {
                        return rp_repeat(stream.get(), trips.get(), Bodies::call<1>, bodies, values,
                                         values, initial.size(), plain);
                      });
}

// The branches take no arguments. They return a State each, or as a body does.
template <class OnTrue, class OnFalse>
auto cond(Stream& stream, const Carried& condition, OnTrue on_true, OnFalse on_false) {
  using detail::Bodies;
  using Result = decltype(on_true());
  const auto branch = [](auto& function) {
    return [&](const State&) -> State {
      if constexpr (std::is_same_v<Result, State>) {
        return function();
      } else if constexpr (std::is_void_v<Result>) {
        return function(), State();
      } else {
        return detail::to_state(Result(function()));
      }
    };
  };
  Bodies bodies(stream, 0, branch(on_true), branch(on_false));
  std::vector<rp_value> results(RP_MAX_STATE);
  size_t count = results.size();
  const rp_status status = rp_cond(stream.get(), condition.value().get(), Bodies::call<0>,
                                   Bodies::call<1>, &bodies, results.data(), &count);
  State state = bodies.finish(status, results.data(), count);
  if constexpr (std::is_same_v<Result, State>) {
    return state;
  } else if constexpr (!std::is_void_v<Result>) {
    return detail::from_state(state, std::type_identity<Result>());
  }
}

template <class... T>
std::tuple<T...> while_loop(Stream& stream, auto predicate, auto body,
                            const std::tuple<T...>& initial, const LoopOptions& options = {}) {
  const detail::Body test = detail::spread<T...>(predicate);
  return detail::from_state(while_loop(
                                stream, [&](const State& state) { return test(state)[0]; },
                                detail::spread<T...>(body), detail::to_state(initial), options),
                            std::type_identity<std::tuple<T...>>());
}

template <class... T>
std::tuple<T...> repeat(Stream& stream, Size trips, auto body, const std::tuple<T...>& initial,
                        const LoopOptions& options = {}) {
  return detail::from_state(
      repeat(stream, trips, detail::spread<T...>(body), detail::to_state(initial), options),
      std::type_identity<std::tuple<T...>>());
}

}  // namespace rp
