#include <cmath>

#include <reprise/foreign.hpp>
#include <reprise/profile.hpp>

#include "cache/scratch_directory.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

using Params = std::vector<ForeignParam>;

constexpr ForeignParam kIndex{RP_FOREIGN_INDEX, RP_I64};
constexpr ForeignParam kIn{RP_FOREIGN_IN, RP_I32};
constexpr ForeignParam kOut{RP_FOREIGN_OUT, RP_I32};

// Each test runs on what clang made of kernels.c: optimised IR, and unoptimised debug bitcode.
class Foreign : public Fixture, public testing::WithParamInterface<const char*> {
 protected:
  static std::string code() { return contents_of(fs::path(FOREIGN_DIRECTORY) / GetParam()); }
  static Kernel load(const char* name, const Params& params) {
    return foreign_kernel(device(), code(), name, params);
  }
  static Kernel square() {
    return load("square", {{RP_FOREIGN_BEGIN, RP_I32}, {RP_FOREIGN_END, RP_I32}, kIn, kOut});
  }
  static Kernel total() {
    return load("total", {{RP_FOREIGN_WIDTH, RP_U64}, kIn, {RP_FOREIGN_MUTABLE_SPAN, RP_I32}});
  }
};

INSTANTIATE_TEST_SUITE_P(Clang, Foreign, testing::Values("kernels.ll", "kernels.bc"));

TEST_P(Foreign, KindsAndTypesAloneDeclareItInC) {
  const std::string ir = code();
  const rp_foreign_param params[] = {{RP_FOREIGN_BEGIN, RP_I32},
                                     {RP_FOREIGN_END, RP_I32},
                                     {RP_FOREIGN_IN, RP_I32},
                                     {RP_FOREIGN_OUT, RP_I32}};
  rp_kernel* made = nullptr;
  check(rp_kernel_create_foreign(device().get(), ir.data(), ir.size(), "square", params, 4, &made));
  EXPECT_EQ(read(stream.launch(Kernel(made), {ints({2, 3})})[0]), (Ints{4, 9}));
}

TEST_P(Foreign, ReplaysAtNewWidthsAndScalarsWithoutCompiling) {
  const Kernel axpy = load(
      "axpy",
      {kIndex, {RP_FOREIGN_VALUE, RP_F32}, {RP_FOREIGN_IN, RP_F32}, {RP_FOREIGN_IN_OUT, RP_F32}});
  const Buffer x = stream.from_host(std::vector{1.0F, 2.0F});
  Buffer y = stream.from_host(std::vector{10.0F, 20.0F});
  const uint64_t compiles = stats().compiles;
  const Recording recording = record({{"a", 2.0F}, {"x", x}, {"y", y}}, [&](const auto& in) {
    stream.launch(axpy, in);
    return y;
  });
  EXPECT_EQ(stream.read<float>(y), (std::vector{12.0F, 24.0F}));
  for (const int64_t width : edge_widths()) {
    std::vector<float> xs(width);
    std::vector<float> expected(width);
    for (int64_t i = 0; i < width; ++i) expected[i] = 1 + 0.5F * (xs[i] = float(i % 1000));
    const Buffer ys = stream.from_host(std::vector<float>(width, 1));
    stream.replay(recording, {0.5F, stream.from_host(xs), ys});
    ASSERT_TRUE(stream.read<float>(ys) == expected) << width;
  }
  EXPECT_EQ(stats().compiles, compiles);
  EXPECT_REFUSED(RP_ERROR_GUARD, "launch axpy...y has width 3 but x has width 1",
                 recording.dry_run({1.0F, width(1), width(3)}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "overlaps", stream.launch(axpy, {1.0F, x, x}));
}

TEST_P(Foreign, RangesCoverTheWidthAndFitTheirType) {
  const ThreadCount threads(4);
  const Buffer x = ints({1, 2, 3});
  const Recording recording = record({{"x", x}}, [&] { return stream.launch(square(), {x})[0]; });
  Ints values(large_width());
  Ints expected(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<int32_t>(i % 1000);
    expected[i] = values[i] * values[i];
  }
  EXPECT_TRUE(replay(recording, {ints(values)}) == expected);
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "x has width 2147483648, which does not fit in i32",
                 recording.dry_run({width(int64_t{1} << 31)}));
}

