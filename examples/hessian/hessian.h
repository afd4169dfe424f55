// The 12x12 Hessian of each tetrahedron's St. Venant-Kirchhoff energy,
//   volume * (mu * |E|^2 + lambda / 2 * trace(E)^2),  E = (F'F - I) / 2,
// where the deformation gradient F maps the edges at rest to the edges now.
#pragma once

#include <reprise/reprise.hpp>

namespace hessian {

inline constexpr const char* kSource = R"cpp(
  template <int kRows, int kColumns>
  struct Matrix {
    double at[kRows][kColumns] = {};
  };

  template <int kRows, int kInner, int kColumns>
  Matrix<kRows, kColumns> operator*(const Matrix<kRows, kInner>& a,
                                    const Matrix<kInner, kColumns>& b) {
    Matrix<kRows, kColumns> product;
    for (int i = 0; i < kRows; ++i) {
      for (int k = 0; k < kInner; ++k) {
        for (int j = 0; j < kColumns; ++j) product.at[i][j] += a.at[i][k] * b.at[k][j];
      }
    }
    return product;
  }

  template <int kRows, int kColumns>
  Matrix<kColumns, kRows> transpose(const Matrix<kRows, kColumns>& a) {
    Matrix<kColumns, kRows> result;
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kColumns; ++j) result.at[j][i] = a.at[i][j];
    }
    return result;
  }

  void hessian(rp::Index tet, rp::Span<const double> corners, rp::Span<const double> rest_inverses,
               double volume, double mu, double lambda, rp::Span<double> result) {
    // F is linear in the corners: F[i][j] is the sum over v of x[i][v] * shape[v][j].
    Matrix<3, 4> x;
    Matrix<4, 3> shape;
    for (int k = 0; k < 12; ++k) x.at[k % 3][k / 3] = corners[tet * 12 + k];
    for (int k = 0; k < 9; ++k) {
      shape.at[k / 3 + 1][k % 3] = rest_inverses[tet * 9 + k];
      shape.at[0][k % 3] -= shape.at[k / 3 + 1][k % 3];
    }
    const Matrix<3, 3> f = x * shape;
    const Matrix<3, 3> right = transpose(f) * f;
    const Matrix<3, 3> left = f * transpose(f);
    const double pressure = lambda * (right.at[0][0] + right.at[1][1] + right.at[2][2] - 3) / 2 - mu;

    Matrix<9, 9> by_f;
    Matrix<9, 12> f_by_x;
    for (int row = 0; row < 9; ++row) {
      const int i = row / 3, j = row % 3;
      for (int column = 0; column < 9; ++column) {
        const int k = column / 3, l = column % 3;
        double entry = mu * f.at[i][l] * f.at[k][j] + lambda * f.at[i][j] * f.at[k][l];
        if (i == k) entry += mu * right.at[l][j];
        if (j == l) entry += mu * left.at[i][k];
        by_f.at[row][column] = row == column ? entry + pressure : entry;
      }
      for (int v = 0; v < 4; ++v) f_by_x.at[row][3 * v + i] = shape.at[v][j];
    }

    const Matrix<12, 12> by_x = transpose(f_by_x) * (by_f * f_by_x);
    for (int k = 0; k < 144; ++k) result[tet * 144 + k] = volume * by_x.at[k / 12][k % 12];
  }
)cpp";

// For each tetrahedron, in f64: its four corners, the inverse of the matrix whose columns are its
// edges from corner 0 at rest (by rows), and its volume at rest.
struct Mesh {
  rp::Buffer corners, rest_inverses, volumes;
  double mu, lambda;

  std::vector<rp::Value> inputs() const { return {corners, rest_inverses, volumes, mu, lambda}; }
};

// The output has 144 values for each tetrahedron.
inline rp::Recording record(rp::Stream& stream, const Mesh& mesh) {
  const rp::Kernel kernel(stream.device(), kSource, "hessian");
  const std::vector<rp::Value> in = stream.freeze_start({{"corners", mesh.corners},
                                                         {"rest_inverses", mesh.rest_inverses},
                                                         {"volumes", mesh.volumes},
                                                         {"mu", mesh.mu},
                                                         {"lambda", mesh.lambda}});
  const rp::Buffer result = stream.create(RP_F64, stream.width(mesh.volumes) * 144);
  stream.launch(kernel, {in[0], in[1], in[2], in[3], in[4], result});
  return stream.freeze_stop({{"hessians", result}});
}

}  // namespace hessian
