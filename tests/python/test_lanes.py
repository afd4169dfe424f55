"""Kernels in vector lanes give what scalar ones do, at each level of the processor.

REPRISE_TEST_KERNELS=FIRST:COUNT chooses the random kernels.
"""

import functools
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, run, run_python

import reprise as rp

FLAGS = Path("/proc/cpuinfo").read_text().split()
LEVELS = [
    level
    for level, flag in (("x86-64", "sse2"), ("x86-64-v3", "avx2"), ("x86-64-v4", "avx512vl"))
    if flag in FLAGS
]


def settings(lanes, level=""):
    return os.environ | {"REPRISE_CPU_LANES": lanes, "REPRISE_CPU": level, "REPRISE_CACHE_DIR": ""}


@functools.cache
def random_results(lanes, level, *options):
    seeds = os.environ.get("REPRISE_TEST_KERNELS", "-9:18").split(":")
    program = Path(__file__).with_name("random_kernels.py")
    printed = run(
        sys.executable, program, *seeds, *options, env=settings(lanes, level), timeout=None
    )
    return dict(line.split(": ", 1) for line in printed.splitlines())


def test_random_scalar_kernels_agree_with_another_compiler():
    ours, expected = random_results("never", ""), random_results("", "", "--reference")
    assert 0 < list(expected.values()).count("fails") < len(expected) / 2
    assert {case: ours[case].partition(":")[0] for case in expected} == expected


@pytest.mark.parametrize("level", LEVELS)
def test_random_kernels_give_the_same_bits_and_errors_in_lanes(level):
    # Without FMA the math functions are others.
    scalar = random_results("never", level if level == "x86-64" else "")
    assert random_results("always", level) == scalar


def why_scalar(source, *args, width=100):
    """At the default width nothing is timed."""
    kernel = rp.Kernel(source, "f")
    with rp.Profile() as profile:
        kernel(*args, width=width)
    return profile.steps[-1].scalar


def test_loops_arrays_and_math_run_in_lanes(request):
    rp.set_thread_count(1)
    request.addfinalizer(lambda: rp.set_thread_count(0))
    source = """void f(rp::Index i, rp::Out<float> y) {
      float terms[4] = {}, x = i;
      for (int k = 0; k < 200 && x < 1e6f; ++k) terms[k & 3] += sin(x = x * 1.1f + 1);
      y = terms[i & 3];
    }"""
    assert why_scalar(source) is None
    assert why_scalar(source, width=1) == "it has too few elements"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('if (n[0] < 0) printf("%ld", i);', "it prints, on line 3 of f"),
        ("n[i] = fib(i & 7);", "it calls a function that is recursive.*, on line 3 of f"),
        ("float big[40000]; big[n[i]] = 1; n[i] = big[i];", "its local variables are too large"),
        ("n[i] = (long double)i / 3;", "it uses a type that has no vector form, on line 3 of f"),
        ("n.atomic_add(i & 1, 1);", "that is faster.*, on line 3 of f"),
    ],
)
def test_the_profile_says_why_a_kernel_is_scalar(body, reason):
    source = f"""int fib(int k) {{ return k < 2 ? k : fib(k - 1) + fib(k - 2); }}
    void f(rp::Index i, rp::Span<int> n) {{
      {body}
    }}"""
    assert re.fullmatch(reason, why_scalar(source, np.zeros(1000, np.int32)))


def test_a_lock_does_not_stop_the_lanes_that_wait_for_it():
    source = """void f(rp::Span<int> cells) {
      while (cells.atomic_exchange(0, 1) != 0) {}
      cells.atomic_add(1, 1);
      cells.atomic_exchange(0, 0);
    }"""
    printed = run_python(
        f"""
        import numpy as np
        from test_lanes import why_scalar
        cells = np.zeros(2, np.int32)
        print(why_scalar({source!r}, cells), cells)
        """,
        env=settings("always"),
    )
    reason = "a loop with an atomic may wait for another element, on line 2 of f"
    assert printed == f"{reason} [  0 100]\n"