TEST_P(Foreign, AFunctionWithNoIndexIsCalledOnceEvenAtWidthZero) {
  const Kernel sum = total();
  for (const int64_t width : {int64_t{0}, int64_t{4}, large_width()}) {
    const Buffer result = ints({-1});
    stream.launch(sum, {ints(Ints(width, 3)), result});
    EXPECT_EQ(read(result), Ints{3 * static_cast<int32_t>(width)});
  }
}

TEST_P(Foreign, IsNeverFusedNorRunInPlace) {
  const Kernel reverse = load("reverse", {kIndex, {RP_FOREIGN_WIDTH, RP_I64}, kIn, kOut});
  const char* source = "void add(int a, int b, rp::Out<int> c) { c = a + b; }";
  const auto add = [&](const Value& a, const Value& b) {
    return stream.launch(kernel(source, "add"), {a, b})[0];
  };
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}}, [&] {
    const Buffer threes = stream.fill(stream.create(RP_I32, stream.width(x)), 3);
    const Buffer nines = stream.launch(square(), {threes})[0];
    return add(stream.launch(reverse, {add(x, nines)})[0], 100);
  });
  const Buffer other = ints({1, 2, 3, 4, 5});
  const Profile result =
      profile([&] { EXPECT_EQ(replay(recording, {other}), (Ints{114, 113, 112, 111, 110})); });
  ASSERT_EQ(result.steps().size(), 5);
  const rp_profile_step_info step = result.steps()[3];
  EXPECT_STREQ(step.label, "launch reverse");
  EXPECT_STREQ(step.unfused, "it is a foreign kernel");
  EXPECT_EQ(step.bytes_read, 20);
  EXPECT_EQ(step.bytes_written, 20);
}

TEST_P(Foreign, TakesARunTimeCountAsItsWidth) {
  const Buffer x = ints({1, 2, 3, 4});
  const Buffer n = ints({1});
  const Recording recording = record({{"x", x}, {"n", n}}, [&] {
    const Buffer head = stream.view(x, 0, stream.size_from_element(n, 0, stream.width(x)));
    const Buffer sum = stream.create(RP_I32, 1);
    stream.launch(total(), {stream.launch(square(), {head})[0], sum});
    return sum;
  });
  EXPECT_EQ(replay(recording, {x, ints({3})}), Ints{14});
  EXPECT_EQ(replay(recording, {x, ints({0})}), Ints{0});
}

TEST_P(Foreign, IsSavedWithItsCode) {
  const ScratchDirectory scratch;
  const std::string path = scratch / "square.rpr";
  const Buffer x = ints({1, 2});
  check(rp_recording_save(record({{"x", x}}, [&] { return stream.launch(square(), {x})[0]; }).get(),
                          path.c_str(), nullptr));
  rp_recording* handle = nullptr;
  check(rp_recording_load(path.c_str(), &handle));
  const Recording loaded(handle);
  const Profile result =
      profile([&] { EXPECT_EQ(replay(loaded, {ints({3, 4, 5})}), (Ints{9, 16, 25})); });
  ASSERT_EQ(result.kernels().size(), 1);
  EXPECT_EQ(result.kernels()[0].cache, RP_CACHE_HIT_RECORDING);
}

TEST_P(Foreign, PassesEveryScalarType) {
  Params params;
  for (rp_type type = RP_BOOL; type <= RP_F64; ++type) {
    if (type != RP_F16) params.push_back({RP_FOREIGN_VALUE, type});
  }
  params.push_back({RP_FOREIGN_OUT, RP_F64});
  const std::vector<Value> args = {
      true,   int8_t{-3},  uint8_t{200},        int16_t{-300},     uint16_t{60000},
      -70000, 4000000000U, -(int64_t{1} << 40), uint64_t{1} << 63, 0.5F,
      0.1};
  EXPECT_EQ(stream.read<double>(stream.launch(load("scalars", params), args, 11)[0]),
            (std::vector<double>{1, -3, 200, -300, 60000, -70000, 4e9, -0x1p40, 0x1p63, 0.5, 0.1}));
}

