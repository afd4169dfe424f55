"""The reading of bytecode, which differs between versions of Python."""

import pytest

from reprise._names import names_in

ONLY_ADDS = [
    "v += f(1, k=2)",
    "a.v += 1",
    "v[k] += 1",
    "v[k][f(1)] *= 2",
    "v[k] = f(1)",
    "v.append(f(1))",
    "a.v[k].extend(b)",
]
USES = [
    "v = v + 1",
    "b += v",
    "b[k] += v",
    "b[v] += 1",
    "b[k] = v",
    "b[v] = 1",
    "b[v[k]] = 1",
    "b[k], c = v",
    "b.append(v)",
    "v += f(v)",
    "v.pop()",
    "v(1)",
    "v()",
    "v[k].b += 1",
    "b = v[k]",
    "b = v == 1",
    "b = v <= 1",
    "if v: v = 0",
    "for b[k] in v: pass",
    "with v as b[k]: pass",
    "return [v for _ in b]",
]


@pytest.mark.parametrize("statement", ONLY_ADDS + USES)
def test_a_value_is_used_unless_the_code_only_adds_to_it(statement):
    scope = {}
    exec(f"def function():\n  global v, b\n  {statement}", scope)
    assert ("v" in names_in(scope["function"].__code__).used) == (statement in USES)
