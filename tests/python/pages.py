"""Reads the manual's code blocks, and runs those of a page in order, in the working directory.

    python pages.py PAGE [COUNT]

| Block | What happens |
|---|---|
| python | It runs, with the variables of the page's earlier ones. |
| console | Each `$ command` runs, and prints the lines after it, where `...` is any text. |
| c or cpp, whose first line is a comment with a file's name | It becomes that file. |

A comment at the end of a line that prints is what it prints. No example may warn that it did not
replay.
"""

import contextlib
import dataclasses
import doctest
import io
import re
import subprocess
import sys
import warnings
from pathlib import Path

FENCED = re.compile(r"^([ >]*)(```|~~~)(.*)\n((?s:.*?))^\1\2$", re.MULTILINE)
PRINTS = re.compile(r"^ *(?:print\(|std::cout ).*  (?:#|//) (?:\w+s: )?(.*)$", re.MULTILINE)


@dataclasses.dataclass
class Block:
    page: Path
    line: int
    language: str
    code: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def file(self):
        named = re.match(r"(?://|/\*) (\w+\.c(?:pp)?)\b", self.code)
        return named and named[1]

    @property
    def needs_cuda(self):
        return bool(re.search(r'"cuda:|\bsm_\d', self.code))


def blocks(page):
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, each.start(4)) + 1, each[3], each[4])
        for each in FENCED.finditer(text)
    ]


def check_printed(code, output, place):
    lines = iter(output.splitlines())
    for comment in PRINTS.findall(code):
        assert any(matches(comment, line) for line in lines), f"{place}: {comment}, but:\n{output}"


def matches(expected, output):
    # A line of dots stands for any number of lines, none included.
    expected = re.sub(r"(?m)^\.\.\.\n", "...", expected)
    return doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS)


def run_python(block, variables):
    # With the page's own line numbers, for tracebacks and for compilers that read the source.
    code = compile("\n" * (block.line - 1) + block.code, block.page, "exec")
    output = io.StringIO()
    with contextlib.redirect_stdout(output), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        exec(code, variables)
    own = [str(each.message) for each in caught if each.category.__module__.startswith("reprise")]
    assert not own, f"{block} warns: {own}"
    check_printed(block.code, output.getvalue(), block)


def run_console(block):
    before, *entries = re.split(r"^\$ ", block.code, flags=re.MULTILINE)
    assert entries and not before, f"{block} does not start with a command"
    for entry in entries:
        command, _, expected = entry.partition("\n")
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        report = f"{block}: {command} ended with {done.returncode}, and printed:\n{done.stdout}"
        assert done.returncode == int(expected.startswith("reprise: ")), report
        assert not expected or matches(expected, done.stdout), report


def main(page, count=None):
    variables = {"__name__": "__main__"}
    for block in blocks(Path(page).resolve())[: count and int(count)]:
        if block.language == "python":
            run_python(block, variables)
        elif block.language == "console":
            run_console(block)
        elif block.file:
            Path(block.file).write_text(block.code)


if __name__ == "__main__":
    main(*sys.argv[1:])
