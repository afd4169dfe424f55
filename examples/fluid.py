"""Hot smoke rises in two dimensions, by Stam's stable fluids. One recording serves every grid.

    python examples/fluid.py [build/smoke.png [HEIGHT WIDTH [STEPS]]]

It records on 6x8 cells, replays on the grid given, and draws the result.
"""

import sys

import numpy as np
from pictures import write_png

import reprise as rp

SWEEPS = 40
SOURCE = """
using Field = rp::View<const float, 2>;
using Result = rp::Out<float>;

// A cell at an edge stands in for the neighbour that it lacks.
struct Near { float left, right, up, down; };
Near near(Field f, rp::Index2 at) {
  auto [i, j] = at;
  return {f(i, max(j - 1, 0)), f(i, min(j + 1, f.extent(1) - 1)),
          f(max(i - 1, 0), j), f(min(i + 1, f.extent(0) - 1), j)};
}

void divergence(rp::Index2 at, Field u, Field v, Result d) {
  const Near x = near(u, at), y = near(v, at);
  d = 0.5f * (x.right - x.left + y.down - y.up);
}

void jacobi(rp::Index2 at, Field p, float d, Result q) {
  const Near n = near(p, at);
  q = 0.25f * (n.left + n.right + n.up + n.down - d);
}

void subtract_gradient(rp::Index2 at, Field p, float u, float v, Result new_u, Result new_v) {
  const Near n = near(p, at);
  new_u = u - 0.5f * (n.right - n.left);
  new_v = v - 0.5f * (n.down - n.up);
}

// Takes what the flow brings here in one step. Velocities are in cells for each step.
void advect(rp::Index2 at, Field f, float u, float v, Result moved) {
  auto [i, j] = at;
  const int64_t last_i = f.extent(0) - 1, last_j = f.extent(1) - 1;
  const float y = min(max(i - v, 0.f), float(last_i)), x = min(max(j - u, 0.f), float(last_j));
  const int64_t i0 = y, j0 = x, i1 = min(i0 + 1, last_i), j1 = min(j0 + 1, last_j);
  const float a = f(i0, j0) + (x - j0) * (f(i0, j1) - f(i0, j0));
  const float b = f(i1, j0) + (x - j0) * (f(i1, j1) - f(i1, j0));
  moved = a + (y - i0) * (b - a);
}

// Three burners near the floor give smoke, which rises.
void heat(rp::Index2 at, float height, float width, float& smoke, float& v) {
  auto [i, j] = at;
  for (int burner = 1; burner <= 3; ++burner) {
    const float x = (j - width * burner / 4) / height, y = i / height - 0.8f - 0.04f * burner;
    smoke = max(smoke, 1 - (x * x + y * y) * 300);
  }
  v -= 2e-4f * height * smoke;
}

void paint(float smoke, float gain, rp::Out<uint8_t> level) {
  level = 255 * (1 - exp(-gain * smoke));
}
"""
NAMES = "divergence jacobi subtract_gradient advect heat paint".split()
# Of red, green and blue.
GAINS = np.array([6, 2, 0.7], np.float32)


class Fluid:
    def __init__(self, *, unchecked: bool = False) -> None:
        self.divergence, self.jacobi, self.subtract_gradient, self.advect, self.heat, self.paint = (
            rp.Kernel(SOURCE, name, unchecked=unchecked) for name in NAMES
        )

    def project(self, u: rp.Array, v: rp.Array) -> tuple[rp.Array, rp.Array]:
        """Takes the divergence out of a flow, by solving for the pressure."""
        d, p = self.divergence(u, v, shape=u.shape), rp.zeros(u.shape, np.float32)
        for _ in range(SWEEPS):
            p = self.jacobi(p, d)
        new_u, new_v = self.subtract_gradient(p, u, v)
        return new_u, new_v

    def step(self, u: rp.Array, v: rp.Array, smoke: rp.Array) -> tuple[rp.Array, ...]:
        u, v, smoke = (self.advect(field, u, v) for field in (u, v, smoke))
        self.heat(*smoke.shape, smoke, v)
        return *self.project(u, v), smoke

    @rp.freeze(strict=True)
    def picture(self, height: int, width: int, steps: int) -> rp.Array:
        state = [rp.zeros((height, width), np.float32) for _ in range(3)]
        _, _, smoke = rp.repeat(steps, self.step, state)
        # (height, width, 1) with (3,) gives (height, width, 3).
        pixels: rp.Array = self.paint(smoke[..., None], rp.constant(GAINS))
        return pixels


def main(
    path: str = "build/smoke.png", height: int = 384, width: int = 512, steps: int = 160
) -> None:
    fluid = Fluid()
    fluid.picture(6, 8, 1)
    compiles = rp.stats().compiles
    write_png(path, fluid.picture(height, width, steps).numpy())
    print(
        f"drew {path}: {height}x{width} cells and {steps} steps, with "
        f"{Fluid.picture.record_count} recording and {rp.stats().compiles - compiles} more compiles"
    )


if __name__ == "__main__":
    main(*sys.argv[1:2], *map(int, sys.argv[2:]))  # type: ignore[arg-type]
