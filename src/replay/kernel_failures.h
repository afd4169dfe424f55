#pragma once

#include <vector>

#include "graph/recording.h"

namespace reprise {

// Adds what a launch's fault codes mean, in the order that backends/kernel_fault.h gives.
void add_kernel_failures(const Op& launch, const Kernel& kernel, const Slots& slots,
                         std::vector<Failure>& failures);

}  // namespace reprise
