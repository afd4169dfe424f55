// Compares a foreign kernel's declarations with its code.
#pragma once

#include <string>
#include <vector>

#include "backends/cuda/ptx.h"
#include "graph/foreign.h"

namespace reprise::cuda {

// Throws if the kernel's symbol or its PTX contradicts one. The module is empty for a cubin. Gives
// a finding for each param.
std::vector<Finding> check_foreign_code(const ForeignSource& source, const std::string& symbol,
                                        const ptx::Module& module);

}  // namespace reprise::cuda
