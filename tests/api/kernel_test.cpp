// The kernel language, as docs/kernels.md describes it.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/array.h"
#include "support/fixture.h"

namespace rp::test {
namespace {

class Kernels : public Fixture {
 protected:
  // Launches the function `f` of `source`.
  std::vector<Buffer> launch(const std::string& source, const std::vector<Value>& args,
                             const std::optional<Size>& width = {}) {
    return stream.launch(kernel(source, "f"), args, width);
  }

  static void compile(const std::string& source, const std::string& name = "f") {
    const Kernel compiled(device(), source, name);
  }
};

TEST_F(Kernels, HaveHelpersStructsTemplatesLambdasAndTables) {
  const Kernel& f = kernel(R"(
    namespace shapes {
    struct Pair {
      int a, b;
      Pair operator+(Pair o) const { return {a + o.a, b + o.b}; }
    };
    constexpr int kWeights[] = {2, 3, 5, 7};
    int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }
    template <class T, int kCount>
    void f(T x, rp::Out<T> out) {
      T local[kCount];
      const auto weigh = [&](int i) { return x * kWeights[(x + i) % 4]; };
      for (int i = 0; i < kCount; ++i) local[i] = weigh(i);
      const Pair sum = Pair{local[0], 1} + Pair{local[x % kCount], factorial(x)};
      out = sum.a + sum.b;
    }
    })",
                           "shapes::f<std::int32_t, 3>");
  EXPECT_EQ(read(stream.launch(f, {ints({1, 2, 3})})[0]), (Ints{10, 17, 49}));
}

TEST_F(Kernels, TakeSourceAsEditorsSaveIt) {
  const std::string source =
      "\xEF\xBB\xBF// caf\xC3\xA9\r\n#define TWICE(x) \\\r\n  (2 * (x))\r\n"
      "void f(int x, rp::Out<int> y) { y = TWICE(x); } // no final newline \\";
  EXPECT_EQ(read(launch(source, {ints({4})})[0]), Ints{8});
}

TEST_F(Kernels, SourcesThatClashStillFuseCorrectly) {
  const Buffer x = ints({0});
  const Recording f = record({{"x", x}}, [&] {
    Buffer y = x;
    for (const char* start : {"int k() { return 1; }", "int k() { return 20; }", "#define k() 300",
                              "extern \"C\" int k() { return 4000; }"}) {
      y = launch(start + std::string("\nvoid f(int x, rp::Out<int> y) { y = x + k(); }"), {y})[0];
    }
    return y;
  });
  EXPECT_EQ(replay(f, {ints({0, 50'000})}), (Ints{4321, 54'321}));
}

TEST_F(Kernels, MacrosReachTemplateArgumentsButNoGeneratedCode) {
  const Kernel& f = kernel(R"(
    #define T int
    #define width 100
    # define value(x) (x)
    #define a1 3
    #define p0 2
    #define fault
    #ifndef __CUDACC__
    #define __device__
    #endif
    template <class U>
    __device__ void f(U x, rp::Out<U> y) { y = value(a1 * x + p0 + width); })",
                           "f<T>");
  const Buffer x = ints({1});
  const Recording twice = record({{"x", x}}, [&] {
    return stream.reduce(RP_ADD, stream.launch(f, {stream.launch(f, {x})[0]})[0]);
  });
  EXPECT_EQ(replay(twice, {ints({0, 1})}), Ints{408 + 417});
}

TEST_F(Kernels, InfinityNanMinAndMaxAreConstants) {
  constexpr const char* kSource = R"(
    constexpr float kFar = INFINITY, kNone = NAN;
    constexpr int kCount = std::clamp(max(abs(-3), min(1, 2)), 0, 9);
    void f(rp::Out<unsigned> far, rp::Out<bool> none, rp::Out<int> count) {
      far = rp::bit_cast<unsigned>(kFar);
      none = isnan(kNone);
      count = kCount;
    })";
  const std::vector<Buffer> out = launch(kSource, {}, 1);
  EXPECT_EQ(read(out[0]), Ints{0x7f800000});
  EXPECT_EQ(stream.read<bool>(out[1]), std::vector{true});
  EXPECT_EQ(read(out[2]), Ints{3});
}

