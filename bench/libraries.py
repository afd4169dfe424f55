"""The sides that rows are made of. A label's text after a comma tells one way from another."""

from harness import BIN, HERE, Problem, Warm, python_worker

REPRISE = [str(BIN / "bench_reprise")]
# The interpreter that `./dev` builds the package for.
PACKAGE_PYTHON = [
    "env",
    f"PYTHONPATH={HERE.parent}/build/release/python:{HERE.parent}/examples",
    f"{HERE.parent}/build/venv/bin/python",
]
REPRISE_PYTHON = [*PACKAGE_PYTHON, str(HERE / "sides" / "reprise_python.py")]
WARP = python_worker("warp_python")


def reprise(case: str, problem: Problem, label: str = "Reprise") -> Warm:
    return Warm(label, REPRISE, case, problem)


def reprise_python(case: str, problem: Problem, label: str = "Reprise Python") -> Warm:
    return Warm(label, REPRISE_PYTHON, case, problem)


def drjit_c(case: str, problem: Problem, way: str = "") -> Warm:
    return Warm("Dr.Jit C" + (way and f", {way}"), [str(BIN / "bench_drjit")], case, problem)


def drjit_python(case: str, problem: Problem, way: str = "") -> Warm:
    return Warm(
        "Dr.Jit Python" + (way and f", {way}"), python_worker("drjit_python"), case, problem
    )


def warp(case: str, problem: Problem, way: str = "") -> Warm:
    """It has one thread on the CPU, however many the others get."""
    return Warm("Warp graph" + (way and f", {way}"), WARP, case, problem)


def numba(case: str, problem: Problem, label: str = "Numba", prange: bool = True) -> list[Warm]:
    """The serial loops, and at two threads the parallel ones too."""
    worker = python_worker("numba_python")
    parallel = Warm(f"{label}, prange", worker, f"{case}:prange", problem, threads=(2,))
    return [Warm(label, worker, case, problem), *[parallel] * prange]


def bare_checked(case: str, problem: Problem, prange: bool = True) -> list[Warm]:
    """Numba's loops, with the fewest checks that make them safe."""
    return numba(f"{case}:checked", problem, "A bare checked loop", prange)
