// A primitive whose call is cancelled leaves most of a large array alone.
#include <memory>
#include <vector>

#include <gtest/gtest.h>

#include "backends/cancellation.h"
#include "backends/cpu/primitives/parallel.h"
#include "backends/cpu/primitives/primitives.h"

namespace reprise::cpu {
namespace {

TEST(Cancelled, PrimitivesStopEarly) {
  constexpr int64_t kWidth = 40 << 20;
  constexpr uint32_t kUntouched = 0x77777777;
  const std::vector<uint32_t> in(kWidth, 1);
  std::vector<uint32_t> out(kWidth, kUntouched);
  uint32_t offsets[3];
  alignas(64) static std::byte workspace[1 << 20];
  const auto sort_room =
      std::make_unique_for_overwrite<std::byte[]>(argsort_workspace(Type::kU32, kWidth));
  const auto* mask = reinterpret_cast<const uint8_t*>(in.data());

  Cancellation cancellation;
  cancellation.request();
  const Cancellation::Scope scope(cancellation);
  for (const int threads : {1, 2}) {
    set_thread_count(threads);
    fill(out.data(), kWidth, 4, 5);
    for (const int64_t block : {0, 3, 100'000}) {
      prefix_reduce({Type::kU32, Operator::kAdd, kWidth, block}, false, false, in.data(),
                    out.data(), workspace);
    }
    reduce({Type::kU32, Operator::kAdd, kWidth, 1}, in.data(), out.data(), workspace);
    compress(mask, 4 * kWidth, out.data(), workspace);
    mkperm({Type::kU32, in.data(), kWidth}, 2, out.data(), offsets, workspace);
    sort({Type::kU32, in.data(), kWidth}, false, out.data(), sort_room.get());
    argsort({Type::kU32, in.data(), kWidth}, false, out.data(), sort_room.get());
    copy(out.data(), in.data(), 4 * kWidth);
    EXPECT_EQ(out[kWidth / 2], kUntouched) << threads;
  }
  set_thread_count(0);
}

}  // namespace
}  // namespace reprise::cpu
