// Runs a program's steps in a `World`: the Model, whose sizes are integers, or the Library.
#pragma once

#include <algorithm>

#include "random/shaped/program.h"

namespace rp::test::shaped {

template <class World>
class Runner {
  using Value = typename World::Value;
  using Values = std::vector<Value>;
  using Number = typename World::Number;

 public:
  explicit Runner(World& world) : world_(world) {}

  Values run(const Block& block, Values values) {
    for (const Step& step : block.steps) run(step, values);
    return picked(block.results, values);
  }

  // Adds its results to `values`.
  void run(const Step& step, Values& values) {
    const Values results =
        step.code >= Step::kNested ? run_blocks(step, values) : Values{result_of(step, values)};
    values.insert(values.end(), results.begin(), results.end());
  }

  static Values picked(const std::vector<Id>& ids, const Values& values) {
    Values chosen;
    for (const Id id : ids) chosen.push_back(values[id]);
    return chosen;
  }

 private:
  // From 0 to `most`.
  Number count(const Step& step, const Values& values, Number most) {
    const Value& y = values[step.y];
    const Number number = step.count == Step::kWidth ? world_.width(y)
                          : step.count == Step::kOddElements
                              ? world_.count_odd(y)
                              : world_.element(y, world_.width(y) / 2);
    return number % (most + 1);
  }

  Value result_of(const Step& step, const Values& values) {
    const Value& x = values[step.x];
    const Value& y = values[step.y];
    const Value out = step.out == kNoId ? Value() : values[step.out];
    const auto axis = step.axis < x.rank() ? std::optional(step.axis) : std::nullopt;
    switch (step.code) {
      case Step::kAddAxis: return world_.add_axis(x, step.axis);
      case Step::kPermute: return world_.permute(x, step.order);
      case Step::kRavel: return world_.reshape(x, {-1});
      case Step::kReshapeLike: return world_.reshape(x, world_.shape(y));
      case Step::kFlatTail:
        return world_.flat_view(x, world_.width(x) / 2, (world_.width(x) + 1) / 2);
      case Step::kMix: return world_.mix(x, y, out);
      case Step::kUpdate: return world_.update(x, y);
      case Step::kNumber: return world_.number(x, out);
      case Step::kMirror: return world_.mirror(x, out);
      case Step::kStamp: return world_.stamp(x);
      case Step::kSweep: return world_.sweep(x);
      case Step::kCopy: return world_.copy(x, out);
      case Step::kFill: return world_.fill(x, step.y + 1);
      case Step::kReduce: return world_.reduce(x, axis, out);
      case Step::kScan: return world_.scan(x, axis, out);
      case Step::kSort: return world_.sort(x, out);
      case Step::kConstant: return world_.constant(step.constant);
      default: return view_along_axis(step, values);
    }
  }

  Value view_along_axis(const Step& step, const Values& values) {
    using std::max;
    const Value& x = values[step.x];
    const int axis = step.axis;
    const Number extent = world_.shape(x)[axis];
    const Number but_one = max(extent - 1, Number(0));
    switch (step.code) {
      case Step::kReverse: return world_.slice(x, axis, extent - 1, extent, -1);
      case Step::kTail: return world_.slice(x, axis, 1, but_one, 1);
      case Step::kEveryOther: return world_.slice(x, axis, 0, (extent + 1) / 2, 2);
      case Step::kFirstFew: return world_.slice(x, axis, 0, count(step, values, extent), 1);
      case Step::kLastFew: return world_.slice(x, axis, but_one, count(step, values, extent), -1);
      case Step::kLast: return world_.select(x, axis, extent - 1);
      case Step::kChosen: return world_.select(x, axis, count(step, values, but_one));
      default: return world_.reshape(x, {-1, extent});
    }
  }

  Values run_blocks(const Step& step, const Values& values) {
    const Values state = picked(step.state, values);
    if (step.code == Step::kNested) return world_.replay(*step.nested, state);
    const auto block = [&](int index, const Values& own) {
      Values seen = values;
      seen.insert(seen.end(), own.begin(), own.end());
      return run(step.blocks[index], std::move(seen));
    };
    if (step.code == Step::kIf) {
      return world_.branch(
          count(step, values, 1), [&] { return block(0, {}); }, [&] { return block(1, {}); });
    }
    return world_.repeat(
        count(step, values, 3), [&](const Values& own) { return block(0, own); }, state);
  }

  World& world_;
};

// Sums of floats would depend on their order.
inline rp_operator operator_for(rp_type type) { return is_float(type) ? RP_MAX : RP_ADD; }

// Of an element that is made a count.
inline constexpr int64_t kElementBound = 255;

}  // namespace rp::test::shaped
