#include "backends/cpu/primitives/kernels.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace reprise::cpu {

namespace portable {
extern const Kernels kKernels;
}

constinit std::atomic<const Kernels*> active_kernels = &portable::kKernels;

#ifdef __x86_64__

namespace avx2 {
extern const Kernels kKernels;
}
namespace avx512 {
extern const Kernels kKernels;
}

Isa best_isa() {
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("f16c") && __builtin_cpu_supports("popcnt");
  if (!avx2) return Isa::kPortable;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("bmi2");
  return avx512 ? Isa::kAvx512 : Isa::kAvx2;
}

void use_isa(Isa isa) {
  constexpr const Kernels* kTables[] = {&portable::kKernels, &avx2::kKernels, &avx512::kKernels};
  active_kernels.store(kTables[static_cast<int>(isa)], std::memory_order_relaxed);
}

// A value of REPRISE_CPU that names no level is reported when a kernel is compiled.
[[gnu::constructor]] static void choose_isa() {
  const char* const value = std::getenv("REPRISE_CPU");
  const std::string_view level = value != nullptr ? value : "";
  Isa limit = Isa::kAvx512;
  if (level == "x86-64-v3") limit = Isa::kAvx2;
  if (level == "x86-64" || level == "x86-64-v2") limit = Isa::kPortable;
  use_isa(std::min(limit, best_isa()));
}

#else

Isa best_isa() { return Isa::kPortable; }
void use_isa(Isa) {}

#endif

}  // namespace reprise::cpu
