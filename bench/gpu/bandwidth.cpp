// Elementwise kernels and reduce, beside the time that a copy takes to move as many bytes.
#include <algorithm>
#include <numeric>

#include <reprise/shapes.hpp>

#include "replay.h"

namespace gpu_bench {
namespace {

constexpr const char* kElementwiseKernels = R"(
void affine(uint32_t x, rp::Out<uint32_t> y) { y = 2 * x + 1; }
void accumulate(uint32_t x, uint32_t& y) { y += x; }
void is_affine(uint32_t y, uint32_t a, uint32_t x, uint32_t b, rp::Out<uint32_t> ok) {
  ok = y == a * x + b;
}
void weigh(rp::Index i, uint32_t x, int64_t extent, int64_t inner, rp::Out<uint32_t> y) {
  const uint32_t result = i / (extent * inner) * inner + i % inner;
  y = x * (result * 2654435761u | 1);
}
)";

template <class T>
T sum_on_host(rp::Stream& stream, const rp::Buffer& buffer) {
  constexpr int64_t kPiece = 4 << 20;
  const int64_t width = stream.width(buffer).read();
  T sum = 0;
  for (int64_t first = 0; first < width; first += kPiece) {
    const std::vector<T> piece =
        stream.read<T>(stream.view(buffer, first, std::min(kPiece, width - first)));
    sum = std::accumulate(piece.begin(), piece.end(), sum);
  }
  return sum;
}

class Bandwidth {
 public:
  explicit Bandwidth(Harness& harness) : harness_(harness), stream_(harness.stream) {}

  void time_elementwise() {
    const auto body = [&] { return stream_.launch(affine_, {x_}); };
    const auto is_right = [&](const Buffers& out) { return is_affine(out[0], 2, 1); };
    row("y = 2x + 1", time_replay_of(harness_, x_, body, is_right), 2);
  }

  void time_in_place() {
    const rp::Kernel accumulate = kernel("accumulate");
    stream_.freeze_start({{"x", x_}, {"y", y_}});
    stream_.launch(accumulate, {x_, y_});
    const rp::Recording recording = stream_.freeze_stop({});
    stream_.fill(y_, 0);
    uint32_t runs = 0;
    const double seconds = harness_.time(width_, [&](int) {
      stream_.replay(recording, {x_, y_});
      ++runs;
    });
    row("y += x", {seconds, is_affine(y_, runs, 0)}, 3);
  }

  void time_reductions() {
    const auto sum = sum_on_host<uint32_t>(stream_, x_);
    time_sum("Reduce u32", x_, sum, [&] { return x_; });
    time_sum("Reduce 2x + 1, fused", x_, 2 * sum + static_cast<uint32_t>(width_),
             [&] { return stream_.launch(affine_, {x_})[0]; });
    rp::Buffer floats = harness_.random_floats(width_);
    time_sum("Reduce f32", floats, sum_on_host<float>(stream_, floats), [&] { return floats; });
  }

  void time_axes() {
    time_axis("Reduce axis 0 of N x 2048", 2048, 0);
    time_axis("Reduce axis 0 of N x 4", 4, 0);
    time_axis("Reduce axis 1 of N x 4", 4, 1);
    time_axis("Reduce axis 0 of 4 x N", width_ / 4, 0);
  }

 private:
  rp::Kernel kernel(const std::string& name) const {
    return {harness_.device, kElementwiseKernels, name};
  }

  // Whether y = ax + b.
  bool is_affine(const rp::Buffer& y, uint32_t a, uint32_t b) {
    return harness_.holds(kernel("is_affine"), {y, a, x_, b}, width_);
  }

  Timing time_copy() {
    const CUdeviceptr from = harness_.address(x_);
    const CUdeviceptr to = harness_.address(y_);
    harness_.poison(y_);
    const double seconds = harness_.time(
        width_, [&](int) { check(cuMemcpyDtoDAsync(to, from, width_ * 4, harness_.native)); });
    return {seconds, is_affine(y_, 1, 0)};
  }

  template <class T>
  void time_sum(const std::string& name, const rp::Buffer& input, T expected,
                const std::function<rp::Buffer()>& terms) {
    const auto body = [&] { return Buffers{stream_.reduce(RP_ADD, terms())}; };
    const auto is_right = [&](const Buffers& out) {
      return stream_.read<T>(out[0])[0] == expected;
    };
    row(name, time_replay_of(harness_, input, body, is_right), 1);
  }

  // The sum of the elements, each weighted by the index of the result that it belongs to.
  uint32_t checksum(const rp::Buffer& elements, int64_t extent, int64_t inner) {
    const rp::Buffer weighted = stream_.launch(kernel("weigh"), {elements, extent, inner})[0];
    return stream_.read<uint32_t>(stream_.reduce(RP_ADD, weighted))[0];
  }

  void time_axis(const std::string& name, int64_t columns, int32_t axis) {
    if (columns == 0 || columns > width_) return;
    const int64_t rows = width_ / columns;
    const rp::Buffer elements = stream_.view(x_, 0, rows * columns);
    const auto body = [&] {
      const rp::Buffer matrix = rp::reshape(stream_, elements, {rows, columns});
      return Buffers{stream_.reduce(rp::Reducer(RP_ADD).along(axis), matrix)};
    };
    const int64_t extent = axis == 0 ? rows : columns;
    const int64_t inner = axis == 0 ? columns : 1;
    const auto is_right = [&](const Buffers& out) {
      return checksum(out[0], 1, inner) == checksum(elements, extent, inner);
    };
    row(name, time_replay_of(harness_, elements, body, is_right), 1 + 1 / double(extent));
  }

  // `arrays` counts those read and those written. A copy has two.
  void row(const std::string& name, Timing timing, double arrays) {
    constexpr double kOfCopy = 0.9;
    harness_.row(name + ", " + width_name(width_), timing,
                 {"Copy", {copy_.seconds * arrays / 2, copy_.is_right}}, kOfCopy);
  }

  Harness& harness_;
  rp::Stream& stream_;
  const int64_t width_ = std::ranges::max(harness_.options.widths);
  const rp::Kernel affine_ = kernel("affine");
  const rp::Buffer x_ = harness_.random(width_);
  const rp::Buffer y_ = stream_.create(RP_U32, width_);
  const Timing copy_ = time_copy();
};

}  // namespace

void time_bandwidth(Harness& harness) {
  Bandwidth bandwidth(harness);
  bandwidth.time_elementwise();
  bandwidth.time_in_place();
  bandwidth.time_reductions();
  bandwidth.time_axes();
}

}  // namespace gpu_bench
