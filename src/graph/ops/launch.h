#pragma once

#include <memory>

#include "graph/declaration.h"
#include "graph/kernel.h"

namespace reprise {

// Arguments: one for each of the kernel's, then the extents of the shape or one that is absent.
// Operands: one for each of the kernel's arguments, then whatever its structs address.
struct Launch {
  static constexpr const char* kName = "launch";
  static constexpr uint8_t kTag = 32;
  static constexpr bool kTakesRecords = true;

  std::shared_ptr<const Kernel> kernel;

  static void attributes(auto& io, auto& op) { io.kernel("kernel", op.kernel); }

  void declare(Declaration& op) const;
};

}  // namespace reprise
