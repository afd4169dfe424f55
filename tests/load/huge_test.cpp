// Arrays past 2^31 elements and 4 GiB, replayed from recordings of one element.
#include "support/fixture.h"

namespace rp::test {
namespace {

constexpr int64_t kPast31 = (int64_t{1} << 31) + 77;
constexpr int64_t kPast32 = (int64_t{1} << 32) + 77;

class Huge : public Fixture {
 protected:
  void SetUp() override {
    if (is_small()) GTEST_SKIP() << "needs 17 GiB of memory";
  }

  // Element i is the C++ expression `value`.
  Buffer generate(const std::string& type, const std::string& value, int64_t width) {
    const std::string source =
        "void f(rp::Index i, rp::Out<" + type + "> x) { x = " + type + "(" + value + "); }";
    return stream.launch(kernel(source, "f"), {}, width)[0];
  }

  template <class T>
  void expect_elements(const Buffer& buffer, int64_t width, const auto& expected) {
    ASSERT_EQ(stream.width(buffer).read(), width);
    constexpr int64_t kPiece = 1 << 24;
    for (int64_t first = 0; first < width; first += kPiece) {
      const int64_t count = std::min(kPiece, width - first);
      const std::vector<T> piece = stream.read<T>(stream.view(buffer, first, count));
      const T* const values = piece.data();
      for (int64_t i = 0; i < count; ++i) {
        if (values[i] != T(expected(first + i))) FAIL() << "element " << first + i;
      }
    }
  }

  // Records `body` on the first element of x, and replays it on the whole.
  Buffer widen(const Buffer& x, const std::function<Buffer(const Buffer&)>& body) {
    const Buffer first = stream.copy(stream.view(x, 0, 1));
    return stream.replay(record({{"x", first}}, [&] { return body(first); }), {x})[0];
  }
};

TEST_F(Huge, LaunchGatherCopyAndFill) {
  const Kernel& reverse = kernel(
      "void f(rp::Index i, rp::Span<const uint8_t> x, rp::Out<uint8_t> y) {"
      "  y = x[x.size() - 1 - i];"
      "}",
      "f");
  const Buffer y = widen(generate("uint8_t", "i % 251", kPast32), [&](const Buffer& x) {
    const Size n = stream.width(x);
    const Buffer reversed = stream.launch(reverse, {x}, n)[0];
    stream.copy(stream.view(reversed, 0, n - 1), stream.view(reversed, 1, n - 1));
    return reversed;
  });
  expect_elements<uint8_t>(y, kPast32,
                           [](int64_t i) { return (kPast32 - std::max<int64_t>(i, 1)) % 251; });
  widen(y, [&](const Buffer& x) { return stream.fill(x, uint8_t{9}); });
  expect_elements<uint8_t>(y, kPast32, [](int64_t) { return 9; });
}

TEST_F(Huge, Reduce) {
  const Buffer x = generate("uint32_t", "i", kPast31);
  const Buffer sum = widen(x, [&](const Buffer& in) { return stream.reduce(RP_ADD, in); });
  expect_elements<uint32_t>(sum, 1, [](int64_t) { return (kPast31 - 1) / 2 * kPast31; });
  for (const int64_t block : {int64_t{5}, int64_t{100'003}, kPast31 - 1}) {
    const Buffer peaks =
        widen(x, [&](const Buffer& in) { return stream.reduce(RP_MAX, in, block); });
    expect_elements<uint32_t>(peaks, (kPast31 + block - 1) / block,
                              [&](int64_t i) { return std::min((i + 1) * block, kPast31) - 1; });
  }
}

TEST_F(Huge, ReduceOfAFusedProducer) {
  const Kernel& index = kernel("void f(rp::Index i, uint8_t, rp::Out<int64_t> y) { y = i; }", "f");
  const Buffer sum = widen(generate("uint8_t", "0", kPast32), [&](const Buffer& x) {
    return stream.reduce(RP_MAX, stream.launch(index, {x})[0]);
  });
  expect_elements<int64_t>(sum, 1, [](int64_t) { return kPast32 - 1; });
}

TEST_F(Huge, PrefixReduce) {
  for (const bool reverse : {false, true}) {
    const Buffer sums = widen(generate("uint32_t", "1", kPast31), [&](const Buffer& x) {
      return stream.prefix_reduce(RP_ADD, x, {.reverse = reverse}, x);
    });
    expect_elements<uint32_t>(sums, kPast31,
                              [&](int64_t i) { return reverse ? kPast31 - i : i + 1; });
  }
}

TEST_F(Huge, Compress) {
  const Buffer mask = generate("bool", "i % 3 == 0", kPast32);
  const auto compress = [&](const Buffer& x) { return stream.compress(x); };
  constexpr int64_t kWidest = UINT32_MAX;
  expect_elements<uint32_t>(widen(stream.view(mask, 0, kWidest), compress), kWidest / 3,
                            [](int64_t i) { return 3 * i; });
  EXPECT_REFUSED(RP_ERROR_LIMIT, "4294967295", widen(stream.view(mask, 0, kWidest + 1), compress));
}

TEST_F(Huge, Mkperm) {
  const Buffer keys = generate("uint32_t", "i % 2", kPast31);
  constexpr int64_t kEven = (kPast31 + 1) / 2;
  for (const int64_t buckets : {2, 1000}) {
    const Buffer order =
        widen(keys, [&](const Buffer& x) { return stream.mkperm(x, buckets).indices; });
    expect_elements<uint32_t>(order, kPast31,
                              [](int64_t i) { return i < kEven ? 2 * i : 2 * (i - kEven) + 1; });
  }
}

}  // namespace
}  // namespace rp::test
