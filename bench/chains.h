// The small programs that measure the cost of a launch.
#pragma once

#include <reprise/control.hpp>

namespace bench {

inline constexpr int kChainLength = 100;
inline constexpr float kScale = 0.999F;
inline constexpr float kShift = 0.001F;
// Without these passes, each kernel of a chain is a launch of its own.
inline constexpr uint32_t kFusion = RP_PASS_FUSE_CHAINS | RP_PASS_MERGE_LAUNCHES;

inline constexpr const char* kChainSource = R"cpp(
  void step(float x, float scale, float shift, rp::Out<float> y) {
    y = fma(x, scale, shift);
  }

  void smooth(rp::Index i, rp::Span<const float> x, rp::Out<float> y) {
    y = (x[i] + x[i + 1 < x.size() ? i + 1 : i]) * 0.5f;
  }
)cpp";

// The recordings map an f32 buffer to another, and are made at a width that no benchmark uses.
inline rp::Recording record_repeated(rp::Stream& stream, int length, uint32_t disabled_passes,
                                     const auto& launch) {
  rp::Buffer x = stream.from_host(std::vector<float>(3));
  stream.freeze_start({{"x", x}});
  for (int i = 0; i < length; ++i) x = launch(x);
  return stream.freeze_stop({{"y", x}}, disabled_passes);
}

inline rp::Recording record_chain(rp::Stream& stream, int length, uint32_t disabled_passes = 0) {
  const rp::Kernel step(stream.device(), kChainSource, "step");
  return record_repeated(stream, length, disabled_passes, [&](const rp::Buffer& x) {
    return stream.launch(step, {x, kScale, kShift})[0];
  });
}

// The chain as a loop of one kernel. With a predicate, it counts its own trips.
inline rp::Recording record_loop(rp::Stream& stream, int64_t trips, bool has_predicate) {
  const rp::Kernel kernel(stream.device(), kChainSource, "step");
  const auto step = [&](const rp::Buffer& x) {
    return stream.launch(kernel, {x, kScale, kShift})[0];
  };
  return record_repeated(stream, 1, 0, [&](const rp::Buffer& x) {
    if (!has_predicate) return std::get<0>(rp::repeat(stream, trips, step, std::tuple(x)));
    return std::get<0>(rp::while_loop(
        stream, [&](const rp::Buffer& /*y*/, rp::Size done) { return done < trips; },
        [&](const rp::Buffer& y, rp::Size done) { return std::tuple(step(y), done + 1); },
        std::tuple(x, rp::Size(0))));
  });
}

// Each element reads its neighbour, so no two of these kernels can be fused.
inline rp::Recording record_stencils(rp::Stream& stream) {
  const rp::Kernel smooth(stream.device(), kChainSource, "smooth");
  return record_repeated(stream, kChainLength, 0, [&](const rp::Buffer& x) {
    return stream.launch(smooth, {x}, stream.width(x))[0];
  });
}

}  // namespace bench
