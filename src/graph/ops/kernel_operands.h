// What the launches of Reprise's own kernels and of foreign ones declare alike.
#pragma once

#include "graph/declaration.h"
#include "graph/kernel.h"

namespace reprise {

// Guards the operands so far. Elements run in any order and at once, so what one writes no other
// may see.
void require_no_races(Declaration& op);

// The argument, which must be a buffer of bytes.
Operand aggregate_for(const Declaration& op, size_t arg, const std::string& role);
void use_struct(Declaration& op, size_t arg, const std::string& role, uint32_t bytes);

// Checks the aggregates, once the arguments are used, against the layouts of their structs.
void check_structs(Declaration& op, const std::shared_ptr<const Kernel>& kernel);

// Adds whatever the kernel's structs address, and guards all operands against races.
void finish_kernel_operands(Declaration& op, const KernelBase& kernel);

}  // namespace reprise
