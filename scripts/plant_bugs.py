"""Plants bugs in a copy of the library, and says which the random programs and kernels catch.

All are built at once, and PLANTED_BUG switches one on. Run it after `./dev build`. Arguments go to
random_test, which also reads REPRISE_TEST_SEEDS.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
COPY = ROOT / "build" / "planted"
PYTHON = ROOT / "build" / "venv" / "bin" / "python"

# A file under src/, and an expression in it with its faulty replacement.
BUGS = [
    (
        "replay/passes/dead_ops.cpp",
        "!draft.can_fail(*node)",
        "!draft.op(*node).is_control && draft.op(*node).count == kNone",
    ),
    ("replay/passes/dead_ops.cpp", "!draft.is_whole(operand)", "false"),
    ("replay/passes/elide_copies.cpp", "in.offset == kZero", "true"),
    ("replay/passes/elide_copies.cpp", "from.last_write < i", "true"),
    ("replay/passes/elide_copies.cpp", "from.last == i", "true"),
    ("replay/passes/elide_fills.cpp", "operand.access != Access::kRead", "false"),
    ("replay/passes/elide_fills.cpp", "is_private[operand.slot]", "!is_private.empty()"),
    ("replay/passes/fusion.cpp", "operand.same_range(range)", "true"),
    (
        "replay/passes/fusion.cpp",
        "writes(operand.access) ? later.nearest : later.nearest_writer",
        "later.nearest_writer",
    ),
    ("replay/passes/fusion.cpp", "!use->aligned", "false"),
    ("replay/passes/fusion.cpp", "kernel_of(op)->uses_index()", "false"),
    ("replay/plan.cpp", "last_group[slot] > i", "last_group[slot] > i + 1"),
    ("alloc/scratch_planner.cpp", "other.elementwise", "true"),
    ("alloc/scratch_planner.cpp", "touch.elementwise", "true"),
    # Loops and branches.
    ("replay/flow_lowering.cpp", "bases_[holder]", "bases_[ring.holders[0]]"),
    ("replay/flow_lowering.cpp", "written.contains(move.from)", "false"),
    ("replay/frame_layout.cpp", "std::max(stage, sizes_[offset].stage)", "sizes_[offset].stage"),
    ("replay/passes/fusion.cpp", "op.is_control", "false"),
    ("replay/passes/elide_copies.cpp", "draft.slot(in).origin != Slot::Origin::kCarried", "true"),
    ("graph/aliases.cpp", "!is_local", "!is_local && writes(operand.access)"),
    ("graph/aliases.cpp", "footprint[id] |= writes(operand.access)", "footprint[id]"),
    ("graph/aliases.cpp", "is_made_in(flow.loop, root.slot)", "false"),
    (
        "graph/aliases.cpp",
        "ring.innermost_loop = loop",
        "ring.innermost_loop = ring.outermost_loop",
    ),
    ("graph/aliases.cpp", "std::ranges::binary_search(others, slot)", "false"),
    ("graph/region_builder.cpp", "a.offset != b.offset", "false"),
    ("graph/sizes.cpp", "can_fail(typed) && scope > 0", "false"),
    ("graph/sizes.cpp", "is_open(exprs_[known].scope)", "true"),
    ("graph/sizes.cpp", "std::max(expr.stage, scope)", "expr.stage"),
]
# Likewise, under src/backends/cpu/jit/. The random kernels are to catch these.
LANE_BUGS = [
    ("lanes/variance.cpp", "is_join(block)", "false"),
    ("lanes/variance.cpp", "node.loop->contains(from.block)", "node.loop == from.loop"),
    ("lanes/variance.cpp", "a.stride != b.stride", "false"),
    ("lanes/variance.cpp", "stride->limited_by != nullptr", "false"),
    ("lanes/widener.cpp", "certain == child", "true"),
    ("lanes/widener.cpp", "!llvm::isSafeToSpeculativelyExecute(&instruction)", "false"),
    ("lanes/accesses.cpp", "!mask.is_outermost", "false"),
    ("lanes/accesses.cpp", "builder_.all(mask.bits)", "builder_.any(mask.bits)"),
    ("lanes/accesses.cpp", "lanes - 1", "lanes"),
    ("lanes/strides.cpp", "!CmpInst::isTrueWhenEqual(predicate)", "false"),
    ("lanes/runs.cpp", "is_rest ? dividend->stride : 0", "dividend->stride"),
    ("lanes/locals.cpp", "k * unit", "0 * unit"),
    ("lanes/locals.cpp", "offset - offset % unit", "offset"),
    (
        "lanes/countdowns.cpp",
        "builder.CreateICmpEQ(loop.last, last)",
        "builder.CreateICmpULE(loop.last, last)",
    ),
    (
        "lanes/countdowns.cpp",
        "builder.CreateICmpULE(left, loop.returns)",
        "builder.CreateICmpULE(left, most)",
    ),
    (
        "lanes/gathers.cpp",
        "builder.CreateBitCast(mask, builder.getIntNTy(lanes))",
        "builder.CreateNot(builder.getIntN(lanes, 0))",
    ),
    ("check_hoisting.cpp", "is_below ? high : range.low", "range.low"),
    ("division.cpp", "builder.CreateXor(a, b)", "a"),
]
ALL_BUGS = BUGS + [(f"backends/cpu/jit/{name}", *rest) for name, *rest in LANE_BUGS]


def plant(root: Path) -> None:
    for number, (name, sound, faulty) in enumerate(ALL_BUGS):
        file = root / "src" / name
        text = file.read_text()
        if text.count(sound) != 1:
            sys.exit(f"{name} must hold {sound!r} once")
        switch = f'std::atoi(std::getenv("PLANTED_BUG")) == {number}'
        file.write_text(
            "#include <cstdlib>\n" + text.replace(sound, f"({switch} ? ({faulty}) : ({sound}))")
        )


def passes(root: Path, bug: int, *, in_lanes: bool) -> bool:
    test = [str(root / "build/release/bin/random_test"), "--gtest_fail_fast", *sys.argv[1:]]
    if in_lanes:
        test = [str(PYTHON), "-m", "pytest", "-x", "tests/python/test_lanes.py"]
        test += ["-k", "random or division"]
    settings = {
        "REPRISE_CACHE_DIR": str(root / "build" / "cache"),
        "PLANTED_BUG": str(bug),
        "PYTHONPATH": str(root / "build/release/python"),
    }
    # Some bugs make a loop endless.
    test = ["timeout", "300", *test]
    done = subprocess.run(test, capture_output=True, cwd=root, env=os.environ | settings)
    return done.returncode == 0


def main() -> None:
    shutil.rmtree(COPY, ignore_errors=True)
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns(".git", "build"))
    plant(COPY)
    for command in (
        [
            "cmake",
            "--preset",
            "release",
            "-DREPRISE_WITH_CUDA=OFF",
            f"-DPython3_EXECUTABLE={PYTHON}",
        ],
        ["ninja", "-C", "build/release", "random_test", "reprise_llvm", "reprise_python"],
    ):
        environment = os.environ | {"CCACHE_BASEDIR": str(COPY)}
        subprocess.run(command, check=True, cwd=COPY, stdout=subprocess.DEVNULL, env=environment)
    if not all(passes(COPY, -1, in_lanes=each) for each in (False, True)):
        sys.exit("The random programs fail with no bug switched on")
    for number, (name, sound, _) in enumerate(ALL_BUGS):
        is_missed = passes(COPY, number, in_lanes=number >= len(BUGS))
        print("MISSED" if is_missed else "caught", name, repr(sound), flush=True)


if __name__ == "__main__":
    main()
