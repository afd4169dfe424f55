"""reprise doctor, on machines that lack one thing or another."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BIN

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}
needs_simulator = pytest.mark.skipif(
    "REPRISE_SIM_DIR" not in os.environ, reason="needs the simulated CUDA driver"
)


def checks(tool, code=0, **env):
    report = tool.json("doctor", code=code, env=NO_GPU | env)
    return {each["name"]: (each["state"], each["detail"]) for each in report["checks"]}


def simulated(**env):
    folder = Path(os.environ["REPRISE_SIM_DIR"])
    double = str(folder / "libcublasLt_double.so")
    return {"LD_LIBRARY_PATH": str(folder), "REPRISE_CUBLASLT": double} | env


def copy_of_the_library(folder):
    """With no compiler beside it. Returns what to put in LD_LIBRARY_PATH."""
    Path(folder).mkdir(parents=True)
    shutil.copy(BIN.parent / "lib/libreprise.so.1", folder)
    return str(Path(folder).absolute())


def stand_in(path, source=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=source, text=True, check=True)


def test_it_names_what_it_found_and_writes_nothing(tool):
    cache = str(Path("new/cache").absolute())
    found = checks(tool, REPRISE_CACHE_DIR=cache)
    target = tool.json("devices")["devices"][0]["target"]
    assert found["cpu"] == ("ok", f"{target}, ran a replay, an f32 product, an f64 product")
    assert found["cache"] == ("ok", cache)
    assert found["compiler"][1].startswith("LLVM 19.")
    assert found["compiler"][1].endswith(str((BIN.parent / "lib/libreprise_llvm.so").resolve()))
    assert "dnnl" in found["BLAS f32"][1] and "openblas" in found["BLAS f64"][1]
    assert Path(found["BLAS f32"][1]).is_file() and Path(found["BLAS f64"][1]).is_file()
    # The loader lists the levels that this processor has, the best first.
    loader = subprocess.check_output(["/lib64/ld-linux-x86-64.so.2", "--help"], text=True)
    best = next(line.split()[0] for line in loader.splitlines() if "(supported, searched)" in line)
    assert found["processor"][1].startswith(f"{best}, {len(os.sched_getaffinity(0))} thread")
    assert os.listdir() == []


def test_what_only_some_programs_need_does_not_fail_it(tool):
    Path("file").touch()
    env = {"REPRISE_BLAS": "libabsent.so", "REPRISE_CACHE_DIR": "file/cache"}
    found = checks(tool, **env)
    assert found["cpu"][0] == "ok" and found["cpu"][1].endswith("ran a replay")
    assert "cuda:0" not in found
    text = tool("doctor", env=NO_GPU | env).stdout
    fixes = {"BLAS f32": "libdnnl2", "BLAS f64": "libopenblas0", "cache": "REPRISE_CACHE_DIR"}
    for name, fix in (fixes | {"driver": ""}).items():
        assert found[name][0] == "missing" and fix in found[name][1] and found[name][1] in text


def test_a_missing_compiler_fails_it(tool):
    folder = copy_of_the_library("lib")
    # Under a sanitizer, the tool's own run path would lead to the compiler.
    tool.path = shutil.copy(tool.path, folder)
    found = checks(tool, code=1, LD_LIBRARY_PATH=folder)
    assert (found["compiler"][0], found["cpu"][0]) == ("missing", "failed")
    assert "Keep libreprise_llvm.so beside libreprise" in found["cpu"][1]
    done = tool("doctor", code=1, env=NO_GPU | {"LD_LIBRARY_PATH": folder})
    assert done.stderr == "reprise: cannot run on cpu\n" and found["cpu"][1] in done.stdout


def test_a_bad_setting_is_named(tool):
    found = checks(tool, code=1, REPRISE_CPU="z80\x1b")
    assert "REPRISE_CPU=z80" in found["processor"][1]
    assert found["cpu"][0] == "failed" and "must be one of" in found["cpu"][1]
    assert "\x1b" not in tool("doctor", code=1, env=NO_GPU | {"REPRISE_CPU": "z80\x1b"}).stdout


@needs_simulator
def test_it_replays_on_each_gpu(tool):
    found = checks(tool, **simulated(REPRISE_SIM_COMPUTE="90"))
    assert {state for state, _ in found.values()} == {"ok"}
    ran = ("ok", "sm_90, ran a replay, an f32 product, an f64 product")
    assert [found.get(f"cuda:{i}") for i in range(3)] == [ran, ran, None]
    assert found["driver"][1].startswith("CUDA 13.") and "libnvrtc.so.13" in found["NVRTC"][1]


@needs_simulator
def test_a_gpu_works_without_cublas(tool):
    found = checks(tool, **simulated(REPRISE_SIM_DEVICES="1", REPRISE_CUBLASLT="libabsent.so"))
    assert found["cuda:0"] == ("ok", "sm_75, ran a replay")
    assert (
        found["cuBLASLt"][0] == "missing" and "pip install 'nvidia-cublas" in found["cuBLASLt"][1]
    )


@needs_simulator
def test_a_gpu_that_is_too_old_fails_it(tool):
    found = checks(tool, code=1, **simulated(REPRISE_SIM_COMPUTE="70"))
    assert found["cuda:1"][0] == "failed" and "sm_75 or newer is needed" in found["cuda:1"][1]


@needs_simulator
def test_an_old_driver_is_named(tool):
    stand_in("old/libcuda.so.1")
    state, detail = checks(tool, **simulated(LD_LIBRARY_PATH=str(Path("old").absolute())))["driver"]
    assert state == "missing" and "too old" in detail and "install version 580" in detail


@needs_simulator
def test_nvidias_package_is_taken_only_from_beside_a_python_package(tool):
    # It has no functions, so the report shows whether it was opened.
    stand_in("site/nvidia/cu13/lib/libnvrtc.so.13")
    folder = copy_of_the_library("site/reprise/lib")
    env = simulated(REPRISE_SIM_DEVICES="1")
    env["LD_LIBRARY_PATH"] += f":{folder}:{BIN.parent / 'lib'}"
    assert checks(tool, **env)["NVRTC"][0] == "ok"
    Path("site/reprise/__init__.py").touch()
    found = checks(tool, code=1, **env)
    assert (found["NVRTC"][0], found["cuda:0"][0]) == ("missing", "failed")
    assert "pip install 'nvidia-cuda-nvrtc" in found["cuda:0"][1]
