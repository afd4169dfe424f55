// What a call's function sees of the frame, and whether the host knows that before a run.
#pragma once

#include "backends/program.h"

namespace reprise::cuda {

// Those that are not constant, each once.
std::vector<Cell> cells_of_call(const Program& program, const Step& step);

// Those of its buffers and its workspace.
std::vector<Cell> address_cells_of_call(const Step& step);

// For each step, null unless it is a call with a cell that the device sets: then the reason. Empty
// if there are no calls.
std::vector<const char*> find_late_calls(const Program& program);

}  // namespace reprise::cuda
