"""The JSON file of results: a list with an entry for each row, whose records are from one run."""

import json
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness import Row

Entry = dict[str, Any]


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores; "
        f"Dr.Jit {version('drjit')}, Warp {version('warp-lang')}, Numba {version('numba')}, "
        f"NumPy {version('numpy')}, Python {platform.python_version()}"
    )


def entry(row: Row, section: str, started: str) -> Entry:
    """`failed` lists the levels at which a side failed or was wrong."""
    named = {"row": row.name, "title": row.title, "section": section, "unit": row.unit}
    return named | {"machine": machine(), "run": started, "failed": [], "records": []}


def read(path: Path) -> list[Entry]:
    return list(json.loads(path.read_text())) if path.exists() else []


def write(entries: list[Entry], path: Path) -> None:
    path.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")
