// The rules of views, written once for a recording and for real buffers. `Math` is a Declaration,
// which makes sizes and guards, or PlainMath, which computes at once.
#pragma once

#include <optional>
#include <ranges>
#include <string>

#include "graph/axes.h"
#include "graph/error.h"
#include "graph/limits.h"
#include "graph/sizes.h"

namespace reprise {

class PlainMath {
 public:
  using Number = int64_t;

  // `title` opens every message.
  explicit PlainMath(const char* title) : title_(title) {}

  int64_t apply(SizeOp op, int64_t a, int64_t b) const {
    int64_t result = 0;
    if (evaluate({op}, a, b, result)) return result;
    fail(RP_ERROR_OVERFLOW, a, " ", symbol_of(op), " ", b, " overflows");
  }
  void require(SizeOp guard, int64_t a, int64_t b, Sizes::Wording wording) const {
    if (int64_t unused = 0; evaluate({guard}, a, b, unused)) return;
    Failure failure = wording();
    failure.prepend(absl::StrCat(title_, ": "));
    throw failure.error(a, b);
  }
  template <class... Parts>
  [[noreturn]] void fail(rp_status status, const Parts&... parts) const {
    reprise::fail(status, title_, ": ", parts...);
  }

 private:
  const char* title_;
};

// Takes a buffer, and then the sizes that are listed here.
struct Rearrange {
  enum class How : uint8_t {
    kReshape,  // The extents. That of `axis`, unless it is kNoAxis, is ignored and inferred.
    kRange,    // The start and the count, along `axis`.
    kSlice,    // Those and the step.
    kSelect,   // The index along `axis`.
    kAddAxis,
    kPermute,  // `order` has `axis` axes, at four bits each from the lowest.
    kStride,   // An offset, then an extent and a stride for each axis.
  };
  static constexpr uint8_t kNoAxis = UINT8_MAX;

  How how;
  uint8_t axis = kNoAxis;
  uint32_t order = 0;
};

template <class Math, class Number = typename Math::Number>
class Arranger {
 public:
  using Result = Arrangement<Number>;

  explicit Arranger(Math& math) : math_(math) {}

  // In C order. A caller that knows their product gives it as `width`.
  Result contiguous(std::span<const Number> extents, std::optional<Number> width = {}) const {
    limits::checked_rank(std::ssize(extents));
    Result made{0, 1, AxesOf<Number>(extents.size())};
    for (size_t k = extents.size(); k-- > 0;) {
      made.axes[k] = {extents[k], made.width};
      if (k > 0 || !width) made.width = times(made.width, extents[k]);
    }
    made.width = width.value_or(made.width);
    return made;
  }

  // What is reshaped or given strides is contiguous.
  Result apply(const Rearrange& change, Result from, std::span<const Number> sizes) const {
    using enum Rearrange::How;
    if (change.how == kReshape) return reshape(from, sizes, change.axis);
    if (change.how == kStride) return with_strides(from, sizes);
    const size_t expected =
        change.how <= kSlice ? 2 + (change.how == kSlice ? 1 : 0) : (change.how == kSelect ? 1 : 0);
    if (sizes.size() != expected) math_.fail(RP_ERROR_ARGUMENT, "takes ", expected, " sizes");
    if (change.how == kPermute) return permute(std::move(from), change.axis, change.order);
    if (change.axis >= from.axes.size() + (change.how == kAddAxis ? 1 : 0)) {
      math_.fail(RP_ERROR_ARGUMENT, "the axis is ", int{change.axis}, " but the rank is ",
                 from.axes.size());
    }
    if (change.how == kAddAxis) return add_axis(std::move(from), change.axis);
    from.is_strided |= change.axis != 0 || change.how == kSlice;
    change.how == kSelect ? select(from, change.axis, sizes[0]) : slice(from, change.axis, sizes);
    from.width = 1;
    for (const auto& axis : std::views::reverse(from.axes)) {
      from.width = times(from.width, axis.extent);
    }
    return from;
  }

  // The offset of the element that is `index` in C order, which exists.
  Number offset_of(const Result& in, Number index) const {
    if (!in.is_strided) return plus(in.offset, index);
    Number offset = in.offset;
    for (size_t k = in.axes.size(); k-- > 0;) {
      const Number extent = math_.apply(SizeOp::kMax, in.axes[k].extent, 1);
      const Number along = k == 0 ? index : math_.apply(SizeOp::kRem, index, extent);
      offset = plus(offset, times(along, in.axes[k].stride));
      if (k > 0) index = math_.apply(SizeOp::kFloorDiv, index, extent);
    }
    return offset;
  }

  // The shortest range that has all the elements.
  struct Hull {
    Number offset;
    Number width;
  };
  Hull hull_of(const Result& in) const {
    if (!in.is_strided) return {in.offset, in.width};
    Hull hull{in.offset, 1};
    for (const auto& [extent, stride] : in.axes) {
      const Number reach = times(minus(extent, 1), stride);
      hull = {plus(hull.offset, least(reach, 0)), plus(hull.width, magnitude(reach))};
    }
    return {hull.offset, times(hull.width, least(in.width, 1))};
  }