def check_colliding_updates():
    source = """
    void f(int k, float x, rp::Span<float> sums, rp::Span<float> most, rp::Span<int> n) {
      sums[k] += x;
      most.atomic_max(k, x);
      for (int j = 0; j < k; ++j) n[j] += 1;
    }"""
    keys, x = np.arange(20_001, dtype=np.int32) % 3, np.arange(20_001, dtype=np.float32) % 7
    for threads in (1, 2):
        rp.set_thread_count(threads)
        sums, most, n = np.zeros(3, np.float32), np.zeros(3, np.float32), np.zeros(2, np.int32)
        assert why_scalar(source, keys, x, sums, most, n, width=len(x)) is None
        assert sums.tolist() == np.bincount(keys, x).tolist()
        assert (most.tolist(), n.tolist()) == ([6, 6, 6], [13_334, 6_667])


def test_lanes_that_update_one_place_lose_nothing():
    run_python("import test_lanes; test_lanes.check_colliding_updates()", env=settings("always"))


@pytest.mark.parametrize("dtype", ["i2", "i4", "u4", "i8", "u8"])
def test_division_by_a_fixed_number_is_exact(dtype):
    limits, name = np.iinfo(dtype), f"{np.dtype(dtype).name}_t"
    source = f"""void f({name} x, {name} by, rp::Out<{name}> q, rp::Out<{name}> r) {{
      q = x / by;
      r = x % by;
    }}"""
    kernel, draw = rp.Kernel(source, "f"), np.random.default_rng(0)

    def numbers(count):
        shifts = draw.integers(0, limits.bits, count).astype(dtype)
        ends = [limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max // 2 + 1, 1, 2]
        drawn = draw.integers(limits.min, limits.max, count, dtype) >> shifts
        return np.concatenate([np.array(ends, dtype), drawn])

    x = numbers(100)
    for by in set(numbers(200).tolist()) - {0, -1}:
        quotients = [abs(a) // abs(by) * (-1 if (a < 0) != (by < 0) else 1) for a in x.tolist()]
        q, r = (each.numpy().tolist() for each in kernel(x, np.dtype(dtype).type(by)))
        assert q == quotients
        assert r == [a - each * by for a, each in zip(x.tolist(), quotients, strict=True)]


def test_a_wrong_setting_is_named():
    code = """
        import reprise as rp
        try:
            rp.Kernel("void f(int& x) {}", "f")
        except rp.ArgumentError as error:
            print(error)
    """
    assert "must be always or never" in run_python(code, env=settings("yes"))


@pytest.mark.skipif("avx2" not in FLAGS, reason="it needs two levels")
def test_a_file_replays_at_any_of_its_levels_without_llvm(tmp_path):
    kernel = rp.Kernel("void f(float x, rp::Out<float> y) { y = exp(x); }", "f")
    frozen = rp.freeze(lambda x: kernel(x))
    x = np.linspace(0, 5, 37, dtype=np.float32)
    expected = frozen(x).numpy()
    frozen.recordings[0].save(tmp_path / "f.rpr", targets=["x86-64", "x86-64-v3", "x86-64-v4"])
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "lib").mkdir()
    shutil.copy(BUILD / "lib/libreprise.so.1", tmp_path / "lib")
    (tmp_path / "bin").mkdir()
    tool = shutil.copy(BUILD / "bin/reprise", tmp_path / "bin")

    for level in [*LEVELS, "x86-64-v2"]:
        run(
            tool,
            "run",
            "f.rpr",
            "-i",
            "x=x.npy",
            "-o",
            "out",
            cwd=tmp_path,
            env=settings("", level),
        )
        (result,) = map(np.load, (tmp_path / "out").glob("*.npy"))
        np.testing.assert_array_max_ulp(result, expected, 0 if level > "x86-64-v2" else 2)
