// The loop that runs a pipeline on the CPU.
#pragma once

#include <string>

#include "backends/program.h"

namespace reprise::cpu {

// Runs elements [begin, end), and returns the lowest code of a bad Span access, or kNoFault. What
// feeds a reduction goes to `tile`, starting with element `begin`.
using Entry = uint32_t (*)(const int64_t* frame, const Arg* ports, int64_t begin, int64_t end,
                           void* tile);

// Defines `rp_entry`, an Entry.
std::string entry_source(const Pipeline& pipeline);

}  // namespace reprise::cpu
