"""A loaded recording does what its function does with the arguments, or refuses them."""

import collections
import dataclasses
import enum
import operator
import types

import numpy as np
import pytest
from support import ROOT, add, ints, kernel, values

import reprise as rp

Mode = enum.Enum("Mode", "FAST SLOW")
Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass
class Summary:
    total: object
    unit: str


def saved(function, *args, **kwargs):
    frozen = rp.freeze(function)
    frozen(*args, **kwargs)
    return rp.loads(frozen.recordings[0].dumps())


@pytest.mark.parametrize(
    ("recorded", "other"),
    [
        (False, True),
        ("a", "b"),
        (None, 5),
        (Mode.FAST, Mode.SLOW),
        (("a", None), ("a", "b")),
        (np.float32, np.float64),
        (kernel("add"), kernel("above")),
        (lambda: 1, lambda: 2),
        (values, ints),
        ({"a"}, {"b"}),
    ],
)
@pytest.mark.parametrize("wrap", [dict, types.SimpleNamespace])
def test_another_selector_is_refused(recorded, other, wrap):
    def f(x, options):
        mode = options["mode"] if wrap is dict else options.mode
        is_called = isinstance(mode, types.FunctionType) and mode.__code__
        return add(x, bool(is_called or isinstance(mode, set) and "a" in mode))

    g = saved(f, ints(0), wrap(mode=recorded))
    expected = f(ints(1), wrap(mode=recorded)).item()
    assert g(ints(1), wrap(mode=recorded, unread=1)).item() == g(ints(1)).item() == expected
    with pytest.raises(rp.ArgumentError, match="options.mode"):
        g(ints(1), wrap(mode=other))


def test_arguments_go_to_the_functions_parameters():
    def f(x, bias=None, gain=2, *, negate=False):
        return add(x, -gain if negate else gain)

    g = saved(f, ints(0))
    assert [g(ints(1)).item(), g(ints(1), None, 5).item(), g(gain=7, x=ints(1)).item()] == [3, 6, 8]
    with pytest.raises(rp.ArgumentError, match="bias was None when recorded, but is 5"):
        g(ints(1), 5)
    negating = saved(f, ints(0), negate=True)
    assert negating(ints(1), negate=True).item() == -1
    with pytest.raises(rp.ArgumentError, match="negate was True when recorded, but is False"):
        negating(ints(1))


def test_a_result_has_the_same_keys_and_values():
    def f(x, n):
        y, shared = add(x, 1), [b"\0", -0.0]
        plain = {"unit": "m", 3: (None, np.float16(2), Mode.SLOW, np.dtype("u2")), "n": n + 1}
        return {
            "fc.weight": y,
            "0": [shared, shared],
            "more": (Pair(y, 1), Summary(y, "s")),
        } | plain

    result, expected = saved(f, ints(0), 1)(ints(4), 6), f(ints(4), 6)
    pair, summary = result.pop("more")
    assert (pair.left.item(), pair[1], summary.total.item(), summary["unit"]) == (5, 1, 5, "s")
    del expected["more"]
    assert repr(result) == repr(expected) and result["0"][0] is result["0"][1]


class Model:
    def __init__(self):
        self.total, self.steps, self.log = ints(0), 0, []

    def step(self, x):
        self.total = add(self.total, x)
        self.steps += 1
        self.log.append(Summary(self.total, "m"))
        return self


def test_assignments_are_made():
    g, model = saved(Model.step, Model(), ints(1)), Model()
    assert g(model, ints(2)) is g(model, ints(3)) is model
    assert (model.total.item(), model.steps, type(model.log[1])) == (5, 2, Summary)
    # With no object to assign to, they are outputs.
    outputs = g(x=ints(2), **{"self.total": ints(1), "self.steps": 7})["self"]
    assert (outputs["total"].item(), outputs["steps"].item()) == (3, 8)


def test_what_a_file_cannot_check_or_make_is_refused():
    table = ints(1)
    with pytest.raises(rp.ArgumentError, match="cannot check"):
        saved(lambda x: add(x, table), table)(ints(5))
    marker = object()
    g = saved(lambda x: (add(x, 1), marker), ints(0))
    with pytest.raises(rp.ArgumentError, match="`replay` gives its arrays"):
        g(ints(1))
    assert g.replay([ints(1)])[0].item() == 2


def test_a_file_with_no_signature_takes_its_inputs_by_name():
    g = rp.load(ROOT / "tests/golden/compress_into.rpr")
    assert values(g(np.array([False, True]), room=np.uint32([9, 9]))["picked"]) == [1]
    with pytest.raises(rp.ArgumentError, match=r"room is missing; .* takes \(mask, room\)"):
        g(np.array([True]))


@pytest.mark.parametrize(
    ("recorded", "other"),
    [
        (rp.freeze(ints), rp.freeze(values)),
        (np.sum, np.prod),
        (str.upper, str.lower),
        (list[int], list[str]),
    ],
)
def test_other_callables_are_told_apart(recorded, other):
    g = saved(lambda x, option: add(x, 1), ints(0), recorded)
    assert g(ints(1), recorded).item() == 2
    with pytest.raises(rp.ArgumentError, match="option was"):
        g(ints(1), other)


def test_a_selector_with_no_name_is_refused():
    g = saved(lambda x, pick: add(x, pick([5, 6])), ints(0), operator.itemgetter(0))
    with pytest.raises(rp.ArgumentError, match="cannot check"):
        g(ints(0), operator.itemgetter(1))
    assert g(ints(1)).item() == 6


def test_numbers_and_arrays_that_the_function_would_treat_otherwise_are_refused():
    g = saved(lambda x, n: add(x[1:], n + 100), ints(0, 0), 1)
    assert g(ints(0, 1), np.int64(2)).item() == 103
    with pytest.raises(rp.ArgumentError, match="n was of class int .* int8"):
        g(ints(0, 1), np.int8(100))
    with pytest.raises(rp.ArgumentError, match="x had axes"):
        g(np.zeros((), np.int32), 1)
    with pytest.raises(rp.TypeMismatchError, match="x has"):
        g(np.zeros((2, 2), np.int32), 1)
    with pytest.raises(rp.ArgumentError, match="n was of class int .* int64"):
        saved(lambda x, n: add(x, isinstance(n, int)), ints(0), 1)(ints(0), np.int64(1))


def test_an_object_that_is_also_a_mapping_has_attributes():
    g = saved(lambda x, table: add(x, table["a"]), ints(0), collections.UserDict(a=1))
    assert g(ints(1), collections.UserDict(a=5)).item() == 6


def test_a_result_can_be_passed_back():
    g = saved(lambda s: Summary(add(s.total, 1), s.unit), Summary(ints(0), "m"))
    assert g(g(Summary(ints(5), "m"))).total.item() == 7


def test_arrays_that_the_function_derives_are_derived_again():
    def f(state, x):
        y = np.zeros_like(x, dtype=np.int32)
        kernel("add")(x.astype(np.int32), 1, y)
        state.tail = state.all[x.size :]
        return y

    g = saved(f, types.SimpleNamespace(all=ints(1, 2, 3)), np.zeros(1))
    state = types.SimpleNamespace(all=ints(4, 5, 6))
    assert repr((g(state, np.ones(2)), state.tail)) == repr((ints(2, 2), ints(6)))
