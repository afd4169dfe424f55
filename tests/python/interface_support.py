"""Describes the Python API and the tool's flags, as the lines of interface.txt."""

import dataclasses
import enum
import importlib
import inspect
import re
from pathlib import Path

import pytest
from support import BUILD, run

import reprise as rp

BASELINE = Path(__file__).with_name("interface.txt")
# Only the package makes these, so their constructors are not part of the interface.
MADE_BY_REPRISE = set("Array Context Event Exported Field Frozen Recording Scalar Size".split())
PROTOCOLS = set(
    """__array__ __bool__ __call__ __dlpack__ __dlpack_device__ __enter__ __exit__ __float__
    __getitem__ __int__ __len__ __matmul__ __rmatmul__ __setitem__ __cuda_array_interface__
    __cuda_stream__""".split()
)


def signature(function):
    if native := getattr(function, "__nb_signature__", None):
        text, _, defaults = native[0]
        parameters = re.sub(r": [^,=)]+", "", text.partition("(")[2].partition(") ->")[0])
        source = re.sub(r"\\(\d+)", lambda match: repr(defaults[int(match[1])]), parameters)
        function = eval(f"lambda {source}: None")
    return inspect.signature(function)


def parameters(name, function):
    required = []
    for position, each in enumerate(signature(function).parameters.values()):
        if each.name == "self" or each.name.startswith("_"):
            continue
        label = {
            each.POSITIONAL_ONLY: f"{position}",
            each.POSITIONAL_OR_KEYWORD: f"{position} or {each.name}",
            each.VAR_POSITIONAL: f"{position} and on",
            each.KEYWORD_ONLY: each.name,
            each.VAR_KEYWORD: "any keyword",
        }[each.kind]
        if each.default is not each.empty:
            default = each.default.value if isinstance(each.default, enum.Enum) else each.default
            yield f"{name} takes {label} = {default!r}"
        elif each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name} takes {label}"
        else:
            required.append(label)
    yield f"{name}({', '.join(required)})"


def members(name, cls):
    if issubclass(cls, BaseException):
        yield from (f"{name} derives from {base.__name__}" for base in cls.__mro__[1:-3])
    elif issubclass(cls, enum.Enum):
        yield from (f"{name}.{key} = {each.value}" for key, each in cls.__members__.items())
    elif dataclasses.is_dataclass(cls) and name not in MADE_BY_REPRISE:
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(cls))
        if not cls.__dataclass_params__.init:
            yield from parameters(name, cls)
    else:
        if name not in MADE_BY_REPRISE:
            yield from parameters(name, cls)
        for key in sorted(vars(cls)):
            if not key.startswith("_") or key in PROTOCOLS:
                member = getattr(cls, key)
                yield from (
                    parameters(f"{name}.{key}", member) if callable(member) else [f"{name}.{key}"]
                )


def attributes():
    """Those that only an instance has."""
    frozen = rp.freeze(lambda: None)
    frozen()
    kernel = rp.Kernel("void k(int& x) {}", "k")
    for instance in (frozen, frozen.recordings[0], kernel, rp.Profile(), rp.GuardError):
        name = getattr(instance, "__bases__", [type(instance)])[0].__name__
        yield from (f"{name}.{key}" for key in sorted(vars(instance)) if not key.startswith("_"))


def names(module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value):
            yield f"class {name}"
            yield from members(name, value)
        else:
            yield from parameters(name, value) if callable(value) else [name]


def commands(*command):
    name, text = " ".join(["reprise", *command]), run(BUILD / "bin/reprise", *command, "--help")
    sections = dict(re.findall(r"^(\w+):\n((?:  .*\n)+)", text, re.MULTILINE))
    entries = sections.get("Positionals", "") + sections["Options"]
    required = []
    for flags, rest in re.findall(r"^  (\S+)((?: \S+)*)", entries, re.MULTILINE):
        takes_value = rest.split()[:1] not in ([], ["Excludes:"])
        yield from (
            f"{name} {each}{' VALUE' * (takes_value and each[0] == '-')}"
            for each in flags.split(",")
        )
        required += [flags.split(",")[-1]] * ("REQUIRED" in rest)
    yield f"{name} needs ({', '.join(required)})"
    for subcommand in re.findall(r"^  (\w+)", sections.get("Subcommands", ""), re.MULTILINE):
        yield from commands(subcommand)


def current(package):
    """The lines of a package inside `reprise` start with its name."""
    if package == "reprise":
        return [*names(rp), *attributes(), *commands()]
    return [f"{package}: {line}" for line in names(importlib.import_module(package))]


def check_interface(package):
    if not BASELINE.exists():
        pytest.skip("needs interface.txt, which the GPU bundle lacks")
    released = [
        line
        for line in BASELINE.read_text().splitlines()
        if (line.partition(": ")[0] if line.startswith("reprise.") else "reprise") == package
    ]
    lines = current(package)
    # What had to be a keyword may now also be given by position.
    lines += [re.sub(r"\d+ or ", "", line) for line in lines]
    assert released and [line for line in released if line not in lines] == []
