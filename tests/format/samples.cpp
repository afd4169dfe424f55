#include "format/samples.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include <reprise/foreign.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

using Indices = std::vector<uint32_t>;
using Floats = std::vector<float>;

Recording record_sizes(Stream& s) {
  const Buffer x = s.from_host(Ints{1, 2, 3, 4});
  const Buffer table = s.from_host(Ints{10, 20, 30});
  const auto in =
      s.freeze_start({{"x", x}, {"again", x}, {"n", Size(3)}, {"k", 7}, {"mode", 0.5f}});
  s.freeze_constant(table);
  const Size w = s.width(x);
  const Size n = s.size(in[2]);
  s.label("n is positive").require(RP_GT, n, 0);
  s.require(RP_NE, n, 4);
  s.require(RP_LT, n, 100);
  s.require(RP_LE, w, 4096);
  s.require(RP_EQ, w % 2, 0);
  EXPECT_TRUE(w >= 2);
  float mode = 0;
  check(rp_scalar_read(s.get(), in[4].get(), &mode));

  const std::vector<Size> sizes{w + n,          w - n, w * n,     w / n,
                                ceil_div(w, n), w % n, min(w, n), max(w, n)};
  const Buffer results = s.create(RP_I32, std::ssize(sizes));
  for (int i = 0; i < std::ssize(sizes); ++i) s.fill(s.view(results, i, 1), sizes[i]);
  const Buffer tail = s.label("drop the first").copy(s.view(x, 1, w - 1));
  const Buffer ks = s.fill(s.create(RP_I32, n), in[3]);
  s.fill(s.view(ks, 0, 1), -5);
  const Buffer host = s.from_host(Ints{8, 9});
  return s.freeze_stop(
      {{"sizes", results}, {"tail", tail}, {"ks", ks}, {"host", host}, {"table", table}});
}

void check_sizes(Stream& s, const Recording& recording) {
  const Buffer x = s.from_host(count_up(14));
  const auto out = s.replay(recording, {x, x, Size(3), 6, 0.5f});
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{17, 11, 42, 4, 5, 2, 3, 14}));
  EXPECT_EQ(s.read<int32_t>(out[1]), count_up(13, 1));
  EXPECT_EQ(s.read<int32_t>(out[2]), (Ints{-5, 6, 6}));
  EXPECT_EQ(s.read<int32_t>(out[3]), (Ints{8, 9}));
  EXPECT_EQ(s.read<int32_t>(out[4]), (Ints{10, 20, 30}));

  const auto dry_run = [&](int64_t w, int64_t n, float mode = 0.5f) {
    recording.dry_run({width(w), width(w), Size(n), 6, mode});
  };
  dry_run(2, 1);
  dry_run(4096, 99);
  EXPECT_REFUSED(RP_ERROR_GUARD, "n > 0 is required at \"n is positive\"", dry_run(2, 0));
  EXPECT_REFUSED(RP_ERROR_GUARD, "n != 4", dry_run(2, 4));
  EXPECT_REFUSED(RP_ERROR_GUARD, "n < 100", dry_run(2, 100));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width(x) <= 4096", dry_run(4098, 1));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width(x) % 2 == 0", dry_run(3, 1));
  EXPECT_REFUSED(RP_ERROR_GUARD, "width(x) >= 2 held when compared", dry_run(0, 1));
  EXPECT_REFUSED(RP_ERROR_GUARD, "mode was read as 0.5", dry_run(2, 1, 1.0f));
  EXPECT_REFUSED(RP_ERROR_GUARD, "one buffer when recorded",
                 s.replay(recording, {x, s.copy(x), Size(3), 6, 0.5f}));
}

Recording record_primitives(Stream& s) {
  const Buffer x = s.from_host(Ints{1, 1, 1});
  const Buffer mask = s.from_host(std::vector<bool>{true, false});
  const Buffer keys = s.from_host(Ints{0, 1});
  const auto in = s.freeze_start({{"x", x}, {"mask", mask}, {"keys", keys}, {"buckets", Size(2)}});
  const Buffer totals = s.create(RP_I32, 6);
  for (const rp_operator op : {RP_ADD, RP_MUL, RP_MIN, RP_MAX, RP_AND, RP_OR}) {
    s.reduce(op, x, {}, s.view(totals, op, 1));
  }
  const Buffer pairs = s.reduce(RP_ADD, x, 2);
  const Buffer sums = s.prefix_reduce(RP_ADD, x);
  const Buffer before = s.prefix_reduce(RP_ADD, x, {.exclusive = true, .block = 2});
  const Buffer after = s.prefix_reduce(RP_MAX, x, {.reverse = true});
  const Buffer picked = s.compress(mask);
  const Permutation groups = s.mkperm(keys, s.size(in[3]));
  const Size zeros = s.size_from_element(groups.offsets, 1, s.width(keys));
  return s.freeze_stop({{"totals", totals},
                        {"pairs", pairs},
                        {"sums", sums},
                        {"before", before},
                        {"after", after},
                        {"picked", picked},
                        {"offsets", groups.offsets},
                        {"zeros", s.view(groups.indices, 0, zeros)}});
}

