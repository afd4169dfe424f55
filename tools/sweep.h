// Steps through the combinations of the arguments' ranges, the last axis of the last input fastest.
#pragma once

#include "inputs.h"
#include "report.h"

namespace tool {

class Sweep {
 public:
  // For each input, a number from each of its ranges.
  using Position = std::vector<rp_shape>;

  // None of them has a path.
  explicit Sweep(std::vector<Argument> arguments);

  uint64_t points() const { return points_; }
  const Position& position() const { return position_; }
  // For a dry run. They last until the next advance.
  const std::vector<rp_value>& values();
  void advance();

  // The swept inputs at a position: a number for each, or a list if it has several axes.
  Json swept(const Position& position) const;

 private:
  std::vector<Argument> arguments_;
  Position position_;
  std::vector<rp_value> values_;
  uint64_t points_ = 1;
};

}  // namespace tool
