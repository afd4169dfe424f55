// One time step of a discontinuous Galerkin face exchange. Each face takes the values of the face
// opposite, whose nodes lie in another order, and relaxes towards them. Faces come in batches that
// share one node order.
#pragma once

#include <reprise/reprise.hpp>

namespace resample {

inline constexpr int kNodes = 10;
inline constexpr int kBatches = 16;
inline constexpr int kExchanges = 16;

inline constexpr const char* kSource = R"cpp(
  constexpr int64_t kNodes = 10;

  void resample(uint32_t from, uint32_t to, rp::Span<const uint32_t> pick,
                rp::Span<const double> src, rp::Span<double> result) {
    // Left rolled, the loop copies a face at a time. Unrolled, it would scatter several at once.
#pragma unroll 1
    for (int d = 0; d < kNodes; ++d) result[to * kNodes + d] = src[from * kNodes + pick[d]];
  }

  void axpby(double a, double x, double b, double y, rp::Out<double> z) { z = a * x + b * y; }
)cpp";

// Together, the batches' `to` name each face at most once.
struct Batch {
  rp::Buffer from, to, pick;
};

// The inputs of the recording: f64 values by face and node, then kBatches batches of u32.
inline std::vector<rp::Value> inputs(const rp::Buffer& field, const std::vector<Batch>& batches) {
  std::vector<rp::Value> values = {field};
  for (const Batch& batch : batches)
    values.insert(values.end(), {batch.from, batch.to, batch.pick});
  return values;
}

// Records on a mesh of one face. The output is the field after the step.
inline rp::Recording record(rp::Stream& stream) {
  // Every exchange uses the same indices, so only the first needs to check them.
  const rp::Kernel checked(stream.device(), kSource, "resample");
  const rp::Kernel unchecked(stream.device(), kSource, "resample", {.unchecked = true});
  const rp::Kernel axpby(stream.device(), kSource, "axpby");
  rp::Buffer field = stream.from_host(std::vector<double>(kNodes));
  std::vector<rp::Input> named = {{"field", field}};
  const auto add_input = [&](const std::string& name, size_t width) {
    rp::Buffer buffer = stream.from_host(std::vector<uint32_t>(width));
    named.push_back({name, buffer});
    return buffer;
  };
  std::vector<Batch> batches;
  for (int i = 0; i < kBatches; ++i) {
    const std::string n = std::to_string(i);
    batches.push_back(
        {add_input("from" + n, 1), add_input("to" + n, 1), add_input("pick" + n, kNodes)});
  }

  stream.freeze_start(named);
  const rp::Buffer opposite = stream.fill(stream.create(RP_F64, stream.width(field)), 0.0);
  for (int exchange = 0; exchange < kExchanges; ++exchange) {
    for (const Batch& batch : batches) {
      stream.launch(exchange == 0 ? checked : unchecked,
                    {batch.from, batch.to, batch.pick, field, opposite});
    }
    field = stream.launch(axpby, {0.125, opposite, 0.875, field})[0];
  }
  return stream.freeze_stop({{"field", field}});
}

}  // namespace resample