TEST_P(Foreign, UsesItsOwnDataAndTheMathLibrary) {
  const Kernel kernel =
      load("weighted_erf", {kIndex, {RP_FOREIGN_IN, RP_F64}, {RP_FOREIGN_OUT, RP_F64}});
  const std::vector<double> y =
      stream.read<double>(stream.launch(kernel, {stream.from_host(std::vector{0.5, 1.5})})[0]);
  EXPECT_DOUBLE_EQ(y.at(0), std::erf(0.5));
  EXPECT_DOUBLE_EQ(y.at(1), 10 * std::erf(1.5));
}

TEST_P(Foreign, ReadsAnAggregateAndIgnoresGeometry) {
  const Kernel look_up = load("look_up", {kIndex, {RP_FOREIGN_STRUCT}, kOut});
  const Buffer x = ints({1, 2});
  const Recording recording = record({{"x", x}}, [&] {
    const Buffer table = stream.aggregate(16, {{RP_FIELD_ADDRESS, 0, x}, {RP_FIELD_VALUE, 8, 10}});
    const Buffer y = stream.create(RP_I32, stream.width(x));
    launch_foreign(stream, look_up, {table, y}, {.grid = {7}, .block = {5 - stream.width(x)}});
    return y;
  });
  EXPECT_EQ(replay(recording, {ints({4, 5, 6})}), (Ints{14, 15, 16}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "block[0] is 0 but must be at least 1",
                 recording.dry_run({width(5)}));
}

TEST_P(Foreign, DeclarationsAreCheckedAgainstTheFunction) {
  const ForeignParam x{RP_FOREIGN_IN, RP_F32};
  const ForeignParam a{RP_FOREIGN_VALUE, RP_F32};
  EXPECT_REFUSED(RP_ERROR_TYPE, "axpy has 4 parameters but 3 are declared",
                 load("axpy", {kIndex, a, x}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 1 of axpy is float but is declared as f64",
                 load("axpy", {kIndex, {RP_FOREIGN_VALUE, RP_F64}, x, x}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0 of axpy is i64 but is declared as a buffer",
                 load("axpy", {x, a, x, x}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 0 of by_value is a struct passed by value",
                 load("by_value", {{RP_FOREIGN_STRUCT}, x}));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "no function named saxpy...axpy, square", load("saxpy", {}));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "defined_elsewhere", load("incomplete", {}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "one begin and one end",
                 load("axpy", {{RP_FOREIGN_BEGIN, RP_I64}, a, x, x}));
  EXPECT_REFUSED(RP_ERROR_TYPE, "cannot be f32", load("axpy", {{RP_FOREIGN_INDEX, RP_F32}}));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "kind", load("axpy", {{256, RP_F32}}));
}

TEST_P(Foreign, ArgumentsAreCheckedAgainstTheDeclarations) {
  const Kernel kernel = square();
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 2 must be a buffer", stream.launch(kernel, {1}, 1));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 2 must hold i32",
                 stream.launch(kernel, {stream.from_host(std::vector{1.0F})}));
  EXPECT_REFUSED(RP_ERROR_GUARD, "has width 1 but the launch has width 2",
                 stream.launch(kernel, {ints({1})}, 2));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "arguments", launch_foreign(stream, kernel, {ints({1})}, {}));
}

TEST_P(Foreign, CodeThatIsCutShortIsRefused) {
  const std::string whole = code();
  for (const size_t bytes : {size_t{0}, size_t{4}, whole.size() / 8 * 4, whole.size() / 2 + 1}) {
    EXPECT_REFUSED(RP_ERROR_COMPILE, "",
                   foreign_kernel(device(), whole.substr(0, bytes), "incomplete", {}));
  }
}

class ForeignText : public Fixture {
 protected:
  static Kernel load(const std::string& text) {
    return foreign_kernel(device(), text, "f", {kOut});
  }
  int32_t result_of(const std::string& text) {
    return read(stream.launch(load(text), {}, 1)[0])[0];
  }
};

TEST_F(ForeignText, AcceptsAFileAsEditorsAndCStringsKeepIt) {
  const std::string text = "define void @f(ptr %y) {\r\n  store i32 7, ptr %y\r\n  ret void\r\n}";
  EXPECT_EQ(result_of("\xEF\xBB\xBF" + text), 7);
  EXPECT_EQ(result_of(text + '\0'), 7);
}

