import os
import pty
from pathlib import Path

import numpy as np
import pytest

SIZES = {"x": 10, "again": "@x", "n": 3, "k": 7, "mode": 0.5}
PRIMITIVES = {"x": 5, "mask": 4, "keys": 4, "buckets": 3}


def widths(report):
    return {output["name"]: output["width"] for output in report["outputs"]}


def test_without_inputs_it_prints_the_constraints(tool, golden):
    guards = tool.json("validate", golden("sizes"))["guards"]
    origins = {guard["condition"]: guard["origin"] for guard in guards}
    assert origins["n > 0"] == "guard before op 0 (n is positive)"
    assert {"mode == 0.5", "width(x) % 2 == 0", "width(x) - 1 >= 0", "n != 0"} <= origins.keys()
    assert "i32[width(x) - 1]" in tool("validate", golden("sizes")).stdout


def test_without_inputs_a_device_changes_nothing(tool, golden):
    report = tool.json("validate", golden("sizes"), "--device", "cuda:0")
    assert report == tool.json("validate", golden("sizes"))


def test_a_foreign_kernel_is_refused_for_another_kind_of_device(tool, golden):
    inputs = {"x": "4", "y": "@x"}
    message = tool.error("validate", golden("foreign"), "--device", "cuda:0", inputs=inputs)
    assert "foreign kernel for the CPU, so it cannot run on CUDA" in message
    tool("validate", golden("foreign"), "--device", "cpu", inputs=inputs)


def test_without_inputs_a_width_is_text_under_another_name(tool, golden):
    tail = tool.json("validate", golden("sizes"))["outputs"][1]
    assert tail == {
        "name": "tail",
        "type": "i32",
        "data_dependent": False,
        "width_text": "width(x) - 1",
        "shape_text": ["width(x) - 1"],
    }


def test_a_written_input_may_follow_a_width(tool, golden):
    tool("validate", golden("foreign"), inputs={"x": "0..9", "y": "@x"})


def test_reports_widths_and_bytes(tool, golden):
    inputs = SIZES | {"x": np.zeros((2, 5), "i4"), "n": np.int64(3)}
    report = tool.json("validate", golden("sizes"), inputs=inputs)
    assert widths(report) == {"sizes": 8, "tail": 9, "ks": 3, "host": 2, "table": 3}
    parts = [report[f"{part}_bytes"] for part in ("input", "constant", "output", "scratch")]
    assert parts == [40, 12, 100, 0]
    assert report["total_bytes"] == 152


def test_a_width_that_depends_on_data_is_a_bound(tool, golden):
    assert "u32[at most 4]" in tool("validate", golden("primitives"), inputs=PRIMITIVES).stdout
    picked = tool.json("validate", golden("primitives"), inputs=PRIMITIVES)["outputs"][5]
    assert (picked["name"], picked["min_width"], picked["width"]) == ("picked", 0, 4)


def test_a_broken_guard_names_its_op(tool, golden):
    done = tool("validate", golden("kernels"), inputs={"x": 0, "rate": 1, "total": 1}, code=1)
    assert "op 2 (launch diff)" in done.stderr
    assert "width(x) - 1" in done.stderr


def test_a_sweep_reports_its_first_failure(tool, golden):
    report = tool.json("validate", golden("sizes"), inputs=SIZES | {"n": "1..50"}, code=1)
    assert report["at"] == {"n": 4}
    assert report["error"]["status"] == "RP_ERROR_GUARD"
    assert report["error"]["message"].startswith("at n=4: ")


def test_a_sweep_covers_every_combination(tool, golden):
    inputs = PRIMITIVES | {"x": "0..4096", "keys": "@x", "buckets": "1..3"}
    report = tool.json("validate", golden("primitives"), inputs=inputs)
    assert report["points"] == 4097 * 3
    assert report["at"] == {"x": 4096, "buckets": 3}
    pairs = next(output for output in report["outputs"] if output["name"] == "pairs")
    assert (pairs["min_width"], pairs["width"]) == (0, 2048)


def test_a_budget_fails_at_the_first_width_past_it(tool, golden):
    def check(x, budget, code=0):
        inputs = PRIMITIVES | {"x": x}
        return tool.json(
            "validate", golden("primitives"), "--max-memory", budget, inputs=inputs, code=code
        )

    for budget, limit in [("0.5MiB", 2**19), ("100 kB", 10**5), ("70000", 70000)]:
        first = check("0..1000000", budget, code=1)["at"]["x"]
        assert check(first - 1, "2GiB")["total_bytes"] <= limit < check(first, "1TB")["total_bytes"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": 1}, "x, again, n, k, mode"),
        ({"x": -1}, "cannot be negative"),
        ({"x": "1,000"}, "neither a width"),
        ({"x": ""}, "neither a width"),
        ({"x": "5..1"}, "is empty"),
        ({"x": "1.."}, "neither a width"),
        ({"x": 2**63}, "does not fit in i64"),
        ({"x": "@again"}, "no value of its own"),
        ({"x": "@y"}, "no input y"),
        ({"n": f"{-(2**63)}..{2**63 - 1}"}, "at most"),
        ({"n": "0..99999", "x": "0..99999"}, "at most"),
        ({"k": 2**31}, "does not fit in i32"),
        ({"k": 1.5}, "scalar of type i32"),
        ({"k": "@mode"}, "another type"),
        ({"mode": "1e99"}, "does not fit in f32"),
        ({"mode": "0,5"}, "scalar of type f32"),
    ],
)
def test_a_bad_value_is_a_usage_error(tool, golden, change, cause):
    assert cause in tool.error("validate", golden("sizes"), inputs=SIZES | change, code=2)


def test_other_usage_errors(tool, golden):
    def error(*args, inputs=SIZES):
        return tool.error("validate", golden("sizes"), *args, inputs=inputs, code=2)

    assert error(inputs={"x": 2, "n": 1}).endswith("again, k, mode")
    assert "twice" in error("--input", "x=2")
    assert "amount of memory" in error("--max-memory", "2 gigs")
    assert "--frobnicate" in error("--frobnicate")


def test_a_bad_file_is_refused(tool, golden):
    data = golden("sizes").read_bytes()
    for contents, cause in [
        (data[:-3], "truncated"),
        (data[:-1] + b"?", "damaged"),
        (b"", "empty"),
    ]:
        Path("bad.rpr").write_bytes(contents)
        assert cause in tool.error("validate", "bad.rpr")
    assert "absent.rpr: cannot read" in tool.error("validate", "absent.rpr")


@pytest.mark.parametrize(
    "args",
    [
        ["validate"],
        ["validate", "-i", "x=4", "-i", "rate=1", "-i", "total=1"],
        ["inspect", "--plan"],
    ],
)
def test_no_compiler_or_driver_is_loaded(tool, golden, args):
    loaded = tool(*args, golden("kernels"), env={"LD_DEBUG": "files"}).stderr.lower()
    assert "libreprise" in loaded
    assert not any(name in loaded for name in ("libllvm", "libclang", "libcuda", "libnvrtc"))


def test_long_work_shows_progress_only_on_a_terminal(tool, golden):
    def sweep(last, **options):
        inputs = PRIMITIVES | {"x": f"0..{last}"}
        return tool("validate", golden("primitives"), inputs=inputs, **options)

    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    for last in (4**n for n in range(8, 15)):
        sweep(last, stderr=theirs)
        try:
            shown = os.read(ours, 4096)
            break
        except BlockingIOError:
            shown = b""
    assert b"validating: " in shown
    assert sweep(last).stderr == ""
