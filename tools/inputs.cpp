#include "inputs.h"

#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <utility>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <reprise/shapes.hpp>

#include "errors.h"
#include "npy.h"

namespace tool {
namespace {

using Names = std::map<std::string, size_t, std::less<>>;

bool is_float(rp_type type) { return rp_type_category_of(type) >= RP_CATEGORY_FLOAT; }

std::string list_names(const std::vector<Argument>& arguments, auto is_listed) {
  std::vector<std::string> names;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_listed(i)) names.push_back(arguments[i].name);
  }
  return names.empty() ? "none" : absl::StrJoin(names, ", ");
}

// A name may itself hold "=", and so may a path.
std::optional<size_t> input_assigned_by(std::string_view assignment, const Names& names) {
  for (size_t at = assignment.size(); at-- > 0;) {
    if (assignment[at] != '=') continue;
    const auto found = names.find(assignment.substr(0, at));
    if (found != names.end()) return found->second;
  }
  return std::nullopt;
}

bool is_path(const std::string& text) {
  return absl::EndsWithIgnoreCase(text, ".npy") || text.find('/') != std::string::npos ||
         access(text.c_str(), F_OK) == 0;
}

// `given` names what has `rank` axes.
void check_rank(const Argument& argument, size_t rank, const std::string& given,
                const std::string& advice) {
  if (argument.rank < 0 || std::cmp_equal(rank, argument.rank)) return;
  fail(RP_ERROR_TYPE, given, " has rank ", rank, " but the recording takes rank ", argument.rank,
       "; ", advice);
}

std::string example_of_shape(int64_t rank) {
  std::string text = rank == 0 ? "()" : "8";
  for (int64_t k = 1; k < rank; ++k) text += "x8";
  return text;
}

void parse_extents(const std::string& text, Argument& argument) {
  argument.ranges = parse_shape(text);
  if (!argument.ranges) return;
  if (argument.ranges->size() > RP_MAX_RANK) misuse("a shape has at most ", RP_MAX_RANK, " axes");
  for (const Range& axis : *argument.ranges) {
    if (axis.first < 0) misuse("an extent cannot be negative");
  }
  check_rank(argument, argument.ranges->size(), concat("input ", argument.name, ": ", text),
             "give a shape such as " + example_of_shape(argument.rank));
}

void parse_integers(const std::string& text, Argument& argument) {
  const std::optional<Range> range = parse_range(text);
  if (!range) return;
  argument.value_of(range->first);
  argument.value_of(range->last);
  argument.ranges = {*range};
}

void parse_value(const std::string& text, const Names& names, Argument& argument) {
  if (text.starts_with('@')) {
    const auto other = names.find(text.substr(1));
    if (other == names.end()) misuse("there is no input ", text.substr(1));
    argument.follows = other->second;
    return;
  }
  const bool is_scalar = argument.kind == RP_KIND_SCALAR;
  if (is_scalar) argument.scalar = parse_scalar(text, argument.type);
  if (argument.scalar) return;
  if (argument.kind == RP_KIND_BUFFER) {
    parse_extents(text, argument);
  } else if (!is_scalar || !is_float(argument.type)) {
    parse_integers(text, argument);
  }
  if (argument.ranges) return;
  if (is_path(text)) {
    argument.path = text;
  } else {
    const std::string wanted = is_scalar ? concat("a scalar of type ", rp_type_name(argument.type))
                               : argument.kind == RP_KIND_SIZE ? "an integer"
                               : argument.rank == 1 || argument.rank < 0
                                   ? "a width"
                                   : "a shape such as " + example_of_shape(argument.rank);
    misuse("\"", text, "\" is neither ", wanted, " nor the path of a .npy file");
  }
}

void check_follower(const Argument& argument, const Argument& leader) {
  if (leader.follows) {
    misuse("input ", argument.name, " follows ", leader.name, ", which has no value of its own");
  }
  const bool has_scalar = argument.kind == RP_KIND_SCALAR || leader.kind == RP_KIND_SCALAR;
  if (has_scalar && (argument.kind != leader.kind || argument.type != leader.type)) {
    misuse("input ", argument.name, " cannot follow ", leader.name, ", which is of another type");
  }
}

