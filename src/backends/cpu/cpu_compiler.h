// The CPU's compiler, and the code it makes.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/cpu/entry_source.h"
#include "backends/cpu/jit/jit.h"

namespace reprise::cpu {

struct CpuCode final : Code {
  explicit CpuCode(const std::string& binary);
  std::vector<Finding> findings(size_t count) const override;

  const std::unique_ptr<Module> module;
  const Entry entry;
  const Cost cost;
  // For a launch that several threads share.
  const Entry shared_entry;
};

// Loads libreprise_llvm on first use.
Jit& jit();
Compiler& compiler();

}  // namespace reprise::cpu
