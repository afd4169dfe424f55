// Device code, as stored and as loaded.
#pragma once

#include <optional>
#include <string>

#include <absl/functional/function_ref.h>

#include "backends/backend.h"
#include "backends/cuda/context.h"

namespace reprise::cuda {

// What a binary holds. Either form of the code may be absent.
struct Image {
  // Throws if the binary is damaged.
  static Image unpack(const std::string& binary);
  std::string pack() const;

  std::string entry;
  std::string cubin;
  std::string ptx;
  // Of each parameter, if the kernel is foreign. The rest is for such a kernel too.
  std::optional<std::vector<uint32_t>> parameter_bytes;
  std::vector<Finding> findings;
  // The symbols of the constants that a launch sets.
  std::vector<std::string> constants;
};

struct Function {
  CUfunction handle;
  unsigned threads;
  // The grid that serves any width.
  unsigned blocks;
};

// The call's parameters are valid until the visitor returns.
using CallVisitor = absl::FunctionRef<void(const CUDA_KERNEL_NODE_PARAMS&)>;

// Its methods need a Scope.
class Module {
 public:
  // Prefers the cubin, which needs no work and no newer driver.
  Module(const PrimaryContext& context, const Image& image);

  CUfunction find(const char* name) const;
  // Its address and its bytes.
  std::pair<CUdeviceptr, size_t> find_variable(const char* name) const;

 private:
  OwnedModule module_;
};

class ModuleCopies;

struct CudaCode final : Code {
  explicit CudaCode(Module module) : module(std::move(module)) {}
  std::vector<Finding> findings(size_t) const override { return found; }

  Module module;
  Function entry{};

  // Of a foreign kernel, whose `entry` has the most threads that it can run.
  int most_shared_bytes = 0;
  // Its grids are multiples of this.
  std::array<unsigned, 3> cluster{1, 1, 1};
  // The offset and the bytes of each parameter.
  std::vector<std::pair<uint16_t, uint16_t>> parameters;
  std::vector<Finding> found;
  // If it has constants. Then only these are launched.
  std::shared_ptr<ModuleCopies> copies;
};

}  // namespace reprise::cuda
