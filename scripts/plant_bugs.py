"""Plants one bug at a time in a copy of the planner, and says which the random programs catch.

Run it after `./dev build`. Arguments go to random_test, which also reads REPRISE_TEST_SEEDS.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
COPY = ROOT / "build" / "planted"

# A file under src/, and a piece of it with its faulty replacement.
BUGS = [
    ("replay/passes/dead_ops.cpp", "!op.can_fault && ", ""),
    ("replay/passes/dead_ops.cpp", " && draft.is_whole(operand)", ""),
    ("replay/passes/elide_copies.cpp", " && in.offset == kZero", ""),
    ("replay/passes/elide_copies.cpp", "from.last_write < i", "true"),
    ("replay/passes/elide_copies.cpp", "from.last == i", "true"),
    ("replay/passes/elide_fills.cpp", "operand.access != Access::kRead", "false"),
    ("replay/passes/elide_fills.cpp", " && is_private[operand.slot]", " && !is_private.empty()"),
    ("replay/passes/fusion.cpp", " || !operand.same_range(use->range)", ""),
    ("replay/passes/fusion.cpp", "writes(operand.access) ? later.nearest :", ""),
    ("replay/passes/fusion.cpp", "!operand.per_element || !use->aligned || ", ""),
    ("replay/passes/fusion.cpp", "kernel_of(op)->uses_index() || ", ""),
    ("replay/plan.cpp", "last_group[slot] > i", "last_group[slot] > i + 1"),
    ("alloc/scratch_planner.cpp", "other.elementwise && ", ""),
    ("alloc/scratch_planner.cpp", "policy.in_place && touch.elementwise", "policy.in_place"),
]


def passes() -> bool:
    subprocess.run(
        ["ninja", "-C", COPY / "build" / "release", "random_test", "reprise_llvm"],
        check=True,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"CCACHE_BASEDIR": str(COPY)},
    )
    test = [str(COPY / "build/release/bin/random_test"), "--gtest_fail_fast", *sys.argv[1:]]
    cache = {"REPRISE_CACHE_DIR": str(COPY / "build" / "cache")}
    return subprocess.run(test, capture_output=True, env=os.environ | cache).returncode == 0


def main() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns(".git", "build"))
    configure = ["cmake", "--preset", "release", "-DREPRISE_WITH_CUDA=OFF"]
    subprocess.run(configure, check=True, cwd=COPY, stdout=subprocess.DEVNULL)
    if not passes():
        sys.exit("The random programs fail with no bug planted")
    for name, sound, faulty in BUGS:
        file = COPY / "src" / name
        original = file.read_text()
        if original.count(sound) != 1:
            sys.exit(f"{name} must hold {sound!r} once")
        file.write_text(original.replace(sound, faulty))
        print("MISSED" if passes() else "caught", name, repr(sound), flush=True)
        file.write_text(original)


if __name__ == "__main__":
    main()
