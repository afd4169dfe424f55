#include "backends/cpu/calls/built_in.h"

#include <vector>

namespace reprise::cpu {

std::span<const rp_call_definition> built_in_calls() {
  static const auto& definitions = *new std::vector<rp_call_definition>{};
  return definitions;
}

}  // namespace reprise::cpu
