#include "api/conformance.h"

namespace rp::test {
namespace {

constexpr int64_t kFront = 3;
constexpr int64_t kBack = 64;

class Fenced {
 public:
  Fenced(Stream& stream, rp_type type, int64_t width)
      : stream_(stream), width_(width), whole_(stream.create(type, kFront + width + kBack)) {
    stream.fill(whole_, type == RP_BOOL ? Value(true) : Value(int8_t{91}));
  }

  Buffer inside() const { return stream_.view(whole_, kFront, width_); }

  void expect_intact() const {
    const Array fence{whole_.type(), std::vector(kBack, from_integer(whole_.type(), 91))};
    EXPECT_TRUE(same(download(stream_, stream_.view(whole_, 0, kFront)), fence.slice(0, kFront)));
    EXPECT_TRUE(same(download(stream_, stream_.view(whole_, kFront + width_, kBack)), fence));
  }

 private:
  Stream& stream_;
  int64_t width_;
  Buffer whole_;
};

Buffers upload_all(Stream& stream, const Arrays& arrays) {
  Buffers buffers;
  for (const Array& array : arrays) buffers.push_back(upload(stream, array));
  return buffers;
}

}  // namespace

Conformance::Conformance(Stream& stream, const Arrays& sample, Ops ops, int64_t size)
    : stream_(stream), ops_(std::move(ops)) {
  const Buffers in = upload_all(stream, sample);
  std::vector<Input> inputs = {{"size", Size(size)}};
  for (const Buffer& buffer : in) inputs.push_back({"in" + std::to_string(inputs.size()), buffer});
  std::vector<Output> outputs;
  for (const Buffer& out : ops_(in, stream.size(stream.freeze_start(inputs)[0]))) {
    outputs.push_back({"out" + std::to_string(outputs.size()), out});
  }
  recording_ = stream.freeze_stop(outputs);
}

void Conformance::expect(const Arrays& in, const Arrays& expected, int64_t size) {
  SCOPED_TRACE(testing::Message() << "width " << in[0].width() << ", size " << size);
  const Buffers direct = ops_(upload_all(stream_, in), size);
  ASSERT_EQ(direct.size(), expected.size());

  std::vector<Fenced> fences;
  Buffers views;
  std::vector<Value> inputs = {Size(size)};
  for (const Array& array : in) {
    views.push_back(fences.emplace_back(stream_, array.type, array.width()).inside());
    overwrite(stream_, views.back(), array);
    inputs.emplace_back(views.back());
  }
  ReplayOptions options;
  const DryRun dry = recording_.dry_run(inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    options.into.push_back(
        fences.emplace_back(stream_, expected[i].type, dry.output_widths[i]).inside());
  }
  const Buffers replayed = stream_.replay(recording_, inputs, options);

  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(same(download(stream_, direct[i]), expected[i])) << "direct output " << i;
    EXPECT_TRUE(same(download(stream_, replayed[i]), expected[i])) << "replayed output " << i;
  }
  for (const Fenced& fence : fences) fence.expect_intact();
}

}  // namespace rp::test
