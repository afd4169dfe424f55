"""Files that call registered functions."""

import shutil

import numpy as np
import pytest
from conftest import BIN

LIBRARY = BIN.parent / "lib/libwindow_calls.so"
INPUTS = {"x": np.array([1, 2, 4, 8], np.int32), "factor": 10}


@pytest.fixture
def file(golden):
    return golden("calls")


def test_a_file_is_validated_and_inspected_without_its_functions(tool, file):
    assert tool.json("validate", file, inputs={"x": "1..100", "factor": 0})["points"] == 100
    assert tool.json("inspect", file)["calls"] == [
        {"name": "test.windows", "version": 3, "ops": 1, "needs": ["libc", "libwindows"]}
    ]
    listing = tool("inspect", file).stdout
    assert "calls\n  test.windows  version 3  1 op  needs libc, libwindows\n" in listing
    assert "call test.windows (version 3, takes_strides, may_overlap" in listing
    assert ", none, " in listing
    assert "call test.windows" in tool("inspect", file, "--dot").stdout


@pytest.mark.parametrize("command", ["validate", "inspect"])
def test_only_a_replay_takes_a_library(tool, file, command):
    assert "--calls" in tool.error(command, file, "--calls", LIBRARY, code=2)


def test_a_replay_loads_only_the_library_that_is_named(tool, file):
    shutil.copy(LIBRARY, "libwindows.so")
    message = tool.error("run", file, "-o", "out", inputs=INPUTS)
    assert 'version 3 of "test.windows" is not registered for cpu; it needs libwindows' in message
    tool("run", file, "-o", "out", "--calls", "libwindows.so", inputs=INPUTS)
    assert np.load("out/sums.npy").tolist() == [3, 9, 21]
    kernels = tool.json("profile", file, "--calls", LIBRARY, inputs=INPUTS)["kernels"]
    assert any("test.windows" in kernel["name"] for kernel in kernels)


def test_a_functions_failure_is_the_commands(tool, file):
    inputs = INPUTS | {"factor": 0}
    message = tool.error("run", file, "-o", "out", "--calls", LIBRARY, inputs=inputs)
    assert message.endswith("(call test.windows): the factor is 0")


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent.so", "No such file"), (BIN.parent / "lib/libreprise.so", "rp_register_calls")],
)
def test_a_library_that_cannot_be_used_is_named(tool, file, path, cause):
    message = tool.error("run", file, "-o", "out", "--calls", path, inputs=INPUTS)
    assert message.startswith("cannot load the calls: ")
    assert cause in message
