// The parts of a description that the listing and the drawing both show.
#pragma once

#include "report.h"

namespace tool {

// An input's own name, and otherwise "%3".
std::string buffer_name(const Json& description, size_t index);
// "launch blend", "prefix reduce (operator add, exclusive)".
std::string op_text(const Json& description, const Json& op);
// "3 trips", or "at most 3 trips" for a loop with a predicate.
std::string trips_text(const Json& description, const Json& loop);

bool reads(const Json& operand);
bool writes(const Json& operand);
// An op's own operands, then the buffers that its structs address.
std::vector<const Json*> all_operands(const Json& op);

// The places in a region's `ops`.
enum class Mark : uint8_t { kBegin, kMiddle, kEnd, kNone };
// Which of its region's three ops this one is, if any.
Mark mark_of(const Json& description, size_t op);
size_t marking_op(const Json& region, Mark mark);
bool is_loop(const Json& region);

}  // namespace tool
