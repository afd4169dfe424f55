// sort and argsort.
#include <cmath>

#include "api/conformance.h"

namespace rp::test {
namespace {

class Sorts : public Fixture {
 protected:
  // Any bits, mixed with those that tie or lie at the ends of the order.
  Array keys(rp_type type, int64_t width) {
    const Bits all = ~Bits{0} >> (64 - 8 * rp_type_size(type));
    const Bits sign = all - all / 2;
    const Bits infinity = is_float(type) ? from_real(type, INFINITY) : 2;
    const Bits special[] = {0, 1, infinity - 1, infinity, infinity + 1, sign - 1};
    Array array{type, std::vector<Bits>(width)};
    for (Bits& key : array.elements) {
      key = random() % 3 == 0 ? special[random() % std::size(special)] | (random() & sign)
                              : random() & all;
    }
    return array;
  }

  Conformance both(rp_type type, bool descending) {
    return {stream, {keys(type, 5)}, [this, descending](const Buffers& in, Size) {
              return Buffers{stream.sort(in[0], {descending}), stream.argsort(in[0], {descending})};
            }};
  }

  static void expect_sorted(Conformance& ops, const Array& in, bool descending) {
    ops.expect({in}, {reference::sort(in, descending), reference::argsort(in, descending)});
  }

  Random random;
};

TEST_F(Sorts, OfEveryTypeKeepTheirBitsAndTheOrderOfTies) {
  for (const rp_type type : kAllTypes) {
    for (const bool descending : {false, true}) {
      const int64_t several_tiles = scaled(70'001, rp_type_size(type) == 8 ? 2'900 : 5'700);
      for (const int64_t width : {int64_t{40}, descending ? several_tiles : 300}) {
        SCOPED_TRACE(testing::Message() << rp_type_name(type) << " " << descending << " " << width);
        const Array in = keys(type, width);
        const Buffer x = upload(stream, in);
        EXPECT_TRUE(same(download(stream, stream.argsort(x, {descending})),
                         reference::argsort(in, descending)));
        stream.sort(x, {descending}, x);
        EXPECT_TRUE(download(stream, x).elements == reference::sort(in, descending).elements);
      }
    }
  }
}

TEST_F(Sorts, AtEveryWidth) {
  Conformance ops = both(RP_F32, false);
  for (const int64_t width : edge_widths()) expect_sorted(ops, keys(RP_F32, width), false);
}

TEST_F(Sorts, OfKeysThatAgreeInSomeBytes) {
  Conformance ops = both(RP_I64, true);
  for (const Bits varying : {Bits{0}, Bits{0xff00}, Bits{0x8000'0001'0000'0003}}) {
    Array in = keys(RP_I64, scaled(70'001, 200));
    for (Bits& key : in.elements) key = (key & varying) | 0x55'0000;
    expect_sorted(ops, in, true);
  }
}

TEST_F(Sorts, RefuseBadArguments) {
  const Buffer x = stream.from_host<uint32_t>({3, 1, 2});
  const Buffer front = stream.view(x, 0, 2);
  EXPECT_REFUSED(RP_ERROR_GUARD, "argsort...overlaps", stream.argsort(x, {}, x));
  EXPECT_REFUSED(RP_ERROR_GUARD, "sort...overlaps", stream.sort(front, {}, stream.view(x, 1, 2)));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width 2...width 3", stream.sort(x, {}, stream.create(RP_U32, 2)));
  EXPECT_REFUSED(RP_ERROR_TYPE, "u32...i32", stream.sort(x, {}, ints({0, 0, 0})));
  EXPECT_REFUSED(RP_ERROR_TYPE, "u32...i32", stream.argsort(ints({0}), {}, ints({0})));
  for (const auto call : {rp_sort, rp_argsort}) {
    rp_buffer* made = nullptr;
    EXPECT_EQ(call(nullptr, rp_value_new(&made), x.get(), nullptr), RP_ERROR_ARGUMENT);
    EXPECT_EQ(call(stream.get(), rp_value_new(&made), nullptr, nullptr), RP_ERROR_ARGUMENT);
    EXPECT_EQ(call(stream.get(), rp_value_new(nullptr), x.get(), nullptr), RP_ERROR_ARGUMENT);
  }
  check(rp_sort(stream.get(), Value(x).get(), x.get(), nullptr));
  EXPECT_EQ(read(x), (Ints{1, 2, 3}));
}

}  // namespace
}  // namespace rp::test
