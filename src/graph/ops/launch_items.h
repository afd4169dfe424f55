// A launch's arguments for parameters whose elements may be vectors, matrices or structs.
#pragma once

#include "graph/declaration.h"
#include "graph/kernel.h"

namespace reprise {

// A struct, a vector or a matrix by value is per element unless it is given an aggregate.
bool is_per_element(const Declaration& op, const Kernel& kernel, size_t arg);

// The buffer that is given for a parameter's elements, with its `item_rank`. It is checked for its
// type or its records' fields, and guarded for the axes that a vector or a matrix takes.
Operand buffer_of_items(Declaration& op, const Kernel& kernel, size_t arg);

// Those of the buffer's elements as its kernel sees them.
Extents outer_extents(const Operand& buffer, const Sizes& sizes);

// Whether its last `count` axes are contiguous at every size.
bool ends_contiguous(Declaration& op, const Operand& buffer, size_t count);

}  // namespace reprise
