// Times each step of a profiled run.
#pragma once

#include "backends/cuda/launcher.h"

namespace reprise::cuda {

// As Queue::run_timed. Needs a Scope.
void time_steps(Gpu& gpu, Launcher& launcher, const Schedule& schedule, int64_t* frame,
                Completion& run, ReturnedMemory& returned, StepObserver& observer);

}  // namespace reprise::cuda
