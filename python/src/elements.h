// What the compiler made of a kernel's parameters.
#pragma once

#include "support.h"

namespace reprise::python {

// The members of rp_element_info.
nb::tuple describe_element(const rp_kernel* kernel, size_t param);
// Those of rp_layout_info, the last as a list of (name, offset, layout).
nb::tuple describe_layout(const rp_kernel* kernel, size_t layout);

}  // namespace reprise::python
