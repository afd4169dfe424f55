"""Every command on files with loops, branches and scalar arithmetic. make_loops.cpp has those."""

import os
import re

import numpy as np
import pytest
from conftest import made_folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return made_folder(tmp_path_factory, "loops")


@pytest.fixture
def grow(folder):
    return folder / "grow.rpr"


@pytest.fixture
def collatz(folder):
    return folder / "collatz.rpr"


def ints(*values):
    return np.array(values, "i4")


def descent(start, **changes):
    return {"x": ints(start), "odd": ints(0), "dt": 0.25, "limit": 200} | changes


def sequence(x):
    """Without the last 1."""
    while x > 1:
        yield x
        x = 3 * x + 1 if x % 2 else x // 2


def section(text, title):
    return re.search(rf"^{title}.*\n((?:  .*\n)*)", text, re.MULTILINE)[1]


def test_validate_sweeps_bounds_and_trips(tool, grow):
    report = tool.json("validate", grow, inputs={"x": "0..3", "n": "0..9", "most": "3..50"})
    (output,) = report["outputs"]
    assert (report["points"], report["at"]["most"]) == (4 * 10 * 48, 50)
    assert (output["width"], output["data_dependent"]) == (50, True)


def test_validate_takes_no_trip(tool, grow):
    few, many = (
        tool.json("validate", grow, inputs={"x": 1, "n": n, "most": 999}) for n in (1, 2**62)
    )
    assert few == many
    assert few["scratch_bytes"] >= 2 * 4 * 999


@pytest.mark.parametrize(
    ("inputs", "at", "message"),
    [
        ({"x": "0..9", "n": 1, "most": 5}, {"x": 6}, "has width 6 but its bound is 5"),
        ({"x": 1, "n": "-1..1", "most": 5}, {"n": -1}, "the number of trips"),
    ],
)
def test_validate_finds_where_a_loop_cannot_start(tool, grow, inputs, at, message):
    report = tool.json("validate", grow, inputs=inputs, code=1)
    assert report["at"] == at
    assert message in report["error"]["message"]


def test_validate_evaluates_scalars(tool, collatz):
    inputs = {"x": 1, "odd": 1, "limit": "0..9"}
    assert tool.json("validate", collatz, inputs=inputs | {"dt": 0})["points"] == 10
    assert "sqrt" in tool.error("validate", collatz, inputs=inputs | {"dt": -1})


def test_validate_lists_the_guards_of_a_body_apart(tool, collatz):
    regions = {g["condition"]: g.get("region") for g in tool.json("validate", collatz)["guards"]}
    assert (regions["dt >= 0"], regions["trip(op 0) < limit"]) == (None, 0)
    text = tool("validate", collatz).stdout
    assert "trip(op 0) < limit" in section(text, "guards in loops and branches")
    assert "trip(op 0)" not in section(text, "guards$")


@pytest.mark.parametrize("start", [1, 6, 27])
def test_run_follows_the_data(tool, collatz, start):
    assert tool.json("run", collatz, "-o", "out", inputs=descent(start))["compiles"] == 0
    steps = list(sequence(start))
    assert np.load("out/last.npy").tolist() == [1]
    assert np.load("out/time.npy").tolist() == [0.5 * len(steps)]
    assert np.load("out/written/odd.npy").tolist() == [sum(x % 2 for x in steps)]


def test_run_writes_state_at_its_last_width(tool, grow):
    tool("run", grow, "-o", "out", inputs={"x": ints(10), "n": 3, "most": 99})
    assert np.load("out/y.npy").tolist() == [16, 6, 4, 2]


def test_run_names_the_trip_that_fails(tool, grow, collatz):
    message = tool.error("run", grow, "-o", "out", inputs={"x": ints(1), "n": 9, "most": 3})
    assert re.search("has width 4 but its bound is 3.*on trip 2", message)
    message = tool.error("run", collatz, "-o", "out", inputs=descent(27, limit=50))
    assert re.search("max_trips is 50.*loop descend", message)
    assert not list(os.scandir("out/written"))


def test_profile_counts_trips_and_branches(tool, collatz):
    steps = list(sequence(27))
    trips, odd = 2 * len(steps), 2 * sum(x % 2 for x in steps)
    report = tool.json("profile", collatz, "--repeat", 2, inputs=descent(27))
    assert report["loops"] == [{"op": 0, "label": "descend", "runs": 2, "trips": trips}]
    assert report["branches"] == [{"op": 4, "label": "parity", "runs": trips, "taken": odd}]
    assert next(k["calls"] for k in report["kernels"] if k["name"] == "halve") == trips - odd
    text = " ".join(tool("profile", collatz, "--repeat", 2, inputs=descent(27)).stdout.split())
    assert f'op 0 loop "descend" {trips} trips in 2 runs' in text
    assert f'op 4 if "parity" true {odd} times in {trips} runs' in text


@pytest.mark.parametrize("n", [0, 5])
def test_profile_keeps_loops_with_no_label_apart(tool, grow, n):
    report = tool.json("profile", grow, "--repeat", 1, inputs={"x": ints(1), "n": n, "most": 9})
    assert [(loop["runs"], loop["trips"]) for loop in report["loops"]] == [(1, n), (n, 2 * n)]


