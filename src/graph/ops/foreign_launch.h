#pragma once

#include <memory>

#include "graph/declaration.h"
#include "graph/foreign.h"

namespace reprise {

// The sizes of a foreign launch, in this order.
struct Geometry {
  enum : uint32_t {
    kWidth = 0,
    kGrid = 1,
    kBlock = 4,
    kSharedBytes = 7,
    kArguments = 8,
    // Not an argument: 1 if the grid was left to cover the width, so that it may be larger still.
    kGridIsFree = kArguments,
    kCount,
  };
};

// Arguments: one for each of the kernel's, then its Geometry, of which any may be absent and all
// but the width may be left off. Operands: the same, then whatever its structs address. None is per
// element, so no pass looks inside. A null pointer is an absent argument, and its operand the size
// 0.
struct ForeignLaunch {
  static constexpr const char* kName = "launch";
  // That of Launch. The kernel's own tag tells the two apart.
  static constexpr uint8_t kTag = 32;
  static constexpr bool kTakesRecords = true;

  std::shared_ptr<const ForeignKernel> kernel;

  size_t first_size() const { return kernel->arguments().size(); }
  // Calls `visit` with the numbers of each output as a parameter and as an argument. A back end
  // zeroes those that the code may leave unwritten.
  void for_each_output(auto visit) const {
    const std::vector<ForeignParam>& params = kernel->source().params;
    for (size_t param = 0, arg = 0; param < params.size(); ++param) {
      if (params[param].kind == ForeignKind::kOut) visit(param, arg);
      if (params[param].takes_argument()) ++arg;
    }
  }
  static void attributes(auto& io, auto& op) { io.kernel("kernel", op.kernel); }

  void declare(Declaration& op) const;
};

}  // namespace reprise
