// What the CUDA back end needs of the machine. Each find_ function throws if that is missing.
#pragma once

#include "backends/library_paths.h"

namespace reprise::cuda {

// It also starts the driver, and refuses one that is too old.
FoundLibrary find_driver();
FoundLibrary find_nvrtc();
// The toolkit's include folder, which only CUDA C++ needs.
FoundLibrary find_headers();
FoundLibrary find_cublas();

// 0 if find_driver() fails.
int count_gpus();

}  // namespace reprise::cuda