def test_the_description_has_regions(tool, collatz):
    report = tool.json("inspect", collatz)
    loop, branches = report["regions"]
    assert (loop["kind"], loop["parent"], loop["trip_limit"]) == ("loop", None, "limit")
    assert (branches["kind"], branches["parent"]) == ("branches", 0)
    assert loop["bounds"] == ["width(x)", None]
    assert [report["buffers"][each]["name"] for each in loop["writes"]] == ["odd"]
    marks = [report["ops"][op] for op in loop["ops"] + branches["ops"]]
    assert [(op["op"], len(op["operands"])) for op in marks] == [
        *(("loop", 2), ("loop_test", 1), ("loop_end", 2)),
        *(("if", 1), ("else", 1), ("end_if", 1)),
    ]
    assert marks[2]["operands"][1] == {"value": "state 1 of op 0 + sqrt(dt)", "type": "f64"}
    assert [op.get("region") for op in report["ops"]] == [0] * 4 + [1] * 7 + [0, None, None]

    given = [op["operands"][0]["buffer"] for op in (marks[0], marks[4], marks[5])]
    assert report["buffers"][loop["state"][0]["buffer"]]["may_be"] == given
    assert report["buffers"][branches["results"][0]["buffer"]]["may_be"] == given[1:]
    assert [each["spare_for"] for each in report["buffers"] if "spare_for" in each] == given[1:]


def test_a_counted_loop_has_no_condition(tool, grow):
    first, test = tool.json("inspect", grow)["ops"][:2]
    assert (first["fields"]["counted"], test["operands"], test["counts_from"]) == (True, [], [])


def test_scratch_is_used_by_the_steps_that_the_state_reaches(tool, grow):
    report = tool.json("inspect", grow, "--plan")
    steps, ops = report["plan"]["steps"], report["ops"]
    users = [i for i, step in enumerate(steps) if ops[step["ops"][0]]["op"] in ("launch", "memcpy")]
    assert len(users) == 3
    assert [block["steps"] for block in report["plan"]["scratch"]] == [users, users]


def test_inspect_indents_what_a_region_holds(tool, collatz):
    rows = section(tool("inspect", collatz).stdout, "ops").splitlines()
    assert [re.sub(r"(?<=\S)  +", ": ", row[6:]) for row in rows] == [
        'loop "descend": at most limit trips',
        "  state 0: %2, at first x, width at most width(x)",
        "  state 1: f64 number, at first 0",
        "  launch above_one: %2 -> %3 over width(x)",
        'loop test "descend": %3',
        "  launch is_odd: %2 -> %4 over width(x)",
        '  if "parity": %4',
        "    launch increment: odd -> odd over width(odd)",
        "    launch affine: %2, 3, 0 -> %5 over width(x)",
        "    launch affine: %5, 1, 1 -> %6 over width(x)",
        "    gives: %6",
        '  else "parity"',
        "    launch halve: %2 -> %7 over width(x)",
        "    gives: %7",
        '  end if "parity": -> %8',
        "  next state: %8, state 1 of op 0 + sqrt(dt)",
        'loop end "descend": -> %9, result 1 of op 0',
        "fill: result 1 of op 0 -> %12",
        "memcpy: %9 -> %13",
    ]


def test_inspect_shows_counted_trips_and_given_bounds(tool, grow):
    text = " ".join(tool("inspect", grow).stdout.split())
    assert "loop (counted) n trips state 0 %1, at first x, width at most most" in text
    assert "loop (counted) 2 trips" in text
    assert "carried, is x or %2" in text


def test_the_drawing_nests_its_clusters(tool, collatz):
    dot = re.sub(r'"(\\.|[^"\\])*"', "", tool("inspect", collatz, "--dot").stdout)
    path, inside = [], {}
    for opened, op in re.findall(r"(\w+) \{|op(\d+);|\}", dot):
        if op:
            inside[int(op)] = path[1:]
        else:
            path = [*path, opened] if opened else path[:-1]
    loop, branches = ["cluster_region0"], ["cluster_region0", "cluster_region1"]
    assert path == []
    assert inside == (
        dict.fromkeys([0, 1, 2, 3, 11], loop)
        | dict.fromkeys([4, 5, 8, 9, 10], branches)
        | dict.fromkeys([6, 7], [*branches, "cluster6"])
    )


def test_the_drawing_follows_the_state(tool, collatz):
    dot = tool("inspect", collatz, "--dot").stdout

    def edges(label):
        return re.findall(rf'(\w+ -> \w+) .*label="{label}"', dot)

    assert edges("x") == ["buffer0 -> op0"]
    assert edges("%2") == ["op0 -> op1", "op0 -> op3", "op0 -> op6", "op0 -> op9"]
    assert edges("%8") == ["op10 -> op11"]
    assert edges("state 0") == edges("state 1") == ["op11 -> op0"]
    assert edges("%9") == ["op11 -> op13"]
    assert "op11 -> op12" in edges("number")
    # The second branch does not follow the first one's write.
    assert edges("odd") == [
        *("buffer1 -> op0", "op0 -> op4", "op4 -> op5", "op5 -> op8"),
        *("op4 -> op10", "op10 -> op11", "op11 -> op0"),
    ]
