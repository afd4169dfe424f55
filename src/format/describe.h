// The parts of a recording's description. docs/format.md lists the fields.
#pragma once

#include <nlohmann/json.hpp>

#include "replay/plan.h"

namespace reprise::format {

using Json = nlohmann::ordered_json;

// Every condition that a replay must meet, with the statement that imposed it first.
Json describe_guards(const Recording& recording);

Json describe_plan(const Recording& recording, const Plan& plan);

// Finds the ops that make the run-time counts in a size.
class CountOrigins {
 public:
  explicit CountOrigins(const Recording& recording);

  // In ascending order. A very long expression is cut short, as its text is.
  std::vector<uint32_t> of(std::span<const ExprId> roots) const;

 private:
  const Sizes& sizes_;
  // The op of each stage from 1.
  std::vector<uint32_t> ops_;
};

// A scalar or a size, as in "0.5" or "width(x) - 1".
std::string value_text(const Sizes& sizes, ExprId id, Type type);

}  // namespace reprise::format
