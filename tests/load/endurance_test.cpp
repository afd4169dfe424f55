// Memory stays flat over long use. CTest runs a short form; run the program itself for the whole.
#include <unistd.h>

#include <fstream>
#include <random>

#include "support/fixture.h"

namespace rp::test {
namespace {

class Endurance : public Fixture {
 protected:
  Endurance() {
    // The kernel cache may grow up to its bound.
    const rp_cache_options options{
        .struct_size = sizeof(options), .directory = "", .memory_bytes = 16 << 10};
    check(rp_cache_configure(&options));
  }
  ~Endurance() override { rp_cache_configure(nullptr); }

  static int64_t resident_kib() {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize() / 1024;
  }

  // The first tenth of the steps warms up.
  void expect_flat(int64_t steps, int64_t tolerance_kib, const std::function<void(int64_t)>& step) {
    int64_t done = 0;
    for (; done < steps / 10 && !HasFailure(); ++done) step(done);
    const rp_stats warm = settled_stats();
    const int64_t warm_kib = resident_kib();
    for (; done < steps && !HasFailure(); ++done) step(done);
    const rp_stats later = settled_stats();
    std::printf("Resident: %ld KiB after %ld steps, and %ld KiB after %ld\n", warm_kib, steps / 10,
                resident_kib(), steps);
    EXPECT_EQ(later.live_bytes, warm.live_bytes);
    EXPECT_EQ(later.live_kernels, warm.live_kernels);
    EXPECT_LE(resident_kib(), warm_kib + tolerance_kib);
  }
};

TEST_F(Endurance, ReplaysAtRandomWidths) {
  constexpr int64_t kWidest = 4096;
  const Buffer x = ints(count_up(kWidest));
  const Recording f = record({{"x", x}}, [&] {
    const Buffer chosen = stream.compress(run("above", {stream.prefix_reduce(RP_MAX, x), 0}));
    return stream.reduce(RP_ADD, run("to_int", {chosen}));
  });
  std::mt19937 random(1);
  expect_flat(scaled(1'000'000, 100'000), 256, [&](int64_t) {
    const auto n = static_cast<int32_t>(random() % (kWidest + 1));
    EXPECT_EQ(replay(f, {stream.view(x, 0, n)}), Ints{n * (n - 1) / 2});
  });
}

TEST_F(Endurance, RecordAndDestroyDistinctKernels) {
  expect_flat(scaled(10'000, 50), 4096, [&](int64_t step) {
    stream = new_stream();
    const auto k = static_cast<int32_t>(step);
    const Kernel shift(device(),
                       "void f(int x, rp::Out<int> y) { y = x + " + std::to_string(k) + "; }", "f");
    const Buffer x = ints({0});
    const Recording f = record({{"x", x}}, [&] { return stream.launch(shift, {x})[0]; });
    EXPECT_EQ(replay(f, {ints({1, 2})}), (Ints{k + 1, k + 2}));
  });
}

}  // namespace
}  // namespace rp::test
