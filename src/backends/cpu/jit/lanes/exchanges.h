// A compare-and-exchange gives a pair, which has no form in lanes.
#pragma once

#include <llvm/IR/Function.h>

namespace reprise::cpu {

// Takes each pair apart right after its exchange, and passes on only the parts.
void split_exchange_results(llvm::Function& body);

}  // namespace reprise::cpu
