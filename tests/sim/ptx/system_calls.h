#pragma once

#include "ptx/program.h"

namespace reprise::sim {

// Gives a body to an external function if the driver provides it: `vprintf` or `__assertfail`.
void define_system_call(Function& function);

}  // namespace reprise::sim
