"""Runs the code that README.md and docs/ show."""

import collections
import itertools
import re
import sys

import pytest
from support import ROOT, add, build_c, ints, run

import reprise as rp

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs_as_one_script(page, tmp_path):
    if any("import torch" in code for code in blocks(page, "python")):
        pytest.importorskip("torch", exc_type=ImportError)
    script = tmp_path / "model.py"
    script.write_text("\n".join(blocks(page, "python")))
    run(sys.executable, script, cwd=tmp_path)


def test_the_quick_start_prints_what_its_comments_say(tmp_path):
    script = ROOT / "examples/quickstart.py"
    comments = re.findall(r"^print\(.*  # (?:[\w ]+: )?(.*)$", script.read_text(), re.MULTILINE)
    assert run(sys.executable, script, cwd=tmp_path).splitlines() == comments


def squeezed(text):
    return "".join(text.split())


def native_blocks():
    """The C and C++ blocks by kind, less those copied from a program that another test runs."""
    programs = [path for suffix in ("c", "cpp") for path in ROOT.glob(f"examples/**/*.{suffix}")]
    tested = "".join(squeezed(path.read_text()) for path in programs)
    found = collections.defaultdict(list)
    for page, language in itertools.product(PAGES, ("c", "cpp")):
        for code in blocks(page, language):
            if "int main(" in code:
                found["programs"].append(pytest.param(code, language, id=page.name))
            elif re.search(r"^void \w+\(", code, re.MULTILINE):
                found["kernels" if language == "cpp" else "c functions"].append(code)
            elif squeezed(code) not in tested:
                found["fragments"].append(code)
    return found


NATIVE = native_blocks()


@pytest.mark.parametrize(("code", "language"), NATIVE["programs"])
def test_programs(code, language, tmp_path):
    source = tmp_path / f"example.{language}"
    source.write_text(code)
    run(build_c(source, tmp_path / "example"), cwd=tmp_path)


def test_kernels():
    assert NATIVE["kernels"]
    for code in NATIVE["kernels"]:
        for name in re.findall(r"^void (\w+)\(", code, re.MULTILINE):
            assert rp.Kernel(code, name).params


def can_compile_for_cuda():
    f = rp.freeze(lambda x: add(x, 1))
    f(ints(0))
    try:
        return bool(f.recordings[0].dumps(targets=["sm_90"]))
    except (rp.UnavailableError, rp.ArgumentError):
        return False


def test_fragments(tmp_path):
    """Each runs in a scope of its own, in one program."""
    functions = "#include <stdint.h>\n" + "".join(NATIVE["c functions"])
    ir = run("clang-19", "-O2", "-S", "-emit-llvm", "-xc", "-", "-o", "-", input=functions)
    has_cuda = can_compile_for_cuda()
    scopes = "".join(
        f"if ({int(has_cuda or 'sm_' not in code)}) {{\n{code}}}\n" for code in NATIVE["fragments"]
    )
    template = (ROOT / "tests/python/doc_fragments.cpp.in").read_text()
    source = tmp_path / "fragments.cpp"
    source.write_text(template.replace("@IR@", ir).replace("@FRAGMENTS@", scopes))
    run(build_c(source, tmp_path / "fragments"), cwd=tmp_path)
