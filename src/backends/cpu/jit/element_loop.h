// Helps the vectoriser with the loop over elements, which entry_source() puts in rp_loop.
#pragma once

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Module.h>

#include "backends/cpu/jit/host.h"
#include "backends/cpu/jit/jit.h"

namespace reprise::cpu {

// Before any optimisation: marks the loop, and the entry's own variables, to be found again.
void mark_element_loop(llvm::Module& module);
bool is_element_loop(const llvm::Loop* loop);
// Whether that loop covers only one row of the launch.
bool runs_rows(const llvm::Module& module);

// Just before vectorisation: says whether elements are independent, and how to vectorise them.
void prepare_element_loop(llvm::Function& function, llvm::LoopInfo& loops, bool is_independent,
                          const Host& host);

// Of the optimised entry.
Cost estimate_cost(llvm::Function& entry);

}  // namespace reprise::cpu
