// compress and mkperm.
#include "api/conformance.h"

namespace rp::test {
namespace {

class Indices : public Fixture {
 protected:
  Array keys(rp_type type, int64_t width, int64_t buckets) {
    Array array{type, std::vector<Bits>(width)};
    for (Bits& key : array.elements) key = random() % buckets;
    return array;
  }

  Conformance mkperm(rp_type type) {
    return {stream, {keys(type, 5, 1)}, [this](const Buffers& in, Size buckets) {
              const Permutation result = stream.mkperm(in[0], buckets);
              return Buffers{result.indices, result.offsets};
            }};
  }

  static void expect_grouped(Conformance& op, const Array& in, int64_t buckets) {
    const auto [permutation, offsets] = reference::mkperm(in, buckets);
    op.expect({in}, {permutation, offsets}, buckets);
  }

  Random random;
};

TEST_F(Indices, CompressAtEveryWidthAndDensity) {
  Conformance compress(stream, {keys(RP_BOOL, 5, 2)},
                       [&](const Buffers& in, Size) { return Buffers{stream.compress(in[0])}; });
  for (const uint64_t percent : {0, 2, 50, 100}) {
    for (const int64_t width : edge_widths()) {
      Array mask = keys(RP_BOOL, width, 100);
      for (Bits& entry : mask.elements) entry = entry < percent ? 1 : 0;
      compress.expect({mask}, {reference::compress(mask)});
    }
  }
}

TEST_F(Indices, CompressTakesOnlyBools) {
  EXPECT_REFUSED(RP_ERROR_TYPE, "compress...bool...i32", stream.compress(ints({1, 0})));
}

TEST_F(Indices, MkpermAtEveryWidth) {
  for (const rp_type type : {RP_U32, RP_I32}) {
    Conformance op = mkperm(type);
    for (const int64_t width : edge_widths()) expect_grouped(op, keys(type, width, 7), 7);
  }
}

TEST_F(Indices, MkpermAtManyBucketCounts) {
  Conformance op = mkperm(RP_U32);
  expect_grouped(op, {RP_U32}, 0);
  for (const int64_t buckets : {int64_t{1}, int64_t{2}, int64_t{16}, int64_t{255}, int64_t{256},
                                int64_t{257}, int64_t{4096}, scaled(70'000, 5'000)}) {
    for (const int64_t width : {int64_t{0}, int64_t{100}, scaled(100'003, 1'500)}) {
      expect_grouped(op, keys(RP_U32, width, buckets), buckets);
    }
    expect_grouped(op, {RP_U32, std::vector<Bits>(1000, buckets - 1)}, buckets);
  }
}

TEST_F(Indices, MkpermTakesEveryIntegerType) {
  for (const rp_type type : {RP_I8, RP_U8, RP_I16, RP_U16, RP_I64, RP_U64}) {
    Conformance op = mkperm(type);
    expect_grouped(op, keys(type, scaled(70'001, 300), 20), 20);
    const int64_t values = type == RP_I8 ? 128 : type == RP_U8 ? 256 : 300;
    expect_grouped(op, keys(type, scaled(70'001, 5'700), values), 300);
  }
}

TEST_F(Indices, ABadKeyIsShownInItsOwnType) {
  const auto group = [&](rp_type type, Bits key, int64_t buckets) {
    return stream.mkperm(upload(stream, {type, {1, key, 0}}), buckets);
  };
  EXPECT_DATA_ERROR("key -128 but the bucket count is 300", group(RP_I8, 128, 300));
  EXPECT_DATA_ERROR("key 255 but the bucket count is 255", group(RP_U8, 255, 255));
  EXPECT_DATA_ERROR("key -1 but the bucket count is 65536", group(RP_I16, 65'535, 65'536));
  EXPECT_DATA_ERROR("key 4294967297 but", group(RP_I64, (Bits{1} << 32) + 1, 2));
  EXPECT_DATA_ERROR("key -4294967296 but", group(RP_I64, ~Bits{0} << 32, 2));
  EXPECT_DATA_ERROR("key 18446744073709551615 but", group(RP_U64, ~Bits{0}, 2));
}

TEST_F(Indices, AKeyOutOfRangeIsAnError) {
  EXPECT_DATA_ERROR("mkperm...key 3...count is 3", stream.mkperm(ints({0, 3, 1}), 3));
  EXPECT_DATA_ERROR("key -1", stream.mkperm(ints({0, -1}), 3));
  EXPECT_DATA_ERROR("key 0", stream.mkperm(ints({0}), 0));
  Array many = keys(RP_U32, large_width(), 5);
  many.elements[large_width() - 2] = UINT32_MAX;
  EXPECT_DATA_ERROR("key 4294967295", stream.mkperm(upload(stream, many), 5));
  EXPECT_EQ(read(stream.mkperm(ints({2, 0, 2, 1}), 3).indices), (Ints{1, 3, 0, 2}));
}

TEST_F(Indices, MkpermRefusesBadArguments) {
  const Buffer x = stream.from_host<uint32_t>({0, 1});
  EXPECT_REFUSED(RP_ERROR_TYPE, "integers...f32", stream.mkperm(upload(stream, {RP_F32, {0}}), 1));
  EXPECT_REFUSED(RP_ERROR_TYPE, "integers...bool",
                 stream.mkperm(upload(stream, {RP_BOOL, {0}}), 1));
  EXPECT_REFUSED(RP_ERROR_GUARD, "bucket count...-1", stream.mkperm(x, -1));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "bucket count", stream.mkperm(x, int64_t{1} << 31));
  const auto into = [&](const Buffer& permutation, const Buffer& offsets) {
    check(rp_mkperm(stream.get(), Value(permutation).get(), Value(offsets).get(), x.get(),
                    rp_size_constant(2)));
  };
  const Buffer room = stream.create(RP_U32, 5);
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", into(x, stream.view(room, 0, 3)));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps",
                 into(stream.view(room, 2, 2), stream.view(room, 0, 3)));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 5...width 3", into(stream.create(RP_U32, 2), room));
  into(stream.view(room, 3, 2), stream.view(room, 0, 3));
  EXPECT_EQ(read(room), (Ints{0, 1, 2, 0, 1}));
}

}  // namespace
}  // namespace rp::test
