#include "values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "errors.h"

namespace tool {
namespace {

// Gives nothing unless all of the text is a T. One that is too large for `type` is refused.
template <class T>
std::optional<T> parse_number(std::string_view text, rp_type type = rp::type_of<T>()) {
  T number{};
  const char* end = text.data() + text.size();
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  const auto [stop, error] = std::from_chars(text.data() + (has_plus ? 1 : 0), end, number);
  if (stop != end || error == std::errc::invalid_argument) return std::nullopt;
  if (error != std::errc()) misuse(text, " does not fit in ", rp_type_name(type));
  return number;
}

template <class T>
std::optional<rp_value> parse_as(std::string_view text) {
  const std::optional<T> number = parse_number<T>(text);
  return number ? std::optional(rp::Value(*number).get()) : std::nullopt;
}

rp_value converted(rp_value number, rp_type type, const auto& shown) {
  rp_value value;
  if (rp_scalar_convert(nullptr, number, type, nullptr, &value) != RP_OK) {
    misuse(shown, " does not fit in ", rp_type_name(type));
  }
  return value;
}

std::optional<rp_value> parse_16_bit_float(std::string_view text, rp_type type) {
  const std::optional<double> number = parse_number<double>(text, type);
  return number ? std::optional(converted(rp_value_f64(*number), type, text)) : std::nullopt;
}

}  // namespace

std::optional<int> parse_count(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  int count = -1;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (stop != text.data() + text.size() || count < 0) return std::nullopt;
  return count;
}

std::optional<Range> parse_range(std::string_view text) {
  const size_t dots = text.find("..");
  const std::optional<int64_t> first = parse_number<int64_t>(text.substr(0, dots));
  if (!first) return std::nullopt;
  if (dots == std::string_view::npos) return Range{*first, *first};
  const std::optional<int64_t> last = parse_number<int64_t>(text.substr(dots + 2));
  if (!last) return std::nullopt;
  if (*last < *first) misuse("the range ", text, " is empty");
  return Range{*first, *last};
}

std::optional<std::vector<Range>> parse_shape(std::string_view text) {
  std::vector<Range> axes;
  if (text == "()") return axes;
  const std::vector<std::string> parts = absl::StrSplit(std::string(text), 'x');
  for (const std::string& part : parts) {
    const std::optional<Range> range = parse_range(part);
    if (!range) return std::nullopt;
    axes.push_back(*range);
  }
  return axes;
}

rp_value integer_scalar(int64_t number, rp_type type) {
  if (type == RP_BOOL && (number == 0 || number == 1)) return rp_value_bool(number == 1);
  return converted(rp_value_i64(number), type, number);
}

std::optional<rp_value> parse_scalar(std::string_view text, rp_type type) {
  if (type == RP_F16 || type == RP_BF16) return parse_16_bit_float(text, type);
  if (type == RP_F32) return parse_as<float>(text);
  if (type == RP_F64) return parse_as<double>(text);
  if (const std::string word = absl::AsciiStrToLower(std::string(text));
      word == "true" || word == "false") {
    if (type == RP_BOOL) return rp_value_bool(word == "true");
  }
  if (type == RP_U64 && !text.starts_with('-')) return parse_as<uint64_t>(text);
  const std::optional<int64_t> number = parse_number<int64_t>(text, type);
  return number ? std::optional(integer_scalar(*number, type)) : std::nullopt;
}

uint64_t parse_bytes(std::string_view text) {
  struct Unit {
    std::string_view name;
    double bytes;
  };
  constexpr Unit kUnits[] = {{"", 1},         {"b", 1},       {"kb", 1e3},     {"mb", 1e6},
                             {"gb", 1e9},     {"tb", 1e12},   {"kib", 0x1p10}, {"mib", 0x1p20},
                             {"gib", 0x1p30}, {"tib", 0x1p40}};
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::string_view name = text.substr(digits.size());
  if (name.starts_with(' ')) name.remove_prefix(1);
  const std::optional<double> number = parse_number<double>(digits);
  const Unit* unit =
      std::ranges::find(kUnits, absl::AsciiStrToLower(std::string(name)), &Unit::name);
  if (!number || unit == std::end(kUnits)) {
    misuse("\"", text, "\" is not an amount of memory such as 4096, 500MB or 1.5GiB");
  }
  if (*number * unit->bytes >= 0x1p64) misuse(text, " does not fit in 64 bits");
  return static_cast<uint64_t>(*number * unit->bytes);
}

}  // namespace tool
