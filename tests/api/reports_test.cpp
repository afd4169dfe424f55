// What a failed kernel says of itself, and how messages name its parameters.
#include <reprise/file.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

using Reports = Fixture;

std::vector<std::string> names_of(const Kernel& kernel) {
  std::vector<std::string> names;
  for (size_t i = 0; i < rp_kernel_param_count(kernel.get()); ++i) {
    rp_param_info info{sizeof(info)};
    check(rp_kernel_param(kernel.get(), i, &info));
    names.emplace_back(info.name);
  }
  return names;
}

TEST_F(Reports, TheCompilerNamesTheParameters) {
  using Names = std::vector<std::string>;
  const std::tuple<const char*, const char*, Names> cases[] = {
      {"void f(rp::Index i, const float& a, rp::Span<const int> b) {}", "f", {"a", "b"}},
      {"using T = int; void f(const T, unsigned int, T last) {}", "f", {"", "", "last"}},
      {"void f(int early); void f(int late = 1) {}", "f", {"late"}},
      {"#define PAIR(x) int x##0, int x##1\nvoid f(PAIR(p)) {}", "f", {"p0", "p1"}},
      {"namespace a { void f(int x) {} } namespace b { void f(int y) {} }", "b::f", {"y"}},
      {"template <class... T> void f(int one, T... rest) {}", "f<int, int>", {"one", "", ""}}};
  for (const auto& [source, name, expected] : cases) {
    EXPECT_EQ(names_of(Kernel(device(), source, name)), expected) << source;
  }
}

TEST_F(Reports, AParameterHasOneNameWhenCompilingAndWhenRunning) {
  EXPECT_REFUSED(RP_ERROR_COMPILE, "parameter x is a pointer",
                 Kernel(device(), "void f(rp::Index i, int* x) {}", "f"));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter x must be",
                 stream.launch(kernel("void f(rp::Index i, int& x) {}", "f"), {1}, 1));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "parameter 1 is a pointer",
                 Kernel(device(), "void f(rp::Index, int*) {}", "f"));
  EXPECT_REFUSED(RP_ERROR_TYPE, "parameter 1 must be",
                 stream.launch(kernel("void f(rp::Index, int&) {}", "f"), {1}, 1));
}

TEST_F(Reports, ABadIndexIsTheLowestOfThoseThatRan) {
  const Kernel& shift =
      kernel(R"(void shift(rp::Index i, int64_t by, rp::Span<const int> x, int& y) {
    if (i > 0) y += x[i - 1];
    if (y > 0) y += x[i + by];
    by = y = 0;
  })",
             "shift");
  const ThreadCount threads(4);
  for (const int64_t width : {int64_t{9}, large_width()}) {
    const Buffer x = ints(Ints(width, 0));
    for (const int64_t by : {int64_t{4}, -width, int64_t{1} << 60}) {
      Ints y(width, 0);
      y[width - 3] = y[width - 2] = 1;
      EXPECT_DATA_ERROR("launch shift: an index into parameter x is out of range: the index is " +
                            std::to_string(width - 3 + by) + " and the extent is " +
                            std::to_string(width) + ", for parameter x of shift, on line 3",
                        stream.launch(shift, {by, x, ints(y)}));
    }
  }
}

TEST_F(Reports, AFusedAndSavedReplayNamesTheStage) {
  const Kernel& pick = kernel(
      "\nvoid pick(int at, rp::Span<const int> from, rp::Out<int> y) {\n"
      "y = from[at]; }",
      "pick");
  const Buffer at = ints({0});
  const Buffer a = ints({0});
  const Buffer b = ints({0});
  const Recording f = record({{"at", at}, {"a", a}, {"b", b}}, [&] {
    return stream.reduce(RP_ADD, stream.launch(pick, {stream.launch(pick, {at, a})[0], b})[0]);
  });
  const Recording loaded = load_memory(save_memory(f));
  for (const Recording* each : {&f, &loaded}) {
    EXPECT_DATA_ERROR(
        "op 1 (launch pick): an index into b is out of range: the index is -7 and "
        "the extent is 2, for parameter from of pick, on line 3",
        stream.replay(*each, {ints({0, 1, 2}), ints({5, -7, 1}), ints({1, 2})}));
  }
}

TEST_F(Reports, SoDoRefsAtomicsAndCalledFunctions) {
  const Buffer table = ints({1, 2});
  EXPECT_DATA_ERROR(
      "rp::Ref is out of range: the index is 5 and the extent is 2, in f, on line 2",
      stream.launch(kernel("void f(rp::Ref<const int> t, int& x) {\nx = t[x]; }", "f"),
                    {stream.aggregate(16, {{RP_FIELD_REF, 0, table}}), ints({1, 5})}));
  const Kernel& deep = kernel(R"(
    __attribute__((noinline)) void count(rp::Span<int> h, int k) { h.atomic_add(k, 1); }
    void f(rp::Span<int> h, int k) { count(h, k); })",
                              "f");
  EXPECT_DATA_ERROR("the index is 3 and the extent is 2, for parameter h of f, on line 2",
                    stream.launch(deep, {table, ints({0, 3})}));
  stream.launch(deep, {table, ints({1})});
  EXPECT_EQ(read(table)[0], 2);
}

TEST_F(Reports, AViewNamesTheAxis) {
  const Kernel& look =
      kernel(R"(void look(int i, int j, int how, rp::View<int, 2> u, rp::Out<int> y) {
    if (how == 0) y = u(i, j);
    if (how == 1) y = u[{i, j}];
    if (how == 2) y = u(rp::Index2{i, j});
    if (how == 3) y = u.atomic_add({i, j}, 0);
  })",
             "look");
  const Buffer flat = ints(count_up(6));
  const rp_size shape[] = {rp_size_constant(2), rp_size_constant(3)};
  rp_buffer* made = nullptr;
  check(rp_buffer_reshape(stream.get(), flat.get(), shape, 2, &made));
  const Buffer u(made);
  for (int how = 0; how < 4; ++how) {
    const std::string rest = " of parameter u of look, on line " + std::to_string(how + 2);
    EXPECT_EQ(read(stream.launch(look, {ints({1}), 2, how, u})[0]), Ints{5});
    EXPECT_DATA_ERROR("the index is 3 and the extent is 3, for axis 1" + rest,
                      stream.launch(look, {0, ints(count_up(40)), how, u}));
    EXPECT_DATA_ERROR("the index is 2 and the extent is 2, for axis 0" + rest,
                      stream.launch(look, {ints(count_up(40)), -1, how, u}));
  }
}

TEST_F(Reports, AnAssertionFailsAReplayThatHasNoUseForItsKernel) {
  const Kernel& checked = kernel(R"(template <int a, int b> constexpr int kSum = a + b;
    void limit(int x) { assert(x < kSum<4, 5> && "too large"); }
    void checked(int x, rp::Out<int> y) {
      if (x != -5) assert(x >= 0);
      limit(y = x);
    })",
                                 "checked");
  const Buffer x = ints({1});
  const Recording f = record({{"x", x}}, [&] {
    stream.launch(checked, {x});
    return run("add", {x, 1});
  });
  EXPECT_EQ(replay(f, {ints({-5, 8})}), (Ints{-4, 9}));
  Ints values(large_width(), 0);
  values.back() = -1;
  EXPECT_DATA_ERROR("op 0 (launch checked): an assertion failed in checked, on line 4",
                    stream.replay(f, {ints(values)}));
  EXPECT_DATA_ERROR("on line 2", stream.replay(f, {ints({9})}));
}

}  // namespace
}  // namespace rp::test
