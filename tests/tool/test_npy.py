""".npy files as NumPy writes them, through a recording that copies a buffer of every type."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest

TYPES = {"bool": "?", "f16": "f2", "f32": "f4", "f64": "f8"}
TYPES |= {f"{kind}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}


def random_array(code, shape):
    values = np.random.default_rng(1).integers(0, 2 if code == "?" else 100, shape)
    return np.asarray(values).astype(code)


def with_defaults(given):
    buffers = {name: np.zeros(1, code) for name, code in TYPES.items()}
    return buffers | {f"scalar_{name}": 0 for name in TYPES} | given


@pytest.fixture
def copy(tool, golden):
    def run(given, code=0, **options):
        inputs = with_defaults(given)
        return tool.json("run", golden("types"), "-o", "out", inputs=inputs, code=code, **options)

    return run


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize(
    ("shape", "order"),
    [((), "C"), ((0,), "C"), ((3, 0, 2), "F"), ((7,), "C"), ((2, 3, 4), "C"), ((2, 3, 1, 4), "F")],
)
def test_a_format_1_input_takes_any_layout_in_c_order(copy, version, byte_order, shape, order):
    arrays = {name: random_array(code, shape) for name, code in TYPES.items()}
    for name, array in arrays.items():
        stored = array.astype(array.dtype.newbyteorder(byte_order), order=order)
        with open(f"my données {name}.npy", "wb") as file:
            np.lib.format.write_array(file, stored, version)
    copy({name: f"my données {name}.npy" for name in TYPES})
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.load(f"out/{name}.npy"), array.ravel(), strict=True)


def test_output_has_the_bytes_that_numpy_writes(copy):
    array = random_array("f8", 300_000)
    copy({"f64": array})
    assert Path("out/f64.npy").read_bytes() == Path("f64.npy").read_bytes()


def test_scalars_come_from_text_or_from_files(copy):
    texts = {"bool": "True", "f16": "0.1", "f32": "-1e-3", "f64": "+inf"}
    for name, code in TYPES.items():
        if name[0] in "iu":
            texts[name] = str(np.iinfo(code).min if name[0] == "i" else np.iinfo(code).max)
    values = {name: np.array(text).astype(TYPES[name]) for name, text in texts.items()}
    for given in (texts, values):
        copy({f"scalar_{name}": value for name, value in given.items()})
        assert {name: np.load(f"out/pair_{name}.npy")[0] for name in TYPES} == values


def test_a_pipe_is_read_like_a_file(tool, golden, copy):
    np.save("piped.npy", np.arange(100_000, dtype="i4"))
    inputs = {"i32": "/dev/stdin"}
    with subprocess.Popen(["cat", "piped.npy"], stdout=subprocess.PIPE) as cat:
        copy(inputs, stdin=cat.stdout)
    assert np.load("out/i32.npy")[-1] == 99_999
    with subprocess.Popen(["cat", "piped.npy"], stdout=subprocess.PIPE) as cat:
        report = tool.json(
            "validate", golden("types"), inputs=with_defaults(inputs), stdin=cat.stdout
        )
    assert {out["name"]: out["width"] for out in report["outputs"]}["i32"] == 100_000


def saved(array, save=np.save):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


def with_shape(shape):
    file = io.BytesIO()
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue()


FLOATS = saved(np.zeros(4, "f4"))
BAD_FILES = {
    "holds f64 (float64) but the recording takes f32 (float32)": saved(np.zeros(2)),
    "the dtype '<c8'": saved(np.zeros(2, "c8")),
    "the dtype '<U1'": saved(np.array(["a"])),
    "the dtype '|O'": saved(np.array([{}])),
    "a structured dtype": saved(np.zeros(2, [("a", "f4")])),
    ".npz archive": saved(np.zeros(2), np.savez),
    "not a .npy file": b"1,2,3\n",
    "15 of its 16 bytes": FLOATS[:-1],
    "truncated within its header": FLOATS[:40],
    "version 4": FLOATS[:6] + b"\4" + FLOATS[7:],
    "malformed": with_shape((-1,)),
    "0 of its 4398046511104 bytes": with_shape((2**40,)),
    "at most": with_shape((2**40, 2**40)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
@pytest.mark.parametrize("command", [["validate"], ["run", "-o", "out"]])
def test_a_bad_file_is_refused_with_its_cause(tool, golden, command, cause):
    Path("bad.npy").write_bytes(BAD_FILES[cause])
    message = tool.error(*command, golden("types"), inputs=with_defaults({"f32": "bad.npy"}))
    assert message.startswith("input f32: bad.npy: ")
    assert cause in message
    assert not Path("out").exists()
