"""The package as a whole."""

import ast
import functools
import inspect
import re

import pytest
from support import ROOT

import reprise as rp
from reprise import _core

FREEZE = functools.partial(rp.freeze, lambda: None)


def test_every_public_name_has_a_docstring():
    names = [name for name in rp.__all__ if name != "__version__"]
    # That one is a NumPy dtype, which cannot be given any.
    assert [name for name in names if not getattr(rp, name).__doc__] == ["bfloat16"]
    assert [name for name in dir(rp) if not name.startswith("_")] == sorted(names)


def test_the_stub_lists_what_the_extension_has():
    def public(names):
        return {name for name in names if not name.startswith("_")}

    def defined(node):
        members = [each.targets[0].id for each in node.body if isinstance(each, ast.Assign)]
        return public(members + [each.name for each in node.body if hasattr(each, "name")])

    stub = ast.parse((ROOT / "python/reprise/_core.pyi").read_text())
    assert defined(stub) == public(vars(_core))
    for node in stub.body:
        if isinstance(node, ast.ClassDef):
            assert defined(node) == public(vars(getattr(_core, node.name)))


def test_every_status_has_an_exception():
    statuses = re.findall(r"(RP_ERROR_\w+) =", (ROOT / "include/reprise/base.h").read_text())
    classes = [each for _, each in inspect.getmembers(rp, inspect.isclass)]
    assert {each.status for each in classes if issubclass(each, rp.Error)} == set(statuses)


@pytest.mark.parametrize("value", [-1, 2**64, 1.5, "1"])
@pytest.mark.parametrize(
    ("function", "option"),
    [
        (rp.Stream, "native"),
        (rp.Stream, "pool_bytes"),
        (rp.Profile, "trace_events"),
        (rp.configure_cache, "disk_bytes"),
        (rp.configure_cache, "memory_bytes"),
        (rp.set_thread_count, "count"),
        (rp.aggregate, "size"),
        *((FREEZE, option) for option in ("max_variants", "warn_after", "disabled_passes")),
    ],
)
def test_a_bad_option_is_named(function, option, value):
    with pytest.raises(rp.Error, match=option):
        function(**{option: value})
