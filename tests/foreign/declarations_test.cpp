// What a foreign kernel's code shows: declarations that are wrong, and outputs that are left
// unwritten.
#include <reprise/file.hpp>
#include <reprise/foreign.hpp>

#include "cache/scratch_directory.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

// Each test runs on what a compiler made of declarations.inc, for the test's device.
class Declarations : public Fixture, public testing::WithParamInterface<const char*> {
 protected:
  // Each of those functions takes x, y, and what tells it its elements.
  static Kernel load(const char* name, ForeignParam x, ForeignParam y) {
    const std::string code = contents_of(fs::path(FOREIGN_DIRECTORY) / GetParam());
    if (!on_cpu()) return foreign_kernel(device(), code, name, {x, y, {RP_FOREIGN_WIDTH, RP_I32}});
    if (!has_ranges())
      return foreign_kernel(device(), code, name,
                            {x, y, {RP_FOREIGN_INDEX, RP_I32}, {RP_FOREIGN_WIDTH, RP_I32}});
    return foreign_kernel(
        device(), code, name,
        {x, y, {RP_FOREIGN_BEGIN, RP_I32}, {RP_FOREIGN_END, RP_I32}, {RP_FOREIGN_WIDTH, RP_I32}});
  }
  static bool has_ranges() { return std::string_view(GetParam()).starts_with("ranges"); }

  static ForeignParam in(rp_type type) { return {RP_FOREIGN_IN, type}; }
  static ForeignParam out(rp_type type) { return {RP_FOREIGN_OUT, type}; }
  static ForeignParam in_out(rp_type type) { return {RP_FOREIGN_IN_OUT, type}; }
  static ForeignParam span(rp_type type) { return {RP_FOREIGN_SPAN, type}; }
};

std::vector<const char*> compiled_forms() {
  if (on_cpu()) return {"elements_O0.ll", "elements_O2.ll", "ranges_O0.ll", "ranges_O2.ll"};
  return {"compute_75.ptx", "compute_120.ptx"};
}

INSTANTIATE_TEST_SUITE_P(, Declarations, testing::ValuesIn(compiled_forms()));

TEST_P(Declarations, ElementsOfAnotherTypeAreRefused) {
  const std::tuple<const char*, rp_type, std::vector<rp_type>> cases[] = {
      {"on_floats", RP_F32, {RP_F64, RP_I32, RP_U32, RP_F16, RP_I64, RP_U8}},
      {"on_doubles", RP_F64, {RP_F32, RP_I64}},
      {"on_ints", RP_I32, {RP_F32, RP_I64, RP_I16, RP_F64, RP_U8}},
      {"on_longs", RP_I64, {RP_I32, RP_F64}},
      {"through_a_call", RP_F32, {RP_F64}}};
  for (const auto& [name, type, others] : cases) {
    load(name, in(type), out(type));
    for (const rp_type other : others) {
      const std::string declared = std::string("...is declared as ") + rp_type_name(other);
      EXPECT_REFUSED(RP_ERROR_TYPE, std::string("parameter 0 of ") + name + declared,
                     load(name, in(other), out(type)));
      if (rp_type_size(other) == rp_type_size(type)) continue;
      EXPECT_REFUSED(RP_ERROR_TYPE, std::string("parameter 1 of ") + name + declared,
                     load(name, in(type), out(other)));
    }
  }
  EXPECT_REFUSED(RP_ERROR_TYPE, "a buffer of 32-bit floats",
                 load("on_floats", in(RP_F32), out(RP_I32)));
  EXPECT_REFUSED(RP_ERROR_TYPE, "declared as f64", load("copies", span(RP_F64), out(RP_F32)));
}

TEST_P(Declarations, AWriteToWhatIsOnlyReadIsRefused) {
  for (const char* name : {"clears_x", "counts_in_x", "clears_x_in_a_call", "clears_either"}) {
    SCOPED_TRACE(name);
    for (const ForeignParam x : {in(RP_I32), span(RP_I32), ForeignParam{RP_FOREIGN_STRUCT}}) {
      EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0...written but is declared as only read",
                     load(name, x, span(RP_I32)));
    }
  }
  for (const rp_foreign_kind advised : {RP_FOREIGN_IN_OUT, RP_FOREIGN_MUTABLE_SPAN}) {
    const Buffer x = ints({1, 2});
    EXPECT_EQ(read(stream.launch(load("clears_x", {advised, RP_I32}, out(RP_I32)), {x}, 2)[0]),
              (Ints{1, 2}));
    EXPECT_EQ(read(x), (Ints{0, 0}));
  }
}

