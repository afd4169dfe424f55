// The CUDA back end. docs/architecture.md describes how it works.
#pragma once

#include "backends/backend.h"

namespace reprise::cuda {

Backend& backend();

// The part that needs the toolkit to build. Both throw if a library or the device is missing.
Device& open_device(int ordinal);
// Takes 10 * major + minor.
Compiler& open_compiler(int architecture);
// As Backend::release_finished.
void release_finished_work();

}  // namespace reprise::cuda
