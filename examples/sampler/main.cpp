// Samples distributions whose size, weights and seed change every time, with no further compile.
#include <cmath>
#include <numeric>

#include "example.h"
#include "sampler/sampler.h"

namespace {

constexpr int64_t kSamples = 20000;

// Pearson's test of the counts against the weights, five standard deviations wide.
void check_counts(const std::vector<float>& weights, const std::vector<uint32_t>& samples) {
  example::require(std::ssize(samples) == kSamples, "every sample is drawn");
  std::vector<double> counts(weights.size());
  for (const uint32_t index : samples) ++counts.at(index);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  double statistic = 0;
  double freedom = -1;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) {
      example::require(counts[i] == 0, "an entry without weight is never drawn");
      continue;
    }
    const double expected = kSamples * (weights[i] / total);
    statistic += (counts[i] - expected) * (counts[i] - expected) / expected;
    ++freedom;
  }
  example::require(statistic < freedom + 5 * std::sqrt(2 * freedom), "counts follow the weights");
  std::printf("%4zu entries: chi-square %6.1f on %3.0f degrees of freedom\n", weights.size(),
              statistic, freedom);
}

void run(rp::Stream& stream) {
  sampler::Sampler sampler(stream);
  const rp::Recording list = sampler.record_list();
  const rp::Recording table = sampler.record_table();
  const uint64_t compiles = rp::stats().compiles;

  std::mt19937 random(1);
  for (uint32_t seed = 0; seed < 6; ++seed) {
    const int64_t columns = 5 + 3 * seed;
    std::vector<float> weights = example::uniform(random, (4 + 5 * seed) * columns, 0.2F, 2.0F);
    for (size_t i = seed; i < weights.size(); i += 7) weights[i] = 0;
    const rp::Buffer buffer = stream.from_host(weights);
    std::vector<rp::Value> inputs = {buffer, rp::Size(kSamples), seed};
    check_counts(weights, stream.read<uint32_t>(stream.replay(list, inputs)[0]));
    inputs.emplace_back(rp::Size(columns));
    check_counts(weights, stream.read<uint32_t>(stream.replay(table, inputs)[0]));
  }
  example::require(rp::stats().compiles == compiles, "no replay compiles");
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
