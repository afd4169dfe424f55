// memcpy, fill, views and wrapped memory.
#include <algorithm>
#include <cmath>

#include "api/conformance.h"

namespace rp::test {
namespace {

class Memory : public Fixture {
 protected:
  Random random;
};

Value scalar(rp_type type, Bits bits) { return rp_value_scalar(type, &bits); }

TEST_F(Memory, CopiesEveryTypeAtEveryWidth) {
  for (const rp_type type : kAllTypes) {
    Conformance copy(stream, {random_array(type, 5, random)},
                     [&](const Buffers& in, Size) { return Buffers{stream.copy(in[0])}; });
    for (const int64_t width : edge_widths()) {
      const Array in = random_array(type, width, random);
      copy.expect({in}, {in});
    }
  }
}

TEST_F(Memory, FillsEveryTypeAtEveryWidth) {
  for (const rp_type type : kAllTypes) {
    const Bits bits = type == RP_BOOL ? 0 : random_array(type, 1, random).elements[0];
    Conformance fill(stream, {Array{RP_U8}}, [&](const Buffers&, Size width) {
      return Buffers{stream.fill(stream.create(type, width), scalar(type, bits))};
    });
    for (const int64_t width : edge_widths()) {
      fill.expect({Array{RP_U8}}, {Array{type, std::vector(width, bits)}}, width);
    }
  }
}

TEST_F(Memory, FillTakesAScalarInputOfEveryType) {
  for (const rp_type type : kAllTypes) {
    const Recording recording = record({{"v", scalar(type, 0)}}, [&](const auto& in) {
      return stream.fill(stream.create(type, 37), in[0]);
    });
    const Bits bits = from_integer(type, -3);
    EXPECT_TRUE(same(download(stream, stream.replay(recording, {scalar(type, bits)})[0]),
                     {type, std::vector(37, bits)}));
  }
}

TEST_F(Memory, FillConvertsWhatFits) {
  const auto filled = [&](rp_type type, const Value& value) {
    return download(stream, stream.fill(stream.create(type, 1), value)).elements[0];
  };
  EXPECT_EQ(filled(RP_U8, 255), 255u);
  EXPECT_EQ(filled(RP_I16, Size(-2)), 0xFFFEu);
  EXPECT_EQ(filled(RP_U64, INT64_MAX), Bits{INT64_MAX});
  EXPECT_EQ(filled(RP_I32, true), 1u);
  EXPECT_EQ(filled(RP_F32, 0.1), from_real(RP_F32, 0.1));
  EXPECT_EQ(filled(RP_F64, UINT64_MAX), from_real(RP_F64, 0x1p64));
  EXPECT_EQ(filled(RP_F16, Size(3)), 0x4200u);
  EXPECT_EQ(filled(RP_F32, -0.0f), 0x80000000u);
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "fill...256...u8", filled(RP_U8, 256));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "-1...u64", filled(RP_U64, -1));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "18446744073709551615...i64", filled(RP_I64, UINT64_MAX));
  EXPECT_REFUSED(RP_ERROR_TYPE, "i32...f32", filled(RP_I32, 1.0f));
  EXPECT_REFUSED(RP_ERROR_TYPE, "bool...i32", filled(RP_BOOL, 1));
  EXPECT_REFUSED(RP_ERROR_TYPE, "a buffer", filled(RP_I32, ints({1})));
}

TEST_F(Memory, OverlappingCopyIsAMove) {
  for (const rp_type type : {RP_U8, RP_I32, RP_F64}) {
    for (const bool forward : {false, true}) {
      const auto shift = [&](const Buffers& in, Size by) {
        const Size kept = stream.width(in[0]) - by;
        stream.copy(stream.view(in[0], forward ? Size(0) : by, kept),
                    stream.view(in[0], forward ? by : Size(0), kept));
        return in;
      };
      Conformance move(stream, {random_array(type, 2, random)}, shift);
      for (const int64_t width : {int64_t{70}, large_width()}) {
        for (const int64_t by : {int64_t{0}, int64_t{1}, int64_t{33}, width / 2, width}) {
          const Array in = random_array(type, width, random);
          Array moved = in;
          std::copy_n(in.elements.begin() + (forward ? 0 : by), width - by,
                      moved.elements.begin() + (forward ? by : 0));
          move.expect({in}, {moved}, by);
        }
      }
    }
  }
}

TEST_F(Memory, CopyNeedsTheSameTypeAndWidth) {
  const Buffer out = ints({7, 8});
  EXPECT_REFUSED(RP_ERROR_GUARD, "memcpy...2...3", stream.copy(ints({1, 2, 3}), out));
  EXPECT_REFUSED(RP_ERROR_GUARD, "memcpy...2...1", stream.copy(ints({1}), out));
  EXPECT_REFUSED(RP_ERROR_TYPE, "f32", stream.copy(stream.from_host<float>({1, 2}), out));
  EXPECT_REFUSED(RP_ERROR_GUARD, "2...3", overwrite(stream, out, {RP_I32, {1, 2, 3}}));
  EXPECT_EQ(read(out), (Ints{7, 8}));
}

