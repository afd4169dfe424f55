// The built-in matrix product on the CPU. It cuts the result into tiles for the threads, and a
// library multiplies each.
#pragma once

#include <reprise/call.h>

namespace reprise::cpu {

rp_call_definition matmul_definition();

}  // namespace reprise::cpu
