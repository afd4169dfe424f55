// Passes structs by value to a foreign function.
#pragma once

#include <llvm/IR/Function.h>

#include "graph/foreign.h"

namespace reprise::cpu {

// A function that takes each ForeignParam by itself, and calls this one. That is the same function
// if it takes no struct. Throws unless it takes structs of the declared sizes.
llvm::Function& with_members_as_parameters(llvm::Function& function, const ForeignSource& source);

}  // namespace reprise::cpu
