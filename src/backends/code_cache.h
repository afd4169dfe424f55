// The one way from a kernel's source to loaded code.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "backends/backend.h"
#include "backends/cache/binary_cache.h"
#include "backends/code_history.h"

namespace reprise {

// Binaries that came with a saved recording, by key.
using StoredBinaries = std::map<Digest, std::shared_ptr<const Binary>>;

struct LoadedCode {
  std::shared_ptr<const Binary> binary;
  std::shared_ptr<const Code> code;
  std::shared_ptr<const CodeHistory> history;
};

std::shared_ptr<const Kernel> create_kernel(Compiler& compiler, KernelSource source);
// Gives the kernel that the source of one from a file makes. Launches were checked against the
// file's signature, so this throws if that is another.
std::shared_ptr<const Kernel> check_claim(Compiler& compiler, const Kernel& kernel);
// Also loads it, as only that shows whether the device can run it.
std::shared_ptr<const ForeignKernel> create_foreign_kernel(Device& device, ForeignSource source);
// Likewise, but its code is CUDA C++, which is compiled with those options.
std::shared_ptr<const ForeignKernel> create_cuda_kernel(Device& device, ForeignSource source,
                                                        std::vector<std::string> options);

// `step` has a pipeline or a foreign kernel. Compiles only if the binary is neither stored nor
// cached.
std::shared_ptr<const Binary> binary_for(Compiler& compiler, const Program& program,
                                         const Step& step, const StoredBinaries& stored);

// Everyone who asks for the same code on a device shares one copy, and concurrent requests
// share one compile. The code of a single stage stays loaded for as long as its kernel lives.
std::shared_ptr<const LoadedCode> load_code(Device& device, const Program& program,
                                            const Step& step, const StoredBinaries& stored);

// Empties what is cached in memory. Code in use stays.
void clear_code_cache();

struct CodeStats {
  uint64_t compiles;
  uint64_t loaded;
};
CodeStats code_stats();

}  // namespace reprise
