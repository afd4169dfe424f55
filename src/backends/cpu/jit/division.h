// Integer division, which must not trap and may fail the launch.
#pragma once

#include <llvm/IR/Module.h>

namespace reprise::cpu {

// Whether some divisor is not a constant that every number can be divided by.
bool has_risky_division(const llvm::Module& module);

// Division and remainder by zero give 0, and the lowest value over -1 wraps. Both also set the flag
// that rp_division_flag() points to, if the module reads it. Must run before any optimisation.
void define_division(llvm::Module& module);

// After simplification: makes a multiplication of each division by a value that is fixed for the
// launch.
void multiply_to_divide(llvm::Function& body, bool in_lanes);

}  // namespace reprise::cpu
