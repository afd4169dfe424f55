// The loop that runs a pipeline on the CPU.
#pragma once

#include <string>

#include "backends/cancellation.h"
#include "backends/program.h"

namespace reprise::cpu {

// Runs elements [begin, end), and returns the lowest fault code, which take_fault() must
// then be given, or kNoFault. What feeds a reduction goes to `tile`, starting with element `begin`.
// A kernel with loops returns early once it is cancelled.
using Entry = uint32_t (*)(const int64_t* frame, const Arg* ports, int64_t begin, int64_t end,
                           void* tile, const Cancellation* cancellation);

// Defines `rp_entry`, an Entry, but for the loop that jit/element_loop.h tells of.
std::string entry_source(const Pipeline& pipeline);

}  // namespace reprise::cpu
