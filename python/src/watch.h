// Tells whether the Python state that a recording was made with is still the same.
#pragma once

#include "support.h"

namespace reprise::python {

// Whether a function could not tell the two apart.
bool is_same(nb::handle a, nb::handle b);

// Whether a Watch of _watch.py still finds its value.
bool holds(nb::handle watch);

}  // namespace reprise::python
