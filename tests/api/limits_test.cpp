// The limits in docs/errors.md, at their edges. Those on ops and statements are tested with files.
#include <reprise/foreign.hpp>

#include "support/fixture.h"

namespace rp::test {
namespace {

class Limits : public Fixture {
 protected:
  static void compile(const std::string& source, const std::string& name = "f") {
    const Kernel compiled(device(), source, name);
  }

  const Buffer x = ints({1});
};

std::string repeated(const std::string& text, int count) {
  std::string out;
  for (int i = 0; i < count; ++i) out += text;
  return out;
}

TEST_F(Limits, InputsAndOutputs) {
  constexpr size_t kMost = 65'536;
  std::vector<rp_input> inputs(kMost + 1, {nullptr, rp_value_buffer(x.get())});
  const std::vector<rp_output> outputs(kMost + 1, {nullptr, x.get()});
  const auto record_with = [&](size_t input_count, size_t output_count) {
    check(rp_freeze_start(stream.get(), inputs.data(), input_count));
    rp_recording* recording = nullptr;
    check(rp_freeze_stop(stream.get(), outputs.data(), output_count, nullptr, &recording));
    return Recording(recording);
  };
  EXPECT_REFUSED(RP_ERROR_LIMIT, "65536 inputs", record_with(kMost + 1, 1));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "65536 outputs", record_with(1, kMost + 1));
  EXPECT_EQ(stream.replay(record_with(kMost, kMost), std::vector<Value>(kMost, x)).size(), kMost);
}

TEST_F(Limits, NamesAndLabels) {
  const std::string longest(1024, 'n');
  const std::string too_long = longest + "n";
  stream.freeze_start({{longest, x}});
  stream.freeze_stop({{longest, stream.label(longest).copy(x)}});
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024 bytes", stream.freeze_start({{too_long, x}}));
  stream.freeze_start({{"x", x}});
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024 bytes", stream.freeze_stop({{too_long, x}}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024 bytes", stream.label(too_long));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024 bytes", compile("", too_long));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1024 bytes", foreign_kernel(device(), "", too_long, {}));
}

TEST_F(Limits, KernelSourceAndForeignCode) {
  std::string source = "void f() {}";
  source.resize(4 << 20, ' ');
  compile(source);
  EXPECT_REFUSED(RP_ERROR_LIMIT, "4194304 bytes", compile(source + " "));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "67108864 bytes",
                 foreign_kernel(device(), std::string((64 << 20) + 1, ' '), "f", {}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "128 parameters",
                 foreign_kernel(device(), "", "f", std::vector<ForeignParam>(129)));
}

TEST_F(Limits, TheLengthOfAStatement) {
  const auto kernel_with = [](const std::string& body) {
    return "template <class> struct A {};\nvoid f(int& x) {\n" + body + "\n}";
  };
  for (const char* link : {"!", "x + ", "A<", "if (x) {} else "}) {
    EXPECT_REFUSED(RP_ERROR_LIMIT, "f:3:...65536 tokens",
                   compile(kernel_with(repeated(link, 70'000) + "x;")))
        << link;
  }
  // Tables and runs of statements may be far longer.
  compile(kernel_with("const int table[] = {" + repeated("1, ", 40'000) + "};" +
                      repeated("{ x = x + x + x + x + x + x + x + x + x; }", 4000)));
}

TEST_F(Limits, Aggregates) {
  constexpr size_t kMost = 4096;
  stream.aggregate(1 << 20, {});
  EXPECT_REFUSED(RP_ERROR_LIMIT, "1048576 bytes", stream.aggregate((1 << 20) + 1, {}));

  const Buffer all = ints(Ints(kMost));
  std::vector<Buffer> views;
  std::vector<Field> fields;
  for (size_t i = 0; i < kMost; ++i) {
    views.push_back(stream.view(all, int64_t(i), 1));
    fields.push_back({RP_FIELD_ADDRESS, 8 * i, views.back()});
  }
  const Buffer widest = stream.aggregate(8 * kMost, fields);
  EXPECT_REFUSED(RP_ERROR_LIMIT, "reaches at most 4096",
                 stream.aggregate(8, {{RP_FIELD_ADDRESS, 0, widest}}));
  fields.push_back({RP_FIELD_VALUE, 8 * kMost, 1});
  EXPECT_REFUSED(RP_ERROR_LIMIT, "4096 fields", stream.aggregate(8 * kMost + 8, fields));
}

TEST_F(Limits, BuffersAndScratch) {
  constexpr int64_t kWidest = int64_t{1} << 46;
  const Recording scans = record({{"x", x}}, [&] {
    const Buffer sums = stream.prefix_reduce(RP_ADD, x);
    return stream.reduce(RP_ADD, stream.prefix_reduce(RP_MAX, sums));
  });
  EXPECT_GE(scans.dry_run({width(kWidest / 4)}).report.scratch_bytes, uint64_t{kWidest});
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "scratch", scans.dry_run({width(kWidest)}));

  const Recording copy = record({{"x", x}}, [&] { return stream.copy(x); });
  EXPECT_EQ(copy.dry_run({width(kWidest)}).report.output_bytes, uint64_t{1} << 48);
  EXPECT_REFUSED(RP_ERROR_OVERFLOW, "", copy.dry_run({width(kWidest + 1)}));
}

TEST_F(Limits, IndexedWidthsAndBuckets) {
  constexpr int64_t kWidest = UINT32_MAX;
  const Buffer mask = stream.from_host(std::vector{true});
  const Recording compress = record({{"mask", mask}}, [&] { return stream.compress(mask); });
  EXPECT_EQ(compress.dry_run({width(kWidest)}).output_widths[0], kWidest);
  EXPECT_REFUSED(RP_ERROR_LIMIT, "mask has width", compress.dry_run({width(kWidest + 1)}));

  const Recording sort = record({{"x", x}, {"buckets", Size(2)}}, [&](const auto& in) {
    return stream.mkperm(x, stream.size(in[1])).offsets;
  });
  EXPECT_EQ(sort.dry_run({width(kWidest), Size(INT32_MAX)}).output_widths[0], int64_t{1} << 31);
  EXPECT_REFUSED(RP_ERROR_LIMIT, "x has width", sort.dry_run({width(kWidest + 1), Size(2)}));
  EXPECT_REFUSED(RP_ERROR_LIMIT, "bucket count", sort.dry_run({width(1), Size(int64_t{1} << 31)}));
}

}  // namespace
}  // namespace rp::test
