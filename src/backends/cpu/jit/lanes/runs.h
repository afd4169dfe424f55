// Splits the border off a launch. Away from it no index is clamped, wraps or is out of range, and
// `i / width` stays the same, so that a *run* of elements there can take a simpler function.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// Simplifies the body for a run whose first element is its second argument. `expected` are
// conditions that are true in a run, if they can be worked out ahead.
//
// Returns null if it has changed nothing. Otherwise it returns a function of the same arguments,
// which gives how many elements such a run has, or more than any launch does.
llvm::Function* specialise_for_runs(llvm::Function& body, llvm::ArrayRef<llvm::Value*> expected);

}  // namespace reprise::cpu
