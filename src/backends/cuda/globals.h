// Finds the global variables that a kernel writes.
#pragma once

#include <string>

namespace reprise::cuda {

// PTX does not say which variables are constant, so this follows their addresses to stores and
// atomics. It loses one that goes through memory or a call that was not inlined.
bool writes_global_variable(const std::string& ptx);

}  // namespace reprise::cuda
