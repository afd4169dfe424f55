"""Records once, and lets a Dask cluster replay the recording on chunks of different sizes.

A recording pickles with its compiled code, so workers on the same kind of CPU compile nothing.
"""

import numpy as np
from distributed import Client
from numpy.typing import NDArray

import reprise as rp

SOURCE = """
void inside(float x, float y, float radius, rp::Out<int> hit) {
  hit = x * x + y * y < radius * radius;
}
"""


def points(seed: int, count: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).random((2, count), np.float32)


def count_chunk(recording: rp.Recording, seed: int, count: int) -> tuple[int, int]:
    """Runs on a worker."""
    x, y = points(seed, count)
    return recording(x, y, 1.0).item(), rp.stats().compiles


def main() -> None:
    inside = rp.Kernel(SOURCE, "inside")
    count_inside = rp.freeze(lambda x, y, radius: rp.reduce(inside(x, y, radius)))
    count_inside(*points(0, 4), 1.0)
    recording = count_inside.recordings[0]

    chunks = [(seed, 100_000 + 1000 * seed) for seed in range(8)]
    # For several machines, give Client the address of their scheduler instead.
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        results = client.gather([client.submit(count_chunk, recording, *each) for each in chunks])

    hits, compiles = np.sum(results, axis=0)
    every_point = np.hstack([points(*each) for each in chunks])
    assert hits == np.count_nonzero((every_point**2).sum(axis=0) < 1)
    total = every_point.shape[1]
    print(f"pi is about {4 * hits / total:.3f}, which agrees with NumPy; {compiles} compiles")


if __name__ == "__main__":
    main()