TEST_F(Kernels, ACompileErrorHasTheUsersLineNumber) {
  try {
    compile("// one\n\nvoid f(int& x) {\n  x = missing;\n}\n");
    FAIL();
  } catch (const Error& error) {
    const std::string message = error.what();
    EXPECT_EQ(error.status(), RP_ERROR_COMPILE);
    EXPECT_TRUE(message.find("f:4:") != std::string::npos ||
                message.find("f(4)") != std::string::npos)
        << message;
    EXPECT_NE(message.find("missing"), std::string::npos) << message;
  }
}

TEST_F(Kernels, WhatIsNoKernelIsRefused) {
  EXPECT_REFUSED(RP_ERROR_COMPILE, "no function named other", compile("void f(int&) {}", "other"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "", compile(""));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "", compile("void f(int&) {"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "", compile("void f(int&) {} void f(float&) {}"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "returns void", compile("int f(int x) { return x; }"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "a buffer holds", compile("void f(rp::Span<int*> x) {}"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "is a pointer", compile("void f(int* x) {}"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "needs a field", compile("struct S {}; void f(S& s) {}"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "", compile("void f(rp::Out<int> y, int& x) { x = y; }"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "", compile("void f(rp::Span<const int> x) { x[0] = 1; }"));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "vector", compile("#include <vector>\nvoid f(int&) {}"));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "name of a function", compile("void f(int&) {}", "f); ("));
  EXPECT_REFUSED(RP_ERROR_ARGUMENT, "name of a function", compile("void f(int&) {}", ""));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "source", compile(std::string(5 << 20, ' ')));
}

TEST_F(Kernels, OrdinaryMistakesGetOneLineInTheSourcesTerms) {
  const std::pair<const char*, const char*> cases[] = {
      {"void f(float) {} void f(int) {}", "f: the name must not be overloaded"},
      {"template <class T> void f(T) {}", "f: ...a template needs its arguments"},
      {"void ff(int) {}", "the source has no function named f"},
      {"int f(int x) { return x; }", "f: a kernel returns void"},
      {"void f(int, const float* __restrict x) {}", "f: parameter x is a pointer...rp::Span<T>"},
      {"void f(float x, rp::Out<float>& y) { y = x; }", "f: parameter y...drop the &"},
      {"void f(rp::Span<const float>& x) {}", "f: parameter x...drop the &"},
      {"void f(int&& x) {}", "f: parameter x has a type that cannot be passed"},
      {"struct S { S(const S&) {} }; void f(S) {}", "f: parameter 0...plain data"},
      {"int h(float); void f(int& x) { x = h(x); }", "f: h(float) is used but not defined"},
      {"void h(); void f() { h(); }", "f: h() is used but not defined"},
      {"/* } */ int g() { return '}' + 1'0; }\nvoid f(int& x) { // }\n x = g();",
       "f:2: error...'}' is missing"},
      {"int g() {\n  if (true) { return 1;\n}\nvoid f(int&) {}", "f:1: error...'}' is missing"},
      {"void f(int&) {\n}\n}", "f:3: error...closes nothing"},
  };
  for (const auto& [source, pattern] : cases) {
    EXPECT_REFUSED(RP_ERROR_COMPILE, pattern, compile(source)) << source;
    EXPECT_FALSE(refuses(RP_ERROR_COMPILE, "\n", [&] { compile(source); })) << source;
  }
}

TEST_F(Kernels, WhatCannotRunIsRefusedByTheFirstLaunch) {
  const Buffer x = ints({1});
  EXPECT_REFUSED(RP_ERROR_COMPILE, "undefined_helper",
                 launch("int undefined_helper(); void f(int& x) { x = undefined_helper(); }", {x}));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "", launch("int n; void f(int& x) { x = ++n; }", {x}));
  if (!on_cpu()) return;
  EXPECT_REFUSED(RP_ERROR_COMPILE, "alloca",
                 launch("void f(int& x) { x = *(int*)__builtin_alloca(x); }", {x}));
  EXPECT_REFUSED(RP_ERROR_COMPILE, "local variables...limit is 262144",
                 launch("void f(int& x) { volatile int a[1 << 24]; a[x] = 1; x = a[1]; }", {x}));
}

TEST_F(Kernels, LocalVariablesStartAsZeros) {
  constexpr const char* kSource = R"(
    #define WORD int
    struct Pair { int a[40], b; };
    template <class T, int kCount> struct Row { T at[kCount]; };
    union Either { int whole; float real; };
    int cases(int k) {
      switch (k) {
        case 0: int t[30]; t[k + 1] = 9; return t[k];
        default: return 0;
      }
    }
    void f(int k, rp::Out<int> sum, rp::Out<int> marks) {
      int total = 0, count = 0;
      for (int round = 0; round < k % 2 + 2; ++round) {
        int h[17], one = k < 99, lone, grid[9][300];
        WORD word[20];
        Pair pair;
        Row<Row<int, 5>, 7> rows;
        Either either;
        struct { int x[25]; } unnamed;
        total += h[k] + lone + grid[k][k] + word[k] + pair.a[k] + pair.b + rows.at[k].at[k] +
                 either.whole + unnamed.x[k] + cases(k);
        for (int i = 0; i <= k; ++i) {
          h[i] = lone = grid[i][i] = word[i] = pair.a[i] = pair.b = rows.at[i].at[i] = one;
          either.whole = unnamed.x[i] = one;
        }
        for (int i; i < 17; ++i) count += h[i];
      }
      sum = total;
      marks = count;
    })";
  const std::vector<Buffer> out = launch(kSource, {ints({4, 0, 3, 1})});
  EXPECT_EQ(read(out[0]), Ints(4, 0));
  EXPECT_EQ(read(out[1]), (Ints{10, 2, 12, 6}));
}

TEST_F(Kernels, AConstantIndexOutsideAnArrayIsRefused) {
  const auto with = [](const std::string& statement) {
    compile(
        "constexpr float kTable[] = {1, 2}; struct S { float v[3], last[1]; };\n"
        "void f(float& x) { float a[3], m[2][2]; S s; constexpr int kCount = 3;\n" +
        statement + "; }");
  };
  for (const char* statement : {"x = a[3]", "a[3] = x", "a[-1] += x", "x = a[kCount]",
                                "x = m[2][0]", "x = m[0][2]", "x = s.v[3]", "x = kTable[2]"}) {
    EXPECT_REFUSED(RP_ERROR_COMPILE, std::string("f:3:...") + statement, with(statement));
  }
  // NVRTC takes a last member of one element to be of any length.
  if (on_cpu()) EXPECT_REFUSED(RP_ERROR_COMPILE, "past the end", with("x = s.last[1]"));
  with("for (float* p = a; p != &a[3]; ++p) x += *p + a[2] + m[1][1] + s.v[2]");
}

TEST_F(Kernels, FloatsAreNotContractedEvenAcrossFusedKernels) {
  constexpr const char* kSource = R"(
    void product(float a, rp::Out<float> out) { out = a * a; }
    void f(float a, float square, rp::Out<float> plain, rp::Out<float> fused) {
      plain = square - 1;
      fused = fma(a, a, -1.0f);
    })";
  const Buffer a = stream.from_host(std::vector(67, 1 + 0x1p-12f));
  stream.freeze_start({{"a", a}});
  const auto out = launch(kSource, {a, stream.launch(kernel(kSource, "product"), {a})[0]});
  const auto again = stream.replay(stream.freeze_stop({{"plain", out[0]}, {"fused", out[1]}}), {a});
  EXPECT_EQ(stream.read<float>(again[0]), std::vector(67, 0x1p-11f));
  EXPECT_EQ(stream.read<float>(again[1]), std::vector(67, 0x1p-11f + 0x1p-24f));
}

TEST_F(Kernels, FastMathIsCloseAndReplaysAlike) {
  const Kernel fast(device(), "void f(float x, rp::Out<float> y) { y = x * x / 3 + x; }", "f",
                    {.fast_math = true});
  const auto twice = [&](const Buffer& x) {
    return stream.launch(fast, {stream.launch(fast, {x})[0]})[0];
  };
  const Buffer x = stream.from_host(std::vector(50, 3.0f));
  const Array direct = download(stream, twice(x));
  EXPECT_NEAR(to_real(RP_F32, direct.elements[0]), 18, 1e-4);
  const Recording f = record({{"x", x}}, [&] { return twice(x); });
  EXPECT_TRUE(same(download(stream, stream.replay(f, {x})[0]), direct));
}

TEST_F(Kernels, HalvesConvertExactlyAndRoundWhenAssigned) {
  Array halves{RP_F16};
  Array floats{RP_F32};
  Array scaled_halves{RP_F16};
  for (Bits bits = 0; bits < 65'536; bits += scaled(1, 61)) {
    halves.elements.push_back(bits);
    floats.elements.push_back(from_real(RP_F32, to_real(RP_F16, bits)));
    scaled_halves.elements.push_back(from_real(RP_F16, to_real(RP_F16, bits) * 1.25));
  }
  const Buffer x = upload(stream, halves);
  const auto out = launch("void f(rp::half& x, rp::Out<float> y) { y = x; x *= 1.25f; }", {x});
  EXPECT_TRUE(same(download(stream, out[0]), floats));
  EXPECT_TRUE(same(download(stream, x), scaled_halves));
}

TEST_F(Kernels, AnyByteButZeroIsTrue) {
  const Buffer flags = upload(stream, {RP_BOOL, {0, 1, 2, 255}});
  const auto out = launch(
      "void f(rp::Index i, bool b, rp::Span<const bool> s, rp::Out<int> y) { y = b + 2 * s[i]; }",
      {flags, flags});
  EXPECT_EQ(read(out[0]), (Ints{0, 3, 3, 3}));
  if (!on_cpu()) return;
  const char* source = "void f(rp::Index i, rp::Span<bool> s, rp::Out<int> y) { y = s[i]; }";
  EXPECT_EQ(read(launch(source, {flags}, 4)[0]), (Ints{0, 1, 1, 1}));
}

TEST_F(Kernels, AtomicsLoseNoUpdate) {
  constexpr const char* kSource = R"(
    template <class T>
    void f(rp::Index i, T x, rp::Span<T> s, rp::Out<T> ticket, rp::Out<T> swapped) {
      ticket = s.atomic_add(0, 1);
      s.atomic_min(1, x);
      s.atomic_max(2, x);
      swapped = s.atomic_exchange(3, T(i + 1));
      if (i % 64 == 0) {
        for (T old = 0, seen; (seen = s.atomic_compare_exchange(4, old, old + 1)) != old;) old = seen;
      }
      if constexpr (T(0.5) == 0) {
        s.atomic_and(5, x | 6);
        s.atomic_or(6, x & 6);
        s.atomic_xor(7, T(i));
      }
    })";
  Random random;
  const int64_t width = scaled(100'002, 322);
  for (const rp_type type : {RP_I32, RP_U32, RP_I64, RP_U64, RP_F32, RP_F64}) {
    SCOPED_TRACE(rp_type_name(type));
    const auto array = [&](const std::vector<int64_t>& values) {
      Array result{type};
      for (const int64_t value : values) result.elements.push_back(from_integer(type, value));
      return result;
    };
    const Array x = random_array(type, width, random);
    Array expected = array({0, 0, 0, 0, 0, -1, 0, 0});
    expected.elements[1] = expected.elements[2] = x.elements[0];
    const Buffer cells = upload(stream, expected);
    const auto out = stream.launch(kernel(kSource, std::string("f<") + spelling(type) + ">"),
                                   {upload(stream, x), cells});
    const Array found = download(stream, cells);

    if (!is_float(type)) expected = array({0, 0, 0, 0, 0, 6, 6, 1});
    expected.elements[0] = from_integer(type, width);
    expected.elements[1] = reference::reduce(RP_MIN, x, 0).elements[0];
    expected.elements[2] = reference::reduce(RP_MAX, x, 0).elements[0];
    expected.elements[3] = found.elements[3];
    expected.elements[4] = from_integer(type, (width + 63) / 64);
    EXPECT_TRUE(same(found, expected));

    // Each value from 0 to the width is seen once, by an element or in the end.
    std::vector<int64_t> all(width + 1);
    std::iota(all.begin(), all.end(), 0);
    for (const int k : {0, 1}) {
      Array seen = download(stream, out[k]);
      seen.elements.push_back(found.elements[3 * k]);
      std::sort(seen.elements.data(), seen.elements.data() + seen.width());
      EXPECT_TRUE(same(seen, array(all)));
    }
  }
}

// Each kernel reads and writes t[i] in a way of its own.
TEST_F(Kernels, ABadReadSeesNoOtherElementsOrLaunchesWrite) {
  for (const char* body : {
           "y = t[i]; t[i] = 5;",
           "y = t[-1]; t[-1] = 5;",
           "int& r = i > 3 ? t[i] : t[0]; y = r; r = 5;",
           "int* p = &t[i]; for (int j = 0; j < i; ++j) if (t[j] > *p + 9) p = &t[j]; y = (*p)++;",
           "y = bump(t[i]);",
           "int* p[20]; for (int j = 0; j < i + 5; ++j) p[j] = &t[j]; y = (*p[i])++;",
           "y = t.atomic_add(i, 5) + t.atomic_exchange(i, 5) + t.atomic_max(i, 5) + t[i];",
       }) {
    for (const bool is_ref : {false, true}) {
      const std::string source =
          std::string("__attribute__((noinline)) int bump(int& r) { return r++; } void f(int i, ") +
          (is_ref ? "rp::Ref" : "rp::Span") + "<int> t, rp::Out<int> y) { " + body + " }";
      SCOPED_TRACE(source);
      const Buffer table = ints({1, 2});
      const Buffer t = is_ref ? stream.aggregate(16, {{RP_FIELD_MUTABLE_REF, 0, table}}) : table;
      const int64_t width = scaled(20'001, 70);
      const Buffer i = ints(Ints(width, 7));
      const Buffer y = ints(Ints(width, -1));
      for (int n = 0; n < 2; ++n) {
        EXPECT_DATA_ERROR("out of range", launch(source, {i, t, y}));
        EXPECT_EQ(read(y), Ints(width, 0));
      }
      EXPECT_EQ(read(table), (Ints{1, 2}));
    }
  }
}

TEST_F(Kernels, AProbeEndsPastAFullTable) {
  constexpr const char* kSource = R"(
    __attribute__((noinline)) bool is_taken(int& slot) { return slot != 0; }
    void f(int key, rp::Span<int> t, rp::Out<int> end) {
      for (int n = 0; n < 2; ++n) {
        int p = 0;
        while (p < 99 && is_taken(t[p])) ++p;
        t[p] = key;
        end = p;
      }
    })";
  const Buffer end = ints({0});
  for (int n = 0; n < 2; ++n) {
    EXPECT_DATA_ERROR("out of range", launch(kSource, {7, ints({1, 2}), end}));
    EXPECT_EQ(read(end), Ints{2});
  }
}

TEST_F(Kernels, ComputedNansHaveOnePatternAndMovedOnesKeepTheirs) {
  if (!on_cpu()) GTEST_SKIP() << "the pattern is the CPU's";
  constexpr const char* kSource = R"(
    void f(float zero, unsigned bits, int k, rp::Out<unsigned> computed, rp::Out<unsigned> stored,
           rp::Out<unsigned> summed, rp::Out<unsigned> moved) {
      float shown[8], hidden[8];
      for (int i = 0; i < 8; ++i) {
        shown[(i + k) % 8] = i % 2 ? rp::bit_cast<float>(bits) : zero / zero;
        hidden[(i + k) % 8] = i * zero / zero;
      }
      computed = rp::bit_cast<unsigned>(1 + -(zero / zero));
      stored = rp::bit_cast<unsigned>(shown[k]);
      summed = rp::bit_cast<unsigned>(hidden[k] + 1);
      moved = rp::bit_cast<unsigned>(shown[k + 1]);
    })";
  const std::vector<Buffer> out = launch(kSource, {0.0F, 0xffc01234U, 3}, 37);
  for (const int i : {0, 1, 2}) EXPECT_EQ(read(out[i]), Ints(37, 0x7fc00000)) << i;
  EXPECT_EQ(read(out[3]), Ints(37, static_cast<int32_t>(0xffc01234)));
}

TEST_F(Kernels, AStackHoldsATapeAndFailsWhenFullOrEmpty) {
  constexpr const char* kSource = R"(
    void f(int pushes, int pops, rp::Out<int> out) {
      rp::Stack<int, 4> tape;
      for (int i = 1; i <= pushes; ++i) tape.push(i);
      if (!tape.empty()) tape.top().adjoint = 100;
      int sum = 1000 * tape.size();
      for (int i = 0; i < pops; ++i) {
        const auto entry = tape.pop();
        sum += entry.primal + entry.adjoint;
      }
      out = sum;
    })";
  EXPECT_EQ(read(launch(kSource, {ints({0, 2, 4}), ints({0, 1, 4})})[0]), (Ints{0, 2102, 4110}));
  EXPECT_DATA_ERROR("launch f...Stack overflowed", launch(kSource, {ints({1, 5}), ints({0})}));
  EXPECT_DATA_ERROR("empty rp::Stack", launch(kSource, {ints({1}), ints({1, 2})}));
  Ints pushes(large_width());
  pushes[pushes.size() - 2] = 5;
  EXPECT_DATA_ERROR("Stack overflowed", launch(kSource, {ints(pushes), ints({0})}));
}

}  // namespace
}  // namespace rp::test
