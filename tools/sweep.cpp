#include "sweep.h"

#include <numeric>
#include <span>

namespace tool {
namespace {

constexpr uint64_t kMaxPoints = 1'000'000'000;

std::span<const Range> ranges_of(const Argument& argument) {
  return argument.ranges ? *argument.ranges : std::span<const Range>();
}

// It may wrap, for a shape that the dry run then refuses.
int64_t product_of(const rp_shape& numbers) {
  return static_cast<int64_t>(std::accumulate(numbers.extents, numbers.extents + numbers.rank,
                                              uint64_t{1}, std::multiplies<uint64_t>()));
}

}  // namespace

Sweep::Sweep(std::vector<Argument> arguments)
    : arguments_(std::move(arguments)), values_(arguments_.size()) {
  for (const Argument& argument : arguments_) {
    rp_shape& start = position_.emplace_back();
    for (const auto [first, last] : ranges_of(argument)) {
      const uint64_t steps = static_cast<uint64_t>(last) - static_cast<uint64_t>(first);
      if (steps >= kMaxPoints / points_) misuse("a sweep has at most ", kMaxPoints, " points");
      points_ *= steps + 1;
      start.extents[start.rank++] = first;
    }
  }
}

const std::vector<rp_value>& Sweep::values() {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const size_t source = arguments_[i].follows.value_or(i);
    if (const std::optional<rp_value>& scalar = arguments_[source].scalar) {
      values_[i] = *scalar;
    } else if (arguments_[i].kind == RP_KIND_BUFFER) {
      values_[i] = rp_value_shape(&position_[source]);
    } else {
      values_[i] = arguments_[i].value_of(product_of(position_[source]));
    }
  }
  return values_;
}

void Sweep::advance() {
  for (size_t i = arguments_.size(); i-- > 0;) {
    const std::span<const Range> ranges = ranges_of(arguments_[i]);
    for (size_t k = ranges.size(); k-- > 0;) {
      int64_t& number = position_[i].extents[k];
      const bool wraps = number == ranges[k].last;
      number = wraps ? ranges[k].first : number + 1;
      if (!wraps) return;
    }
  }
}

Json Sweep::swept(const Position& position) const {
  Json json = Json::object();
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const auto varies = [](Range range) { return range.first < range.last; };
    if (std::ranges::none_of(ranges_of(arguments_[i]), varies)) continue;
    const std::vector numbers(position[i].extents, position[i].extents + position[i].rank);
    json[arguments_[i].name] = numbers.size() == 1 ? Json(numbers[0]) : Json(numbers);
  }
  return json;
}

}  // namespace tool
