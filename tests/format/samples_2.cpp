// The samples for what version 2 of the format added.
#include <array>
#include <cmath>

#include <reprise/call.hpp>
#include <reprise/control.hpp>
#include <reprise/shapes.hpp>

#include "format/samples.h"
#include "support/fixture.h"

extern "C" rp_call_library rp_register_calls;

namespace rp::test {
namespace {

using std::tuple;
using Doubles = std::vector<double>;

constexpr const char* kSteps = R"(
void add(int a, int b, rp::Out<int> c) { c = a + b; }
void bump(int& x) { ++x; }
void below(int a, int b, rp::Out<bool> c) { c = a < b; }
)";

Recording record_control(Stream& s) {
  const auto launch = [&](const char* name, const std::vector<Value>& args) {
    return s.launch(Kernel(s.device(), kSteps, name), args);
  };
  const auto number = [&](const Size& size) { return s.fill(s.create(RP_I32, 1), size); };
  const Buffer x = s.from_host(Ints{1, 2});
  const Buffer seed = s.from_host(Ints{1});
  const Size n = s.size(s.freeze_start({{"x", x}, {"n", Size(2)}})[1]);
  s.freeze_constant(seed);

  // A buffer that stays, two that shift, a size with a bound and a scalar.
  const auto is_small = [&](const Buffer&, const Buffer&, const Buffer& b, Size, Scalar) {
    return launch("below", {s.reduce(RP_MAX, b), n})[0];
  };
  const auto grow = [&](const Buffer& same, const Buffer& a, const Buffer& b, Size i, Scalar t) {
    return tuple(same, b, launch("add", {a, b})[0], i + 1, t * 2.0);
  };
  const auto [same, before, sums, trips, power] =
      while_loop(s.label("grow"), is_small, grow, tuple(x, seed, x, Size(0), Scalar(1.0)),
                 {.max_trips = 8, .bounds = {{}, {}, {}, Size(6), {}}});

  // A view that moves, and in its body a branch with a loop.
  const auto peel = [&](const Buffer& rest, Size total) {
    launch("bump", {rest});
    const auto odd = [&] {
      return std::get<0>(repeat(s, 2, [&](Size t) { return t + s.width(rest); }, tuple(total)));
    };
    const Size next = cond(s, s.width(rest) % 2, odd, [&] { return total; });
    return tuple(s.view(rest, 1, s.width(rest) - 1), next);
  };
  const Buffer stairs = s.copy(same);
  const auto [rest, total] = repeat(s, s.width(x) - 1, peel, tuple(stairs, Size(0)));

  const auto [chosen, weight] = cond(
      s.label("choose"), trips > 2, [&] { return tuple(sums, power); },
      [&] { return tuple(rest, Scalar(-1.0)); });
  return s.freeze_stop({{"chosen", chosen},
                        {"weight", number(floor(weight))},
                        {"stairs", stairs},
                        {"total", number(total)}});
}

void check_control(Stream& s, const Recording& recording) {
  const auto replay = [&](const Ints& x, int64_t n) {
    std::vector<Ints> outputs;
    for (const Buffer& out : s.replay(recording, {s.from_host(x), Size(n)})) {
      outputs.push_back(s.read<int32_t>(out));
    }
    return outputs;
  };
  // The last element goes 3, 4, 7, 11, 18.
  EXPECT_EQ(replay({0, 1, 3}, 12), (std::vector<Ints>{{3, 8, 18}, {16}, {1, 3, 5}, {6}}));
  EXPECT_EQ(replay({0, 0, 0, 0, 7}, 8), (std::vector<Ints>{{11}, {-1}, {1, 2, 3, 4, 11}, {16}}));
  EXPECT_REFUSED(RP_ERROR_DATA, "is 7 but its bound is 6...loop grow", replay({1}, 1000));
}

Recording record_scalars(Stream& s) {
  const auto in = s.freeze_start({{"n", Size(1)}, {"t", 1.0}, {"f", 1.0f}});
  const Size n = s.size(in[0]);
  const Scalar t(s.get(), in[1].get());
  const Scalar f(s.get(), in[2].get());
  const auto gathered = [&](rp_type type, const std::vector<Scalar>& numbers) {
    Buffer all = s.create(type, std::ssize(numbers));
    for (int i = 0; i < std::ssize(numbers); ++i) s.fill(s.view(all, i, 1), numbers[i].to(type));
    return all;
  };
  const auto flag = [](const Condition& condition) { return condition.scalar(); };
  const Scalar m(n);
  return s.freeze_stop(
      {{"sizes",
        gathered(RP_I32, {pow(n, Size(3)), n << 4, Size(100) >> n, floor(-t), ceil(-t), trunc(t)})},
       {"exact", gathered(RP_F64, {t + 1.0, t - f, t * t, t / 0.5, m / Scalar(Size(4)), -t, abs(-t),
                                   sqrt(t), f * f, t.ieee() / 0.0})},
       {"rounded", gathered(RP_F64, {pow(t, Scalar(1.5)), exp(t), log(t), sin(t), cos(t)})},
       {"flags", gathered(RP_I32, {flag(t == m), flag(t != m), flag(t < m), flag(t <= m),
                                   flag(t > m), flag(t >= m), flag((t < m) & (f > m)),
                                   flag((t < m) | (f > m)), flag(~(t < m))})}});
}

void check_scalars(Stream& s, const Recording& recording) {
  const auto out = s.replay(recording, {Size(3), 2.25, 0.5f});
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{27, 48, 12, -3, -2, 2}));
  EXPECT_EQ(s.read<double>(out[1]),
            (Doubles{3.25, 1.75, 5.0625, 4.5, 0.75, -2.25, 2.25, 1.5, 0.25, INFINITY}));
  const Doubles rounded = {3.375, 9.487736, 0.810930, 0.778073, -0.628174};
  for (size_t i = 0; i < rounded.size(); ++i)
    EXPECT_NEAR(s.read<double>(out[2])[i], rounded[i], 1e-6);
  EXPECT_EQ(s.read<int32_t>(out[3]), (Ints{0, 1, 1, 1, 0, 0, 0, 1, 0}));
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "sqrt(t) has no real value",
                 recording.dry_run({Size(3), -1.0, 0.5f}));
}

