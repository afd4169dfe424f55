// One GPU's primary context, its properties, and the code that all its streams share.
#pragma once

#include <map>
#include <mutex>

#include "backends/cuda/completion.h"
#include "backends/cuda/module.h"

namespace reprise::cuda {

// Thread-safe, and immortal. It never releases the context, which other libraries may share.
class Gpu {
 public:
  explicit Gpu(int ordinal);

  int ordinal() const { return ordinal_; }
  // 10 * major + minor.
  int architecture() const { return architecture_; }
  int64_t memory_bytes() const { return memory_bytes_; }
  CUcontext context() const { return context_; }
  // See Header::spares.
  CUdeviceptr spares() const { return spares_; }
  Completions& completions() { return completions_; }
  int attribute(CUdevice_attribute attribute) const;

  // These need a Scope.
  std::shared_ptr<const CudaCode> load(const Image& image) const;
  // A kernel of the device/ folder. Its module is loaded on first use.
  Function primitive(const std::string& module, const char* name);

 private:
  Function fit(CUfunction function, int threads, int most_resident_blocks) const;

  int ordinal_;
  CUdevice device_;
  int architecture_;
  int multiprocessors_;
  int64_t memory_bytes_;
  CUcontext context_;
  CUdeviceptr spares_;
  Completions completions_;

  std::mutex mutex_;
  std::map<std::string, Module> modules_;
  std::map<std::pair<std::string, std::string>, Function> primitives_;
};

}  // namespace reprise::cuda
