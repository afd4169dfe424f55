// Tells why a function cannot run in lanes.
#pragma once

#include <string>

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// Before any optimisation: marks the prelude's loops that retry an atomic update.
void mark_retry_loops(llvm::Module& module);
// Such a loop waits for no other element. `branch` is its way back.
void mark_retry_loop(llvm::Instruction& branch);

// As in "it prints, on line 3 of f", or empty if nothing stands in the way.
std::string find_obstacle(llvm::Function& body);

// As in ", on line 3 of f", for the user's own source. It may be empty.
std::string place_of(const llvm::Instruction& instruction);

}  // namespace reprise::cpu
