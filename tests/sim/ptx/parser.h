#pragma once

#include <string_view>

#include "base/address_space.h"
#include "ptx/program.h"

namespace reprise::sim {

// Decodes a module and places its variables on `device`. Any form that the interpreter does not
// know fails here, with nothing left allocated.
Program parse_ptx(std::string_view text, AddressSpace& memory, int device);

}  // namespace reprise::sim
