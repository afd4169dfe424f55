import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

KERNELS = {"x": np.array([2, 3, 5, 9], "f4"), "rate": 0.5, "total": np.array([100], "i4")}
GATHER = {"x": np.array([7, 8], "i4"), "x=at": np.array([1, 1, 0], "i4")}


def edges(tool, file):
    return set(re.findall(r"\w+ -> \w+", tool("inspect", file, "--dot").stdout))


def test_help_version_and_usage(tool):
    assert re.fullmatch(r"reprise \d+\.\d+\.\d+\n", tool("--version").stdout)
    for command in ("validate", "inspect", "run", "profile", "compile", "devices", "doctor"):
        assert command in tool("--help").stdout
        assert f"\n  reprise {command} " in tool(command, "--help").stdout
    assert "subcommand" in tool(code=2).stderr
    assert "frobnicate" in tool("frobnicate", code=2).stderr
    assert "FILE" in tool.error("inspect", code=2)


def test_a_report_that_cannot_be_written_fails(tool, golden):
    with open("/dev/full", "w") as full:
        tool("inspect", golden("sizes"), stdout=full, code=1)


def test_inspect_lists_ops_with_readable_sizes(tool, golden):
    text = " ".join(tool("inspect", golden("kernels")).stdout.split())
    assert "total i32 buffer written in place" in text
    assert "0 launch scale rate, x -> %2 over width(x)" in text
    assert '1 launch shift "add one" 1, %2 -> %2 over width(x)' in text
    assert "2 launch diff %2 -> %3 over width(x) - 1" in text
    assert "diff(index, span f32, out f32), unchecked" in text
    text = tool("inspect", golden("primitives")).stdout
    assert "prefix reduce (operator add, exclusive, block 2)" in text
    assert "u32[count(op 10)]" in text


def test_inspect_keeps_a_foreign_launchs_geometry_apart(tool, golden):
    assert "3, x, y -> y, %2 over width(x)" in tool("inspect", golden("foreign")).stdout
    text = " ".join(tool("inspect", golden("ptx")).stdout.split())
    shape = "grid [ceil_div(width(x), 2), 1, 1], block [2, 1, 1], 0 shared bytes"
    assert f"launch add_shape ({shape}) x -> %1 over width(x)" in text


def test_inspect_keeps_what_a_struct_addresses_apart(tool, golden):
    report = tool.json("inspect", golden("kernels"))
    shade = report["ops"][-1]
    assert [operand["buffer"] for operand in shade["operands"]] == [6]
    addressed = [(operand["buffer"], operand["access"]) for operand in shade["addressed"]]
    assert addressed == [(0, "read"), (4, "scatter"), (5, "scatter")]
    text = tool("inspect", golden("kernels")).stdout
    assert "%6, x (via struct), " in text
    assert "-> %4 (via struct), %5 (via struct) over" in text
    assert {"buffer0 -> op7", "op4 -> op7", "op7 -> output1"} <= edges(tool, golden("kernels"))


@pytest.mark.parametrize("name", ["kernels", "foreign", "ptx"])
def test_a_launch_has_an_operand_for_each_argument(tool, golden, name):
    report = tool.json("inspect", golden(name))
    for op in (op for op in report["ops"] if op["op"] == "launch"):
        params = report["kernels"][op["fields"]["kernel"]]["params"]
        taken = [each for each in params if each["kind"] not in ("index", "width", "begin", "end")]
        assert len(op["operands"]) == len(taken)


def test_ops_have_the_documented_names_and_fields(tool, golden):
    fields = {}
    for name in ("sizes", "primitives", "kernels"):
        for op in tool.json("inspect", golden(name))["ops"]:
            fields.setdefault(op["op"], set()).update(op["fields"])
    assert fields == {
        "launch": {"kernel"},
        "memcpy": set(),
        "memcpy_from_host": {"bytes"},
        "fill": set(),
        "reduce": {"operator", "block"},
        "prefix_reduce": {"operator", "exclusive", "reverse", "block"},
        "compress": set(),
        "mkperm": set(),
        "aggregate": {"bytes", "fields"},
        "size_from_element": set(),
    }


def test_inspect_shows_the_plan(tool, golden):
    plan = tool.json("inspect", golden("kernels"), "--plan")["plan"]
    fused = plan["steps"][0]
    assert fused["ops"] == [0, 1]
    assert "element by element" in fused["unfused"]
    assert {"type": "f32", "width": "width(x)"} in plan["scratch"][0]["holds"]
    assert plan["scratch"][0]["steps"][:2] == [0, 1]
    assert "fuses ops 0-1" in tool("inspect", golden("kernels"), "--plan").stdout
    assert "not a device" in tool.error("inspect", golden("kernels"), "--device", "tpu", code=2)


def test_inspect_prints_a_kernel(tool, golden):
    source = tool("inspect", golden("kernels"), "--kernel", "shift").stdout
    assert "void shift(float b, float& y) { y += b; }\n" in source
    assert "define void @note" in tool("inspect", golden("foreign"), "--kernel", "1").stdout
    assert "1 (shift)" in tool.error("inspect", golden("kernels"), "--kernel", "no", code=2)


