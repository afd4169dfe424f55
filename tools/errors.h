// The tool's own failures. An rp::Error ends it with exit code 1, and a UsageError with 2.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include <reprise/reprise.hpp>

namespace tool {

struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string concat(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

[[noreturn]] void fail(rp_status status, const auto&... parts) {
  throw rp::Error(status, concat(parts...).c_str());
}

[[noreturn]] void misuse(const auto&... parts) { throw UsageError(concat(parts...)); }

}  // namespace tool
