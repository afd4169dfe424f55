"""Kernels and helpers that the Python tests share."""

import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import reprise as rp

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(rp.__file__).parents[2]
UFUNCS = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
}

SOURCE = """
void add(int a, int b, rp::Out<int> c) { c = a + b; }
void increment(int& x) { x += 1; }
void diff(rp::Index i, rp::Span<const int> x, rp::Out<int> d) { d = x[i + 1] - x[i]; }
void above(int x, int level, rp::Out<bool> mask) { mask = x > level; }
void gather(uint32_t i, rp::Span<const int> x, rp::Out<int> y) { y = x[i]; }
void descend(float& w, float rate, float g) { w -= rate * g; }
void divide(int x, int by, rp::Out<int> quotient, rp::Out<int> rest) {
  quotient = x / by;
  rest = x % by;
}
void churn(float x, int64_t steps, rp::Out<float> y) {
  for (int64_t i = 0; i < steps; ++i) x = x * 0.5f + 1;
  y = x;
}
"""


@functools.cache
def kernel(name):
    # The GPU bundle sets this, as it has no compiler for the CPU.
    return rp.Kernel(SOURCE, name, device=os.environ.get("REPRISE_TEST_DEVICE"))


def add(a, b):
    return kernel("add")(a, b)


def ints(*values):
    return np.array(values, np.int32)


def values(array):
    return array.numpy().tolist()


def run(*command, timeout=120, **options):
    """The output of a program, which must succeed."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **options):
    return run(sys.executable, "-c", textwrap.dedent(code), cwd=Path(__file__).parent, **options)


def build_c(source, program):
    """Compiles a C99 or C++ program against the library in the build tree."""
    compiler = ["cc", "-std=c99"] if source.suffix == ".c" else ["c++", "-std=c++20"]
    link = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lreprise"]
    run(*compiler, f"-I{ROOT}/include", source, "-o", program, *link)
    return program
