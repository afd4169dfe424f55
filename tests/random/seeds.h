#pragma once

#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

namespace rp::test {

// The first seed and the end of them: 0 and `count`, or those of REPRISE_TEST_SEEDS=FIRST:END.
inline std::pair<uint64_t, uint64_t> seed_range(uint64_t count) {
  std::pair<uint64_t, uint64_t> seeds{0, count};
  const char* range = std::getenv("REPRISE_TEST_SEEDS");
  if (range == nullptr) return seeds;
  const std::pair<std::string, std::string> bounds = absl::StrSplit(range, ':');
  if (absl::SimpleAtoi(bounds.first, &seeds.first) &&
      absl::SimpleAtoi(bounds.second, &seeds.second))
    return seeds;
  throw std::invalid_argument("REPRISE_TEST_SEEDS is not FIRST:END");
}

}  // namespace rp::test