def test_inspect_draws(tool, golden):
    dot = tool("inspect", golden("kernels"), "--dot").stdout
    assert {"buffer0 -> op0", "op0 -> op1", "op1 -> op2", "op2 -> output0"} <= set(
        re.findall(r"\w+ -> \w+", dot)
    )
    assert re.search(r"subgraph cluster0 \{.* op0; op1; \}", dot)


def test_inspect_follows_run_time_counts(tool, golden, slice_file):
    assert "op12 -> output7" in edges(tool, golden("primitives"))
    report = tool.json("inspect", slice_file)
    assert [op["counts_from"] for op in report["ops"]] == [[], [], [0, 1], []]
    assert report["outputs"][0]["counts_from"] == [0, 1]
    assert {"op0 -> op2", "op1 -> op2"} <= edges(tool, slice_file)
    compress = tool.json("inspect", golden("primitives"))["ops"][10]
    assert (compress["op"], compress["counts_from"]) == ("compress", [])


def test_names_stay_text(tool, gather_file):
    name = 'a"]; b -> c [\\N &lt;\n\x1b[2J é'
    file = gather_file(name, b"not utf-8 \xff")
    outputs = tool.json("inspect", file)["outputs"]
    assert [output["name"] for output in outputs] == [name, "not utf-8 \ufffd"]
    assert "\x1b" not in tool("inspect", file).stdout
    dot = tool("inspect", file, "--dot").stdout
    assert "&amp;lt;" in dot
    assert "b -> c" not in re.sub(r'"(\\.|[^"\\])*"', "", dot)


def test_run_writes_outputs_and_inputs_that_it_changed(tool, golden):
    tool("run", golden("kernels"), "--output-dir", "a/b", inputs=KERNELS)
    assert np.load("a/b/d.npy").tolist() == [0.5, 1, 2]
    assert np.load("a/b/written/total.npy").tolist() == [108]
    assert np.load("total.npy").tolist() == [100]


@pytest.mark.parametrize("again", ["@x", "x.npy"])
def test_run_passes_one_buffer_twice(tool, golden, again):
    inputs = {"x": np.arange(6, dtype="i4"), "again": again, "n": "@x", "k": 1, "mode": 0.5}
    tool("run", golden("sizes"), "-o", ".", inputs=inputs)
    assert np.load("ks.npy").tolist() == [-5, 1, 1, 1, 1, 1]


def test_run_needs_data_and_single_values(tool, golden):
    def error(change, *args, code=2):
        return tool.error(
            "run", golden("kernels"), "-o", "out", *args, inputs=KERNELS | change, code=code
        )

    assert "needs a .npy file" in error({"x": 4})
    assert "absent.npy: cannot read" in error({"x": "absent.npy"}, code=1)
    assert "2 elements" in error({"rate": np.ones(2, "f4")}, code=1)
    assert "launch diff" in error({"x": np.zeros(0, "f4")}, code=1)
    assert "tpu" in error({}, "--device", "tpu", code=2)
    assert not Path("out").exists()


def test_run_compiles_nothing_and_reports_bad_data(tool, gather_file):
    file = gather_file("y")
    assert tool.json("run", file, "-o", "out", inputs=GATHER)["compiles"] == 0
    assert "out of range" in tool.error(
        "run", file, "-o", "out", inputs=GATHER | {"x": np.int32(1)}
    )
    assert np.load("out/y.npy").tolist() == [8, 8, 7]


def test_no_name_leaves_the_output_folder(tool, gather_file, tmp_path):
    names = ["../up", f"{tmp_path}/absolute", "..", "a/b", "a%2Fb", "a\\b", "link", "é\n"]
    file = gather_file(*names)
    os.mkdir("out")
    Path("precious").write_text("kept")
    os.symlink("../precious", "out/link.npy")
    report = tool.json("run", file, "-o", "out", inputs=GATHER)
    assert set(os.listdir()) == {"out", "precious", file, "x.npy", "x=at.npy"}
    assert Path("precious").read_text() == "kept"
    assert len(os.listdir("out")) == len(names)
    for output in report["outputs"]:
        assert np.load(output["path"]).tolist() == [8, 8, 7]
    assert "too long" in tool.error("run", gather_file("y" * 300), "-o", "out", inputs=GATHER)
    assert "cannot make" in tool.error("run", gather_file("y"), "-o", "precious", inputs=GATHER)


def test_profile_times_each_kernel(tool, golden):
    args = ("profile", golden("kernels"), "--repeat", 3, "--trace", "trace.json")
    kernels = {kernel["name"]: kernel for kernel in tool.json(*args, inputs=KERNELS)["kernels"]}
    assert kernels["scale + shift"]["ops"] == [0, 1]
    assert (kernels["diff"]["calls"], kernels["fill"]["calls"]) == (3, 6)
    assert sum(kernel["share"] for kernel in kernels.values()) == pytest.approx(1)
    assert all(k["min_ns"] <= k["mean_ns"] <= k["max_ns"] for k in kernels.values())
    assert "diff" in json.dumps(json.loads(Path("trace.json").read_text())["traceEvents"])
    assert re.search(r"\d%\s+3\s.* diff\n", tool(*args, inputs=KERNELS).stdout)
    tool("profile", golden("kernels"), "--repeat", 0, inputs=KERNELS, code=2)