TEST_P(Declarations, AnOutputThatIsOnlyUpdatedIsRefused) {
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 1...read before it is written...in-out",
                 load("adds_to_y", in(RP_I32), out(RP_I32)));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0", load("on_ints", out(RP_I32), out(RP_I32)));
  const Buffer y = ints({10, 20});
  stream.launch(load("adds_to_y", in(RP_I32), in_out(RP_I32)), {ints({1, 2}), y});
  EXPECT_EQ(read(y), (Ints{11, 22}));
}

TEST_P(Declarations, RightCodeIsAccepted) {
  const std::tuple<const char*, ForeignParam, ForeignParam> cases[] = {
      {"copies", in(RP_F32), out(RP_F32)},
      {"takes_bits", in(RP_F32), out(RP_U32)},
      {"makes_floats", in(RP_U32), out(RP_F32)},
      {"flips_signs", in(RP_F32), out(RP_F32)},
      {"narrows", in(RP_I64), out(RP_I32)},
      {"copies_pairs", span(RP_F32), {RP_FOREIGN_MUTABLE_SPAN, RP_F32}},
      {"reads_records", span(RP_U8), out(RP_F32)},
      {"sums_bytes", in(RP_I32), out(RP_I32)},
      {"uses_math", in(RP_F64), out(RP_F64)},
      {"accumulates", in(RP_I32), out(RP_I32)},
      {"walks", in(RP_I32), out(RP_I32)},
      {"on_ints", in(RP_U32), out(RP_U32)},
      {"copies_halves", in(RP_F16), out(RP_F16)},
      {"compares", in(RP_F32), out(RP_BOOL)}};
  for (const auto& [name, x, y] : cases) EXPECT_NO_THROW(load(name, x, y)) << name;
  if (on_cpu())
    EXPECT_NO_THROW(load("reinterprets_first", span(RP_I32), {RP_FOREIGN_MUTABLE_SPAN, RP_I32}));
}

TEST_P(Declarations, UnwrittenElementsAreZeros) {
  const ThreadCount threads(4);
  const auto check_kernel = [&](const char* name,
                                const std::function<int32_t(int32_t, int32_t)>& expected) {
    const Kernel f = load(name, in(RP_I32), out(RP_I32));
    const Buffer first = ints({1});
    const Recording recording = load_memory(
        save_memory(record({{"x", first}}, [&] { return stream.launch(f, {first})[0]; })));
    for (const int32_t width : {0, 1, 2, 301, int32_t(scaled(400'001, 1001))}) {
      Ints wanted(width);
      for (int32_t i = 0; i < width; ++i) wanted[i] = expected(i, width);
      const Buffer x = ints(count_up(width));
      const Buffer direct = ints(Ints(width, -1));
      const Buffer replayed = ints(Ints(width, -1));
      stream.launch(f, {x, direct});
      stream.replay(recording, {x}, {.into = {replayed}});
      EXPECT_TRUE(read(direct) == wanted && read(replayed) == wanted) << name << " at " << width;
    }
  };
  check_kernel("on_ints", [](int32_t i, int32_t) { return 3 * i + 1; });
  check_kernel("keeps_odd", [](int32_t i, int32_t) { return i % 2 == 1 ? i : 0; });
  check_kernel("skips_last", [](int32_t i, int32_t n) { return i < n - 1 ? 7 : 0; });
  check_kernel("mirrors_odd",
               [](int32_t i, int32_t n) { return (n - 1 - i) % 2 == 1 ? n - 1 - i : 0; });
  check_kernel("reads_then_assigns", [](int32_t i, int32_t) { return i % 2 == 1 ? i : 5; });
}

TEST_P(Declarations, AGridThatIsTooSmallLeavesZeros) {
  if (on_cpu()) GTEST_SKIP() << "the CPU has no grid";
  const Kernel f = load("on_ints", in(RP_I32), out(RP_I32));
  for (const int blocks : {0, 1}) {
    const Buffer y = ints({-1, -1, -1});
    launch_foreign(stream, f, {ints({0, 1, 2}), y}, {.grid = {blocks}, .block = {2}});
    EXPECT_EQ(read(y), (Ints{blocks, 4 * blocks, 0}));
  }
}

}  // namespace
}  // namespace rp::test
