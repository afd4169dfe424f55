"""How time and memory grow with the size of a recording, and what a saved one costs to use."""

import json
from typing import Any

from harness import BIN, Fresh, Rival, Row, output_of

PROBE = BIN / "bench_probe"


def probe(*arguments: object) -> Any:
    return json.loads(output_of([PROBE, *arguments]))


def recording(ops: int, unit: str) -> Fresh:
    return Fresh(f"{ops:,} ops", lambda *_: probe("record", ops)[unit])


def scratch(label: str, width: int) -> Fresh:
    return Fresh(label, lambda *_: probe("chain-scratch", width)["bytes"])


def tenfold(name: str, title: str, unit: str, large: Fresh, small: Fresh) -> Row:
    what = "time" if unit == "seconds" else "memory"
    rivals = [Rival([small], within=12, peer=False)]
    return Row(f"{name}-{what}", f"{title}: {what}", large, rivals, [1], rounds=5, unit=unit)


ROWS = [
    Row(
        "chain-scratch",
        "Scratch of 100 elementwise kernels, width 4M",
        scratch("Reprise", 4 << 20),
        [Rival([scratch("Width 1024", 1024)], within=1, peer=False)],
        threads=[1],
        rounds=1,
        unit="bytes",
    ),
    *(
        row
        for unit in ("seconds", "bytes")
        for row in (
            tenfold(
                "record",
                "Record and plan 100,000 ops",
                unit,
                recording(100_000, unit),
                recording(10_000, unit),
            ),
        )
    ),
]
