// The functions of the library that kernels call.
#pragma once

#include <array>

#include "backends/kernel_fault.h"

namespace reprise::cpu {

struct Callback {
  const char* symbol;
  void* function;
};
using Callbacks = std::array<Callback, 6>;

// rp_raise and rp_print, as the kernel prelude declares them, and rp_reciprocal for
// jit/division.cpp. LLVM calls the others for f16, and a libgcc_s older than GCC 12 lacks them.
Callbacks callbacks();

// The fault of a call of an Entry on this thread, which returned `code`. The next starts afresh.
KernelFault take_fault(uint32_t code);

}  // namespace reprise::cpu
