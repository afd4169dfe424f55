// Sets a foreign kernel's __constant__ variables for each launch. They belong to its module, so all
// work that may run at the same time needs modules of its own.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <span>

#include "backends/cuda/lowering.h"

namespace reprise::cuda {

// Stands for work that runs in order, such as a graph's or a stream's, and outlives that work.
struct ModuleOwner {
  std::shared_ptr<const char> token = std::make_shared<const char>();
};

// A number has the width kZeroCell.
struct ConstantArgument {
  Arg cells;
  Type type;
};

// Each piece of work follows the one before. A kernel gathers a value from the frame, and a copy
// takes it to the variable, as CUDA promises nothing for a kernel that writes one.
struct ConstantSetter {
  absl::FunctionRef<void(const KernelLaunch&)> launch;
  absl::FunctionRef<void(CUdeviceptr to, CUdeviceptr from, size_t bytes)> copy;
};

// Thread-safe. Its methods need a Scope.
class ModuleCopies {
 public:
  ModuleCopies(Gpu& gpu, Image image, int most_shared_bytes);

  size_t constant_count() const { return image_.constants.size(); }
  // Returns the kernel of the owner's copy, which will read those values.
  CUfunction set_constants(const ModuleOwner& owner, std::span<const ConstantArgument> values,
                           const ConstantSetter& setter);

 private:
  struct Copy {
    Copy(const PrimaryContext& context, const Image& image, int most_shared_bytes);

    Module module;
    CUfunction function;
    std::vector<std::pair<CUdeviceptr, size_t>> variables;
    // Room for any one of them.
    OwnedMemory staging;
    std::weak_ptr<const char> owner;
  };

  const Copy& copy_for(const ModuleOwner& owner);

  const PrimaryContext& context_;
  const Image image_;
  const int most_shared_bytes_;
  const Function stage_;
  std::mutex mutex_;
  std::list<Copy> copies_;
};

// Needs a Scope.
CUgraphNode add_copy_node(const PrimaryContext& context, CUgraph graph,
                          std::span<const CUgraphNode> after, CUdeviceptr to, CUdeviceptr from,
                          size_t bytes);

}  // namespace reprise::cuda
