"""Records on 4 values and replays on 6. With a path it also saves the recording there."""

import sys

import numpy as np

import reprise as rp

diff = rp.Kernel(
    "void diff(rp::Index i, rp::Span<const int> x, rp::Out<int> d) { d = x[i + 1] - x[i]; }", "diff"
)


@rp.freeze
def f(x: rp.Array) -> rp.Array:
    return rp.prefix_reduce(diff(x, width=x.width - 1))


print(f(np.array([1, 2, 4, 7], np.int32)).numpy())  # Records: [1 3 6]
print(f(np.array([1, 2, 4, 7, 11, 16], np.int32)).numpy())  # Replays: [ 1  3  6 10 15]

recording = f.recordings[0]
print(recording.dry_run(x=1_000_000).output_widths)  # {'out': 999999}
if len(sys.argv) > 1:
    recording.save(sys.argv[1])
