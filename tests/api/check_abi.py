"""Checks the C interface against abi.txt, which lists what has been released.

Every line of that file must still hold, and the library must export exactly the functions that the
headers declare. New functions, constants and trailing fields are fine; --update adds them.
"""

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BASELINE = Path(__file__).with_name("abi.txt")
INCLUDE = Path(__file__).parents[2] / "include"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def dump(clang: str, option: str) -> str:
    headers = (f"--include={each}" for each in sorted(INCLUDE.glob("reprise/*.h")))
    flags = ["-std=c99", "-pedantic-errors", "-fsyntax-only", "-Xclang", option]
    return output_of(clang, *flags, "-I", INCLUDE, *headers, "-x", "c", "/dev/null")


def constant_value(node: dict[str, Any]) -> str:
    return str(node["value"]) if "value" in node else constant_value(node["inner"][0])


def declarations(clang: str) -> Iterator[str]:
    for node in json.loads(dump(clang, "-ast-dump=json"))["inner"]:
        if node["kind"] == "EnumDecl":
            for constant in node["inner"]:
                if constant["kind"] == "EnumConstantDecl":
                    yield f"constant {constant['name']} = {constant_value(constant)}"
        elif node.get("name", "").startswith("rp_") and "type" in node:
            kind = "function" if node["kind"] == "FunctionDecl" else "typedef"
            kind = "inline" if node.get("inline") else kind
            yield f"{kind} {node['name']}: {node['type']['qualType']}"


def layouts(clang: str) -> Iterator[str]:
    for record in dump(clang, "-fdump-record-layouts-complete").split("***"):
        fields = re.findall(r"(\d+) \| {1,3}(\S.*)", record)
        if not fields or not (name := re.fullmatch(r"struct (rp_\w+)", fields[0][1])):
            continue
        for offset, field in fields[1:]:
            yield f"field {name[1]} at {offset}: " + re.sub(r"\S*\(unnamed at [^)]*\) ", "", field)
        kind = "grown to" if "struct_size" in record else "size"
        yield f"{kind} {name[1]}: " + re.findall(r"sizeof=(\d+)", record)[0]


def breaks(released: list[str], current: list[str]) -> Iterator[str]:
    grown = dict(re.findall(r"^grown to (\w+): (\d+)", "\n".join(released), re.MULTILINE))
    for line in released:
        if line not in current and not line.startswith("grown to"):
            yield f"changed or removed: {line}"
    for line in current:
        field = re.match(r"field (\w+) at (\d+)", line)
        if field and line not in released and int(field[2]) < int(grown.get(field[1], 0)):
            yield f"in the padding of a released struct, which callers need not clear: {line}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang")
    parser.add_argument("library")
    parser.add_argument("--update", action="store_true")
    args = parser.parse_args()

    current = [*declarations(args.clang), *layouts(args.clang)]
    declared = set(re.findall(r"^function (\w+)", "\n".join(current), re.MULTILINE))
    symbols = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", args.library)
    exported = set(symbols.split())
    released = BASELINE.read_text().splitlines()
    problems = list(breaks(released, current))
    problems += [f"declared but not exported: {name}" for name in sorted(declared - exported)]
    problems += [f"exported but not declared: {name}" for name in sorted(exported - declared)]
    for problem in problems:
        print(problem)
    if args.update and not problems:
        BASELINE.write_text("".join(f"{line}\n" for line in current))
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