constexpr const char* kMetadata = R"({"unit": "µm"})";

Recording record_reducers(Stream& s) {
  const Buffer bytes = s.from_host(std::vector<uint8_t>{1});
  const Buffer x = s.from_host(std::vector<float>{1});
  s.freeze_start({{"bytes", bytes}, {"x", x}});
  return s.freeze_stop({{"total", s.reduce({RP_ADD, RP_I64}, bytes)},
                        {"sums", s.prefix_reduce({RP_ADD, RP_I32}, bytes)},
                        {"most", s.reduce(RP_MAX, x)},
                        {"least", s.reduce({RP_MIN, {}, true}, x)},
                        {"peaks", s.prefix_reduce({RP_MAX, RP_F64, true}, x)}},
                       0, kMetadata);
}

void check_reducers(Stream& s, const Recording& recording) {
  const auto out = s.replay(recording, {s.from_host(std::vector<uint8_t>{200, 100, 255}),
                                        s.from_host(std::vector<float>{2, NAN, 5, 1})});
  EXPECT_EQ(s.read<int64_t>(out[0])[0], 555);
  EXPECT_EQ(s.read<int32_t>(out[1]), (Ints{200, 300, 555}));
  EXPECT_TRUE(std::isnan(s.read<float>(out[2])[0]));
  EXPECT_EQ(s.read<float>(out[3])[0], 1);
  EXPECT_EQ(s.read<double>(out[4]), (Doubles{2, 2, 5, 5}));
  EXPECT_EQ(recording.metadata(), kMetadata);
}

constexpr const char* kShapes = R"(
enum Mode : int { kOff, kOn };
struct Shapes {
  Mode mode;
  unsigned low : 4;
  union { int whole; float real; };
  int divisors[3];
  const int* in;
  rp::Ref<int> out;
  const void* anything;
};
void divide(rp::Index i, const Shapes& s) {
  s.out[i] = s.in[i] / s.divisors[1] + 10 * s.mode + 100 * s.low + 1000 * s.whole;
}
)";

Recording record_layouts(Stream& s) {
  const Buffer x = s.from_host(Ints{1});
  const auto in = s.freeze_start({{"x", x}, {"divisor", 1}});
  const Buffer out = s.fill(s.create(RP_I32, s.width(x)), 0);
  const Buffer shapes = s.aggregate(56, {{RP_FIELD_VALUE, 0, 1},
                                         {RP_FIELD_VALUE, 4, 2U},
                                         {RP_FIELD_VALUE, 8, 3},
                                         {RP_FIELD_VALUE, 16, in[1]},
                                         {RP_FIELD_ADDRESS, 24, x},
                                         {RP_FIELD_MUTABLE_REF, 32, out},
                                         {RP_FIELD_ADDRESS, 48, x}});
  s.launch(Kernel(s.device(), kShapes, "divide"), {shapes}, s.width(x));
  return s.freeze_stop({{"out", out}});
}

