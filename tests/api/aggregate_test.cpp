#include <cstddef>
#include <cstring>

#include "support/array.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

constexpr const char* kSource = R"(
struct Table { const int* values; int64_t width; int scale; int first; };
void look_up(const Table& t, int at, rp::Out<int> out) {
  out = t.values[at % t.width] * t.scale + t.first;
}
struct Outer { const Table* table; int* sink; };
void nested(Outer o, rp::Index i) { o.sink[i] = o.table->values[i] * o.table->scale; }
struct Checked { rp::Ref<const int> from; rp::Ref<int> to; };
void checked(const Checked& c, int from, int to) { c.to.atomic_add(to, c.from[from] + c.to.size()); }
)";

class Aggregate : public Fixture {
 protected:
  Buffer table(const Buffer& values, const Value& scale) {
    return stream.aggregate(24, {{RP_FIELD_ADDRESS, 0, values},
                                 {RP_FIELD_VALUE, 8, stream.width(values)},
                                 {RP_FIELD_VALUE, 16, scale},
                                 {RP_FIELD_ELEMENT, 20, stream.view(values, 0, 1)}});
  }

  Buffer look_up(const Buffer& packed, const Buffer& at) {
    return stream.launch(kernel(kSource, "look_up"), {packed, at})[0];
  }
};

TEST_F(Aggregate, PacksValuesAndElementsOfEveryTypeAndZeroesTheRest) {
  Random random;
  for (const rp_type type : kAllTypes) {
    const auto pack = [&](const Buffer& x, const Value& v) {
      return stream.aggregate(27, {{RP_FIELD_ELEMENT, 16, x}, {RP_FIELD_VALUE, 8, v}});
    };
    const Bits zero = 0;
    const Buffer sample = upload(stream, {type, {0}});
    const Recording f = record({{"x", sample}, {"v", rp_value_scalar(type, &zero)}},
                               [&](const auto& in) { return pack(sample, in[1]); });
    const Bits bits[] = {from_integer(type, -2), random_array(type, 1, random).elements[0]};
    std::vector<uint8_t> expected(27);
    std::memcpy(&expected[8], bits, sizeof(bits));
    const Buffer x = upload(stream, {type, {bits[1]}});
    const Value v = rp_value_scalar(type, &bits[0]);
    EXPECT_EQ(stream.read<uint8_t>(pack(x, v)), expected);
    EXPECT_EQ(stream.read<uint8_t>(stream.replay(f, {x, v})[0]), expected);
  }
}

TEST_F(Aggregate, RebindsAddressesAndValuesAtEachReplay) {
  const Buffer values = ints({1, 2});
  const Buffer at = ints({0});
  const Recording f = record({{"values", values}, {"scale", 2}, {"at", at}},
                             [&](const auto& in) { return look_up(table(values, in[1]), at); });
  EXPECT_EQ(replay(f, {ints({5, 6, 7}), 10, ints({2, 4})}), (Ints{75, 65}));
  EXPECT_EQ(replay(f, {ints({3}), -1, ints({9})}), Ints{0});
}

TEST_F(Aggregate, KeepsItsTargetsAlive) {
  const Buffer packed = table(ints({5, 6}), 10);
  const Buffer in_their_place = ints({0, 0});
  EXPECT_EQ(read(look_up(packed, ints({1}))), Ints{65});
}

TEST_F(Aggregate, ATargetIsReadWhenTheAggregateIsUsed) {
  const Buffer x = ints({1});
  const Recording f = record({{"x", x}}, [&] {
    const Buffer values = run("add", {x, 1});
    const Buffer packed = table(values, 1);
    run("accumulate", {100, values});
    // Scratch that could be mistaken for free.
    const Buffer at = run("rotate", {run("iota", {}, stream.width(x))}, stream.width(x));
    const Buffer out = look_up(packed, at);
    run("accumulate", {1000, values});
    return out;
  });
  EXPECT_EQ(replay(f, {ints({1, 2, 3})}), (Ints{105, 106, 104}));
}

TEST_F(Aggregate, NestsAndIsWrittenThrough) {
  const auto program = [&](const Buffer& x) {
    const Buffer sink = stream.create(RP_I32, stream.width(x));
    const Buffer outer = stream.aggregate(16, {{RP_FIELD_ADDRESS, 0, table(run("add", {x, 1}), 3)},
                                               {RP_FIELD_MUTABLE_ADDRESS, 8, sink}});
    stream.launch(kernel(kSource, "nested"), {outer}, stream.width(x));
    return run("add", {sink, 1});
  };
  const Buffer x = ints({1});
  EXPECT_EQ(read(program(x)), Ints{7});
  EXPECT_EQ(replay(record({{"x", x}}, [&] { return program(x); }), {ints({1, 2})}), (Ints{7, 10}));
}

