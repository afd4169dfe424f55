// Vectors and records as elements, and what the C API tells of a kernel's structs.
#include <array>
#include <cstddef>

#include <reprise/file.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

struct Grain {
  static rp_type record_type() {
    return rp::record_type(sizeof(Grain), {{"at", offsetof(Grain, at), RP_F32, {1, {2}}},
                                           {"age", offsetof(Grain, age), RP_I32}});
  }
  friend bool operator==(const Grain&, const Grain&) = default;

  std::array<float, 2> at;
  int32_t age;
};

constexpr const char* kGrainSource = R"(
struct Grain { rp::vec2f at; int age; };
void drift(const Grain& g, rp::vec2f by, rp::Out<Grain> out) { out = {g.at + by, g.age + 1}; })";

class Elements : public Fixture {
 protected:
  const Kernel drift{device(), kGrainSource, "drift"};
};

TEST_F(Elements, RecordsAreLaunchedSavedAndCheckedAtEachReplay) {
  const Buffer flat = stream.from_host(std::vector{10.0F, 20.0F});
  const Buffer one = stream.from_host(std::vector<Grain>{{{0, 0}, 0}});
  const Recording loaded = load_memory(save_memory(record(
      {{"grains", one}, {"by", flat}}, [&] { return stream.launch(drift, {one, flat})[0]; })));

  const Buffer two = stream.from_host(std::vector<Grain>{{{1, 2}, 3}, {{4, 5}, 6}});
  EXPECT_EQ(stream.read<Grain>(stream.replay(loaded, {two, flat})[0]),
            (std::vector<Grain>{{{11, 22}, 4}, {{14, 25}, 7}}));

  const rp_type swapped = record_type(12, {{"age", 0, RP_I32}, {"at", 4, RP_F32, {1, {2}}}});
  const Buffer other = stream.create(swapped, 2);
  EXPECT_REFUSED(RP_ERROR_TYPE, "grains holds {age: i32 at 0, ...recorded with {at: f32[2] at 0",
                 stream.replay(loaded, {other, flat}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "field at is at offset 4 but the member is at 0",
                 stream.launch(drift, {other, flat}));
}

TEST_F(Elements, TheCompilersLayoutsCanBeRead) {
  rp_element_info element = RP_INIT(rp_element_info);
  check(rp_kernel_element(drift.get(), 1, &element));
  EXPECT_EQ(std::tuple(element.type, element.shape.rank, element.shape.extents[0]),
            std::tuple(RP_F32, 1, 2));
  check(rp_kernel_element(drift.get(), 2, &element));
  EXPECT_EQ(element.type, Grain::record_type());

  rp_layout_info layout = RP_INIT(rp_layout_info);
  check(rp_kernel_layout(drift.get(), element.layout, &layout));
  EXPECT_EQ(std::tuple(layout.kind, layout.bytes, layout.member_count),
            std::tuple(RP_LAYOUT_STRUCT, 12U, 2U));
  rp_member_info member = RP_INIT(rp_member_info);
  check(rp_kernel_member(drift.get(), element.layout, 1, &member));
  EXPECT_STREQ(member.name, "age");
  EXPECT_EQ(member.offset, offsetof(Grain, age));
  EXPECT_EQ(rp_kernel_member(drift.get(), element.layout, 2, &member), RP_ERROR_ARGUMENT);
  EXPECT_EQ(rp_kernel_layout(drift.get(), 99, &layout), RP_ERROR_ARGUMENT);
}

TEST(RecordTypes, AreDescribedAndValidated) {
  const rp_type type = Grain::record_type();
  EXPECT_EQ(std::tuple(rp_type_size(type), rp_type_alignment(type), rp_type_field_count(type)),
            std::tuple(12U, 4U, 2U));
  EXPECT_EQ(rp_type_category_of(type), RP_CATEGORY_RECORD);
  rp_record_field field;
  check(rp_type_field(type, 0, &field));
  EXPECT_EQ(std::tuple(std::string(field.name), field.type, field.shape.extents[0]),
            std::tuple("at", RP_F32, 2));

  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "needs a field", record_type(4, {}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "name of its own",
                 record_type(2, {{"a", 0, RP_U8}, {"a", 1, RP_U8}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "starts before",
                 record_type(8, {{"a", 0, RP_F32}, {"b", 2, RP_U8}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "ends past byte 8",
                 record_type(8, {{"a", 0, RP_F32, {2, {INT64_MAX, INT64_MAX}}}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "not an rp_type", record_type(8, {{"a", 0, INT32_MAX}}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024 bytes", record_type(1025, {{"a", 0, RP_U8}}));
  rp_type nested = RP_U8;
  for (int depth = 0; depth < 16; ++depth) nested = record_type(1, {{"inner", 0, nested}});
  EXPECT_REFUSED(RP_ERROR_LIMIT, "16 deep", record_type(1, {{"inner", 0, nested}}));
}

}  // namespace
}  // namespace rp::test