auto with_file(const Argument& argument, auto read) try {
  std::ifstream in(argument.path, std::ios::binary);
  if (!in) fail(RP_ERROR_FILE, "cannot read: ", std::strerror(errno));
  return read(in, read_npy_header(in, argument.type));
} catch (const rp::Error& error) {
  fail(error.status(), "input ", argument.name, ": ", argument.path, ": ", error.what());
}

std::vector<int64_t> shape_for(const Argument& argument, const NpyHeader& header) {
  // Python records an array of no axes as one element.
  if (header.shape.empty() && argument.rank == 1) return {1};
  check_rank(argument, header.shape.size(), "it", "reshape the array before saving it");
  return header.shape.size() <= RP_MAX_RANK ? header.shape : std::vector{header.width};
}

}  // namespace

rp_value Argument::value_of(int64_t number) const {
  return kind == RP_KIND_SIZE ? rp_value_size(rp_size_constant(number))
                              : integer_scalar(number, type);
}

std::vector<Argument> parse_arguments(const rp::Recording& recording,
                                      const std::vector<std::string>& assignments) {
  std::vector<Argument> arguments;
  Names names;
  for (size_t i = 0; i < rp_recording_input_count(recording.get()); ++i) {
    rp_input_info info = RP_INIT(rp_input_info);
    rp::check(rp_recording_input(recording.get(), i, &info));
    arguments.push_back({info.name, info.kind, info.type, info.written, info.rank});
    names.emplace(info.name, i);
  }

  std::vector<bool> given(arguments.size());
  for (const std::string& assignment : assignments) {
    const std::optional<size_t> index = input_assigned_by(assignment, names);
    if (!index) {
      misuse("\"", assignment, "\" is not NAME=VALUE with one of the recording's inputs: ",
             list_names(arguments, [](size_t) { return true; }));
    }
    Argument& argument = arguments[*index];
    if (given[*index]) misuse("input ", argument.name, " is given twice");
    given[*index] = true;
    try {
      parse_value(assignment.substr(argument.name.size() + 1), names, argument);
    } catch (const UsageError& error) {
      misuse("input ", argument.name, ": ", error.what());
    }
  }
  if (assignments.size() < arguments.size()) {
    misuse("these inputs need --input NAME=VALUE: ",
           list_names(arguments, [&](size_t i) { return !given[i]; }));
  }
  for (const Argument& argument : arguments) {
    if (argument.follows) check_follower(argument, arguments[*argument.follows]);
  }
  return arguments;
}

void read_numbers(Argument& argument) {
  with_file(argument, [&](std::istream& in, const NpyHeader& header) {
    if (argument.kind == RP_KIND_BUFFER) {
      skip_npy_data(in, header);
      std::vector<Range>& axes = argument.ranges.emplace();
      for (const int64_t extent : shape_for(argument, header)) axes.push_back({extent, extent});
      return;
    }
    if (header.width != 1) {
      fail(RP_ERROR_TYPE, "it has ", header.width, " elements but the recording takes one number");
    }
    const std::string element = read_npy_data(in, header);
    if (argument.kind == RP_KIND_SCALAR) {
      argument.scalar = rp_value_scalar(argument.type, element.data());
      return;
    }
    int64_t size = 0;
    std::memcpy(&size, element.data(), sizeof(size));
    argument.ranges = {Range{size, size}};
  });
  argument.path.clear();
}

rp::Buffer read_buffer(const Argument& argument, rp::Stream& stream) {
  return with_file(argument, [&](std::istream& in, const NpyHeader& header) {
    const std::vector<int64_t> shape = shape_for(argument, header);
    const std::string data = read_npy_data(in, header);
    rp_buffer* buffer = nullptr;
    rp::check(rp_buffer_from_host(stream.get(), header.type, data.data(), header.width, &buffer));
    return rp::reshape(stream, rp::Buffer(buffer), rp::Sizes(shape.begin(), shape.end()));
  });
}

}  // namespace tool
