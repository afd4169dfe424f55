// "reprise.aten" on CUDA: the operator runs on the call's stream, and can be captured.
#pragma once

#include <reprise/call.h>

#include "backends/cuda/gpu.h"

namespace reprise::cuda {

rp_call_definition aten_on_cuda(Gpu& gpu);

}  // namespace reprise::cuda
