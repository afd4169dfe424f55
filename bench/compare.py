"""Times Reprise beside its peers, and prints each ratio against its target."""

import argparse
import importlib
import json
import pkgutil
import re
import sys

import report
from harness import HERE, Row, measure


def all_rows() -> list[Row]:
    modules = pkgutil.iter_modules([str(HERE / "rows")])
    return [row for m in modules for row in importlib.import_module(f"rows.{m.name}").ROWS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("filter", nargs="?", type=re.compile, help="a regex for the rows' names")
    parser.add_argument("--list", action="store_true", help="name the rows and stop")
    parser.add_argument("--threads", type=int, choices=(1, 2), help="only this thread count")
    parser.add_argument("--docs", action="store_true", help="rewrite the figures under docs/")
    arguments = parser.parse_args()
    if arguments.docs and (arguments.filter or arguments.threads):
        parser.error("--docs needs every row")
    arguments.rows = [
        row
        for row in all_rows()
        if (arguments.filter is None or arguments.filter.search(row.name))
        and arguments.threads in (None, *row.threads)
    ]
    if not arguments.rows:
        parser.error("no row matches; try --list")
    return arguments


def main() -> int:
    """Fails if a side fails or gives a wrong result, but not for a missed target."""
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(f"{row.name:20} {row.title}" for row in arguments.rows))
        return 0

    print(report.machine(), report.line("Row", report.HEADINGS), sep="\n")
    records = []
    failed = False
    for row in arguments.rows:
        try:
            measured = measure(row, [arguments.threads] if arguments.threads else row.threads)
        except (RuntimeError, OSError) as error:
            print(f"{row.name:20} FAILED: {error}", flush=True)
            failed = True
            continue
        for record in measured:
            print(report.line(row.name, report.cells(record)), flush=True)
        records += measured

    folder = HERE.parent / "build"
    results = {"machine": report.machine(), "records": records}
    (folder / "bench.json").write_text(json.dumps(results, indent=1) + "\n")
    report.chart(records, folder / "bench.svg")
    print(f"{report.summary(records)}. Wrote build/bench.json and build/bench.svg.")
    if arguments.docs and not failed:
        report.rewrite_figures(HERE.parent / "docs" / "performance.md", records)
        report.chart(records, HERE.parent / "docs" / "performance.svg")
        print("Rewrote the figures in docs/performance.md and docs/performance.svg.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
