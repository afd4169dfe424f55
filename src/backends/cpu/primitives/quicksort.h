// sort() where the instruction set has a quicksort for keys of that size.
#pragma once

#include "backends/cpu/primitives/primitives.h"

namespace reprise::cpu {

bool has_quicksort(Type type);

// Whatever the instruction set.
int64_t quicksort_workspace(Type type, int64_t width);

void quicksort(const Keys& keys, bool descending, void* out, void* workspace);

}  // namespace reprise::cpu
