// Aggregates are checked against the structs that kernels read them as.
#include <cstddef>
#include <deque>

#include <reprise/file.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

class StructLayout : public Fixture {
 protected:
  using Fields = std::vector<Field>;

  // `source` defines S.
  static Kernel reading(const std::string& source, const std::string& result = "0") {
    return {device(), source + " void f(const S& s, rp::Out<int> out) { out = " + result + "; }",
            "f"};
  }

  Buffer launch(const Kernel& f, const Buffer& packed) { return stream.launch(f, {packed}, 1)[0]; }

  // Directly, and recorded and saved.
  void expect_result(int32_t expected, const Kernel& f, size_t bytes,
                     const std::function<Fields()>& fields) {
    const auto body = [&] { return launch(f, stream.aggregate(bytes, fields())); };
    EXPECT_EQ(read(body()), Ints{expected});
    const Recording loaded = load_memory(save_memory(record(inputs(), body)));
    EXPECT_EQ(replay(loaded, {whole, real, raw}), Ints{expected});
  }

  void expect_refusal(const std::string& pattern, const Kernel& f, size_t bytes,
                      const std::function<Fields()>& fields) {
    const auto body = [&] { return launch(f, stream.aggregate(bytes, fields())); };
    EXPECT_REFUSED(RP_ERROR_TYPE, "launch f: parameter ...: ..." + pattern, body());
    EXPECT_REFUSED(RP_ERROR_TYPE, "(launch f): parameter ...: ..." + pattern,
                   record(inputs(), body));
    stream.freeze_abort();
  }

  std::vector<Input> inputs() const { return {{"whole", whole}, {"real", real}, {"raw", raw}}; }
  static Field value(size_t offset, const Value& number) {
    return {RP_FIELD_VALUE, offset, number};
  }

  // A field does not own its buffer.
  const Buffer& kept(Buffer buffer) { return kept_.emplace_back(std::move(buffer)); }

  std::deque<Buffer> kept_;
  const Buffer whole = ints({5, 6, 7, 8});
  const Buffer real = stream.from_host(std::vector{1.0F, 2.0F, 3.0F, 4.0F});
  const Buffer raw = stream.from_host(std::vector<uint8_t>{9, 0, 0, 0, 0, 0, 0, 0});
};

#define FIELDS(...) [&] { return Fields{__VA_ARGS__}; }

TEST_F(StructLayout, ANumberHasItsMembersTypeAndOffset) {
  const Kernel f =
      reading("struct S { float gain; int8_t step; double bias; };", "s.gain * 10 + s.bias");
  expect_result(23, f, 16, FIELDS(value(0, 2.0F), value(8, 3.0)));
  expect_refusal("offset 0 is i32 but fills member gain (f32)", f, 16, FIELDS(value(0, 2)));
  expect_refusal("is f32 but fills member bias (f64)", f, 16, FIELDS(value(8, 3.0F)));
  expect_refusal("is u8 but fills member step (i8)", f, 16, FIELDS(value(4, uint8_t{1})));
  expect_refusal("is i32 but fills member gain", f, 16,
                 FIELDS({RP_FIELD_ELEMENT, 0, kept(stream.view(whole, 0, 1))}));
  expect_refusal("offset 12 starts inside member bias", f, 16, FIELDS(value(12, 3.0F)));
  expect_refusal("offset 5 lies in the struct's padding", f, 16, FIELDS(value(5, int8_t{1})));
  expect_refusal("offset 16 lies past...member step", f, 24,
                 FIELDS(value(0, 2.0F), value(16, 3.0)));
  expect_result(23, f, 24,
                FIELDS(value(0, 2.0F), value(4, int8_t{0}), value(8, 3.0), value(16, 1)));
}

TEST_F(StructLayout, EveryElementTypeIsToldFromEveryOther) {
  const Kernel f = reading(R"(struct S {
    alignas(8) bool a; alignas(8) char b; alignas(8) uint8_t c; alignas(8) short d;
    alignas(8) uint16_t e; alignas(8) int f; alignas(8) unsigned g; long long h; size_t i;
    rp::half j; alignas(8) float k; double l; };)");
  const uint64_t one = 1;
  for (rp_type member = RP_BOOL; member <= RP_F64; ++member) {
    for (rp_type type = RP_BOOL; type <= RP_F64; ++type) {
      const Buffer packed = stream.aggregate(96, {value(8 * member, rp_value_scalar(type, &one))});
      if (type == member) {
        EXPECT_EQ(read(launch(f, packed)), Ints{0});
      } else {
        EXPECT_REFUSED(RP_ERROR_TYPE, std::string("member ") + char('a' + member),
                       launch(f, packed));
      }
    }
  }
}

