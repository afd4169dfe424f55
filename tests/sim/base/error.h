// The one exception that the simulated driver throws. Entry points turn it into a CUresult.
#pragma once

#include <cuda.h>

#include <string>

namespace reprise::sim {

struct Error {
  CUresult code;
  std::string message;
  bool is_violation;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);

// Fails in a way that a correct program may meet and handle, such as running out of memory.
[[noreturn]] void refuse(CUresult code, std::string message = {});

// Fails because the program broke a rule.
[[noreturn]] void violate(CUresult code, std::string message);

// A violation with CUDA_ERROR_INVALID_VALUE unless the condition holds.
void require(bool condition, const char* rule);

}  // namespace reprise::sim
