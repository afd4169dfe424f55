#include "backends/cpu/calls/built_in.h"

#include <vector>

#include "backends/aten_call.h"
#include "backends/cpu/calls/object_call.h"
#include "backends/cpu/calls/tiled_product.h"

namespace reprise::cpu {

std::span<const rp_call_definition> built_in_calls() {
  static const auto& definitions = *new std::vector<rp_call_definition>{
      matmul_definition(),
      aten_definition("cpu"),
      object_definition(),
  };
  return definitions;
}

}  // namespace reprise::cpu
