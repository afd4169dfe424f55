"""Times Reprise beside its peers, and prints each ratio against its target."""

import argparse
import importlib
import re
import sys
import time
from pathlib import Path

import chart
import report
import results
from harness import HERE, HOST, V3, Row, measure

# The modules of rows/, in the table's order.
SECTIONS = {
    "kernels": "Kernels",
    "workloads": "The C++ examples",
    "loops": "Loops",
    "launches": "Launches",
    "python": "Calls from Python",
    "floors": "Against the bare machine",
    "primitives": "Primitives",
    "sorts": "Sorts",
    "axes": "Axes",
    "shapes": "Shapes",
    "elements": "Vector elements",
    "matmul": "Matrix products",
    "models": "PyTorch models",
    "scaling": "Size and files",
}
BUILD, DOCS = HERE.parent / "build", HERE.parent / "docs"
# Each row, with its section's heading.
ROWS = [
    (row, heading)
    for module, heading in SECTIONS.items()
    for row in importlib.import_module(f"rows.{module}").ROWS
]


def levels(row: Row) -> list[str]:
    has_avx512 = "avx512f" in Path("/proc/cpuinfo").read_text()
    return [HOST, V3] if has_avx512 and any(rival.at_v3 for rival in row.rivals) else [HOST]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("filter", nargs="?", type=re.compile, help="a regex for the rows' names")
    parser.add_argument("--list", action="store_true", help="name the rows and stop")
    parser.add_argument("--threads", type=int, choices=(1, 2), help="only this thread count")
    parser.add_argument("--level", choices=(HOST, V3), help="only this processor level")
    parser.add_argument("--docs", action="store_true", help="rewrite these rows under docs/")
    arguments = parser.parse_args()
    if arguments.docs and (arguments.threads or arguments.level):
        parser.error("--docs needs every thread count and level")
    arguments.earlier = []
    if arguments.docs and arguments.filter:
        arguments.earlier = results.read(DOCS / "performance.json")
        if {entry["machine"] for entry in arguments.earlier} != {results.machine()}:
            parser.error("--docs needs every row, as the page has no figures from this machine")
    arguments.rows = [
        (row, heading)
        for row, heading in ROWS
        if (arguments.filter is None or arguments.filter.search(row.name))
        and arguments.threads in (None, *row.threads)
        and arguments.level in (None, *levels(row))
    ]
    if not arguments.rows:
        parser.error("no row matches; try --list")
    return arguments


def run(row: Row, entry: results.Entry, arguments: argparse.Namespace) -> None:
    """Adds the row's records to its entry, or what went wrong."""
    start = time.monotonic()
    for level in [arguments.level] if arguments.level else levels(row):
        try:
            records = measure(row, [arguments.threads] if arguments.threads else row.threads, level)
        except Exception as error:
            print(f"{row.name:24} FAILED at {level}: {error}", flush=True)
            entry["failed"].append(level)
            continue
        for record in records:
            print(report.line(entry, record), flush=True)
        entry["records"] += records
    entry["seconds"] = round(time.monotonic() - start, 1)


def main() -> int:
    """Fails if a side fails or gives a wrong result, but not for a missed target."""
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(f"{row.name:24} {row.title}" for row, _ in arguments.rows))
        return 0

    print(results.machine(), report.HEADING, sep="\n")
    started = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime())
    entries = []
    for row, heading in arguments.rows:
        entries.append(results.entry(row, heading, started))
        run(row, entries[-1], arguments)
        results.write(entries, BUILD / "bench.json")
    print(*report.headline(entries), report.summary(entries), sep="\n")

    if arguments.docs:
        by_name = {entry["row"]: entry for entry in (*arguments.earlier, *entries)}
        published = [by_name[row.name] for row, _ in ROWS if row.name in by_name]
        results.write(published, DOCS / "performance.json")
        report.rewrite_figures(DOCS / "performance.md", published)
        chart.draw(published, DOCS / "performance.svg")
        print("Rewrote docs/performance.json, docs/performance.svg and the page's figures.")
    chart.draw(entries, BUILD / "bench.svg")
    print("Wrote build/bench.json and build/bench.svg.")
    return int(any(entry["failed"] for entry in entries))


if __name__ == "__main__":
    sys.exit(main())