TEST_F(Memory, HostDataIsCapturedBeforeTheCallReturns) {
  Ints data = count_up(large_width());
  const Buffer buffer = ints(data);
  std::ranges::fill(data, -1);
  EXPECT_TRUE(read(buffer) == count_up(large_width()));
}

TEST_F(Memory, ViewsShareMemoryAndNest) {
  const Buffer whole = ints(count_up(8));
  const Buffer inner = stream.view(stream.view(whole, 2, 5), 1, 3);
  EXPECT_EQ(read(inner), (Ints{3, 4, 5}));
  stream.fill(inner, 9);
  EXPECT_EQ(read(whole), (Ints{0, 1, 2, 9, 9, 9, 6, 7}));
  EXPECT_EQ(read(stream.view(whole, 8, 0)), Ints{});
}

TEST_F(Memory, ViewsStayInsideTheirBuffer) {
  const Buffer part = stream.view(ints(count_up(8)), 2, 4);
  EXPECT_REFUSED(RP_ERROR_GUARD, "offset 2...width 3...width 4", stream.view(part, 2, 3));
  EXPECT_REFUSED(RP_ERROR_GUARD, "5...4", stream.view(part, 5, 0));
  EXPECT_REFUSED(RP_ERROR_GUARD, "-1", stream.view(part, -1, 2));
  EXPECT_REFUSED(RP_ERROR_GUARD, "-1", stream.view(part, 2, -1));
  EXPECT_REFUSED(RP_ERROR_GUARD, "does not fit", stream.view(part, INT64_MAX, 1));
}

TEST_F(Memory, ImpossibleWidthsAreRefused) {
  EXPECT_REFUSED(RP_ERROR_GUARD, "-1", stream.create(RP_I32, -1));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "", stream.create(RP_F64, INT64_MAX));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "", stream.create(RP_F64, int64_t{1} << 61));
  EXPECT_REFUSED(RP_ERROR_OUT_OF_MEMORY, "bytes", stream.create(RP_U8, int64_t{1} << 48));
  EXPECT_EQ(read(ints({1})), Ints{1});
}

TEST_F(Memory, WrapsDeviceMemoryWithoutACopy) {
  const Buffer owner = ints({1, 2, 3, 4});
  void* data = nullptr;
  check(rp_buffer_data(stream.get(), owner.get(), &data));
  const Buffer wrapped = Buffer::wrap(device(), static_cast<int32_t*>(data) + 1, 2);
  run("accumulate", {10, wrapped});
  EXPECT_EQ(read(owner), (Ints{1, 12, 13, 4}));
}

TEST_F(Memory, EmptyBuffersAreNeverTheSameBuffer) {
  const Buffer fixed = Buffer::wrap(device(), static_cast<const int32_t*>(nullptr), 0);
  EXPECT_EQ(read(stream.copy(fixed, ints({}))), Ints{});
}

TEST_F(Memory, NothingWritesAReadOnlyBuffer) {
  const Buffer owner = ints({1, 2});
  void* data = nullptr;
  check(rp_buffer_data(stream.get(), owner.get(), &data));
  const Buffer fixed = Buffer::wrap(device(), static_cast<const int32_t*>(data), 2);
  const Buffer x = ints({5, 6});
  const Recording bump = record({{"x", x}}, [&] {
    run("accumulate", {1, x});
    return stream.copy(x);
  });
  const auto expect_refused = [](const std::function<void()>& call) {
    EXPECT_TRUE(refuses(RP_ERROR_ARGUMENT, "read-only", call));
  };
  expect_refused([&] { stream.fill(fixed, 0); });
  expect_refused([&] { stream.fill(stream.view(fixed, 1, 1), 0); });
  expect_refused([&] { stream.copy(x, fixed); });
  expect_refused([&] { overwrite(stream, fixed, {RP_I32, {0, 0}}); });
  expect_refused([&] { stream.prefix_reduce(RP_ADD, fixed, {}, fixed); });
  expect_refused([&] { run("accumulate", {1, fixed}); });
  expect_refused([&] { run("scatter", {fixed, 0, 0}, 1); });
  expect_refused([&] { stream.replay(bump, {fixed}); });
  expect_refused([&] { stream.replay(bump, {x}, {.into = {fixed}}); });
  expect_refused([&] {
    const Buffer packed = stream.aggregate(8, {{RP_FIELD_MUTABLE_ADDRESS, 0, fixed}});
    stream.launch(kernel("struct S { int* p; }; void f(S s) { *s.p = 0; }", "f"), {packed}, 1);
  });
  EXPECT_EQ(read(run("add", {fixed, 0})), (Ints{1, 2}));
}

}  // namespace
}  // namespace rp::test
