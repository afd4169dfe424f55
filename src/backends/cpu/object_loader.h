// Links the plain object files that nearly all kernels compile to. Loading LLVM takes far longer
// than all else that a process does with cached code, and this needs none of it.
#pragma once

#include <memory>
#include <string_view>

#include "backends/cpu/jit/jit.h"

namespace reprise::cpu {

// Returns null unless the object is for x86-64, is well formed, and needs only common relocations
// and symbols: the callbacks, and those of SLEEF, the C library and the compiler's runtime.
std::unique_ptr<Module> load_plain_object(std::string_view object, const Callbacks& callbacks);

}  // namespace reprise::cpu
