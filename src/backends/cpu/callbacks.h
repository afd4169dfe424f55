// The functions of the library that kernels call.
#pragma once

#include <array>

#include "backends/kernel_fault.h"

namespace reprise::cpu {

struct Callback {
  const char* symbol;
  void* function;
};
using Callbacks = std::array<Callback, 3>;

// rp_raise and rp_print, as the kernel prelude declares them, and rp_reciprocal for
// jit/division.cpp.
Callbacks callbacks();

// The fault of a call of an Entry on this thread, which returned `code`. The next starts afresh.
KernelFault take_fault(uint32_t code);

}  // namespace reprise::cpu
