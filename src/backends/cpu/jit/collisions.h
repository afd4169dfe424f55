// Tells whether two elements may update one place. See updates.h.
#pragma once

#include <llvm/IR/Module.h>

namespace reprise::cpu {

// After inlining: a rough count of one element's updates, or 0 if it can be shown that each element
// keeps to places of its own, as in y[i] += x, y[3 * i + c] += x or a loop over row i.
float count_shared_updates(llvm::Module& module);

}  // namespace reprise::cpu