  // Positive only if the two share no element or, if allowed, are the same elements in the same
  // order. Besides ranges it tells apart views that interleave, such as two columns: modulo some
  // stride, they then lie in different ranges.
  Number distance(const Result& a, const Result& b, bool or_identical) const {
    const Hull of_a = hull_of(a);
    const Hull of_b = hull_of(b);
    const Number shared = minus(least(plus(of_a.offset, of_a.width), plus(of_b.offset, of_b.width)),
                                most(of_a.offset, of_b.offset));
    Number best = minus(1, shared);
    const ExtentsOf<Number> periods = periods_of(a, b);
    for (const Number period : periods) {
      const Number gap = remainder(minus(of_b.offset, of_a.offset), period);
      const Number reach_a = reach_within(a, period, period);
      const Number reach_b = reach_within(b, period, period);
      best = most(best, clearance(gap, period, reach_a, reach_b));
      // If both fit in one period, with either ahead, they may still interleave within it.
      const Number b_ahead = minus(period, most(reach_a, plus(gap, reach_b)));
      const Number a_ahead = least(minus(period, reach_b), minus(gap, reach_a));
      for (const Number inner : periods) {
        if (inner == period) continue;
        const auto within = [&](Number shift) {
          return clearance(remainder(shift, inner), inner, reach_within(a, period, inner),
                           reach_within(b, period, inner));
        };
        best = most(best,
                    most(least(b_ahead, within(gap)), least(a_ahead, within(minus(gap, period)))));
      }
    }
    if (!or_identical) return best;
    return most(best, minus(1, most(magnitude(minus(a.offset, b.offset)), difference(a, b))));
  }

  // Positive only if no two elements share memory: each axis steps past all those with shorter
  // steps.
  Number separation(const Result& in) const {
    Number smallest = 1;
    for (const auto& axis : in.axes) {
      const Number step = magnitude(axis.stride);
      Number room = step;
      for (const auto& other : in.axes) {
        if (&other == &axis) continue;
        const Number other_step = magnitude(other.stride);
        const Number is_shorter = plus(most(least(minus(step, other_step), 0), minus(0, 1)), 1);
        room = minus(room, times(is_shorter, times(minus(other.extent, 1), other_step)));
      }
      smallest = least(smallest, most(room, minus(1, minus(axis.extent, 1))));
    }
    return most(smallest, minus(1, in.width));
  }

  // 0 if their axes step through memory alike, and otherwise positive.
  Number difference(const Result& a, const Result& b) const {
    if (a.axes.size() != b.axes.size()) return 1;
    Number largest = 0;
    for (size_t k = 0; k < a.axes.size(); ++k) {
      largest = most(largest, magnitude(minus(a.axes[k].extent, b.axes[k].extent)));
      largest = most(largest, times(magnitude(minus(a.axes[k].stride, b.axes[k].stride)),
                                    least(minus(a.axes[k].extent, 1), 1)));
    }
    return largest;
  }

  void require_not_negative(Number size, const char* role) const {
    math_.require(SizeOp::kRequireGe, size, 0, [&] {
      return Failure(RP_ERROR_GUARD, role, " is ", Blank::kFirst, " but cannot be negative");
    });
  }

 private:
  Number plus(Number a, Number b) const { return math_.apply(SizeOp::kAdd, a, b); }
  Number minus(Number a, Number b) const { return math_.apply(SizeOp::kSub, a, b); }
  Number times(Number a, Number b) const {
    return a == 0 || b == 0 ? 0 : math_.apply(SizeOp::kMul, a, b);
  }
  Number least(Number a, Number b) const { return math_.apply(SizeOp::kMin, a, b); }
  Number most(Number a, Number b) const { return math_.apply(SizeOp::kMax, a, b); }
  Number magnitude(Number a) const { return most(a, minus(0, a)); }

  Number remainder(Number a, Number b) const { return math_.apply(SizeOp::kRem, a, b); }

  ExtentsOf<Number> periods_of(const Result& a, const Result& b) const {
    ExtentsOf<Number> periods;
    for (const Result* each : {&a, &b}) {
      for (const auto& axis : each->axes) {
        const Number period = most(magnitude(axis.stride), 1);
        if (period != 1 && std::ranges::count(periods, period) == 0) periods.push_back(period);
      }
    }
    return periods;
  }

  // How far its elements lie from the lowest, leaving out whole periods and then whole inner ones.
  Number reach_within(const Result& in, Number period, Number inner) const {
    Number reach = 0;
    for (const auto& [extent, stride] : in.axes) {
      const Number step = remainder(magnitude(stride), period);
      reach = plus(reach, times(minus(extent, 1), inner == period ? step : remainder(step, inner)));
    }
    return reach;
  }

  // Positive if ranges that start at 0 and at `gap` do not meet, modulo the period.
  Number clearance(Number gap, Number period, Number first_reach, Number second_reach) const {
    return least(minus(gap, first_reach), minus(minus(period, gap), second_reach));
  }

