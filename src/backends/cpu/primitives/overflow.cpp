#include "backends/cpu/primitives/overflow.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/primitives/split.h"

namespace reprise::cpu {
namespace {

// Only a zero brings a product back from here, and the square still fits in 64 bits.
constexpr int64_t kTooLarge = (int64_t{1} << 31) + 1;

bool fits_i32(int64_t total) { return total == static_cast<int32_t>(total); }

template <class T>
int64_t limited_product(const T* values, int64_t count) {
  int64_t product = 1;
  for (int64_t i = 0; i < count && product != 0; ++i) {
    product *= values[i];
    if (!fits_i32(product)) [[unlikely]]
      product = std::clamp(product, -kTooLarge, kTooLarge);
  }
  return product;
}

}  // namespace

int64_t exact_total(Operator op, const int32_t* in, int64_t width) {
  if (op == Operator::kAdd) return kernels().exact_sum(in, width);
  if (kernels().magnitude(in, width) > 1) return limited_product(in, width);
  int32_t product = 0;
  kernels(Type::kI32, op).reduce_tile(in, width, /*has_next=*/false, &product);
  return product;
}

bool join_totals(Operator op, const int64_t* totals, int64_t count, int32_t& out) {
  __extension__ using Wide = __int128;
  Wide total = 0;
  if (op == Operator::kAdd) {
    for (int64_t i = 0; i < count; ++i) total += totals[i];
  } else {
    total = limited_product(totals, count);
  }
  out = static_cast<int32_t>(total);
  return out == total;
}

bool reduce_exactly(Operator op, const int32_t* in, int64_t width, int64_t block, int32_t* out) {
  const auto store = [&](int64_t begin, int64_t count) {
    const int64_t total = exact_total(op, in + begin, count);
    *out++ = static_cast<int32_t>(total);
    return fits_i32(total);
  };
  if (block == 0) return store(0, width);
  for (int64_t begin = 0; begin < width; begin += block) {
    if (!store(begin, std::min(block, width - begin))) return false;
  }
  return true;
}

bool blocks_fit(Operator op, const int32_t* in, int64_t width, int64_t block) {
  const int64_t largest = kernels().magnitude(in, width);
  if (op == Operator::kAdd ? fits_i32(largest * block) : largest <= 1) return true;
  for (int64_t begin = 0; begin < width; begin += block) {
    const int64_t count = std::min(block, width - begin);
    const int64_t total = op == Operator::kAdd
                              ? std::accumulate(in + begin, in + begin + count, int64_t{0})
                              : limited_product(in + begin, count);
    if (!fits_i32(total)) return false;
  }
  return true;
}

bool sum_steps_fit(const int32_t* results, int64_t width, int64_t block, bool reverse) {
  const int32_t* const before = results + (reverse ? 1 : 0);
  const int32_t* const after = results + (reverse ? 0 : 1);
  bool fits = true;
  for (int64_t begin = 0; begin < width; begin += block) {
    const int64_t last = std::min(begin + block, width) - 1;
    for (int64_t i = begin; i < last; ++i) fits &= sum_step_fits(before[i], after[i]);
  }
  return fits;
}

bool scan_products(const int32_t* in, int64_t width, int64_t block, ScanMode mode, int32_t* out) {
  bool fits = true;
  for (int64_t begin = 0; begin < width && fits; begin += block) {
    const int64_t length = std::min(block, width - begin);
    int64_t product = 1;
    const auto scan = [&](int64_t first, int64_t last) {
      for (int64_t k = first; k < last && fits; ++k) {
        const int64_t i = begin + (mode.reverse ? length - 1 - k : k);
        const int64_t next = static_cast<int32_t>(product) * int64_t{in[i]};
        const int64_t result = mode.exclusive ? product : next;
        product = next;
        out[i] = static_cast<int32_t>(result);
        fits = fits_i32(result);
      }
    };
    if (!in_slices(0, length, kSlice, scan) || Cancellation::current().is_requested()) break;
  }
  return fits;
}

}  // namespace reprise::cpu
