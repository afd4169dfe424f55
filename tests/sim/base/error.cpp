#include "base/error.h"

#include <cstdarg>
#include <cstdio>
#include <utility>

namespace reprise::sim {

std::string format(const char* pattern, ...) {
  char buffer[1024];
  va_list arguments;
  va_start(arguments, pattern);
  std::vsnprintf(buffer, sizeof buffer, pattern, arguments);
  va_end(arguments);
  return buffer;
}

void refuse(CUresult code, std::string message) { throw Error{code, std::move(message), false}; }

void violate(CUresult code, std::string message) { throw Error{code, std::move(message), true}; }

void require(bool condition, const char* rule) {
  if (!condition) violate(CUDA_ERROR_INVALID_VALUE, rule);
}

}  // namespace reprise::sim