void check_primitives(Stream& s, const Recording& recording) {
  const auto out = s.replay(recording, {s.from_host(Ints{3, 11, 7, 5, 3}),
                                        s.from_host(std::vector<bool>{false, true, true, false}),
                                        s.from_host(Ints{2, 0, 1, 0}), Size(3)});
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{29, 3465, 3, 11, 1, 15}));
  EXPECT_EQ(s.read<int32_t>(out[1]), (Ints{14, 12, 3}));
  EXPECT_EQ(s.read<int32_t>(out[2]), (Ints{3, 14, 21, 26, 29}));
  EXPECT_EQ(s.read<int32_t>(out[3]), (Ints{0, 3, 0, 7, 0}));
  EXPECT_EQ(s.read<int32_t>(out[4]), (Ints{11, 11, 7, 5, 3}));
  EXPECT_EQ(s.read<uint32_t>(out[5]), (Indices{1, 2}));
  EXPECT_EQ(s.read<uint32_t>(out[6]), (Indices{0, 2, 3, 4}));
  EXPECT_EQ(s.read<uint32_t>(out[7]), (Indices{1, 3}));
}

constexpr const char* kSource = R"(
void scale(float a, float x, rp::Out<float> y) { y = a * x; }
void shift(float b, float& y) { y += b; }
void diff(rp::Index i, rp::Span<const float> x, rp::Out<float> d) { d = x[i + 1] - x[i]; }
void tally(long long step, rp::Span<int> total) { total.atomic_add(0, int(step)); }

struct Scene {
  float bias;
  float first;
  const float* in;
  float* out;
  rp::Ref<const float> checked_in;
  rp::Ref<float> checked_out;
};
void shade(rp::Index i, const Scene& s) {
  s.out[i] = s.in[i] + s.bias;
  s.checked_out[i] = s.checked_in[i] * s.first;
}
)";

Recording record_kernels(Stream& s) {
  const auto kernel = [&](const char* name, KernelOptions options = {}) {
    return Kernel(s.device(), kSource, name, options);
  };
  const Buffer x = s.from_host(Floats{1, 2});
  const Buffer total = s.from_host(Ints{0});
  const auto in = s.freeze_start({{"x", x}, {"rate", 1.0f}, {"total", total}});
  const Size w = s.width(x);
  const Buffer y = s.launch(kernel("scale"), {in[1], x})[0];
  s.label("add one").launch(kernel("shift"), {1.0f, y});
  const Buffer d = s.launch(kernel("diff", {.unchecked = true}), {y}, w - 1)[0];
  s.launch(kernel("tally", {.fast_math = true}), {int64_t{2}, total}, w);
  const Buffer biased = s.fill(s.create(RP_F32, w), 0.0f);
  const Buffer scaled = s.fill(s.create(RP_F32, w), 0.0f);
  const Buffer scene = s.aggregate(56, {{RP_FIELD_VALUE, 0, in[1]},
                                        {RP_FIELD_ELEMENT, 4, s.view(x, 0, 1)},
                                        {RP_FIELD_ADDRESS, 8, x},
                                        {RP_FIELD_MUTABLE_ADDRESS, 16, biased},
                                        {RP_FIELD_REF, 24, x},
                                        {RP_FIELD_MUTABLE_REF, 40, scaled}});
  s.launch(kernel("shade"), {scene}, w);
  return s.freeze_stop({{"d", d}, {"biased", biased}, {"scaled", scaled}}, RP_PASS_MERGE_LAUNCHES);
}

void check_kernels(Stream& s, const Recording& recording) {
  const Buffer total = s.from_host(Ints{100});
  const auto out = s.replay(recording, {s.from_host(Floats{2, 3, 5, 9}), 0.5f, total});
  EXPECT_EQ(s.read<float>(out[0]), (Floats{0.5, 1, 2}));
  EXPECT_EQ(s.read<float>(out[1]), (Floats{2.5, 3.5, 5.5, 9.5}));
  EXPECT_EQ(s.read<float>(out[2]), (Floats{4, 6, 10, 18}));
  EXPECT_EQ(s.read<int32_t>(total), Ints{108});
}

