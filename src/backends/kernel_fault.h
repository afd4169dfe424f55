// What a pipeline reports when it fails.
#pragma once

#include <compare>
#include <cstdint>

namespace reprise {

// Its codes number, stage by stage, the reasons below if it raises them, each axis of its spans and
// views, and its divisions if it checks them.
inline constexpr uint32_t kNoFault = UINT32_MAX;
// As in the kernel prelude. Only a pipeline of one stage raises them, so they are its first codes.
enum class Raised : uint32_t { kBadRef, kStackOverflow, kStackUnderflow, kAssert };
inline constexpr uint32_t kRaisedCount = 4;

// The lowest wins, so the report does not depend on the order of the elements.
struct KernelFault {
  // As in the kernel prelude.
  static constexpr int kLineBits = 15;

  static KernelFault of_code(uint32_t code) {
    return {code == kNoFault ? code : code << kLineBits};
  }

  bool is_none() const { return site == kNoFault; }
  uint32_t code() const { return is_none() ? kNoFault : site >> kLineBits; }
  uint32_t line() const { return site & ((1U << kLineBits) - 1); }
  auto operator<=>(const KernelFault&) const = default;

  // A code, above a line of the source or 0.
  uint32_t site = kNoFault;
  int64_t index = 0;
  int64_t extent = 0;
};

}  // namespace reprise
