#pragma once

#include <memory>

#include "graph/declaration.h"
#include "graph/kernel.h"

namespace reprise {

// Arguments: one for each of the kernel's, then the width or nothing.
// Operands: one for each of the kernel's arguments, then whatever its structs address.
// A foreign kernel's arguments are followed by its Geometry in both.
struct Launch {
  static constexpr const char* kName = "launch";

  std::shared_ptr<const Kernel> kernel;

  void declare(Declaration& op) const;
};

// Parts of declare().
void use_struct(Declaration& op, size_t arg, uint32_t bytes);
void use_foreign_arguments(Declaration& op, const Kernel& kernel);

}  // namespace reprise
