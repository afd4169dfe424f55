// Gives each lane its own copy of the variables that live in memory.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// Of one element.
uint64_t local_bytes(const llvm::Function& function);

// Turns each copy or fill of a known length into loads and stores, of the size that the variables
// are otherwise used in.
void expand_block_moves(llvm::Function& function);

// Where it can follow all uses, it lays a variable out as `[N][lanes]`, so that one index makes one
// vector. Otherwise the copies lie one after another.
void spread_locals(llvm::Function& function, unsigned lanes);

// Whether the access is to such an `[N][lanes]`.
bool is_in_own_slot(const llvm::Instruction& access);

}  // namespace reprise::cpu
