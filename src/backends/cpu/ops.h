// Every op but launches, calls and control, on the CPU.
#pragma once

#include <optional>

#include "backends/cpu/primitives/primitives.h"
#include "backends/program.h"

namespace reprise::cpu {

// Of a reduction or a scan.
Reduction reduction_of(const Step& step, const Reducer& reducer, const int64_t* frame);

// For a reduction that Reducer::fills_empty_blocks.
void fill_empty_blocks(const Step& step, const int64_t* frame, void* totals);

int64_t workspace_bytes(const Step& step, const int64_t* frame);

// Stores the step's count, if it has one, but leaves Step::then to the caller.
std::optional<Fault> run_op(const Step& step, int64_t* frame);

}  // namespace reprise::cpu