TEST_F(Aggregate, RefsAreBoundsChecked) {
  const Buffer from = ints({5});
  Buffer to = ints({0});
  const Recording f = record({{"from", from}, {"to", to}, {"i", 0}, {"j", 0}}, [&](const auto& in) {
    const Buffer packed =
        stream.aggregate(32, {{RP_FIELD_REF, 0, from}, {RP_FIELD_MUTABLE_REF, 16, to}});
    stream.label("move").launch(kernel(kSource, "checked"), {packed, in[2], in[3]}, 2);
    return to;
  });
  EXPECT_EQ(replay(f, {ints({5, 6}), ints({0, 0, 0}), 1, 2}), (Ints{0, 0, 18}));
  const Buffer room = ints({0, 0});
  EXPECT_DATA_ERROR("launch move...rp::Ref",
                    stream.replay(f, {from, stream.view(room, 0, 1), 0, 1}));
  EXPECT_DATA_ERROR("rp::Ref", stream.replay(f, {from, to, -1, 0}));
  EXPECT_EQ(read(room), (Ints{0, 0}));
}

TEST_F(Aggregate, OneWithoutAddressesIsAnOrdinaryBuffer) {
  const Kernel& sum = kernel(
      "struct P { int a; double b; }; void sum(P p, rp::Out<int> out) { out = p.a + p.b; }", "sum");
  const auto pair = [&](int a, double b) {
    return stream.aggregate(16, {{RP_FIELD_VALUE, 0, a}, {RP_FIELD_VALUE, 8, b}});
  };
  const Buffer p = pair(0, 0);
  const Recording f = record({{"p", p}}, [&] { return stream.launch(sum, {p}, 1)[0]; });
  EXPECT_EQ(replay(f, {stream.copy(pair(2, 40.0))}), Ints{42});
  const Buffer bytes = stream.aggregate(40, {});
  EXPECT_REFUSED(RP_ERROR_GUARD, "p has 15 bytes...16", replay(f, {stream.view(bytes, 0, 15)}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "multiple of 16", replay(f, {stream.view(bytes, 4, 16)}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "multiple of 16",
                 stream.launch(sum, {stream.view(bytes, 4, 16)}, 1));
}

TEST_F(Aggregate, AStructTakesNothingElse) {
  const Buffer x = ints({0});
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter t...must be an aggregate, but it holds i32",
                 look_up(x, x));
  EXPECT_REFUSED(RP_ERROR_TYPE, "must be an aggregate, but it is a scalar",
                 stream.launch(kernel(kSource, "look_up"), {1, x}));
}

TEST_F(Aggregate, AddressesGoNowhereButToAKernel) {
  const Buffer x = ints({1});
  const Buffer packed = table(x, 1);
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "holds addresses", stream.copy(packed));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "holds addresses", stream.fill(packed, 0));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "holds addresses", stream.view(packed, 0, 8));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "holds addresses",
                 overwrite(stream, packed, {RP_U8, std::vector<Bits>(24)}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "holds addresses", stream.freeze_start({{"p", packed}}));
  EXPECT_REFUSED(RP_ERROR_STATE, "holds addresses",
                 record({{"x", x}}, [&] { return table(x, 1); }));
  stream.freeze_start({});
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "holds addresses", stream.freeze_constant(packed));
  stream.freeze_abort();
  const Buffer plain = stream.aggregate(24, {});
  EXPECT_REFUSED(
      RP_ERROR_ARGUMENT, "holds addresses",
      stream.replay(record({{"p", plain}}, [&] { return stream.copy(plain); }), {packed}));
}

TEST_F(Aggregate, ATargetCountsAsAnArgumentForOverlap) {
  const Buffer x = ints({0, 1});
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps",
                 stream.launch(kernel(kSource, "look_up"), {table(x, 1), 0, x}));
}

TEST_F(Aggregate, RefusesBadLayouts) {
  const Buffer x = ints({1, 2});
  const auto value = [](size_t offset) { return Field{RP_FIELD_VALUE, offset, 1}; };
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "offset 2...aligned", stream.aggregate(8, {value(2)}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "offset 8...past", stream.aggregate(11, {value(8)}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "past", stream.aggregate(8, {value(UINT32_MAX - 3)}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "overlaps",
                 stream.aggregate(16, {value(12), {RP_FIELD_REF, 0, x}}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "one element...width 2",
                 stream.aggregate(4, {{RP_FIELD_ELEMENT, 0, x}}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "field 0", stream.aggregate(8, {{RP_FIELD_VALUE, 0, x}}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "field 0", stream.aggregate(8, {{RP_FIELD_ADDRESS, 0, 1}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "", stream.aggregate(8, {{6, 0, x}}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "at most", stream.aggregate(SIZE_MAX, {}));
  EXPECT_EQ(stream.read<uint8_t>(stream.aggregate(0, {})).size(), 0u);
}

TEST_F(Aggregate, TakesManyFields) {
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] {
    std::vector<Field> fields;
    fields.reserve(4096);
    for (size_t i = 0; i < 4096; ++i) {
      fields.push_back(i % 2 == 0 ? Field{RP_FIELD_ELEMENT, 4 * i, x}
                                  : Field{RP_FIELD_VALUE, 4 * i, static_cast<int32_t>(i)});
    }
    return stream.aggregate(4 * fields.size(), fields);
  });
  Ints packed(4096);
  std::memcpy(packed.data(), stream.read<uint8_t>(stream.replay(f, {ints({-1})})[0]).data(), 16384);
  for (int i = 0; i < 4096; ++i) ASSERT_EQ(packed[i], i % 2 == 0 ? -1 : i);
}

}  // namespace
}  // namespace rp::test