def test_compile_adds_a_target(tool, golden):
    cpu = tool.json("devices")["devices"][0]
    assert (cpu["name"], cpu["usable"]) == ("cpu", True)
    report = tool.json("compile", golden("kernels"), "--target", "cpu", "-o", "f.rpr")
    assert cpu["target"] in [code["target"] for code in report["code"]]
    assert tool.json("run", "f.rpr", "-o", "out", inputs=KERNELS)["compiles"] == 0
    before = Path("f.rpr").read_bytes()
    assert "z80" in tool.error("compile", "f.rpr", "--target", "z80", "-o", "f.rpr", code=2)
    assert "cpu-z80" in tool.error("compile", "f.rpr", "--target", "cpu-z80", "-o", "f.rpr")
    assert Path("f.rpr").read_bytes() == before


def test_devices_says_why_one_is_not_usable(tool):
    gpu = tool.json("devices", env={"CUDA_VISIBLE_DEVICES": ""})["devices"][1]
    assert (gpu["name"], gpu["usable"]) == ("cuda:0", False)
    assert gpu["reason"] in tool("devices", env={"CUDA_VISIBLE_DEVICES": ""}).stdout


@pytest.mark.skipif("REPRISE_SIM_DIR" not in os.environ, reason="needs the simulated CUDA driver")
def test_a_cpu_recording_is_compiled_for_and_run_on_cuda(tool, golden):
    tool("compile", golden("kernels"), "--target", "sm_75", "--target", "sm_90", "-o", "f.rpr")
    targets = {code["target"] for code in tool.json("inspect", "f.rpr")["code"]}
    assert {"sm_75", "sm_90"} < targets
    path = os.pathsep.join([os.environ["REPRISE_SIM_DIR"], os.environ.get("LD_LIBRARY_PATH", "")])
    report = tool.json(
        "run",
        "f.rpr",
        "--device",
        "cuda:0",
        "-o",
        ".",
        inputs=KERNELS,
        env={"LD_LIBRARY_PATH": path},
    )
    assert report["compiles"] == 0
    assert np.load("scaled.npy").tolist() == [4, 6, 10, 18]


@pytest.mark.parametrize("command", [["validate"], ["run", "-o", "out"]])
def test_one_buffer_twice_needs_one_file(tool, golden, command):
    x = np.arange(6, dtype="i4")
    inputs = {"x": x, "again": "./x.npy", "n": "@again", "k": 1, "mode": 0.5}
    tool(*command, golden("sizes"), inputs=inputs)
    message = tool.error(*command, golden("sizes"), inputs=inputs | {"again": x})
    assert "again.npy and x.npy are not one file" in message


@pytest.mark.parametrize("command", [["validate"], ["run", "-o", "out"]])
def test_validate_and_run_agree_on_a_shared_buffer(tool, golden, slice_file, command):
    x = np.array([0, 2], "i4")
    apart = {"x": x, "ends": x, "sink": x, "idle": x, "sink again": "@sink"}

    def error(change):
        return tool.error(*command, slice_file, inputs=apart | change)

    assert error({"x": "@sink"}) == "sink is written but overlaps x"
    assert "one buffer when recorded" in error({"sink again": "@idle"})
    tool(*command, slice_file, inputs=apart | {"ends": "@x", "idle": "@sink"})
    empty = np.zeros(0, "i4")
    tool(*command, golden("foreign"), inputs={"x": empty, "y": "@x"})
    inputs = {"x": np.ones(2, "f4"), "rate": 1, "total": "@x"}
    message = tool.error(*command, golden("kernels"), inputs=inputs)
    assert message == "total holds f32 but was recorded with i32"


def test_only_a_malformed_device_or_target_is_wrong_usage(tool, golden):
    run = ("run", golden("kernels"), "-o", "out", "--device")
    for device in ("gpu", "cuda", "cuda:", "cuda:-1", "cuda:01", "cuda:0x"):
        assert "not a device" in tool.error(*run, device, inputs=KERNELS, code=2)
    assert "unavailable" in tool.error(*run, "cuda:99", inputs=KERNELS)
    args = ("compile", golden("kernels"), "-o", "f.rpr", "--target", "cpu", "--target", "sm90")
    assert "not a target" in tool.error(*args, code=2)


@pytest.mark.parametrize(
    "command", ["validate --device", "run -o", "profile --trace", "compile --target cpu -o"]
)
def test_an_empty_value_is_wrong_usage(tool, golden, command):
    assert "is empty" in tool.error(*command.split(), "", golden("sizes"), code=2)
