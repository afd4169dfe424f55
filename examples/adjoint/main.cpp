// Differentiates through a data-dependent loop and compares with finite differences.
#include <cmath>

#include "adjoint/adjoint.h"
#include "example.h"

namespace {

long double loss(long double x, long double rate) {
  long double sum = 0;
  for (; x < 4; x += (rate * x + 1 / (1 + x * x)) / 8) sum += x * x / 8;
  return sum;
}

bool close(double value, long double expected) {
  return std::abs(value - expected) < 1e-6 * (1 + std::abs(expected));
}

void check_gradients(rp::Stream& stream, const rp::Recording& recording, size_t width,
                     double rate) {
  // Small enough that no difference here spans a change in the number of steps.
  constexpr long double kNudge = 1e-8L;
  std::mt19937 random(width);
  const std::vector<double> x = example::uniform(random, width, 0.0, 4.5);
  const std::vector<rp::Buffer> out = stream.replay(recording, {stream.from_host(x), rate});
  const std::vector<double> losses = stream.read<double>(out[0]);
  const std::vector<double> by_x = stream.read<double>(out[1]);
  const std::vector<double> by_rate = stream.read<double>(out[2]);
  for (size_t i = 0; i < width; ++i) {
    const auto slope = [&](long double dx, long double drate) {
      return (loss(x[i] + dx, rate + drate) - loss(x[i] - dx, rate - drate)) / (2 * kNudge);
    };
    example::require(close(losses.at(i), loss(x[i], rate)), "the loss is right");
    example::require(close(by_x.at(i), slope(kNudge, 0)), "the derivative by x is right");
    example::require(close(by_rate.at(i), slope(0, kNudge)), "the derivative by the rate is right");
  }
  std::printf("%4zu gradients at rate %.1f match finite differences\n", width, rate);
}

void run(rp::Stream& stream) {
  const rp::Recording recording = adjoint::record(stream);
  check_gradients(stream, recording, 33, 0.5);
  example::require_data_error(stream, recording, {stream.from_host<double>({3.9, 0.1}), 0.001},
                              "A loop too long for the stack");
  check_gradients(stream, recording, 1000, 0.3);
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
