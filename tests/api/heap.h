// Watches and fails the allocations of the whole process: calls to malloc and its kin or, under a
// sanitizer, which needs those for itself, calls to operator new.
#pragma once

#include <cstdint>

namespace rp::test::heap {

// On any thread.
int64_t calls();
int64_t live_blocks();

// Lets this thread allocate `successes` times, and then fails it once or from then on.
void fail_after(int64_t successes, bool persistently);
// Returns whether anything was failed.
bool stop_failing();

}  // namespace rp::test::heap
