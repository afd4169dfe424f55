// The statements that make views of a buffer, or take its axes. They issue no op.
#pragma once

#include "graph/declaration.h"
#include "graph/statement.h"

namespace reprise {

// Whether the statement reshapes its first argument, which must then be contiguous.
bool reshapes(const Action& action, size_t rank);

void define_view(const View& view, Declaration& scope);
void define_view(const Rearrange& change, Declaration& scope);
void define_axes(const Measure& measure, Declaration& scope);

}  // namespace reprise
