"""Arrays with several axes, from Python."""

import problems
from harness import Rival, Row
from libraries import reprise_python


def matrix(name: str, title: str, suffix: str, side: int, within: float) -> Row:
    problem = problems.chain([side * side], length=1)
    one_axis = reprise_python(f"single{suffix}", problem, "One axis")
    return Row(
        f"shapes-{name}",
        f"One kernel on a {side}x{side} {title}",
        reprise_python(f"matrix{suffix}", problem),
        [Rival([one_axis], within=within, peer=False)],
        threads=[1],
    )


ROWS = [
    matrix("matrix-1m", "matrix", "", 1024, within=1.1),
    matrix("matrix-16", "matrix", "", 4, within=1.5),
    matrix("numpy-16", "NumPy matrix", "_numpy", 4, within=1.5),
    matrix("direct-16", "matrix, called directly", "_direct", 4, within=1.5),
]
