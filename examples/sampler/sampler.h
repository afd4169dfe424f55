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

  // An element draws a batch of samples and searches for them in step, so that their loads overlap
  // and can be vectorised.
  struct Batch {
    static constexpr int kSize = 32;

    // Moves each position to the first of the `count` ascending entries from there that exceeds its
    // level, or else to the last.
    void search(rp::Span<const float> sums, int32_t count) {
      while (count > 1) {
        const int32_t half = count / 2;
        for (int k = 0; k < kSize; ++k) at[k] += sums[at[k] + half - 1] <= level[k] ? half : 0;
        count -= half;
      }
    }

    // The last batch may have more samples than are wanted.
    void store(rp::Span<uint32_t> index) const {
      for (int k = 0; k < kSize; ++k) {
        if (begin + k < index.size()) index[begin + k] = at[k];
      }
    }

    int64_t begin;
    // Signed 32-bit indices make the cheapest gathers.
    int32_t at[kSize];
    float level[kSize];
  };

  void normalise(float sum, float total, rp::Out<float> cdf) { cdf = sum / total; }

  void row_total(rp::Index row, uint32_t columns, rp::Span<const float> sums, rp::Out<float> total) {
    total = sums[(row + 1) * columns - 1];
  }

  void draw(rp::Index number, uint32_t seed, rp::Span<const float> cdf, rp::Span<uint32_t> index) {
    Batch batch{number * Batch::kSize};
    for (int k = 0; k < Batch::kSize; ++k) {
      batch.level[k] = uniform(seed, uint32_t(batch.begin) + k);
    }
    batch.search(cdf, int32_t(cdf.size()));
    batch.store(index);
  }

  // Replaces each row number in `index` with that of an entry in the row.
  void draw_in_row(rp::Index number, uint32_t seed, int32_t columns, rp::Span<const float> sums,
                   rp::Span<uint32_t> index) {
    Batch batch{number * Batch::kSize};
    for (int k = 0; k < Batch::kSize; ++k) {
      batch.at[k] = batch.begin + k < index.size() ? index[batch.begin + k] * columns : 0;
      batch.level[k] = uniform(~seed, uint32_t(batch.begin) + k) * sums[batch.at[k] + columns - 1];
    }
    batch.search(sums, columns);
    batch.store(index);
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
    const rp::Buffer index = draw(totals, stream_.size(in[1]), seed);
    stream_.launch(draw_in_row_, {seed, columns, sums, index}, batches(index));
    return stream_.freeze_stop({{"index", index}});
  }

 private:
  // Batch::kSize samples in each.
  rp::Size batches(const rp::Buffer& index) { return ceil_div(stream_.width(index), 32); }

  rp::Buffer draw(const rp::Buffer& weights, rp::Size count, const rp::Value& seed) {
    stream_.label("32-bit positions").require(RP_LE, stream_.width(weights), INT32_MAX);
    const rp::Buffer sums = stream_.prefix_reduce(RP_ADD, weights);
    const rp::Buffer total = stream_.view(sums, stream_.width(sums) - 1, 1);
    const rp::Buffer cdf = stream_.launch(normalise_, {sums, total})[0];
    rp::Buffer index = stream_.create(RP_U32, count);
    stream_.launch(draw_, {seed, cdf, index}, batches(index));
    return index;
  }

  rp::Stream& stream_;
  rp::Kernel normalise_, row_total_, draw_, draw_in_row_;
};

}  // namespace sampler
