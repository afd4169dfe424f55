// Numbers as they are written on the command line, always in decimal. A bad one is a UsageError.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <reprise/reprise.h>

namespace tool {

// Includes both ends.
struct Range {
  int64_t first;
  int64_t last;
};

// Gives nothing for other text, or for a number that is negative or too large.
std::optional<int> parse_count(std::string_view text);

// "7" or "0..4096". Gives nothing for text of another form, such as a path.
std::optional<Range> parse_range(std::string_view text);

// "480x640", "0..64x3", or "()" for no axes. Gives nothing for text of another form.
std::optional<std::vector<Range>> parse_shape(std::string_view text);

// Gives nothing for text that is no number of any type.
std::optional<rp_value> parse_scalar(std::string_view text, rp_type type);

// `number` as a scalar of an integer type or bool.
rp_value integer_scalar(int64_t number, rp_type type);

// "4096", "2GiB" or "1.5 MB".
uint64_t parse_bytes(std::string_view text);

}  // namespace tool
