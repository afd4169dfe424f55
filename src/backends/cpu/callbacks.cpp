#include "backends/cpu/callbacks.h"

#include <algorithm>
#include <bit>
#include <cstdarg>
#include <cstdio>
#include <tuple>
#include <utility>

namespace reprise::cpu {
namespace {

constinit thread_local KernelFault lowest_raised;

uint32_t raise_fault(uint32_t site, int64_t index, int64_t extent) {
  lowest_raised = std::min(lowest_raised, {site, index, extent});
  return lowest_raised.code();
}

// It flushes, so that the text is out before whatever Python prints next, or a crash.
[[gnu::format(printf, 1, 2)]] void print_text(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::ignore = std::vprintf(format, arguments);
  va_end(arguments);
  std::ignore = std::fflush(stdout);
}

// 2^64 * (p - divisor) / divisor, where p is the next power of 2 from the divisor on.
uint64_t reciprocal(uint64_t divisor) {
  using Wide = unsigned __int128;
  if (divisor == 0) return 0;
  return static_cast<uint64_t>((((Wide{1} << std::bit_width(divisor - 1)) - divisor) << 64) /
                               divisor);
}

template <class To, class From>
To converted(From value) {
  return static_cast<To>(value);
}

}  // namespace

Callbacks callbacks() {
  return {{{"rp_raise", reinterpret_cast<void*>(&raise_fault)},
           {"rp_print", reinterpret_cast<void*>(&print_text)},
           {"rp_reciprocal", reinterpret_cast<void*>(&reciprocal)},
           {"__extendhfsf2", reinterpret_cast<void*>(&converted<float, _Float16>)},
           {"__truncsfhf2", reinterpret_cast<void*>(&converted<_Float16, float>)},
           {"__truncdfhf2", reinterpret_cast<void*>(&converted<_Float16, double>)}}};
}

KernelFault take_fault(uint32_t code) {
  const KernelFault raised = std::exchange(lowest_raised, {});
  return raised.code() <= code ? raised : KernelFault::of_code(code);
}

}  // namespace reprise::cpu
