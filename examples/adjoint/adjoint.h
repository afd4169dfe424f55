// A reverse-mode gradient through a loop whose length depends on the data. From x, Euler steps of
// x' = rate * x + 1 / (1 + x^2) run until x reaches 4; the loss is the integral of x^2 on the way.
#pragma once

#include <reprise/reprise.hpp>

namespace adjoint {

inline constexpr const char* kSource = R"cpp(
  void gradient(double x, double rate, rp::Out<double> loss, rp::Out<double> by_x,
                rp::Out<double> by_rate) {
    constexpr double kStep = 0.125;
    constexpr int kCapacity = 64;
    // Each adjoint starts as the state's direct effect on the loss. An overflow fails the launch
    // but does not end the loop, so the loop counts too.
    rp::Stack<double, kCapacity> tape;
    double sum = 0;
    for (int steps = 0; x < 4 && steps <= kCapacity; ++steps) {
      tape.push(x, 2 * kStep * x);
      sum += kStep * x * x;
      x += kStep * (rate * x + 1 / (1 + x * x));
    }

    double later = 0;
    double rate_adjoint = 0;
    while (!tape.empty()) {
      const auto [state, direct] = tape.pop();
      const double square = 1 + state * state;
      rate_adjoint += later * kStep * state;
      later = direct + later * (1 + kStep * (rate - 2 * state / (square * square)));
    }
    loss = sum;
    by_x = later;
    by_rate = rate_adjoint;
  }
)cpp";

// Takes f64 starting points and a rate. Gives each loss, and its derivatives by both.
inline rp::Recording record(rp::Stream& stream) {
  const rp::Kernel gradient(stream.device(), kSource, "gradient");
  const rp::Buffer x = stream.from_host<double>({1, 2});
  const std::vector<rp::Buffer> out =
      stream.launch(gradient, stream.freeze_start({{"x", x}, {"rate", 1.0}}));
  return stream.freeze_stop({{"loss", out[0]}, {"by_x", out[1]}, {"by_rate", out[2]}});
}

}  // namespace adjoint
