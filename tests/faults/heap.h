// Watches and fails the allocations of the whole process: calls to malloc and its kin or, under a
// sanitizer, which needs those for itself, calls to operator new.
#pragma once

#include <cstdint>

#include "faults/failure_plan.h"

namespace rp::test::heap {

// On any thread.
int64_t calls();
int64_t live_blocks();

inline constinit thread_local FailurePlan failures;

}  // namespace rp::test::heap
