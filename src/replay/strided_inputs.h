// A recording takes its inputs to be contiguous, so that its sizes say all about them, and a replay
// packs one that is not. That is spared where only kernels use an input, and all of it.
#pragma once

#include <vector>

#include "replay/draft.h"

namespace reprise {

// For each slot that is an input with several axes, the strides that the ops can follow.
std::vector<Strides> find_accepted_strides(const Draft& draft);

}  // namespace reprise
