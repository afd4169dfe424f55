"""Shapes on the command line, in reports and in .npy files, with the recordings of make_shapes."""

from pathlib import Path

import numpy as np
import pytest
from conftest import made_folder

SHAPES = {"u": "480x640", "rows": "()", "marks": "2x3", "n": 7}
ARRAYS = {
    "u": np.arange(12, dtype="i4").reshape(3, 4) ** 2 % 17,
    "rows": np.int32(2),
    "marks": np.zeros((2, 3), "i4"),
    "n": "@u",
}
TAG = np.dtype({"names": ["día"], "formats": ["u1"], "itemsize": 2})


def cell_dtype(at="<f4", itemsize=24):
    fields = {"names": ["id", "at", "tag"], "formats": ["u1", (at, (2, 2)), TAG]}
    return np.dtype(fields | {"offsets": [0, 4, 20], "itemsize": itemsize})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return made_folder(tmp_path_factory, "shapes")


@pytest.fixture
def grid(folder):
    return folder / "grid.rpr"


def words(done):
    return " ".join(done.stdout.split())


def test_a_dry_run_takes_and_reports_shapes(tool, grid):
    report = tool.json("validate", grid, inputs=SHAPES)
    assert {output["name"]: output["shape"] for output in report["outputs"]} == {
        "rises": [479, 640],
        "turned": [640, 480],
        "corner": [],
        "sorted": [480 * 640],
        "top": [480, 640],
    }
    assert report["input_bytes"] == 4 * (480 * 640 + 1 + 6)
    text = words(tool("validate", grid, inputs=SHAPES))
    assert "rises i32[479, 640] turned i32[640, 480] corner i32[]" in text
    assert "top i32[at most 480, 640]" in text
    assert tool.json("validate", grid, inputs=ARRAYS)["outputs"][0]["shape"] == [2, 4]


def test_each_axis_has_its_own_range(tool, grid):
    inputs = SHAPES | {"u": "1..5x2..4", "marks": "@u", "n": "@u"}
    report = tool.json("validate", grid, inputs=inputs)
    assert (report["points"], report["at"]) == (15, {"u": [5, 4]})
    rises = report["outputs"][0]
    assert (rises["min_shape"], rises["shape"]) == ([0, 2], [4, 4])
    assert (rises["min_width"], rises["width"]) == (0, 16)
    text = words(tool("validate", grid, inputs=inputs))
    assert "rises i32[0..4, 2..4]" in text
    assert "most memory, at u=5x4" in text

    report = tool.json("validate", grid, inputs=SHAPES | {"marks": "3x0..2"}, code=1)
    assert report["at"] == {"marks": [3, 0]}
    assert report["error"]["message"].startswith("at marks=3x0: ")


def test_a_format_1_input_takes_any_shape(tool, golden):
    inputs = {"x": "2x3x4", "rate": 1, "total": "()"}
    assert tool.json("validate", golden("kernels"), inputs=inputs)["outputs"][0]["shape"] == [23]
    inputs = {"x": np.ones((1,) * 9 + (2,), "f4"), "rate": 1, "total": np.zeros((1, 1), "i4")}
    report = tool.json("run", golden("kernels"), "-o", "out", inputs=inputs)
    assert (report["outputs"][1]["shape"], report["written"][0]["shape"]) == ([2], [1, 1])


@pytest.mark.parametrize(
    ("change", "cause", "code"),
    [
        ({"u": 9}, "u: 9 has rank 1 but the recording takes rank 2; give a shape such as 8x8", 1),
        ({"rows": 1}, "takes rank 0; give a shape such as ()", 1),
        ({"rows": "@u"}, "rows has rank 2 but was recorded with rank 0", 1),
        ({"u": f"{2**40}x{2**40}", "n": "@u"}, "overflow", 1),
        ({"u": "3x-1"}, "cannot be negative", 2),
        ({"u": "3x"}, "neither a shape such as 8x8", 2),
        ({"u": "3x5..4"}, "is empty", 2),
        ({"u": "x".join("1" * 9)}, "at most 8 axes", 2),
        ({"u": "0..99999x0..99999"}, "at most 1000000000 points", 2),
        ({"n": "2x2"}, "neither an integer", 2),
    ],
)
def test_a_bad_shape_is_refused(tool, grid, change, cause, code):
    assert cause in tool.error("validate", grid, inputs=SHAPES | change, code=code)


