// Objects go in any order, and memory and code go with their last user.
#include <algorithm>
#include <atomic>

#include "support/fixture.h"

namespace rp::test {
namespace {

using Lifetime = Fixture;

constexpr const char* kTriple = "void triple(int x, rp::Out<int> y) { y = 3 * x; }";

TEST_F(Lifetime, ObjectsAreReleasedInAnyOrder) {
  // These keep the code loaded, so that the loop compiles little.
  const Kernel& triple = kernel(kTriple, "triple");
  stream.launch(triple, {ints({1})});
  const uint64_t before = settled_stats().live_bytes;

  std::array order = {0, 1, 2, 3, 4};
  do {
    Stream own = new_stream();
    Buffer x = own.from_host(Ints{1, 2, 3});
    Buffer c = own.from_host(Ints{4});
    own.freeze_start({{"x", x}});
    own.freeze_constant(c);
    Buffer y = own.prefix_reduce(RP_ADD, own.launch(triple, {own.copy(c, own.view(x, 0, 1))})[0]);
    Recording f = own.freeze_stop({{"y", y}, {"tail", own.view(x, 1, 2)}});
    Context context = f.create_context();
    std::vector<Buffer> out = own.replay(f, {x}, {.context = &context});
    c = y = {};
    const std::function<void()> releases[] = {
        [&] { own = Stream(static_cast<rp_stream*>(nullptr)); }, [&] { x = {}; }, [&] { f = {}; },
        [&] { context = {}; }, [&] { out.clear(); }};
    for (const int next : order) {
      releases[next]();
      if (own.get() != nullptr || out.empty()) continue;
      ASSERT_EQ(read(out[0]), Ints{12});
      ASSERT_EQ(read(out[1]), (Ints{2, 3}));
    }
    ASSERT_EQ(settled_stats().live_bytes, before);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(Lifetime, AStreamIsDestroyedWhileRecording) {
  const Buffer x = ints({1, 2});
  stream.freeze_start({{"x", x}});
  const Buffer y = run("add", {x, 1});
  stream = new_stream();
  EXPECT_EQ(read(y), (Ints{2, 3}));
}

TEST_F(Lifetime, ARecordingHoldsNoBuffers) {
  const uint64_t before = settled_stats().live_bytes;
  Buffer x = ints(count_up(1000));
  const Recording f = record({{"x", x}}, [&] {
    Buffer y = x;
    for (int i = 0; i < 20; ++i) y = stream.copy(y);
    EXPECT_LE(settled_stats().live_bytes - before, 3 * 4096u);
    return y;
  });
  x = {};
  EXPECT_EQ(settled_stats().live_bytes, before);
}

TEST_F(Lifetime, CodeGoesWithItsLastUser) {
  const Buffer x = ints({1, 2});
  const uint64_t before = settled_stats().live_kernels;
  Kernel own(device(), "void own(int x, rp::Out<int> y) { y = 5 * x; }", "own");
  Recording f =
      record({{"x", x}}, [&] { return stream.launch(own, {stream.launch(own, {x})[0]})[0]; });
  Context context = f.create_context();
  own = {};
  const Buffer y = stream.replay(f, {x}, {.context = &context})[0];
  EXPECT_GT(stats().live_kernels, before);
  f = {};
  context = {};
  EXPECT_EQ(read(y), (Ints{25, 50}));
  EXPECT_EQ(settled_stats().live_kernels, before);
}

TEST_F(Lifetime, AKernelIsKnownByItsContentAndNotItsName) {
  const Buffer x = ints({1});
  EXPECT_EQ(read(stream.launch(kernel(kTriple, "triple"), {x})[0]), Ints{3});
  const Kernel again(device(), kTriple, "triple");
  const uint64_t compiles = stats().compiles;
  stream.launch(again, {x});
  EXPECT_EQ(stats().compiles, compiles);

  const Kernel other(device(), "void triple(int x, rp::Out<int> y) { y = x + 100; }", "triple");
  const Recording f =
      record({{"x", x}}, [&] { return stream.launch(other, {stream.launch(again, {x})[0]})[0]; });
  EXPECT_EQ(replay(f, {ints({2})}), Ints{106});
}

TEST_F(Lifetime, WrappedMemoryIsReleasedOnceAfterItsLastUse) {
  const Buffer owner = ints({1, 2, 3});
  void* data = nullptr;
  check(rp_buffer_data(stream.get(), owner.get(), &data));
  std::atomic<int> releases = 0;
  const rp_wrap_options options{
      sizeof(options), [](void* count) { ++*static_cast<std::atomic<int>*>(count); }, &releases};
  rp_buffer* handle = nullptr;
  EXPECT_NE(rp_buffer_wrap(device().get(), RP_I32, data, -1, &options, &handle), RP_OK);
  check(rp_buffer_wrap(device().get(), RP_I32, data, 3, &options, &handle));
  Buffer view = stream.view(Buffer(handle), 1, 2);
  Buffer packed = stream.aggregate(8, {{RP_FIELD_ADDRESS, 0, view}});
  const Buffer y = run("add", {view, 1});
  view = {};
  stream.wait();
  EXPECT_EQ(releases, 0);
  packed = {};
  EXPECT_EQ(read(y), (Ints{3, 4}));
  EXPECT_EQ(releases, 1);
}

TEST_F(Lifetime, ThePoolReusesMemoryUpToItsLimit) {
  check(rp_clear_caches());
  stream = new_stream(/*pool_bytes=*/1 << 20);
  const rp_stats before = stats();
  EXPECT_EQ(before.pooled_bytes, 0u);
  rp_stats_reset_peak();
  {
    std::vector<Buffer> held;
    held.reserve(41);
    for (int i = 0; i < 40; ++i) held.push_back(stream.create(RP_U8, 100'000));
    EXPECT_GE(stats().live_bytes, before.live_bytes + 4'000'000);
    EXPECT_LE(stats().live_bytes, before.live_bytes + 5'000'000);
    held.push_back(stream.create(RP_U8, 2 << 20));
  }
  const rp_stats after = settled_stats();
  EXPECT_EQ(after.live_bytes, before.live_bytes);
  EXPECT_GE(after.peak_bytes, before.live_bytes + 6'000'000);
  EXPECT_GT(after.pooled_bytes, 1u << 19);
  EXPECT_LE(after.pooled_bytes, 1u << 20);
  stream.create(RP_F32, 25'000);
  EXPECT_EQ(stats().allocations, after.allocations);

  check(rp_clear_caches());
  rp_stats_reset_peak();
  EXPECT_EQ(stats().pooled_bytes, 0u);
  EXPECT_EQ(stats().peak_bytes, before.live_bytes);
}

TEST_F(Lifetime, MemoryStaysFlatOverReplaysAtRandomWidths) {
  const Buffer x = ints(count_up(512));
  const Recording f =
      record({{"x", x}}, [&] { return stream.copy(stream.prefix_reduce(RP_MAX, x)); });
  const auto sweep = [&](int64_t times) {
    for (int64_t i = 0; i < times; ++i) {
      stream.replay(f, {stream.view(x, 0, i * 197 % 512)});
      if (!on_cpu()) stream.wait();
    }
    return settled_stats();
  };
  const rp_stats warm = sweep(scaled(512, 64));
  const rp_stats later = sweep(scaled(on_cpu() ? 200'000 : 5'000, 64));
  EXPECT_EQ(later.allocations, warm.allocations);
  EXPECT_EQ(later.live_bytes, warm.live_bytes);
}

}  // namespace
}  // namespace rp::test
