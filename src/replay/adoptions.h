// Finds the temporaries that may live in memory which a call returns.
#pragma once

#include "replay/flow_lowering.h"

namespace reprise {

// Gives each an address of its own. Call it before any operand has its cells.
void find_adoptions(const Draft& draft, const std::vector<Group>& groups, FrameLayout& layout,
                    FlowLowering& flows, Program& program);

// And this afterwards.
void list_adopted_views(std::span<const Instruction> addresses, Program& program);

}  // namespace reprise