void check_layouts(Stream& s, const Recording& recording) {
  const Buffer x = s.from_host(Ints{8, 21});
  EXPECT_EQ(s.read<int32_t>(s.replay(recording, {x, 4})[0]), (Ints{3212, 3215}));
  EXPECT_REFUSED(RP_ERROR_DATA, "divi", s.replay(recording, {x, 0}); s.wait());
}

constexpr const char* kTables = R"(
void add(int a, int b, rp::Out<int> c) { c = a + b; }
void mirror(rp::Index2 at, rp::View<const int, 2> u, rp::Out<int> v) {
  v = u(at.i, u.extent(1) - 1 - at.j);
}
)";

Recording record_shapes(Stream& s) {
  const Kernel add(s.device(), kTables, "add");
  const Buffer u = reshape(s, s.from_host(count_up(4)), {2, 2});
  const Buffer rows = reshape(s, s.from_host(Ints{100, 200}), {2, 1});
  s.freeze_start({{"u", u}});
  s.freeze_constant(rows);
  const Sizes extents = shape(s, u);
  const Buffer mirrored = launch(s, Kernel(s.device(), kTables, "mirror"), {u}, extents)[0];
  const Buffer top = s.launch(add, {slice(s, mirrored, 0, 0, 2), rows})[0];
  // Its state is strided on the first trip only.
  const auto [doubled] = repeat(
      s, 2, [&](const Buffer& t) { return s.launch(add, {t, t})[0]; },
      tuple(permute(s, u, {1, 0})));
  const Buffer evens = slice(s, select(s, u, 0, 1), 0, 0, (extents[1] + 1) / 2, 2);
  const Buffer stride = s.fill(s.create(RP_I32, 1), strides(s, mirrored)[0]);
  return s.freeze_stop(
      {{"top", reshape(s, top, {-1})},
       {"doubled", doubled},
       {"evens", add_axis(s, evens, 0)},
       {"stride", stride},
       {"sorted", s.sort(s.reduce(Reducer(RP_ADD).along(0), u), {.descending = true})},
       {"order", s.argsort(mirrored)}});
}

void check_shapes(Stream& s, const Recording& recording) {
  const auto out = s.replay(recording, {reshape(s, s.from_host(count_up(6)), {2, 3})});
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{102, 101, 100, 205, 204, 203}));
  EXPECT_EQ(s.read<int32_t>(out[1]), (Ints{0, 12, 4, 16, 8, 20}));
  EXPECT_EQ(s.read<int32_t>(out[2]), (Ints{3, 5}));
  EXPECT_EQ(out[2].rank(), 2);
  EXPECT_EQ(s.read<int32_t>(out[3]), (Ints{3}));
  EXPECT_EQ(s.read<int32_t>(out[4]), (Ints{7, 5, 3}));
  EXPECT_EQ(s.read<uint32_t>(out[5]), (std::vector<uint32_t>{2, 1, 0, 5, 4, 3}));
}

Recording record_calls(Stream& s) {
  check(rp_register_calls(rp_call_register));
  const Buffer x = s.from_host(count_up(3));
  const Value factor = s.freeze_start({{"x", x}, {"factor", 1}})[1];
  const Size rows = s.width(x) - 1;
  const Buffer scaled = create(s, RP_I32, {rows, 2});
  const Buffer count = s.fill(s.create(RP_I32, 1), 100);
  const Buffer sums = s.create(RP_I32, rows);
  call(s, "test.windows",
       {as_strided(s, x, {rows, 2}, {1, 1}),
        rows,
        factor,
        {},
        write(scaled),
        update(count),
        returned(sums)},
       {.version = 3,
        .attributes = "\x07",
        .scratch_bytes = rows * 8,
        .takes_strides = true,
        .may_overlap = true,
        .needs = "libwindows, libc"});
  return s.freeze_stop(
      {{"scaled", scaled}, {"count", count}, {"sums", s.prefix_reduce(RP_ADD, sums)}});
}

void check_calls(Stream& s, const Recording& recording) {
  check(rp_register_calls(rp_call_register));
  const auto out = s.replay(recording, {s.from_host(Ints{1, 2, 4, 8}), 10});
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{17, 27, 27, 47, 47, 87}));
  EXPECT_EQ(s.read<int32_t>(out[1]), (Ints{103}));
  EXPECT_EQ(s.read<int32_t>(out[2]), (Ints{3, 9, 21}));
}

struct Mote {
  static rp_type record_type() {
    const rp_type life = rp::record_type(4, {{"age", 0, RP_I32}});
    return rp::record_type(12, {{"at", 0, RP_F32, {1, {2}}}, {"life", 8, life}});
  }
  friend bool operator==(const Mote&, const Mote&) = default;

