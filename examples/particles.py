"""Two jets of particles meet in the air, and scatter each other. One recording serves any number.

    python examples/particles.py [build/jets.png [PARTICLES_IN_A_STEP [STEPS]]]

It records with a handful of particles, replays with tens of thousands, and draws the result.
"""

import dataclasses
import math
import sys

import numpy as np
from numpy.typing import NDArray
from pictures import write_png

import reprise as rp

SOURCE = """
using rp::vec3f, rp::vec3i;
using Vectors = rp::Span<const vec3f>;

struct World { float dt, diameter, stiffness, damping; vec3f gravity; int cells; };

// Space is cut into cells as wide as a particle. Their grid repeats along y and z, and its first
// and last cells along x reach to infinity.
vec3i cell_of(const World& w, vec3f x) {
  const vec3i cell(floor(x / w.diameter));
  return {clamp(cell.x, 0, w.cells - 1), cell.y, cell.z};
}
uint32_t row_of(const World& w, int y, int z) {
  return ((z & (w.cells - 1)) * w.cells + (y & (w.cells - 1))) * w.cells;
}

void locate(const World& w, vec3f x, rp::Out<uint32_t> bucket) {
  const vec3i cell = cell_of(w, x);
  bucket = row_of(w, cell.y, cell.z) + cell.x;
}

void pick(uint32_t index, Vectors from, rp::Out<vec3f> to) { to = from[index]; }

// Particles that overlap push each other apart. They come here in the order of their cells, and
// each goes back to its own place `i`.
void advance(const World& w, uint32_t i, vec3f x, vec3f v, rp::Span<const uint32_t> starts,
             Vectors xs, Vectors vs, rp::Span<vec3f> new_x, rp::Span<vec3f> new_v) {
  const vec3i home = cell_of(w, x);
  const int first = max(home.x - 1, 0), past = min(home.x + 2, w.cells);
  vec3f force = w.gravity;
  for (int k = 0; k < 9; ++k) {
    const uint32_t row = row_of(w, home.y + k % 3 - 1, home.z + k / 3 - 1);
    for (uint32_t j = starts[row + first], end = starts[row + past]; j < end; ++j) {
      const vec3f apart = x - xs[j];
      const float square = dot(apart, apart);
      if (square == 0 || square >= w.diameter * w.diameter) continue;
      const float distance = sqrt(square);
      const vec3f push = apart * (w.stiffness / distance) + (vs[j] - v) * w.damping;
      force += push * (w.diameter - distance);
    }
  }
  v += force * w.dt;
  new_x[i] = x + v * w.dt;
  new_v[i] = v;
}

void aloft(vec3f x, rp::Out<bool> is_aloft) { is_aloft = x.z > 0; }

// Seen from the side, a particle is warm if it flies to the right and cold if to the left.
void shine(vec3f x, vec3f v, float scale, rp::View<vec3f, 2> light) {
  const float row = light.extent(0) - x.z * scale, column = light.extent(1) / 2 + x.y * scale;
  if (row < 0 || row >= light.extent(0) || column < 0 || column >= light.extent(1)) return;
  const float warmth = 0.5f + 0.5f * normalize(v).y;
  light(row, column) += lerp(vec3f(0.1f, 0.4f, 1), vec3f(1, 0.4f, 0.1f), warmth);
}

void expose(float light, rp::Out<uint8_t> level) { level = 255 * (1 - exp(-1.2f * light)); }
"""
NAMES = "locate pick advance aloft shine expose".split()


@dataclasses.dataclass
class World:
    dt: float = 0.01
    diameter: float = 1.0
    stiffness: float = 2000.0
    damping: float = 2.0
    gravity: tuple[float, float, float] = (0.0, 0.0, -9.8)
    # Along each axis of the grid: a power of two, and 4 or more.
    cells: int = 64


class Particles:
    def __init__(self, *, unchecked: bool = False) -> None:
        self.locate, self.pick, self.advance, self.aloft, self.shine, self.expose = (
            rp.Kernel(SOURCE, name, unchecked=unchecked) for name in NAMES
        )

    @rp.freeze(strict=True)
    def step(
        self, world: World, x: rp.Array, v: rp.Array, added_x: rp.Array, added_v: rp.Array
    ) -> tuple[rp.Array, rp.Array]:
        """Moves the particles on, drops those that reach the floor, and appends the added ones."""
        order, starts = rp.mkperm(self.locate(world, x), world.cells**3)
        xs, vs = self.pick(order, x), self.pick(order, v)
        x, v = rp.empty(x.shape, np.float32), rp.empty(x.shape, np.float32)
        self.advance(world, order, xs, vs, starts, xs, vs, x, v)
        kept = rp.compress(self.aloft(x))
        return self.joined(kept, x, added_x), self.joined(kept, v, added_v)

    def joined(self, kept: rp.Array, old: rp.Array, added: rp.Array) -> rp.Array:
        both = rp.empty((len(kept) + len(added), 3), np.float32)
        self.pick(kept, old, both[: len(kept)])
        rp.copy(added, both[len(kept) :])
        return both

    @rp.freeze(strict=True)
    def picture(self, x: rp.Array, v: rp.Array, height: int, width: int, scale: float) -> rp.Array:
        light = rp.zeros((height, width, 3), np.float32)
        self.shine(x, v, scale, light)
        pixels: rp.Array = self.expose(light)
        return pixels


def jets(count: int, random: np.random.Generator) -> tuple[NDArray[np.float32], ...]:
    """What two nozzles give in a step. They are wide enough for the particles to fit through."""
    side = random.choice([-1, 1], (count, 1))
    spread = random.normal(0, 0.8 * math.sqrt(count), (count, 3)) * [1, 1, 0]
    x = side * [0, -90, 0] + [32, 0, 1] + spread
    v = side * [0, 24, 0] + [0, 0, 50] + random.normal(0, 0.4, (count, 3))
    return x.astype(np.float32), v.astype(np.float32)


def main(path: str = "build/jets.png", count: int = 60, steps: int = 900) -> None:
    particles, world, random = Particles(), World(), np.random.default_rng(0)
    x, v = particles.step(world, *jets(4, random), *jets(2, random))
    particles.picture(x, v, 3, 4, 0.01)
    compiles = rp.stats().compiles
    for _ in range(steps):
        x, v = particles.step(world, x, v, *jets(count, random))
    write_png(path, particles.picture(x, v, 384, 512, 2.0).numpy())
    print(
        f"drew {path}: {len(x)} particles after {steps} steps, with {Particles.step.record_count} "
        f"recording and {rp.stats().compiles - compiles} more compiles"
    )


if __name__ == "__main__":
    main(*sys.argv[1:2], *map(int, sys.argv[2:]))  # type: ignore[arg-type]
