// Finds what a PTX kernel, with the functions that it calls, does with its parameters.
#pragma once

#include <vector>

#include "backends/cuda/ptx.h"
#include "graph/foreign_evidence.h"

namespace reprise::cuda::ptx {

struct ParameterUses {
  // Of the memory that it may point to.
  Evidence evidence;
  // Also through an address that has gone out of sight.
  bool may_be_read = false;
  bool may_be_written = false;
  // In bytes, of the accesses that can reach no other memory.
  int widest_access = 0;

  // Of its own value.
  bool is_float = false;
  bool is_integer = false;
  bool is_compared = false;
  bool is_tested_for_null = false;
  bool is_global_address = false;
  bool may_be_address = false;
  // By it or by what is derived from it: whether it is null, and whether it is aligned.
  bool may_ask_if_null = false;
  bool may_ask_if_aligned = false;
};

// One for each param. The kernel has as many parameters as are declared. Throws if it takes a
// pointer from a struct that has no such member.
std::vector<ParameterUses> find_uses(const Module& module, const Function& kernel,
                                     const ForeignSource& source);

}  // namespace reprise::cuda::ptx
