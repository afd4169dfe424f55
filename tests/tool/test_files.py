"""What the tool does to the files that it finds: it keeps them, or replaces them whole."""

import json
import os
import resource
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from conftest import BIN

GATHER = {"x": np.array([7, 8], "i4"), "x=at": np.array([1, 1, 0], "i4")}
KERNELS = {"x": np.array([2, 3, 5, 9], "f4"), "rate": 0.5, "total": np.array([100], "i4")}


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def files_of_at_most(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize("folder", [".", "a/..", "alias", "soft", "hard"])
def test_run_does_not_overwrite_an_input(tool, gather_file, folder):
    file = gather_file("first", "x")
    tool("run", file, "-o", "a", inputs=GATHER)
    os.symlink(".", "alias")
    os.mkdir("soft")
    os.symlink("../x.npy", "soft/x.npy")
    os.mkdir("hard")
    os.link("x.npy", "hard/x.npy")
    before = contents()
    message = tool.error("run", file, "-o", folder, inputs=GATHER, code=2)
    assert "would overwrite input x; choose another --output-dir" in message
    assert contents() == before


def test_run_spares_the_recording_a_scalar_and_a_written_input(tool, gather_file, golden):
    os.rename(gather_file("y"), "y.npy")
    assert "the recording" in tool.error("run", "y.npy", "-o", ".", inputs=GATHER, code=2)
    np.save("d.npy", np.float32(0.5))
    args = ("run", golden("kernels"), "-o", ".")
    assert "input rate" in tool.error(*args, inputs=KERNELS | {"rate": "d.npy"}, code=2)
    tool(*args, inputs=KERNELS)
    again = KERNELS | {"total": "written/total.npy"}
    assert "input total" in tool.error(*args, inputs=again, code=2)
    tool("run", golden("kernels"), "-o", "next", inputs=again)
    assert np.load("next/written/total.npy").tolist() == [116]


@pytest.mark.parametrize("trace", ["gather.rpr", "./x.npy", "link"])
def test_a_trace_does_not_overwrite_what_was_read(tool, gather_file, trace):
    file = gather_file("y")
    os.symlink(file, "link")
    tool("profile", file, inputs=GATHER)
    before = contents()
    assert "would overwrite" in tool.error("profile", file, "--trace", trace, inputs=GATHER, code=2)
    assert contents() == before


def test_a_failure_at_a_later_output_keeps_every_old_file(tool, golden):
    args = ("run", golden("kernels"), "-o", "out")
    tool(*args, inputs=KERNELS)
    before = contents("out")
    # The first output is one element shorter than the second.
    wide = KERNELS | {"x": np.ones(1000, "f4")}
    message = tool.error(*args, inputs=wide, **files_of_at_most(128 + 4 * 999))
    assert "biased.npy: cannot write: File too large" in message
    assert contents("out") == before

    os.remove("out/scaled.npy")
    os.mkdir("out/scaled.npy")
    before = contents("out")
    assert "not a regular file" in tool.error(*args, inputs=wide)
    assert contents("out") == before


def test_a_failed_trace_keeps_the_old_one(tool, gather_file):
    args = ("profile", gather_file("y"), "--trace", "trace.json")
    tool(*args, inputs=GATHER)
    before = contents()
    assert "cannot write trace.json" in tool.error(*args, inputs=GATHER, **files_of_at_most(300))
    assert contents() == before


def test_a_trace_may_go_to_a_pipe(tool, gather_file):
    done = tool("profile", gather_file("y"), "--trace", "/dev/stderr", inputs=GATHER)
    assert "launch y" in [event["name"] for event in json.loads(done.stderr)["traceEvents"]]


def test_modes_and_links_are_kept(tool, gather_file):
    file = gather_file("y")
    commands = {
        "y.npy": lambda path: tool("run", file, "-o", ".", inputs=GATHER),
        "t.json": lambda path: tool("profile", file, "--trace", path, inputs=GATHER),
        "c.rpr": lambda path: tool("compile", file, "--target", "cpu", "-o", path),
    }
    for path, write in commands.items():
        for mode in (0o600, 0o664):
            Path(path).write_text("old")
            os.chmod(path, mode)
            write(path)
            assert Path(path).read_bytes() != b"old"
            assert stat.S_IMODE(os.stat(path).st_mode) == mode
    os.mkdir("links")
    for path in ("t.json", "c.rpr"):
        os.symlink(f"second-{path}", f"links/{path}")
        os.symlink(f"../made-{path}", f"links/second-{path}")
        commands[path](f"links/{path}")
        assert os.path.islink(f"links/{path}") and os.path.getsize(f"made-{path}") > 0


def test_an_output_of_several_pieces(tool, gather_file):
    at = np.arange(2_500_001, dtype="i4") % 3
    x = np.array([7, 8, 9], "i4")
    tool("run", gather_file("y"), "-o", "out", inputs={"x": x, "x=at": at})
    assert np.array_equal(np.load("out/y.npy"), x[at])


def test_numbers_are_decimal(tool, golden):
    args = ("profile", golden("kernels"), "--repeat")
    assert tool.json(*args, "010", inputs=KERNELS)["replays"] == 10
    assert tool.json(*args, "09", inputs=KERNELS)["replays"] == 9
    for count in ("0x10", "1e1", "-1", "", "4294967297"):
        assert "--repeat" in tool.error(*args, count, inputs=KERNELS, code=2)
    widths = {"x": "010", "rate": "01", "total": "01"}
    report = tool.json("validate", golden("kernels"), "--max-memory", "0224", inputs=widths)
    assert report["outputs"][1]["width"] == 10
    assert tool.json("inspect", golden("kernels"), "--kernel", "01")["kernel"]["name"] == "shift"


@pytest.mark.parametrize("name", ["X.NPY", "x.Npy", "data"])
def test_an_input_file_may_have_any_name(tool, gather_file, name):
    with open(name, "wb") as file:
        np.save(file, np.array([3, 4], "i4"))
    tool("run", gather_file("y"), "-o", "out", inputs=GATHER | {"x": name})
    assert np.load("out/y.npy").tolist() == [4, 4, 3]


@pytest.mark.parametrize("level", ["", "x86-64"])
def test_code_for_this_processor_runs_without_llvm(tool, golden, level):
    if level and os.uname().machine != "x86_64":
        pytest.skip("levels are x86-64's")
    env = {"REPRISE_CPU": level}
    for name in ("kernels", "foreign"):
        tool("compile", golden(name), "--target", "cpu", "-o", f"{name}.rpr", env=env)
    os.mkdir("bin")
    tool.path = shutil.copy(tool.path, "bin")
    shutil.copytree(BIN.parent / "lib", "lib", ignore=shutil.ignore_patterns("*llvm*"))

    env["REPRISE_CACHE_DIR"] = "empty"
    assert tool.json("run", "kernels.rpr", "-o", "out", inputs=KERNELS, env=env)["compiles"] == 0
    assert np.load("out/scaled.npy").tolist() == [4, 6, 10, 18]
    pair = {"x": np.array([10], "i4"), "y": np.array([1], "i4")}
    tool("run", "foreign.rpr", "-o", "out", inputs=pair, env=env)
    assert np.load("out/written/y.npy").tolist() == [31]
    assert "LLVM" in tool.error("run", golden("kernels"), "-o", "out", inputs=KERNELS, env=env)
    env["REPRISE_CPU"] = "" if level else "x86-64"
    if level:
        tool("run", "kernels.rpr", "-o", "out", inputs=KERNELS, env=env)
    else:
        assert "LLVM" in tool.error("run", "kernels.rpr", "-o", "out", inputs=KERNELS, env=env)