  std::array<float, 2> at;
  int32_t age;
};
using Motes = std::vector<Mote>;

constexpr const char* kMotes = R"(
struct Life { int age; };
struct Mote { rp::vec2f at; Life life; };
struct Scene { const Mote* sun; };
void drift(const Mote& m, rp::vec2f by, const Scene& s, rp::Out<Mote> out) {
  if (m.life.age < 0) printf("age %d\n", m.life.age);
  out = {m.at + by + s.sun->at, {m.life.age + s.sun->life.age}};
}
)";

Recording record_records(Stream& s) {
  const Buffer motes = s.from_host(Motes(1));
  const Buffer by = reshape(s, s.from_host(std::vector<float>(2)), {1, 2});
  const Buffer sun = s.from_host(Motes{{{100, 200}, 7}});
  s.freeze_start({{"motes", motes}, {"by", by}});
  s.freeze_constant(sun);
  const Buffer scene = s.aggregate(8, {{RP_FIELD_ADDRESS, 0, sun}});
  const Buffer out = s.create(type_of<Mote>(), s.width(motes));
  s.launch(Kernel(s.device(), kMotes, "drift"), {motes, by, scene, out});
  return s.freeze_stop({{"out", out}});
}

void check_records(Stream& s, const Recording& recording) {
  const Buffer motes = s.from_host(Motes{{{1, 2}, 3}, {{4, 5}, 6}});
  const Buffer by = reshape(s, s.from_host(std::vector<float>{10, 20, 30, 40}), {2, 2});
  EXPECT_EQ(s.read<Mote>(s.replay(recording, {motes, by})[0]),
            (Motes{{{111, 222}, 10}, {{134, 245}, 13}}));
}

Recording record_axes(Stream& s) {
  const Buffer u = reshape(s, s.from_host(count_up(4)), {2, 2});
  const Value half = s.freeze_start({{"u", u}, {"half", 1.0}})[1];
  return s.freeze_stop({{"totals", s.reduce(Reducer(RP_ADD, RP_I64).along(-1), u)},
                        {"products", s.prefix_reduce(Reducer(RP_MUL, RP_I64).along(0), u)},
                        {"least", s.prefix_reduce(Reducer(RP_MIN).along(1), u)},
                        {"all", s.prefix_reduce(Reducer(RP_AND).along(1), u)},
                        {"any", s.prefix_reduce(Reducer(RP_OR).along(-2), u)},
                        {"sorted", s.sort(u)},
                        {"order", s.argsort(u, {.descending = true})},
                        {"half", s.fill(s.create(RP_BF16, 1), s.scalar(half).to(RP_BF16))}});
}

void check_axes(Stream& s, const Recording& recording) {
  using Longs = std::vector<int64_t>;
  const auto out =
      s.replay(recording, {reshape(s, s.from_host(Ints{6, 3, 5, 1, 7, 3}), {2, 3}), 0.5});
  EXPECT_EQ(s.read<int64_t>(out[0]), (Longs{14, 11}));
  EXPECT_EQ(s.read<int64_t>(out[1]), (Longs{6, 3, 5, 6, 21, 15}));
  EXPECT_EQ(s.read<int32_t>(out[2]), (Ints{6, 3, 3, 1, 1, 1}));
  EXPECT_EQ(s.read<int32_t>(out[3]), (Ints{6, 2, 0, 1, 1, 1}));
  EXPECT_EQ(s.read<int32_t>(out[4]), (Ints{6, 3, 5, 7, 7, 7}));
  EXPECT_EQ(s.read<int32_t>(out[5]), (Ints{1, 3, 3, 5, 6, 7}));
  EXPECT_EQ(s.read<uint32_t>(out[6]), (std::vector<uint32_t>{4, 0, 2, 1, 5, 3}));
  EXPECT_EQ(s.read<Bfloat16>(out[7])[0].bits, 0x3f00);
}

}  // namespace

Sample control_sample() { return {"control", record_control, check_control}; }
Sample scalars_sample() { return {"scalars", record_scalars, check_scalars}; }
Sample reducers_sample() { return {"reducers", record_reducers, check_reducers}; }
Sample layouts_sample() { return {"layouts", record_layouts, check_layouts}; }
Sample shapes_sample() { return {"shapes", record_shapes, check_shapes}; }
Sample calls_sample() { return {"calls", record_calls, check_calls, Sample::Needs::kCpu}; }
Sample records_sample() { return {"records", record_records, check_records}; }
Sample axes_sample() { return {"axes", record_axes, check_axes}; }

}  // namespace rp::test
