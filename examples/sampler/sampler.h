// Draws indices in proportion to their weights, from a list or from a table.
#pragma once

#include <reprise/reprise.hpp>

namespace sampler {

inline constexpr const char* kSource = R"cpp(
  float uniform(uint32_t seed, uint32_t counter) {
    uint32_t x = counter + seed * 0x9e3779b9u;
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return float((x ^ x >> 16) >> 8) * 0x1p-24f;
  }

  // The first of the `count` ascending entries from `at` that exceeds the level, or else the last.
  int32_t search(rp::Span<const float> sums, int32_t at, int32_t count, float level) {
    while (count > 1) {
      const int32_t half = count / 2;
      if (sums[at + half - 1] <= level) at += half;
      count -= half;
    }
    return at;
  }

  void normalise(float sum, float total, rp::Out<float> cdf) { cdf = sum / total; }

  void row_total(rp::Index row, uint32_t columns, rp::Span<const float> sums, rp::Out<float> total) {
    total = sums[(row + 1) * columns - 1];
  }

  void draw(rp::Index i, uint32_t seed, rp::Span<const float> cdf, rp::Out<uint32_t> index) {
    index = search(cdf, 0, cdf.size(), uniform(seed, i));
  }

  void draw_in_row(rp::Index i, uint32_t seed, int32_t columns, rp::Span<const float> sums,
                   uint32_t row, rp::Out<uint32_t> index) {
    const int32_t first = row * columns;
    index = search(sums, first, columns, uniform(~seed, i) * sums[first + columns - 1]);
  }
)cpp";

// Both recordings have one output: `count` indices into `weights`.
class Sampler {
 public:
  explicit Sampler(rp::Stream& stream)
      : stream_(stream),
        normalise_(stream.device(), kSource, "normalise"),
        row_total_(stream.device(), kSource, "row_total"),
        draw_(stream.device(), kSource, "draw"),
        draw_in_row_(stream.device(), kSource, "draw_in_row") {}

  // Its inputs are f32 weights, a count and a u32 seed.
  rp::Recording record_list() {
    const rp::Buffer weights = stream_.from_host<float>({1, 2, 3});
    const std::vector<rp::Value> in =
        stream_.freeze_start({{"weights", weights}, {"count", rp::Size(2)}, {"seed", 0U}});
    return stream_.freeze_stop({{"index", draw(weights, stream_.size(in[1]), in[2])}});
  }

  // Takes the number of columns as well. Draws a row by its total, then an entry within it.
  rp::Recording record_table() {
    const rp::Buffer weights = stream_.from_host<float>({1, 2, 3, 4, 5, 6});
    const std::vector<rp::Value> in = stream_.freeze_start(
        {{"weights", weights}, {"count", rp::Size(2)}, {"seed", 0U}, {"columns", rp::Size(3)}});
    const rp::Value& seed = in[2];
    const rp::Size columns = stream_.size(in[3]);
    stream_.label("whole rows").require(RP_EQ, stream_.width(weights) % columns, 0);
    const rp::Buffer sums = stream_.prefix_reduce(RP_ADD, weights, {.block = columns});
    const rp::Buffer totals =
        stream_.launch(row_total_, {columns, sums}, stream_.width(weights) / columns)[0];
    const rp::Size count = stream_.size(in[1]);
    const rp::Buffer rows = draw(totals, count, seed);
    return stream_.freeze_stop(
        {{"index", stream_.launch(draw_in_row_, {seed, columns, sums, rows}, count)[0]}});
  }

 private:
  rp::Buffer draw(const rp::Buffer& weights, rp::Size count, const rp::Value& seed) {
    stream_.label("32-bit positions").require(RP_LE, stream_.width(weights), INT32_MAX);
    const rp::Buffer sums = stream_.prefix_reduce(RP_ADD, weights);
    const rp::Buffer total = stream_.view(sums, stream_.width(sums) - 1, 1);
    const rp::Buffer cdf = stream_.launch(normalise_, {sums, total})[0];
    return stream_.launch(draw_, {seed, cdf}, count)[0];
  }

  rp::Stream& stream_;
  rp::Kernel normalise_, row_total_, draw_, draw_in_row_;
};

}  // namespace sampler