// For each type: a copy of a buffer, then a scalar input and a literal side by side.
constexpr int kTypes = RP_F64 + 1;
constexpr uint64_t kLiteralBits = 0xc1c2'c3c4'c5c6'c701;

Recording record_types(Stream& s) {
  std::vector<Buffer> buffers;
  std::vector<Input> inputs;
  const uint64_t zero = 0;
  for (rp_type type = 0; type < kTypes; ++type) {
    const Value scalar = rp_value_scalar(type, &zero);
    buffers.push_back(s.fill(s.create(type, 1), scalar));
    inputs.push_back({rp_type_name(type), buffers.back()});
    inputs.push_back({std::string("scalar_") + rp_type_name(type), scalar});
  }
  const auto in = s.freeze_start(inputs);
  std::vector<Output> outputs;
  for (rp_type type = 0; type < kTypes; ++type) {
    outputs.push_back({rp_type_name(type), s.copy(buffers[type])});
    const Buffer pair = s.fill(s.create(type, 2), rp_value_scalar(type, &kLiteralBits));
    s.fill(s.view(pair, 0, 1), in[2 * type + 1]);
    outputs.push_back({std::string("pair_") + rp_type_name(type), pair});
  }
  return s.freeze_stop(outputs);
}

void check_types(Stream& s, const Recording& recording) {
  const std::string data = "\1\1\1 twenty-four bytes..";
  std::vector<Buffer> buffers;
  std::vector<Value> inputs;
  for (rp_type type = 0; type < kTypes; ++type) {
    buffers.push_back(s.create(type, 2));
    check(rp_memcpy_from_host(s.get(), buffers.back().get(), data.data(), 2));
    inputs.insert(inputs.end(), {buffers.back(), rp_value_scalar(type, data.data())});
  }
  const auto out = s.replay(recording, inputs);
  for (rp_type type = 0; type < kTypes; ++type) {
    const size_t size = rp_type_size(type);
    const auto bytes_of = [&](const Buffer& buffer) {
      std::string bytes(2 * size, '\0');
      EXPECT_EQ(buffer.type(), type);
      check(rp_buffer_read(s.get(), buffer.get(), bytes.data(), 2));
      return bytes;
    };
    EXPECT_EQ(bytes_of(out[2 * type]), data.substr(0, 2 * size));
    EXPECT_EQ(bytes_of(out[2 * type + 1]),
              data.substr(0, size).append(reinterpret_cast<const char*>(&kLiteralBits), size));
  }
}

constexpr const char* kIr = R"(
define void @madd(i32 %a, ptr %x, ptr %y, ptr %old, i64 %i) {
  %at_x = getelementptr i32, ptr %x, i64 %i
  %at_y = getelementptr i32, ptr %y, i64 %i
  %at_old = getelementptr i32, ptr %old, i64 %i
  %vx = load i32, ptr %at_x
  %vy = load i32, ptr %at_y
  %product = mul i32 %a, %vx
  %sum = add i32 %product, %vy
  store i32 %vy, ptr %at_old
  store i32 %sum, ptr %at_y
  ret void
}
define void @note(ptr %in, ptr %out, ptr %packed, i32 %width, i64 %begin, i64 %end) {
  %is_first = icmp eq i64 %begin, 0
  br i1 %is_first, label %first, label %done
first:
  %a = load i32, ptr %in
  %b = load i32, ptr %packed
  %ab = add i32 %a, %b
  %sum = add i32 %ab, %width
  store i32 %sum, ptr %out
  br label %done
done:
  ret void
}
)";

Recording record_foreign(Stream& s) {
  const Kernel madd = foreign_kernel(s.device(), kIr, "madd",
                                     {{RP_FOREIGN_VALUE, RP_I32},
                                      {RP_FOREIGN_IN, RP_I32},
                                      {RP_FOREIGN_IN_OUT, RP_I32},
                                      {RP_FOREIGN_OUT, RP_I32},
                                      {RP_FOREIGN_INDEX, RP_I64}});
  const Kernel note = foreign_kernel(s.device(), kIr, "note",
                                     {{RP_FOREIGN_SPAN, RP_I32},
                                      {RP_FOREIGN_MUTABLE_SPAN, RP_I32},
                                      {RP_FOREIGN_STRUCT, RP_U8},
                                      {RP_FOREIGN_WIDTH, RP_I32},
                                      {RP_FOREIGN_BEGIN, RP_I64},
                                      {RP_FOREIGN_END, RP_I64}});
  const Buffer x = s.from_host(Ints{1});
  const Buffer y = s.from_host(Ints{2});
  s.freeze_start({{"x", x}, {"y", y}});
  const Buffer old = s.launch(madd, {3, x, y})[0];
  const Buffer noted = s.fill(s.create(RP_I32, 1), 0);
  launch_foreign(s, note, {x, noted, s.aggregate(4, {{RP_FIELD_VALUE, 0, 1000}})},
                 {.width = s.width(x), .grid = {2}, .block = {32}, .shared_bytes = 16});
  return s.freeze_stop({{"old", old}, {"noted", noted}});
}