@pytest.mark.parametrize("command", [["validate"], ["run", "-o", "out"], ["profile"]])
def test_a_file_of_another_rank_is_refused(tool, grid, command):
    message = tool.error(*command, grid, inputs=ARRAYS | {"u": np.zeros(4, "i4")})
    assert message.startswith("input u: u.npy: it has rank 1 but the recording takes rank 2")


def test_inspect_shows_ranks_shapes_and_strides(tool, grid):
    text = words(tool("inspect", grid))
    assert "u i32 buffer of rank 2 rows i32 buffer of rank 0" in text
    assert "rises i32[shape(u)[0] - 1, shape(u)[1]]" in text
    assert "over shape (shape(u)[0] - 1, shape(u)[1])" in text
    assert "marks[at 0, width shape(marks)[0], strides (shape(marks)[1])]" in text
    turned = "u[at 0, shape (shape(u)[1], shape(u)[0]), strides (1, shape(u)[1])]"
    assert f'memcpy "to pack" {turned} -> ' in text
    assert "rise(index of rank 2, span i32 of rank 2, value i32, out i32)" in text
    assert "i32[shape(u)[1], shape(u)[0]]" in tool("inspect", grid, "--dot").stdout
    outputs = tool.json("validate", grid)["outputs"]
    assert outputs[1]["shape_text"] == ["shape(u)[1]", "shape(u)[0]"]


@pytest.mark.parametrize(("order", "rows"), [("C", 2), ("F", 3), ("F", 0)])
def test_run_reads_and_writes_shapes(tool, grid, order, rows):
    u = np.array(ARRAYS["u"], order=order)
    inputs = ARRAYS | {"u": u, "rows": np.int32(rows)}
    report = tool.json("run", grid, "-o", "out", inputs=inputs)
    expected = {
        "rises": u[1:] - u[:-1] + np.int32(rows),
        "turned": u.T,
        "corner": u[0, 0],
        "sorted": np.sort(u, axis=None),
        "top": u[:rows],
        "marks": np.int32([[12, 0, 0], [12, 0, 0]]),
    }
    for result in report["outputs"] + report["written"]:
        array = expected.pop(result["name"])
        assert result["shape"] == list(array.shape)
        np.testing.assert_array_equal(np.load(result["path"]), array, strict=True)
    assert not expected


def test_a_strided_output_of_several_pieces(tool, grid):
    u = np.arange(1100 * 1000, dtype="i4").reshape(1100, 1000)
    done = tool("run", grid, "-o", "out", inputs=ARRAYS | {"u": u})
    assert "turned i32[1000, 1100]" in words(done)
    assert np.array_equal(np.load("out/turned.npy"), u.T)


def test_profile_takes_shapes(tool, grid):
    kernels = tool.json("profile", grid, "--repeat", 2, inputs=ARRAYS)["kernels"]
    assert {kernel["name"]: kernel["calls"] for kernel in kernels}["rise"] == 2
    assert "needs a .npy file" in tool.error("profile", grid, inputs=SHAPES, code=2)


@pytest.mark.parametrize("order", "CF")
def test_records_are_structured_arrays(tool, folder, order):
    cells = np.zeros((2, 3), cell_dtype(), order)
    cells["id"] = [[1, 2, 3], [4, 5, 6]]
    cells["at"] = np.arange(24).reshape(2, 3, 2, 2)
    cells["tag"]["día"] = cells["id"] + 10
    tool("run", folder / "records.rpr", "-o", "out", inputs={"cells": cells})
    np.testing.assert_array_equal(np.load("out/turned.npy"), cells.T, strict=True)
    tool("run", folder / "records.rpr", "-o", "again", inputs={"cells": "out/turned.npy"})
    np.testing.assert_array_equal(np.load("again/turned.npy"), cells, strict=True)


@pytest.mark.parametrize(
    ("dtype", "cause"),
    [
        (cell_dtype(itemsize=28), "of 28 bytes but the recording takes {id: u8 at 0"),
        (cell_dtype(at="<i4"), "at: i32[2][2] at 4"),
        (cell_dtype(at=">f4"), "a big-endian field"),
        (np.dtype([("name", "U2")]), "the dtype '<U2'"),
        (np.dtype("f4"), "it holds f32 (float32) but"),
    ],
)
def test_other_records_are_refused(tool, folder, dtype, cause):
    inputs = {"cells": np.zeros((1, 1), dtype)}
    assert cause in tool.error("run", folder / "records.rpr", "-o", "out", inputs=inputs)
    assert not Path("out").exists()
