#include "backends/cpu/primitives/kernels.h"
#include "backends/cpu/primitives/primitives.h"
#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {

bool convert(Type from, Type to, const void* in, int64_t width, void* out) {
  const Conversion loop = kernels().conversions[static_cast<int>(from)][static_cast<int>(to)];
  std::atomic<bool> fits = true;
  const auto body = [&](int64_t begin, int64_t end) {
    in_slices(begin, end, kSlice, [&](int64_t first, int64_t last) {
      if (!loop(advance(in, first * size_of(from)), last - first,
                advance(out, first * size_of(to)))) {
        fits = false;
      }
    });
  };
  const int64_t bytes = width * std::max(size_of(from), size_of(to));
  worth_splitting(bytes) ? parallel_ranges(width, 1024, body) : body(0, width);
  return fits;
}

}  // namespace reprise::cpu
