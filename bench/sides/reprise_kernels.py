"""The cases of reprise_python.py for rows/kernels.py."""

from collections.abc import Callable
from functools import partial

import conjugate_gradient
import numpy as np
from worker import Call, Case, Inputs, each

import reprise as rp

ESCAPE = """
void escape(float cx, float cy, rp::Out<int> time) {
  float x = 0, y = 0;
  int n = 0;
  while (n < 256 && x * x + y * y <= 4) {
    const float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    ++n;
  }
  time = n;
}
"""
MARCH = """
float scene(float x, float y, float z) {
  const float sphere = sqrt(x * x + y * y + z * z) - 1;
  const float ring = sqrt(x * x + z * z) - 1.75f;
  const float torus = sqrt(ring * ring + (y + 0.5f) * (y + 0.5f)) - 0.25f;
  return min(min(sphere, torus), y + 1);
}

void march(float u, float v, rp::Out<float> depth) {
  const float scale = rsqrt(u * u + v * v + 1);
  const float dx = u * scale, dy = v * scale, dz = scale;
  float t = 0;
  for (int step = 0; step < 96; ++step) {
    const float gap = scene(dx * t, dy * t, dz * t - 4);
    t += gap;
    if (gap < 1e-3f || t > 20) break;
  }
  depth = t;
}
"""
LAPLACIAN = """
void laplacian(rp::Index2 at, rp::View<const float, 2> x, rp::Out<float> y) {
  auto [i, j] = at;
  y = x(i, j + 1) + x(i + 2, j + 1) + x(i + 1, j) + x(i + 1, j + 2) - 4 * x(i + 1, j + 1);
}
"""
FILTER = """
void filter(rp::Index i, rp::Span<const float> x, rp::Span<const float> taps, rp::Out<float> y) {
  float sum = 0;
  for (int k = 0; k < taps.size(); ++k) sum += taps[k] * x[i + k];
  y = sum;
}
"""


def pixels(source: str, name: str, inputs: Inputs) -> Call:
    kernel = rp.Kernel(source, name)
    x, y = (rp.copy(inputs.array(axis, np.float32)) for axis in "xy")
    return partial(rp.freeze(lambda x, y: [kernel(x, y)]), x, y)


def laplacian(inputs: Inputs, unchecked: bool) -> Call:
    kernel = rp.Kernel(LAPLACIAN, "laplacian", unchecked=unchecked)

    def run(x: rp.Array) -> list[rp.Array]:
        return [kernel(x, shape=(x.shape[0] - 2, x.shape[1] - 2))]

    return partial(rp.freeze(run), rp.copy(inputs.array("x", np.float32).reshape(512, 512)))


def correlate(inputs: Inputs, unchecked: bool) -> Call:
    kernel = rp.Kernel(FILTER, "filter", unchecked=unchecked)

    def run(x: rp.Array, taps: rp.Array) -> list[rp.Array]:
        return [kernel(x, taps, width=x.width - taps.width + 1)]

    return partial(rp.freeze(run), *(rp.copy(inputs.array(n, np.float32)) for n in ("x", "taps")))


def sparse(inputs: Inputs, unchecked: bool) -> Call:
    kernel = rp.Kernel(conjugate_gradient.SOURCE, "multiply", unchecked=unchecked)

    def run(starts: rp.Array, columns: rp.Array, values: rp.Array, x: rp.Array) -> list[rp.Array]:
        return [kernel(starts.view(0, x.width), starts.view(1, x.width), columns, values, x)]

    indices = (rp.copy(inputs.array(name, np.int32)) for name in ("starts", "columns"))
    numbers = (rp.copy(inputs.array(name, np.float64)) for name in ("values", "b"))
    return partial(rp.freeze(run), *indices, *numbers)


def checked_and_not(name: str, prepare: Callable[..., Call]) -> dict[str, Case]:
    return {
        name: each(partial(prepare, unchecked=False)),
        f"{name}_unchecked": each(partial(prepare, unchecked=True)),
    }


CASES = {
    "escape": each(partial(pixels, ESCAPE, "escape")),
    "march": each(partial(pixels, MARCH, "march")),
    **checked_and_not("laplacian", laplacian),
    **checked_and_not("filter", correlate),
    **checked_and_not("sparse", sparse),
}
