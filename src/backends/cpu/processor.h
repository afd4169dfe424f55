#pragma once

#include <array>
#include <string>

namespace reprise::cpu {

// Bytes that are equal on two hosts only if LLVM would describe their processors alike. Empty on an
// architecture for which that is not known.
std::string processor_fingerprint();

// The best comes first. Math functions give the same bits at the first two, and at the last two.
inline constexpr std::array<const char*, 4> kLevels = {"x86-64-v4", "x86-64-v3", "x86-64-v2",
                                                       "x86-64"};

// Whether it is a value of REPRISE_CPU whose code this processor can run.
inline bool supports_level([[maybe_unused]] const std::string& level) {
#ifdef __x86_64__
  if (level == "x86-64") return true;
  if (level == "x86-64-v2") return __builtin_cpu_supports("x86-64-v2");
  if (level == "x86-64-v3") return __builtin_cpu_supports("x86-64-v3");
  if (level == "x86-64-v4") return __builtin_cpu_supports("x86-64-v4");
#endif
  return false;
}

}  // namespace reprise::cpu
