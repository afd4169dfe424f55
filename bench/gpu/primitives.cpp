// Wide arrays: bandwidth beside a device-to-device copy, and speed beside CUB.
#include <cstdio>

#include "cub.h"
#include "harness.h"

namespace gpu_bench {
namespace {

constexpr const char* kInputKernels = R"(
void iota(rp::Index i, rp::Out<uint32_t> out) { out = uint32_t(i); }
void scramble(rp::Index i, uint32_t mask, rp::Out<uint32_t> out) {
  uint64_t z = (uint64_t(i) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 31) * 0xbf58476d1ce4e5b9;
  out = uint32_t(z >> 32) & mask;
}
void is_odd(uint32_t x, rp::Out<bool> out) { out = x % 2 == 1; }
void affine(uint32_t x, rp::Out<uint32_t> y) { y = 2 * x + 1; }
void accumulate(uint32_t x, uint32_t& y) { y += x; }
void equal(uint32_t a, uint32_t b, rp::Out<bool> out) { out = a == b; }
)";

constexpr int kCalls = 4;
constexpr double kOfCopy = 0.9;
constexpr double kOfCub = 0.65;

class Primitives {
 public:
  explicit Primitives(Harness& harness)
      : harness_(harness), stream_(harness.stream), width_(harness.options.elements) {}

  // Each baseline is the time that a copy takes to move as many bytes.
  void time_bandwidth() {
    const double copy = harness_.time(kCalls, [&](int) {
      check(cuMemcpyDtoDAsync(address(out_), address(indices_), width_ * 4, harness_.native));
    });
    const auto row = [&](const std::string& name, double seconds, int arrays) {
      harness_.row(name, seconds, "Copy of as many bytes", copy * arrays / 2, kOfCopy);
    };
    const auto width = static_cast<uint32_t>(width_);
    const auto sum_of_indices = static_cast<uint32_t>(width_ * (width_ - 1) / 2);
    const auto sum = [&](const rp::Buffer& of) {
      return stream_.read<uint32_t>(stream_.reduce(RP_ADD, of))[0];
    };
    harness_.heading(std::to_string(width_) + " u32 elements");

    const rp::Kernel affine = kernel("affine");
    row("y = 2x + 1", replay(indices_, [&] { return stream_.launch(affine, {indices_})[0]; }), 2);
    harness_.require(sum(result_) == width * width, "y = 2x + 1");

    stream_.fill(out_, 0);
    const rp::Kernel accumulate = kernel("accumulate");
    stream_.freeze_start({{"x", indices_}, {"y", out_}});
    stream_.launch(accumulate, {indices_, out_});
    const rp::Recording in_place = stream_.freeze_stop({});
    uint32_t runs = 1;
    const auto run_in_place = [&](int) {
      stream_.replay(in_place, {indices_, out_});
      ++runs;
    };
    row("y += x", harness_.time(kCalls, run_in_place), 3);
    harness_.require(sum(out_) == runs * sum_of_indices, "y += x");

    row("Reduce", replay(indices_, [&] { return stream_.reduce(RP_ADD, indices_); }), 1);
    harness_.require(sum(result_) == sum_of_indices, "reduce");
    const auto fused = [&] {
      return stream_.reduce(RP_ADD, stream_.launch(affine, {indices_})[0]);
    };
    row("Reduce of 2x + 1, fused", replay(indices_, fused), 1);
    harness_.require(sum(result_) == width * width, "the fused reduce");
  }

  void time_prefix_sum() {
    const rp::Buffer x = scrambled(UINT32_MAX);
    beside_cub("Prefix sum", replay(x, [&] { return stream_.prefix_reduce(RP_ADD, x); }),
               "DeviceScan::InclusiveSum",
               [&](CubCall& call) { cub_prefix_sum(call, address(x), address(out_)); });
  }

  void time_compress() {
    const rp::Buffer mask = stream_.launch(kernel("is_odd"), {scrambled(1)})[0];
    const rp::Buffer count = stream_.create(RP_U32, 1);
    beside_cub("Compress, half true", replay(mask, [&] { return stream_.compress(mask); }),
               "DeviceSelect::Flagged", [&](CubCall& call) {
                 cub_compress(call, address(mask), address(out_), address(count));
               });
    if (!harness_.options.cub) return;
    harness_.require(stream_.read<uint32_t>(count)[0] == stream_.width(result_).read(), "compress");
  }

  // CUB is given its indices ready-made, and is not asked for the offsets.
  void time_mkperm(int bits) {
    const int64_t buckets = int64_t{1} << bits;
    const rp::Buffer keys = scrambled(buckets - 1);
    const double seconds = replay(keys, [&] { return stream_.mkperm(keys, buckets).indices; });
    const rp::Buffer sorted_keys = stream_.create(RP_U32, width_);
    beside_cub("mkperm, " + std::to_string(buckets) + " buckets", seconds,
               "DeviceRadixSort::SortPairs", [&](CubCall& call) {
                 cub_sort_pairs(call, address(keys), address(sorted_keys), address(indices_),
                                address(out_), bits);
               });
  }

 private:
  rp::Kernel kernel(const std::string& name) const {
    return {harness_.device, kInputKernels, name};
  }
  CUdeviceptr address(const rp::Buffer& buffer) { return harness_.address(buffer); }
  rp::Buffer scrambled(uint32_t mask) {
    return stream_.launch(kernel("scramble"), {mask}, width_)[0];
  }

  // Times the replay of `body`, and leaves its output in `result_`.
  double replay(const rp::Buffer& input, const std::function<rp::Buffer()>& body) {
    result_ = {};
    stream_.freeze_start({{"in", input}});
    const rp::Recording recording = stream_.freeze_stop({{"out", body()}});
    const rp::ReplayOptions options{
        .into = {stream_.create(RP_U32, recording.dry_run({input}).output_widths[0])}};
    return harness_.time(kCalls,
                         [&](int) { result_ = stream_.replay(recording, {input}, options)[0]; });
  }

  // CUB writes to `out_`, which must then agree with `result_`.
  void beside_cub(const std::string& name, double seconds, const std::string& baseline,
                  const std::function<void(CubCall&)>& cub) {
    if (!harness_.options.cub) {
      std::printf("%-36s %10.1f\n", name.c_str(), seconds * 1e6);
      return;
    }
    CubCall call{harness_.native, static_cast<int>(width_)};
    cub(call);
    const rp::Buffer temp = stream_.create(RP_U8, static_cast<int64_t>(call.temp_bytes) + 1);
    call.temp = reinterpret_cast<void*>(address(temp));
    harness_.row(name, seconds, baseline, harness_.time(kCalls, [&](int) { cub(call); }), kOfCub);
    const rp::Buffer agrees = stream_.launch(
        kernel("equal"), {result_, stream_.view(out_, 0, stream_.width(result_))})[0];
    harness_.require(stream_.read<bool>(stream_.reduce(RP_AND, agrees))[0], name);
  }

  Harness& harness_;
  rp::Stream& stream_;
  const int64_t width_;
  const rp::Buffer indices_ = stream_.launch(kernel("iota"), {}, width_)[0];
  const rp::Buffer out_ = stream_.create(RP_U32, width_);
  rp::Buffer result_;
};

}  // namespace

void time_primitives(Harness& harness) {
  Primitives primitives(harness);
  primitives.time_bandwidth();
  primitives.time_prefix_sum();
  primitives.time_compress();
  for (const int bits : {1, 8, 16}) primitives.time_mkperm(bits);
}

}  // namespace gpu_bench
