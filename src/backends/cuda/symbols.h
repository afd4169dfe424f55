// What PTX or a cubin defines.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace reprise::cuda {

// A __constant__ one.
struct ConstantVariable {
  std::string symbol;
  uint32_t bytes = 0;
  // One other than zeros, which is what a variable without an initialiser has.
  bool has_value = false;
  // By the kernel in question.
  bool may_be_read = true;
};

struct Symbols {
  std::vector<std::string> kernels;
  std::vector<ConstantVariable> constants;
};

}  // namespace reprise::cuda
