"""The prelude's vectors and matrices against NumPy, for a test file to run on its device."""

import numpy as np
import pytest

import reprise as rp

F = np.float32

# Each result goes to the next places of a row of `out`.
ALGEBRA = """
struct Row {
  rp::Span<float> out;
  int64_t next;
  void put(float x) { out[next++] = x; }
  template <int N> void put(rp::vec<float, N> v) { for (int k = 0; k < N; ++k) put(v[k]); }
  template <int N> void put(rp::mat<float, N> m) { for (int k = 0; k < N; ++k) put(m[k]); }
};
template <int N>
void algebra(rp::Index i, rp::Span<const float> in, rp::Span<float> out, int64_t n) {
  rp::mat<float, N> p, q;
  for (int k = 0; k < N * N; ++k) {
    p(k / N, k % N) = in[32 * i + k];
    q[k / N][k % N] = in[32 * i + 16 + k];
  }
  const rp::vec<float, N> a = p[0], b = q[1];
  Row row{out, n * i};
  row.put(-a + b * 2 - 3.0 / a * b + (1 - b) / 4);
  row.put(dot(a, b)), row.put(length(a)), row.put(normalize(a)), row.put(normalize(a - a));
  row.put(min(a, b)), row.put(max(a, 0)), row.put(clamp(a, -0.5f, b * b)), row.put(abs(a));
  row.put(floor(a)), row.put(sum(a)), row.put(min(a)), row.put(max(a)), row.put(lerp(a, b, 0.25f));
  row.put(rp::vec<float, N>(rp::vec<int, N>(a * 10) / 3 % 2));
  row.put(a == a && a != b && p == p && p != q);
  rp::vec<float, N> c(1);
  c += a, c *= b, c -= 2, c /= 4;
  row.put(c);
  row.put(p * a), row.put(a * p), row.put(p * q), row.put(transpose(p)), row.put(outer(a, b));
  row.put(trace(p)), row.put(2 * p - q / 4 + -diagonal(a));
  p += rp::mat<float, N>::identity() * 8, p *= 2;
  row.put(determinant(p)), row.put(inverse(p));
}
"""


def total(terms):
    """From first to last along the last axis, in the terms' own type."""
    return np.cumsum(terms, axis=-1)[..., -1]


def expected_algebra(p, q):
    """The results that have exact references, and then the rest."""
    a, b, eye = p[:, 0], q[:, 1], np.eye(p.shape[-1], dtype=F)
    size, transposed = np.sqrt(total(a * a)), p.swapaxes(1, 2)
    exact = [
        -a + b * 2 - 3 / a * b + (1 - b) / 4,
        *(total(a * b), size, a / size[:, None], a - a),
        *(np.minimum(a, b), np.maximum(a, 0), np.clip(a, F(-0.5), b * b), abs(a)),
        *(np.floor(a), total(a), a.min(1), a.max(1), a * F(0.75) + b * F(0.25)),
        np.fmod(np.trunc(np.trunc(a * 10) / 3), 2),
        np.ones(len(a), F),
        ((1 + a) * b - 2) / 4,
        *(total(p * a[:, None]), total(transposed * a[:, None])),
        total(p[:, :, None] * q.swapaxes(1, 2)[:, None]),
        *(transposed, a[:, :, None] * b[:, None], total(np.diagonal(p, 0, 1, 2))),
        2 * p - q / 4 - eye * a[:, None],
    ]
    heavy = ((p + eye * 8) * 2).astype(float)
    rest = [np.linalg.det(heavy), np.linalg.inv(heavy)]
    return [np.hstack([each.reshape(len(a), -1) for each in part]) for part in (exact, rest)]


class VectorChecks:
    device = "cpu"

    def kernel(self, source, name="f", **options):
        return rp.Kernel(source, name, device=self.device, **options)

    def put(self, array):
        return rp.asarray(array, device=self.device)

    @pytest.mark.parametrize("n", [2, 3, 4])
    def test_operations_have_the_bits_of_numpys(self, n):
        data = np.random.default_rng(n).normal(size=(5, 32)).astype(F)
        p, q = (data[:, at : at + n * n].reshape(-1, n, n) for at in (0, 16))
        exact, rest = expected_algebra(p, q)
        columns = exact.shape[1] + rest.shape[1]
        out = self.put(np.zeros(5 * columns, F))
        self.kernel(ALGEBRA, f"algebra<{n}>")(self.put(data.ravel()), out, columns, width=5)
        got = out.numpy().reshape(5, -1)
        np.testing.assert_array_equal(got[:, : exact.shape[1]], exact)
        np.testing.assert_allclose(got[:, exact.shape[1] :], rest, rtol=1e-5, atol=1e-8)

    def test_they_are_packed_constants(self):
        source = """
        static_assert(sizeof(rp::vec3f) == 12 && sizeof(rp::mat3d) == 72);
        static_assert(alignof(rp::vec4u) == 4);
        constexpr rp::vec3i kUp = cross(rp::vec3i(1, 2, 3), rp::vec3i{4, 5, 7});
        static_assert(kUp == rp::vec3i(-1, 5, -3) && cross(rp::vec2i(1, 2), rp::vec2i(3, 4)) == -2);
        constexpr rp::mat2f kTurn(0, -1, 1, 0);
        static_assert(kTurn == rp::mat2f({0, -1}, {1, 0}) && determinant(rp::mat2d(kTurn)) == 1);
        void f(int k, rp::Out<int> y) {
          auto [a, b, c] = kUp * k;
          y = a + b * kUp[k] + c;
        }"""
        assert self.kernel(source)(self.put(np.int32([1, 2]))).numpy().tolist() == [21, -38]

    def test_an_integer_division_by_zero_fails(self):
        source = "void f(int k, rp::Out<int> y) { rp::vec2i v(6); v /= k; y = sum(v / (k - 1)); }"
        divide = self.kernel(source)
        assert divide(self.put(np.int32([3]))).item() == 2
        for k in (0, 1):
            with pytest.raises(rp.DataError, match="divided by zero"):
                divide(self.put(np.int32([k]))).wait()

    def test_a_float_does_not_silently_become_an_integer(self):
        with pytest.raises(rp.CompileError, match="cannot take a float"):
            self.kernel("void f(int& x) { x = (rp::vec2i(x) * 0.5f).x; }")