void check_foreign(Stream& s, const Recording& recording) {
  const Buffer y = s.from_host(Ints{1, 2, 3});
  const auto out = s.replay(recording, {s.from_host(Ints{10, 20, 30}), y});
  EXPECT_EQ(s.read<int32_t>(y), (Ints{31, 62, 93}));
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{1, 2, 3}));
  EXPECT_EQ(s.read<int32_t>(out[1]), Ints{1013});
}

// out[i] = x[i] + 1000 * blocks + threads per block
constexpr const char* kPtx = R"(
.version 8.0
.target sm_75
.address_size 64
.visible .entry add_shape(.param .u64 x, .param .u64 out, .param .u32 width) {
  .reg .pred %p<1>;
  .reg .b32 %r<8>;
  .reg .b64 %rd<3>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mov.u32 %r3, %nctaid.x;
  mad.lo.s32 %r4, %r0, %r1, %r2;
  ld.param.u32 %r5, [width];
  setp.ge.s32 %p0, %r4, %r5;
  @%p0 bra done;
  mul.wide.s32 %rd0, %r4, 4;
  ld.param.u64 %rd1, [x];
  ld.param.u64 %rd2, [out];
  add.s64 %rd1, %rd1, %rd0;
  add.s64 %rd2, %rd2, %rd0;
  ld.u32 %r6, [%rd1];
  mad.lo.s32 %r7, %r3, 1000, %r1;
  add.s32 %r6, %r6, %r7;
  st.u32 [%rd2], %r6;
done:
  ret;
}
)";

Recording record_ptx(Stream& s) {
  const Kernel add_shape = foreign_kernel(
      s.device(), kPtx, "add_shape",
      {{RP_FOREIGN_IN, RP_I32}, {RP_FOREIGN_OUT, RP_I32}, {RP_FOREIGN_WIDTH, RP_I32}});
  const Buffer x = s.from_host(Ints{1});
  s.freeze_start({{"x", x}});
  const Buffer out = s.create(RP_I32, s.width(x));
  launch_foreign(s, add_shape, {x, out}, {.grid = {ceil_div(s.width(x), 2)}, .block = {2}});
  return s.freeze_stop({{"out", out}});
}

void check_ptx(Stream& s, const Recording& recording) {
  const auto out = s.replay(recording, {s.from_host(Ints{10, 20, 30, 40, 50})});
  EXPECT_EQ(s.read<int32_t>(out[0]), (Ints{3012, 3022, 3032, 3042, 3052}));
}

Recording record_compress_into(Stream& s) {
  const Buffer mask = s.from_host(std::vector<bool>{true});
  const Buffer room = s.from_host(Indices{0});
  s.freeze_start({{"mask", mask}, {"room", room}});
  return s.freeze_stop({{"picked", s.compress(mask, room)}});
}

void check_compress_into(Stream& s, const Recording& recording) {
  const Buffer room = s.from_host(Indices{9, 9, 9, 9});
  const auto out = s.replay(recording, {s.from_host(std::vector<bool>{true, false, true}), room});
  EXPECT_EQ(s.read<uint32_t>(out[0]), (Indices{0, 2}));
  EXPECT_EQ(s.read<uint32_t>(room), (Indices{0, 2, 9, 9}));
}

}  // namespace

const std::vector<Sample>& samples() {
  static const std::vector<Sample> all{
      {"sizes", record_sizes, check_sizes},
      {"primitives", record_primitives, check_primitives},
      {"kernels", record_kernels, check_kernels},
      {"types", record_types, check_types},
      {"compress_into", record_compress_into, check_compress_into},
      control_sample(),
      scalars_sample(),
      reducers_sample(),
      layouts_sample(),
      shapes_sample(),
      calls_sample(),
      records_sample(),
      axes_sample(),
      structs_sample(),
      constants_sample(),
      {"foreign", record_foreign, check_foreign, Sample::Needs::kCpu},
      {"ptx", record_ptx, check_ptx, Sample::Needs::kCuda}};
  return all;
}

const Sample& sample(const std::string& name) {
  return *std::ranges::find(samples(), name, &Sample::name);
}

std::string golden_path(const std::string& name) { return GOLDEN_DIR "/" + name + ".rpr"; }

std::string read_file(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void write_file(const std::string& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

}  // namespace rp::test
