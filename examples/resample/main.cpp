// Records a face exchange on one face, replays it on meshes, and compares with plain loops.
#include <algorithm>
#include <numeric>

#include "example.h"
#include "resample/resample.h"

namespace {

using resample::kNodes;

std::vector<uint32_t> shuffled(std::mt19937& random, size_t count) {
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  return order;
}

// `source[i]` is the value that lies opposite value i.
std::vector<double> reference_step(std::vector<double> field, const std::vector<size_t>& source) {
  for (int exchange = 0; exchange < resample::kExchanges; ++exchange) {
    const std::vector<double> before = field;
    for (size_t i = 0; i < field.size(); ++i) field[i] = before[source[i]] / 8 + before[i] * 0.875;
  }
  return field;
}

// Batch k has k * growth faces, so the first is empty.
void check_mesh(rp::Stream& stream, const rp::Recording& step, size_t growth) {
  std::mt19937 random(growth);
  const size_t faces = growth * resample::kBatches * (resample::kBatches - 1) / 2;
  const std::vector<uint32_t> from = shuffled(random, faces);
  const std::vector<uint32_t> to = shuffled(random, faces);
  std::vector<size_t> source(faces * kNodes);
  std::vector<resample::Batch> batches;
  for (size_t k = 0, first = 0; k < resample::kBatches; first += k++ * growth) {
    const std::vector<uint32_t> pick = shuffled(random, kNodes);
    const auto count = int64_t(k * growth);
    batches.push_back({stream.from_host(&from[first], count), stream.from_host(&to[first], count),
                       stream.from_host(pick)});
    for (size_t face = first; face < first + count; ++face) {
      for (int d = 0; d < kNodes; ++d)
        source[to[face] * kNodes + d] = from[face] * kNodes + pick[d];
    }
  }

  const std::vector<double> field = example::uniform(random, faces * kNodes, -1.0, 1.0);
  const rp::Buffer after =
      stream.replay(step, resample::inputs(stream.from_host(field), batches))[0];
  example::require(stream.read<double>(after) == reference_step(field, source),
                   "the step equals the reference");
  std::printf("%5zu faces: equal to the reference\n", faces);
}

void check_bad_index(rp::Stream& stream, const rp::Recording& step) {
  const rp::Buffer face = stream.from_host<uint32_t>({0});
  const rp::Buffer pick = stream.from_host(std::vector<uint32_t>(kNodes));
  std::vector<resample::Batch> batches(resample::kBatches, {face, face, pick});
  batches.back().to = stream.from_host<uint32_t>({1U << 31});
  const rp::Buffer field = stream.from_host(std::vector<double>(kNodes));
  example::require_data_error(stream, step, resample::inputs(field, batches), "A missing face");
}

void run(rp::Stream& stream) {
  const rp::Recording step = resample::record(stream);
  std::printf("Recorded %zu ops\n", rp_recording_op_count(step.get()));
  for (const size_t growth : {1, 7, 40}) check_mesh(stream, step, growth);
  check_bad_index(stream, step);
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
