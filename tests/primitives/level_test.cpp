#include <algorithm>
#include <cstdlib>
#include <utility>

#include <gtest/gtest.h>

#include "backends/cpu/primitives/kernels.h"

namespace reprise::cpu {
namespace {

[[noreturn]] void exit_with_chosen_isa() {
  const Kernels* const chosen = &kernels();
  for (int isa = 0; isa <= static_cast<int>(best_isa()); ++isa) {
    use_isa(static_cast<Isa>(isa));
    if (&kernels() == chosen) std::_Exit(isa);
  }
  std::abort();
}

TEST(LevelDeathTest, RepriseCpuLimitsTheInstructionSet) {
  // This style starts the program afresh, which is when the variable is read.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  constexpr std::pair<const char*, Isa> kLimits[] = {{"x86-64", Isa::kPortable},
                                                     {"x86-64-v2", Isa::kPortable},
                                                     {"x86-64-v3", Isa::kAvx2},
                                                     {"x86-64-v4", Isa::kAvx512},
                                                     {"", Isa::kAvx512}};
  for (const auto& [level, limit] : kLimits) {
    setenv("REPRISE_CPU", level, /*overwrite=*/1);
    const int expected = static_cast<int>(std::min(limit, best_isa()));
    EXPECT_EXIT(exit_with_chosen_isa(), testing::ExitedWithCode(expected), "") << level;
  }
}

}  // namespace
}  // namespace reprise::cpu