TEST_F(StructLayout, AddressesHaveTheirMembersElementsAndConstness) {
  const Kernel f =
      reading("struct S { rp::Ref<float> to; const int* from; };", "s.to[1] + s.from[1]");
  const Field to{RP_FIELD_MUTABLE_REF, 0, real};
  const Field from{RP_FIELD_ADDRESS, 16, whole};
  expect_result(8, f, 24, FIELDS(to, from));
  expect_result(8, f, 24, FIELDS(to, {RP_FIELD_MUTABLE_ADDRESS, 16, whole}));
  expect_refusal("read-only but fills member to (rp::Ref<f32>); make the field mutable", f, 24,
                 FIELDS({RP_FIELD_REF, 0, real}, from));
  expect_refusal("addresses i32 but fills member to", f, 24,
                 FIELDS({RP_FIELD_MUTABLE_REF, 0, whole}, from));
  expect_refusal("addresses f32 but fills member from (const i32*)", f, 24,
                 FIELDS(to, {RP_FIELD_ADDRESS, 16, real}));
  expect_refusal("u8", f, 24, FIELDS(to, {RP_FIELD_ADDRESS, 16, raw}));
  expect_refusal("is a pointer but fills member to", f, 24,
                 FIELDS({RP_FIELD_MUTABLE_ADDRESS, 0, real}, value(8, int64_t{99}), from));
  expect_refusal("is i64 but fills member from", f, 24, FIELDS(to, value(16, int64_t{64})));
  expect_refusal("no field fills member from (const i32*) at offset 16", f, 24, FIELDS(to));
  expect_refusal("no field fills member to", f, 24, FIELDS(from));
  EXPECT_REFUSED(RP_ERROR_TYPE, "no field fills member to",
                 launch(f, stream.from_host(std::vector<uint8_t>(24))));

  const Kernel writes = reading("struct S { float* to; int64_t n; };", "s.to[s.n - 1]");
  expect_refusal("read-only but fills member to (f32*)", writes, 16,
                 FIELDS({RP_FIELD_ADDRESS, 0, real}));
  expect_refusal("is a pointer but fills member n", writes, 16,
                 FIELDS({RP_FIELD_MUTABLE_ADDRESS, 0, real}, {RP_FIELD_ADDRESS, 8, whole}));
  expect_result(4, writes, 16, FIELDS(to));
  expect_refusal("width that a ref stores at offset 8 is i64 but fills member n",
                 reading("struct S { float* to; double n; };"), 16, FIELDS(to));
  // The advice for a read-only field, taken the other way.
  expect_result(2, reading("struct S { rp::Ref<const float> r; };", "s.r[1]"), 16,
                FIELDS({RP_FIELD_REF, 0, real}));
}

// The host's compiler lays the same text out, as the reference.
#define NESTED_STRUCTS                     \
  struct Empty {};                         \
  struct Base {                            \
    Base() {}                              \
    double weight;                         \
    int16_t tag;                           \
  };                                       \
  template <class T, int N>                \
  struct Row {                             \
    T at[N];                               \
  };                                       \
  enum Mode { kOff, kOn };                 \
  enum class Small : uint8_t { kOne = 1 }; \
  using Weight = const float;              \
  struct Parts {                           \
    Empty none;                            \
    Row<Row<int16_t, 3>, 2> rows;          \
    float grid[2][3];                      \
    Mode mode;                             \
    Small small;                           \
    union {                                \
      int32_t whole;                       \
      float real;                          \
    };                                     \
    uint32_t low : 4, : 4, high : 8;       \
    Weight* volatile lists[2];             \
    const void* __restrict__ any;          \
    static constexpr int kIgnored = 1;     \
  };
#define TEXT_OF(...) #__VA_ARGS__
#define EXPANDED_TEXT_OF(...) TEXT_OF(__VA_ARGS__)
NESTED_STRUCTS

