// Takes the place of everything that needs the toolkit's headers.
#include "backends/cuda/cuda_backend.h"
#include "backends/cuda/libraries.h"

namespace reprise::cuda {
namespace {

[[noreturn]] void refuse() {
  fail(RP_ERROR_UNAVAILABLE,
       "this copy of Reprise was built without the CUDA toolkit. Install a wheel, or build it with "
       "CUDA 13");
}

}  // namespace

Device& open_device(int) { refuse(); }
Compiler& open_compiler(int) { refuse(); }
void release_finished_work() {}

FoundLibrary find_driver() { refuse(); }
FoundLibrary find_nvrtc() { refuse(); }
FoundLibrary find_headers() { refuse(); }
FoundLibrary find_cublas() { refuse(); }
int count_gpus() { return 0; }

}  // namespace reprise::cuda
