// Failures travel as exceptions inside the library, and become a status at the C boundary.
#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>
#include <reprise/reprise.h>

#include "graph/type.h"

namespace reprise {

class Error : public std::runtime_error {
 public:
  Error(rp_status status, const std::string& message, rp_cause cause = RP_CAUSE_OTHER)
      : std::runtime_error(message), status_(status), cause_(cause) {}
  rp_status status() const { return status_; }
  rp_cause cause() const { return cause_; }

 private:
  rp_status status_;
  rp_cause cause_;
};

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(rp_status status, const Parts&... parts) {
  throw Error(status, absl::StrCat(parts...));
}

// The error with the place where a loop met it. Trips count from 0.
inline Error on_trip(const Error& error, int64_t trip, const std::string& loop) {
  return {error.status(), absl::StrCat(error.what(), ", on trip ", trip, " of ", loop)};
}

// Marks where a Failure shows one of the two numbers that broke its condition.
enum class Blank { kFirst, kSecond };

// Marks where a Failure shows a size that the inputs decide. `text` stands for it where its value
// is not at hand.
struct Shown {
  uint32_t size;
  std::string text;
  int at = 0;
};

// An error that is worded while recording, and gets its numbers if a replay runs into it.
class Failure {
 public:
  template <class... Parts>
  explicit Failure(rp_status status, const Parts&... parts) : status_(status) {
    text_.reserve((length_of(parts) + ... + 0));
    (append(parts), ...);
  }

  // The numbers are sizes unless this gives them another type.
  Failure&& showing(Type type) && {
    type_ = type;
    return std::move(*this);
  }

  Failure&& because(rp_cause cause) && {
    cause_ = cause;
    return std::move(*this);
  }

  // Its second number comes from with_line(), and the message ends in that line unless it is 0.
  Failure&& in_kernel_source() && {
    has_line_ = true;
    return std::move(*this);
  }
  static int64_t with_line(int64_t extent, uint32_t line) {
    return static_cast<int64_t>(uint64_t{line} << kExtentBits | extent);
  }

  template <class... Parts>
  void add(const Parts&... parts) {
    (append(parts), ...);
  }
  void prepend(const std::string& text);
  // Replaces each size that it shows by its cell.
  void locate(std::span<const uint32_t> cells);
  void set_status(rp_status status) { status_ = status; }
  void set_cause(rp_cause cause) { cause_ = cause; }
  // Only a failure that is located takes a frame.
  Error error(int64_t first, int64_t second, const int64_t* frame = nullptr) const;
  size_t bytes() const;

 private:
  static constexpr int kExtentBits = 49;

  static size_t length_of(const absl::AlphaNum& part) { return part.size(); }
  static size_t length_of(Blank) { return 0; }
  void append(const absl::AlphaNum& part) { absl::StrAppend(&text_, part); }
  void append(Blank blank) { blanks_[static_cast<int>(blank)] = static_cast<int>(text_.size()); }
  void append(const Shown& shown) {
    shown_.emplace_back(shown).at = static_cast<int>(text_.size());
  }

  std::string text_;
  std::vector<Shown> shown_;
  int blanks_[2] = {-1, -1};
  rp_status status_;
  rp_cause cause_ = RP_CAUSE_OTHER;
  Type type_ = Type::kI64;
  bool has_line_ = false;
};

}  // namespace reprise
