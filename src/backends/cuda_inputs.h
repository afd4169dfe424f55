// What decides the result of compiling CUDA C++, apart from the compiler and its toolkit.
#pragma once

#include <optional>

#include "backends/backend.h"

namespace reprise {

// It takes in the caller's own headers, as they are now. Empty if only the compiler can tell which
// those are.
std::optional<Digest> digest_of_inputs(const CudaSource& source);

}  // namespace reprise
