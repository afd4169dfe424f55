"""Draws each row's speed against its best peer."""

from pathlib import Path

import matplotlib
from harness import HOST, V3
from matplotlib.figure import Figure
from results import Entry

# By level and thread count: the legend, the marker and its place within a row.
MARKS = {
    (HOST, 1): ("1 thread", "o", "#2b6cb0", -0.12),
    (HOST, 2): ("2 threads", "o", "#8fbce6", 0.12),
    (V3, 1): (f"1 thread, {V3}", "D", "#c05621", -0.12),
    (V3, 2): (f"2 threads, {V3}", "D", "#f6ad55", 0.12),
}


def speeds(entry: Entry, level: str, threads: int) -> list[float]:
    return [
        record["theirs"] / record["ours"]
        for record in entry["records"]
        if record["peer"] and (record["level"], record["threads"]) == (level, threads)
    ]


def draw(entries: list[Entry], path: Path) -> None:
    timed = [entry for entry in entries if entry["unit"] == "seconds"]
    rows = [entry for entry in timed if any(record["peer"] for record in entry["records"])]
    figure = Figure(figsize=(9.5, 1.3 + 0.18 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for setting, (legend, marker, colour, offset) in MARKS.items():
        least = {
            place + offset: min(found)
            for place, entry in enumerate(rows)
            if (found := speeds(entry, *setting))
        }
        if least:
            axes.plot(list(least.values()), list(least), marker, ms=4, color=colour, label=legend)
    axes.set_xscale("log", base=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(color="#e6e6e6", linewidth=0.6)
    axes.xaxis.set_major_formatter("{x:.3g}x")
    axes.set_yticks(range(len(rows)), [entry["title"] for entry in rows], size=8)
    axes.set_ylim(len(rows), -1)
    axes.tick_params(labeltop=True)
    axes.set_xlabel(
        "Speed of Reprise relative to the best peer; below 1x the peer wins.\n"
        f"At {V3}, only the peer that the target names is timed."
    )
    axes.spines[["top", "right"]].set_visible(False)
    if rows:
        figure.legend(loc="outside upper right", ncols=4, fontsize=8)
    # Keeps the file small, and the same for the same figures.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "reprise"}):
        figure.savefig(path, metadata={"Date": None})
