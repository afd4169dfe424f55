// Matches --input NAME=VALUE arguments to a recording's inputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <reprise/reprise.hpp>

#include "values.h"

namespace tool {

// Exactly one of `ranges`, `scalar`, `path` and `follows` is set.
struct Argument {
  std::string name;
  rp_kind kind;
  rp_type type;
  bool written;
  // Of a buffer, or -1 if it takes any.
  int64_t rank;

  // One for each axis of a buffer, or the one of a size or an integer scalar. A single number is a
  // range too.
  std::optional<std::vector<Range>> ranges;
  std::optional<rp_value> scalar;
  std::string path;
  // The input whose value this one takes, which itself follows none.
  std::optional<size_t> follows;

  // For a size or an integer scalar.
  rp_value value_of(int64_t number) const;
};

// In the recording's order. Opens no file.
std::vector<Argument> parse_arguments(const rp::Recording& recording,
                                      const std::vector<std::string>& assignments);

// Replaces the argument's path by a buffer's shape, or else by the file's one element.
void read_numbers(Argument& argument);

rp::Buffer read_buffer(const Argument& argument, rp::Stream& stream);

}  // namespace tool
