// The processor that code is compiled for.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <llvm/Target/TargetMachine.h>

#include "backends/cpu/jit/jit.h"

namespace reprise::cpu {

struct Host {
  // The host's own processor, or an x86-64 level.
  static Host detect(const std::string& level, Lanes lanes);

  // Not thread-safe, so each compile makes its own.
  std::unique_ptr<llvm::TargetMachine> create_machine() const;

  std::string triple;
  std::string cpu;
  // As in "+avx2", sorted.
  std::vector<std::string> features;
  // As in "cpu-x86_64-znver4-0123abcd". It covers all of the above.
  std::string target;
  // Of the widest vectors that SLEEF has functions for, or 0.
  unsigned vector_bits = 0;
  bool has_fma = true;
  Lanes lanes = Lanes::kWhereFaster;
};

}  // namespace reprise::cpu
