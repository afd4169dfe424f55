// Matches --input NAME=VALUE arguments to a recording's inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <reprise/reprise.hpp>

#include "values.h"

namespace tool {

// Exactly one of `range`, `scalar`, `path` and `follows` is set.
struct Argument {
  std::string name;
  rp_kind kind;
  rp_type type;
  bool written;

  // Of widths, sizes or integer scalars. A single one is a range too.
  std::optional<Range> range;
  std::optional<rp_value> scalar;
  std::string path;
  // The input whose value this one takes, which itself follows none.
  std::optional<size_t> follows;

  // A member of `range` as a value.
  rp_value value_of(int64_t number) const;
};

// In the recording's order. Opens no file.
std::vector<Argument> parse_arguments(const rp::Recording& recording,
                                      const std::vector<std::string>& assignments);

// Replaces the argument's path by a buffer's width, or else by the file's one element.
void read_numbers(Argument& argument);

rp::Buffer read_buffer(const Argument& argument, rp::Stream& stream);

}  // namespace tool