  Result reshape(const Result& from, std::span<const Number> given, size_t inferred) const {
    limits::checked_rank(std::ssize(given));
    ExtentsOf<Number> extents(given.begin(), given.end());
    Number known = 1;
    for (size_t k = extents.size(); k-- > 0;) {
      if (k == inferred) continue;
      require_not_negative(extents[k], "an extent");
      known = times(known, extents[k]);
    }
    if (inferred < extents.size()) {
      math_.require(SizeOp::kRequireGt, known, 0, [] {
        return Failure(RP_ERROR_GUARD, "an extent cannot be inferred beside one that is 0");
      });
      extents[inferred] = math_.apply(SizeOp::kFloorDiv, from.width, known);
      known = times(known, extents[inferred]);
    }
    math_.require(SizeOp::kRequireEq, from.width, known, [] {
      return Failure(RP_ERROR_GUARD, "the buffer has ", Blank::kFirst,
                     " elements but the new shape has ", Blank::kSecond);
    });
    Result made = contiguous(extents, from.width);
    made.offset = from.offset;
    return made;
  }

  Result with_strides(const Result& from, std::span<const Number> sizes) const {
    if (sizes.size() % 2 == 0) math_.fail(RP_ERROR_ARGUMENT, "an extent has no stride");
    Result made{sizes[0], 1, AxesOf<Number>(limits::checked_rank(std::ssize(sizes) / 2)), true};
    for (size_t k = made.axes.size(); k-- > 0;) {
      made.axes[k] = {sizes[1 + 2 * k], sizes[2 + 2 * k]};
      require_not_negative(made.axes[k].extent, "an extent");
      made.width = times(made.width, made.axes[k].extent);
    }
    // The offset of an empty view means nothing.
    const Number is_used = least(made.width, 1);
    const Hull hull = hull_of(made);
    const Number low = times(hull.offset, is_used);
    require_not_negative(low, "the view's lowest index");
    math_.require(SizeOp::kRequireLe, plus(low, hull.width), from.width, [] {
      return Failure(RP_ERROR_GUARD, "the view ends at ", Blank::kFirst,
                     " but the buffer has width ", Blank::kSecond);
    });
    made.offset = plus(from.offset, times(made.offset, is_used));
    made.is_strided = !made.axes.empty();
    return made;
  }

  void select(Result& in, size_t axis, Number index) const {
    require_not_negative(index, "the index");
    math_.require(SizeOp::kRequireLt, index, in.axes[axis].extent, [&] {
      return Failure(RP_ERROR_GUARD, "the index is ", Blank::kFirst, " but axis ", axis,
                     " has extent ", Blank::kSecond);
    });
    in.offset = plus(in.offset, times(index, in.axes[axis].stride));
    in.axes.erase(in.axes.begin() + axis);
  }

  void slice(Result& in, size_t axis, std::span<const Number> sizes) const {
    auto& [extent, stride] = in.axes[axis];
    const Number count = sizes[1];
    require_not_negative(count, "the count");
    // The start of an empty slice means nothing.
    const Number first = sizes[0] == 0 ? 0 : times(sizes[0], least(count, 1));
    const Number step = sizes.size() > 2 ? sizes[2] : 1;
    Number low = first;
    Number end = plus(first, count);
    if (step != 1) {
      math_.require(SizeOp::kRequireNe, step, 0,
                    [] { return Failure(RP_ERROR_GUARD, "the step cannot be 0"); });
      const Number last = plus(first, times(minus(count, least(count, 1)), step));
      low = least(first, last);
      end = plus(most(first, last), least(count, 1));
    }
    require_not_negative(low, "the slice's lowest index");
    math_.require(SizeOp::kRequireLe, end, extent, [&] {
      return Failure(RP_ERROR_GUARD, "the slice ends at ", Blank::kFirst, " but axis ", axis,
                     " has extent ", Blank::kSecond);
    });
    in.offset = plus(in.offset, times(first, stride));
    in.axes[axis] = {count, times(stride, step)};
  }

  Result add_axis(Result in, size_t axis) const {
    limits::checked_rank(std::ssize(in.axes) + 1);
    const Number stride =
        axis < in.axes.size() ? times(in.axes[axis].stride, in.axes[axis].extent) : 1;
    in.axes.insert(in.axes.begin() + axis, {1, stride});
    return in;
  }

  Result permute(Result in, size_t rank, uint32_t order) const {
    const AxesOf<Number> before = in.axes;
    const auto refuse = [&] {
      math_.fail(RP_ERROR_ARGUMENT, "each of the ", before.size(), " axes must be named once");
    };
    if (rank != before.size()) refuse();
    uint32_t named = 0;
    for (size_t k = 0; k < before.size(); ++k) {
      const size_t axis = order >> 4 * k & 15;
      if (axis >= rank || (named >> axis & 1) != 0) refuse();
      named |= 1U << axis;
      in.axes[k] = before[axis];
      in.is_strided |= axis != k;
    }
    return in;
  }

  Math& math_;
};

}  // namespace reprise
