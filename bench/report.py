"""Turns results into lines for the terminal, and into the table of docs/performance.md."""

import itertools
from pathlib import Path

from harness import HOST, V3, Record
from results import Entry

UNITS = {
    "seconds": [(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s")],
    "bytes": [(1.0, "B"), (2.0**10, "KiB"), (2.0**20, "MiB"), (2.0**30, "GiB")],
}
LINE = "{:24} {:9} {:>7} {:>9}  {:36} {:>10} {:>7}  {:16} {}"
HEADING = LINE.format(
    *"Row,Level,Threads,Reprise,Against,Its figure,Ratio,Target,Result".split(",")
)


def digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def amount(value: float, unit: str) -> str:
    scale, name = max((step for step in UNITS[unit] if step[0] <= value), default=UNITS[unit][0])
    return f"{digits(value / scale)} {name}"


def ratio(record: Record) -> float:
    """In the terms of its target: our speed, or our cost."""
    above, below = record["theirs"], record["ours"]
    if record["within"] is not None:
        above, below = below, above
    return float(above / below) if below else float("inf")


def target(record: Record) -> str:
    if record["within"] is None:
        return f"speed ≥ {record['faster']:g}x"
    return f"cost ≤ {record['within']:g}x"


def line(entry: Entry, record: Record) -> str:
    result = "met" if record["met"] else "MISSED"
    if floor := record["floor"]:
        verdict = "meets" if floor["met"] else "misses"
        result += f" ({floor['side']}: {amount(floor['figure'], entry['unit'])}, {verdict} it)"
    ours, theirs = (amount(record[key], entry["unit"]) for key in ("ours", "theirs"))
    setting = entry["row"], record["level"], record["threads"]
    times = f"{digits(ratio(record))}x"
    return LINE.format(*setting, ours, record["rival"], theirs, times, target(record), result)


def summary(entries: list[Entry]) -> str:
    verdicts = [record["met"] for entry in entries for record in entry["records"]]
    text = f"{sum(verdicts)} of {len(verdicts)} targets met, counting each thread count and level."
    failed = [f"`{entry['row']}`" for entry in entries if entry["failed"]]
    return f"{text} Failed: {', '.join(failed)}." if failed else text


def headline(entries: list[Entry]) -> list[str]:
    """The chain against Dr.Jit like for like, and against its separate launches, if both ran."""
    found = [
        record
        for entry in entries
        for record in entry["records"]
        if (entry["row"], record["level"], record["threads"]) == ("chain-16", HOST, 1)
    ]
    if not found:
        return []
    traced, launches = found
    return [
        "On one thread, 100 elementwise kernels of width 16 take "
        f"{amount(traced['ours'], 'seconds')}. That is {digits(ratio(traced))}x the speed of "
        f"Dr.Jit with all of them traced as one kernel, and {digits(ratio(launches))}x that of "
        "its 100 separate launches."
    ]


def marked(record: Record) -> str:
    text = f"{digits(ratio(record))}x"
    if record["met"]:
        return text
    return f"**{text} ✗**" + (" ‡" if record["floor"] and not record["floor"]["met"] else "")


def worst(records: list[Record]) -> Record:
    return (min if records[0]["within"] is None else max)(records, key=ratio)


def library(record: Record) -> str:
    return str(record["rival"]).removesuffix(", prange")


def cells(entry: Entry, levels: list[str]) -> list[str]:
    """The first comparison at every setting, and each other one at its worst."""
    by_number: dict[int, list[Record]] = {}
    for record in entry["records"]:
        by_number.setdefault(record["comparison"], []).append(record)
    if not by_number:
        return ["", "", "", *["**failed**"] * len(levels), ""]
    first, *others = (by_number[number] for number in sorted(by_number))
    ratios = [
        "**failed**"
        if level in entry["failed"]
        else " / ".join(marked(record) for record in first if record["level"] == level)
        for level in levels
    ]
    rest = (f"{library(r)}: {marked(r)} ({target(r)})" for r in map(worst, others))
    rivals = " / ".join(dict.fromkeys(library(r) for r in first if r["level"] == first[0]["level"]))
    ours = amount(first[0]["ours"], entry["unit"])
    return [ours, rivals, target(first[0]), *ratios, "<br>".join(rest)]


def markdown(entries: list[Entry]) -> str:
    levels = [HOST]
    if any(record["level"] == V3 for entry in entries for record in entry["records"]):
        levels.append(V3)
    headings = [
        "Work",
        "Reprise",
        "Against",
        "Target",
        "Ratio",
        *(f"At `{V3}`" for _ in levels[1:]),
    ]
    lines = [
        [*headings, "Other targets, at their worst"],
        ["---", "--:", *["---"] * (3 + len(levels))],
    ]
    first_run, *later_runs = sorted({entry["run"] for entry in entries})
    for section, members in itertools.groupby(entries, lambda entry: entry["section"]):
        lines.append([f"**{section}**", *[""] * len(headings)])
        for entry in members:
            lines.append(
                [entry["title"] + " †" * (entry["run"] != first_run), *cells(entry, levels)]
            )
    table = "\n".join(f"| {' | '.join(columns)} |" for columns in lines)
    parts = [f"{entries[0]['machine']}. {summary(entries)}", *headline(entries), table]
    if later_runs:
        parts.append(
            "† From a later run on the same kind of machine, with all of that row's sides."
        )
    return "\n\n".join(parts)


def rewrite_figures(page: Path, entries: list[Entry]) -> None:
    begin, end = "<!-- figures -->\n", "\n<!-- end of figures -->"
    text = page.read_text()
    page.write_text(text[: text.index(begin)] + begin + markdown(entries) + text[text.index(end) :])