TEST_F(ForeignText, AcceptsTheSpellingOfLlvm22) {
  EXPECT_EQ(result_of(R"ir(
    @text = constant [8 x i8] c"samesign"
    define void @f(ptr captures(none) %captures) #0 {
    samesign:
      %slot = alloca i32
      call void @llvm.lifetime.start.p0(ptr %slot)
      %wide = fpext fast float 1.0 to double
      %pair = call <2 x i8> @llvm.masked.load.v2i8.p0(ptr align 1 @text, <2 x i1> <i1 1, i1 0>,
                                                      <2 x i8> zeroinitializer)
      %bits = bitcast <2 x i8> %pair to i16
      %letter = zext i16 %bits to i32
      %small = icmp samesign ult i32 %letter, 128
      %result = select i1 %small, i32 %letter, i32 0
      store i32 %result, ptr %captures
      ret void
    }
    declare void @llvm.lifetime.start.p0(ptr captures(none)) #1
    declare <2 x i8> @llvm.masked.load.v2i8.p0(ptr captures(none), <2 x i1>, <2 x i8>)
    attributes #0 = { memory(read, argmem: readwrite, errnomem: write) }
    attributes #1 = { nocreateundeforpoison nounwind })ir"),
            's');
}

// Numba's entry points have this shape.
TEST_F(ForeignText, ARuntimeIsNotNeededOnADeadPath) {
  EXPECT_EQ(result_of(R"(
    @error = external global i8
    declare void @report(ptr)
    define i32 @body(ptr %y) {
      store i32 5, ptr %y
      ret i32 0
    }
    define ptr @f(ptr %y) {
      %status = call i32 @body(ptr %y)
      %good = icmp eq i32 %status, 0
      br i1 %good, label %done, label %failed
    failed:
      call void @report(ptr @error)
      br label %done
    done:
      ret ptr null
    })"),
            5);
}

// The distance between two sections takes a relocation that compiled kernels do not use.
TEST_F(ForeignText, AnObjectThatIsNotPlainIsLinkedByOrc) {
  EXPECT_EQ(result_of(R"ir(
    @nine = constant i32 9, section ".rodata.nine"
    @distance = constant i64 sub (i64 ptrtoint (ptr @nine to i64),
                                  i64 ptrtoint (ptr @distance to i64))
    define void @f(ptr %y) {
      %offset = load volatile i64, ptr @distance
      %base = ptrtoint ptr @distance to i64
      %sum = add i64 %base, %offset
      %address = inttoptr i64 %sum to ptr
      %value = load i32, ptr %address
      store i32 %value, ptr %y
      ret void
    })ir"),
            9);
}

TEST_F(ForeignText, RefusesWhatItCannotRun) {
  const auto function = [](const std::string& body) {
    return "define void @f(ptr %y) {\n" + body + "\nret void\n}\n";
  };
  const std::pair<std::string, const char*> cases[] = {
      {function("nonsense"), "f:2:1: error"},
      {function("%a = add i32 %a, 1") +
           "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}",
       "is not valid"},
      {function("call void asm sideeffect \"nonsense\", \"\"()"), "invalid instruction"},
      {function("call void @llvm.nvvm.barrier0()"), "llvm.nvvm.barrier0"},
      {function("call void @llvm.unheard.of()") + "declare void @llvm.unheard.of()", "unheard"},
      {"target triple = \"nvptx64-nvidia-cuda\"\n" + function(""), "nvptx64"},
      {"@t = thread_local global i32 0\n" + function("store volatile i32 1, ptr @t"),
       "must be constants"},
      {"@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}] "
       "[{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]\n" +
           function(""),
       "constructors"},
#ifdef __x86_64__
      // No processor has both.
      {"define void @f(ptr %y) \"target-features\"=\"+xop,+avx512f\" {\n"
       "call void @llvm.x86.sse2.pause()\nret void\n}",
       "which this processor lacks"},
#endif
      {".version 8.0\n.target sm_80\n", "f is a foreign kernel for CUDA...LLVM IR"},
      {"void f() {}", "LLVM IR...cannot read"},
  };
  for (const auto& [text, pattern] : cases) EXPECT_REFUSED(RP_ERROR_COMPILE, pattern, load(text));
}

}  // namespace
}  // namespace rp::test
