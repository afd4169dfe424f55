// Computes element Hessians and compares them with second differences of the energy.
#include <algorithm>
#include <array>
#include <cmath>

#include "example.h"
#include "hessian/hessian.h"

namespace {

constexpr double kMu = 1.5;
constexpr double kLambda = 4;

using Corners = std::array<long double, 12>;

// For unit volume.
long double energy(const Corners& x, const double* rest_inverse) {
  long double f[3][3] = {};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      for (int e = 0; e < 3; ++e) f[i][j] += (x[3 * e + 3 + i] - x[i]) * rest_inverse[3 * e + j];
    }
  }
  long double square = 0;
  long double trace = 0;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      const long double stretch = f[0][i] * f[0][j] + f[1][i] * f[1][j] + f[2][i] * f[2][j];
      const long double strain = (stretch - (i == j ? 1 : 0)) / 2;
      square += strain * strain;
      if (i == j) trace += strain;
    }
  }
  return kMu * square + kLambda / 2 * trace * trace;
}

double second_difference(const double* corners, const double* rest_inverse, int a, int b) {
  constexpr long double kStep = 1e-4L;
  long double sum = 0;
  for (const int sign_a : {-1, 1}) {
    for (const int sign_b : {-1, 1}) {
      Corners x;
      std::copy_n(corners, 12, x.begin());
      x[a] += sign_a * kStep;
      x[b] += sign_b * kStep;
      sum += sign_a * sign_b * energy(x, rest_inverse);
    }
  }
  return double(sum / (4 * kStep * kStep));
}

void run(rp::Stream& stream) {
  std::mt19937 random(1);
  rp::Recording recording;
  for (const size_t tets : {1, 5, 37}) {
    const std::vector<double> corners = example::uniform(random, tets * 12, -1.0, 1.0);
    const std::vector<double> inverses = example::uniform(random, tets * 9, -1.0, 1.0);
    const std::vector<double> volumes = example::uniform(random, tets, 0.5, 1.0);
    const hessian::Mesh mesh{stream.from_host(corners), stream.from_host(inverses),
                             stream.from_host(volumes), kMu, kLambda};
    if (recording.get() == nullptr) recording = hessian::record(stream, mesh);
    const std::vector<double> result =
        stream.read<double>(stream.replay(recording, mesh.inputs())[0]);

    double worst = 0;
    for (size_t i = 0; i < tets * 144; ++i) {
      const size_t tet = i / 144;
      const double expected =
          volumes[tet] *
          second_difference(&corners[tet * 12], &inverses[tet * 9], int(i % 144 / 12), int(i % 12));
      const double error = std::abs(result.at(i) - expected) / (1 + std::abs(expected));
      example::require(error < 1e-5, "the Hessian matches second differences");
      worst = std::max(worst, error);
    }
    std::printf("%2zu tetrahedra: within %.1e of second differences\n", tets, worst);
  }
}

}  // namespace

int main(int argc, char** argv) { return example::run(argc, argv, run); }