TEST_F(StructLayout, FollowsNestingArraysBasesUnionsAndBitFields) {
  const Kernel f =
      reading(EXPANDED_TEXT_OF(NESTED_STRUCTS) "struct S : Empty, Base { int16_t last; Parts p; };",
              "s.tag + s.p.rows.at[1].at[2] + s.p.grid[1][0] + s.p.mode + int(s.p.small) + "
              "s.p.real + s.p.high + s.p.lists[1][3]");
  const size_t p = 16;
  const size_t bytes = p + sizeof(Parts);
  const auto with = [&](const Fields& more) {
    return [&, more] {
      Fields fields = {{RP_FIELD_ADDRESS, p + offsetof(Parts, lists), real},
                       {RP_FIELD_ADDRESS, p + offsetof(Parts, lists) + 8, real},
                       {RP_FIELD_ADDRESS, p + offsetof(Parts, any), whole}};
      fields.insert(fields.end(), more.begin(), more.end());
      return fields;
    };
  };
  const size_t cell = p + offsetof(Parts, rows) + 10;
  const size_t either = p + offsetof(Parts, real);
  expect_result(
      100 + 200 + 300 + 1 + 1 + 400 + 7 + 4, f, bytes,
      with({value(offsetof(Base, tag), int16_t{100}), value(cell, int16_t{200}),
            value(p + offsetof(Parts, grid) + 12, 300.0F), value(p + offsetof(Parts, mode), 1),
            value(p + offsetof(Parts, small), uint8_t{1}), value(either, 400.0F),
            value(either + 4, 0x700U)}));
  expect_result(4, f, bytes, with({value(either, 0)}));
  expect_refusal("member weight (f64)", f, bytes, with({value(0, int64_t{1})}));
  expect_refusal("member p.rows.at[1].at[2] (i16)", f, bytes, with({value(cell, uint16_t{1})}));
  expect_refusal("member p.grid[1][0] (f32)", f, bytes,
                 with({value(p + offsetof(Parts, grid) + 12, 1)}));
  expect_refusal("member p.mode (enum)", f, bytes, with({value(p + offsetof(Parts, mode), 1.0F)}));
  expect_refusal("is u32 but fills member p.", f, bytes, with({value(either, 1U)}));
  expect_refusal("(bit-field)", f, bytes, with({value(either + 4, 1.0F)}));
  expect_refusal("no field fills member p.lists[1]", f, bytes,
                 FIELDS({RP_FIELD_ADDRESS, p + offsetof(Parts, lists), real}));
}

bool has_cpu_compiler() {
  try {
    const Kernel probe(Device(), "void f(int&) {}", "f");
  } catch (const Error& error) {
    if (error.status() == RP_ERROR_UNAVAILABLE) return false;
    throw;
  }
  return true;
}

TEST_F(StructLayout, AgreesWithTheLayoutsThatTheCpuSaved) {
  if (!has_cpu_compiler()) GTEST_SKIP() << "needs the CPU's compiler, which the GPU bundle lacks";
  const size_t p = 16;
  const size_t bytes = p + sizeof(Parts);
  Stream cpu{Device()};
  const Kernel on_cpu(Device(), EXPANDED_TEXT_OF(NESTED_STRUCTS) R"(
    struct Unused { float x; };
    struct Ref { int half; };
    struct S : Empty, Base { int16_t last; Parts p; const Unused* unused; const int& n; rp::half h; Ref r; };
    void f(int a, S s, Row<char, 1> other, rp::Out<int> out) { out = a + s.n; })",
                      "f");
  const Buffer x = cpu.from_host(std::vector{0.0F});
  const Buffer n = cpu.from_host(Ints{0});
  cpu.freeze_start({{"x", x}, {"n", n}});
  Fields fields = {{RP_FIELD_ADDRESS, bytes + 8, n}};
  for (size_t at = p + offsetof(Parts, lists); at <= bytes; at += 8)
    fields.push_back({RP_FIELD_ADDRESS, at, x});
  const Buffer out =
      cpu.launch(on_cpu, {1, cpu.aggregate(bytes + 24, fields), cpu.aggregate(1, {})}, 1)[0];
  EXPECT_EQ(replay(load_memory(save_memory(cpu.freeze_stop({{"out", out}}))), {real, whole}),
            Ints{6});
}

