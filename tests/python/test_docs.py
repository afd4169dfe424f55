"""Runs the code in the README and the manual, as pages.py describes, and follows their links."""

import importlib.util
import os
import re
import sys
from pathlib import Path

import pages
import pytest
from support import BUILD, ROOT, build_c, run

import reprise as rp

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("tests/**/*.md")])
BLOCKS = [block for page in PAGES for block in pages.blocks(page)]
HAS_CUDA = (BUILD / "sim/libcuda.so.1").exists()

# The blocks that are no examples of the product, by page and language.
NOT_EXAMPLES = {
    ("README.md", "sh"): "./dev and pip, which build and install",
    ("install.md", "sh"): "the set-up, which tests/install/run does",
    ("install.md", "cmake"): "likewise",
    ("gpu-bundle.md", "sh"): "building and running the bundle, which .ci/run does",
    ("reliability.md", "sh"): "the long forms of tests",
    ("format.md", "text"): "a grammar",
}


def squeezed(text):
    return "".join(text.split())


def is_excerpt(block):
    """Whether it is a part of the C quick start, which is a test of its own."""
    return squeezed(block.code) in squeezed((ROOT / "examples/quickstart.c").read_text())


def is_fragment(block):
    return block.language == "cpp" and not block.file


def is_run(block):
    if block.file:
        commands = [each for each in pages.blocks(block.page) if each.language == "console"]
        return any(block.file in each.code and each.line > block.line for each in commands)
    return block.language in ("python", "console") or is_fragment(block) or is_excerpt(block)


def lacks(block):
    """What the block needs that is optional and not here, or None."""
    if block.needs_cuda and not HAS_CUDA:
        return "the CUDA toolkit"
    imported = re.findall(r"^import (torch|triton|warp)\b", block.code, re.MULTILINE)
    return next((name for name in imported if importlib.util.find_spec(name) is None), None)


def environment(folder, blocks):
    """As if the build tree were installed, with the simulated driver if the blocks use CUDA."""
    (folder / "reprise.pc").write_text(
        f"Name: reprise\nDescription: The build tree\nVersion: {rp.__version__}\n"
        f"Cflags: -I{ROOT}/include\nLibs: -L{BUILD}/lib -Wl,-rpath,{BUILD}/lib -lreprise\n"
    )
    added = {"PATH": BUILD / "bin", "PKG_CONFIG_PATH": folder}
    if any(block.needs_cuda for block in blocks):
        added["LD_LIBRARY_PATH"] = BUILD / "sim"
    paths = {name: f"{path}:{os.environ.get(name, '')}".rstrip(":") for name, path in added.items()}
    return os.environ | paths | {"WARP_CACHE_PATH": str(folder / "warp")}


def test_every_block_is_run():
    left = [each for each in BLOCKS if not is_run(each)]
    assert [str(each) for each in left if (each.page.name, each.language) not in NOT_EXAMPLES] == []
    assert {(each.page.name, each.language) for each in left} == set(NOT_EXAMPLES)
    with_the_tool = {each.page.name for each in left if re.search(r"(?m)^reprise ", each.code)}
    assert with_the_tool <= {"install.md"}


@pytest.mark.parametrize(
    "page",
    sorted({block.page for block in BLOCKS if block.language in ("python", "console")}),
    ids=lambda page: page.name,
)
def test_a_page_runs(page, tmp_path):
    blocks = pages.blocks(page)
    count = next((i for i, block in enumerate(blocks) if lacks(block)), len(blocks))
    settings = environment(tmp_path, blocks[:count])
    run(sys.executable, pages.__file__, page, count, cwd=tmp_path, env=settings, timeout=300)
    if count < len(blocks):
        pytest.skip(f"{blocks[count]} and what follows need {lacks(blocks[count])}")


def test_the_fragments_of_cpp_run(tmp_path):
    """Each has a scope of its own, in one program."""
    fragments = [block for block in BLOCKS if is_fragment(block) and not lacks(block)]
    scopes = "".join(f'{{\n#line {each.line} "{each.page}"\n{each.code}}}\n' for each in fragments)
    template = (ROOT / "tests/python/doc_fragments.cpp.in").read_text()
    source = tmp_path / "fragments.cpp"
    source.write_text(template.replace("@FRAGMENTS@", scopes))
    program = build_c(source, tmp_path / "fragments")
    output = run(program, cwd=tmp_path, env=environment(tmp_path, fragments))
    pages.check_printed(scopes, output, "a fragment")


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(1)  # 2\n```",
        "```python\nimport reprise as rp\nrp.freeze(lambda: print())()\n```",
        "```console\n$ false\n```",
        "```console\n$ echo 1\n2\n```",
        "```console\n$ echo 'reprise: no'\nreprise: no\n```",
    ],
)
def test_a_wrong_example_fails(text, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match="page.md:2"):
        pages.main(tmp_path / "page.md")


def prose(page):
    return pages.FENCED.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays in the project."""
    for target in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {path}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {path for path, _ in links(ROOT / "README.md")}


def texts(*folders):
    files = [path for folder in folders for path in (ROOT / folder).rglob("*.*")]
    kinds = (".c", ".cpp", ".h", ".hpp", ".py", ".txt")
    return "".join(path.read_text() for path in files if path.suffix in kinds)


def test_pages_that_the_code_names_exist():
    named = set(re.findall(r"docs/[\w-]+\.md", texts("include", "python", "src", "tools")))
    assert named and {name for name in named if not Path(ROOT, name).exists()} == set()


def test_names_in_the_prose_exist():
    manual = "".join(prose(page) for page in PAGES if page.name != "CHANGELOG.md")
    headers = set(re.findall(r"\w+", texts("include")))
    in_c = set(re.findall(r"\b(?:rp_|RP_)\w*[^\W_]\b", manual))
    assert (in_c | set(re.findall(r"\brp::(\w+)", manual))) - headers == set()
    assert set(re.findall(r"\brp\.(\w+)", manual)) - set(rp.__all__) == set()
    commands = set(re.findall(r"\./dev ([\w-]+)", "".join(page.read_text() for page in PAGES)))
    assert commands - {"help"} <= set(re.findall(r"(?m)^  ([\w-]+)", run(ROOT / "dev", "help")))


def test_the_settings_are_those_that_the_code_reads():
    read = re.findall(r'(?:getenv|environ\.get)\("(REPRISE_\w+)"', texts("python", "src", "tools"))
    listed = re.findall(r"(?m)^\| `(REPRISE_\w+)`", prose(ROOT / "docs/settings.md"))
    assert set(listed) == set(read)
