// Checked translation of a kernel's addresses to host pointers.
#pragma once

#include "ptx/warp.h"

namespace reprise::sim {

using Pointers = std::array<std::byte*, kWarpSize>;

// Throws unless the `size` bytes at the address are aligned, in bounds and alive.
std::byte* locate(Warp& warp, int lane, Space space, uint64_t address, uint32_t size,
                  Access access);

// The same for the instruction's address in every lane of the mask.
void locate(Warp& warp, const Instruction& instruction, Mask mask, Access access, Pointers& result);

}  // namespace reprise::sim
