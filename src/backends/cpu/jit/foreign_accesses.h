// Finds where a function reads and writes the buffers that it takes.
#pragma once

#include <vector>

#include <llvm/IR/Function.h>

#include "graph/foreign_evidence.h"

namespace reprise::cpu {

struct BufferAccesses {
  Evidence evidence;
  // The loads and stores that can reach no other memory.
  std::vector<llvm::Instruction*> own;
  bool is_followed = false;
  // Also through an address that has gone out of sight.
  bool may_be_read = false;
  bool may_be_written = false;
  bool may_be_compared = false;
};

// For each parameter. The function's variables should be in registers, and its calls inlined.
std::vector<BufferAccesses> find_accesses(llvm::Function& function,
                                          const std::vector<ForeignParam>& params);

}  // namespace reprise::cpu
