"""Runs the code that README.md and docs/ show."""

import re
import sys

import pytest
from support import ROOT, build_c, run

import reprise as rp

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def cases(*languages):
    return [
        pytest.param(code, language, id=f"{page.name}-{language}-{number}")
        for page in PAGES
        for language in languages
        for number, code in enumerate(blocks(page, language))
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_runs_as_one_script(page, tmp_path):
    script = tmp_path / "model.py"
    script.write_text("\n".join(blocks(page, "python")))
    run(sys.executable, script, cwd=tmp_path)


def test_the_quick_start_prints_what_its_comments_say(tmp_path):
    script = ROOT / "examples/quickstart.py"
    comments = re.findall(r"^print\(.*  # (?:[\w ]+: )?(.*)$", script.read_text(), re.MULTILINE)
    assert run(sys.executable, script, cwd=tmp_path).splitlines() == comments


def squeezed(text):
    return "".join(text.split())


@pytest.mark.parametrize(("code", "language"), cases("c", "cpp"))
def test_c_and_cpp(code, language, tmp_path):
    """A block is a program, or kernels, or an excerpt from a program that another test runs."""
    kernels = re.findall(r"^void (\w+)\(", code, re.MULTILINE)
    if "int main(" in code:
        source = tmp_path / f"example.{language}"
        source.write_text(code)
        run(build_c(source, tmp_path / "example"), cwd=tmp_path)
    elif language == "cpp" and kernels:
        assert all(rp.Kernel(code, name).params for name in kernels)
    else:
        programs = [*ROOT.glob("examples/**/*.[ch]*"), *ROOT.glob("tests/**/*.[ch]*")]
        assert any(
            squeezed(code) in squeezed(path.read_text())
            for path in programs
            if path.suffix in (".c", ".cpp", ".h")
        ), "make the block a whole program, or copy it from an example or a test"