TEST_F(StructLayout, FollowsPointersToOtherAggregates) {
  const Kernel f = reading(R"(
    struct S { const S* next; int value; };
    int sum(const S* s) { int total = 0; for (; s; s = s->next) total += s->value; return total; })",
                           "sum(&s)");
  const Field null = value(0, int64_t{0});
  const auto before = [&](size_t bytes, const Fields& next) {
    return Fields{{RP_FIELD_ADDRESS, 0, kept(stream.aggregate(bytes, next))}, value(8, 1)};
  };
  expect_result(22, f, 16, [&] { return before(16, before(16, {null, value(8, 20)})); });
  expect_refusal("offset 8 of next[0].next is f32 but fills member next[0].next[0].value (i32)", f,
                 16, [&] { return before(16, before(16, {null, value(8, 20.0F)})); });
  expect_refusal("no field fills member next[0].next", f, 16, [&] { return before(16, {}); });
  expect_refusal("no field fills member next[1].next", f, 16, [&] { return before(32, {null}); });
  expect_refusal("member next points to 16 bytes but its aggregate has 8", f, 16,
                 [&] { return before(8, {null}); });
  expect_refusal("addresses i32 but fills member next", f, 16,
                 FIELDS({RP_FIELD_ADDRESS, 0, whole}));
  expect_refusal("no field fills member next[0].next", f, 16, FIELDS({RP_FIELD_ADDRESS, 0, raw}));

  const Kernel rows = reading("struct S { const int* const* rows; };", "s.rows[1][2]");
  const auto table = [&](const Buffer& second) {
    return Fields{{RP_FIELD_ADDRESS, 0,
                   kept(stream.aggregate(
                       16, {{RP_FIELD_ADDRESS, 0, whole}, {RP_FIELD_ADDRESS, 8, second}}))}};
  };
  expect_result(7, rows, 8, [&] { return table(whole); });
  expect_refusal("addresses f32 but fills member rows[1]", rows, 8, [&] { return table(real); });
}

TEST_F(StructLayout, AStructMayBeReadFromABufferOfItsNumbersOrOfBytes) {
  const Kernel pairs =
      reading("struct P { int a, b; }; struct S { const P* p; };", "s.p[0].a + s.p[0].b");
  expect_result(11, pairs, 8, FIELDS({RP_FIELD_ADDRESS, 0, whole}));
  expect_result(9, pairs, 8, FIELDS({RP_FIELD_ADDRESS, 0, raw}));
  expect_refusal("addresses f32", pairs, 8, FIELDS({RP_FIELD_ADDRESS, 0, real}));
  // Its bounds would be those of the ints.
  expect_refusal("addresses i32",
                 reading("struct P { int a, b; }; struct S { rp::Ref<const P> p; };"), 16,
                 FIELDS({RP_FIELD_REF, 0, whole}));
  expect_result(4, reading("struct S { size_t n; };", "s.n"), 8,
                FIELDS(value(0, stream.width(whole))));
  expect_refusal("member n", reading("struct S { size_t n; };", "s.n"), 8,
                 FIELDS(value(0, Size(-1))));
}

TEST_F(StructLayout, AnAggregateKeepsItsFieldsThroughCopiesAndReplays) {
  const Kernel f = reading("struct S { float gain; };", "s.gain");
  const Kernel outer = reading("struct T { float gain; }; struct S { const T* t; };", "s.t->gain");
  const Buffer right = stream.aggregate(4, {value(0, 2.0F)});
  const Buffer wrong = stream.aggregate(4, {value(0, 2)});
  const std::function<Buffer()> bodies[] = {
      [&] { return launch(f, right); }, [&] { return launch(f, stream.copy(right)); },
      [&] { return launch(outer, stream.aggregate(8, {{RP_FIELD_ADDRESS, 0, right}})); }};
  for (const auto& body : bodies) {
    const Recording recording = load_memory(save_memory(record({{"p", right}}, body)));
    EXPECT_EQ(replay(recording, {stream.aggregate(4, {value(0, 3.0F)})}), Ints{3});
    EXPECT_REFUSED(RP_ERROR_TYPE, "is i32 but fills member ...gain", replay(recording, {wrong}));
    EXPECT_REFUSED(RP_ERROR_TYPE, "gain", recording.dry_run({wrong}));
  }
  const Recording makes = record({}, [&] { return stream.aggregate(4, {value(0, 2)}); });
  const Recording copies = record({{"p", right}}, [&] { return stream.copy(right); });
  for (const Buffer& made :
       {stream.copy(wrong), stream.replay(makes, {})[0], stream.replay(copies, {wrong})[0]}) {
    EXPECT_REFUSED(RP_ERROR_TYPE, "gain", launch(f, made));
  }
}

}  // namespace
}  // namespace rp::test
