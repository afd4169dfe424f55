// The CPU's compiler, and the code it makes.
#pragma once

#include <memory>

#include "backends/backend.h"
#include "backends/cpu/entry_source.h"
#include "backends/cpu/form_choice.h"
#include "backends/cpu/primitives/parallel.h"
#include "backends/library_paths.h"

namespace reprise::cpu {

// A kernel as scalar code, or in vector lanes.
struct KernelForm {
  Entry entry;
  // For a launch that several threads share.
  Entry shared_entry;
  // A rough time for one element.
  float nanoseconds;
  // How many elements it runs at once.
  int64_t lanes;
};

struct CpuCode final : Code {
  explicit CpuCode(const std::string& binary);
  std::vector<Finding> findings(size_t count) const override;

  bool has_two_forms() const { return cost.least_lanes_width != 0; }
  const KernelForm& form_for(int64_t width) const {
    return has_two_forms() && choice.takes_lanes(width, thread_count()) ? second : first;
  }
  const char* why_scalar(int64_t width) const override;

  const std::unique_ptr<Module> module;
  const Cost cost;
  // The scalar form and the one in lanes, or the only one twice.
  const KernelForm first;
  const KernelForm second;
  mutable FormChoice choice;
};

// Loads libreprise_llvm on first use.
Jit& jit();
Compiler& compiler();
// For one of kLevels, which this processor need not have.
Compiler& compiler_for_level(const std::string& level);

// Loads libreprise_llvm, or throws.
FoundLibrary find_compiler();

}  // namespace reprise::cpu
