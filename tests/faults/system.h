// Fails the C library's calls that use files or map memory, for the whole process.
#pragma once

#include <cstdint>

#include "faults/failure_plan.h"

namespace rp::test::os {

inline constinit thread_local FailurePlan failures;

// That this thread mapped and has not unmapped.
int64_t mapped_bytes();

}  // namespace rp::test::os
