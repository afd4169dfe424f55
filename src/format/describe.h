// The parts of a recording's description. docs/format.md lists the fields.
#pragma once

#include <nlohmann/json.hpp>

#include "replay/plan.h"

namespace reprise::format {

using Json = nlohmann::ordered_json;

// Every condition that a replay must meet, with the statement that imposed it first.
Json describe_guards(const Recording& recording);

Json describe_plan(const Recording& recording, const Plan& plan);

// A scalar or a size, as in "0.5" or "width(x) - 1".
std::string value_text(const Sizes& sizes, ExprId id, Type type);

}  // namespace reprise::format
