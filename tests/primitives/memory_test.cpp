// copy and fill.
#include <vector>

#include "backends/cpu/primitives/primitives.h"
#include "support.h"

namespace reprise::cpu {
namespace {

void check_fill(int64_t bytes, uint64_t bits = 0x8877665544332211) {
  for (const int64_t size : {1, 2, 4, 8}) {
    const int64_t width = bytes / size;
    const Guarded out(width * size, size);
    for_each_isa(2, [&] {
      std::memset(out.data(), 0, width * size);
      fill(out.data(), width, size, bits);
      if (width == 0) return;
      EXPECT_EQ(std::memcmp(out.data(), &bits, size), 0) << width << " of size " << size;
      EXPECT_EQ(std::memcmp(out.data(), out.data() + size, (width - 1) * size), 0)
          << width << " of size " << size;
    });
  }
}

void check_copy(int64_t bytes) {
  std::vector<uint64_t> original(bytes / 4 + 2);
  for (size_t i = 0; i < original.size(); ++i) original[i] = scramble(i);
  for (const int64_t gap : {int64_t{0}, int64_t{1}, bytes / 2, bytes, bytes + 5}) {
    for (const bool forward : {false, true}) {
      const int64_t to = forward ? gap : 0;
      const int64_t from = gap - to;
      const Guarded expected(bytes + gap);
      const Guarded actual(bytes + gap, 1);
      expected.assign(original.data());
      actual.assign(original.data());
      std::memmove(expected.data() + to, expected.data() + from, bytes);
      copy(actual.data() + to, actual.data() + from, bytes);
      EXPECT_TRUE(actual.equals(expected.data())) << bytes << " from " << from << " to " << to;
    }
  }
}

TEST(Memory, FillRepeatsTheLowBytes) {
  for (int bytes = 0; bytes < 300; ++bytes) check_fill(bytes);
  check_fill(70'001, 0x0101010101010101);
  fill(nullptr, 0, 4, 1);
}

TEST(Memory, CopyActsAsMemmove) {
  for (const int bytes : {0, 1, 63, 4097}) check_copy(bytes);
  copy(nullptr, nullptr, 0);
}

TEST(MemoryThreads, LargeFillAndCopy) {
  check_fill(1'100'003);
  const Setting setting(2);
  check_copy(1'100'003);
}

}  // namespace
}  // namespace reprise::cpu
