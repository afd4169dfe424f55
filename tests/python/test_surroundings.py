"""State that a frozen function reads apart from its arguments."""

import array
import collections
import configparser
import dataclasses
import functools
import gc
import sys
import threading
import types
import weakref

import numpy as np
import pytest
from support import add, ints, kernel

import reprise as rp

SHIFT = 1


def shifted(x):
    return add(x, SHIFT)


def test_a_global_is_checked_also_behind_helpers(monkeypatch):
    inner = rp.freeze(shifted)
    f = rp.freeze(lambda x: [inner(each) for each in [x]][0])
    for shift in (1, 2, 1, 2):
        monkeypatch.setitem(globals(), "SHIFT", shift)
        assert f(ints(10)).item() == 10 + shift
    assert list(f.reasons) == ["SHIFT: was 1, now 2"]


def test_a_module_that_the_body_imports_is_checked(monkeypatch):
    @rp.freeze
    def f(x):
        from test_surroundings import SHIFT as imported

        return add(x, imported)

    for shift in (1, 2):
        monkeypatch.setitem(globals(), "SHIFT", shift)
        assert f(ints(0)).item() == shift


def test_a_closure_variable_is_checked():
    value = 0.0
    f = rp.freeze(lambda: rp.full(1, value, np.float64))
    for value in (1.5, float("1.5"), 0.0, -0.0):
        assert repr(f().item()) == repr(value)
    assert f.record_count == 3


@pytest.mark.parametrize(
    "table", [ints(1, 2), ints(1, 2).view(np.recarray), array.array("i", [1, 2])]
)
def test_elements_that_the_body_reads_on_the_host_are_checked(table):
    f = rp.freeze(lambda x: add(x, table[1]))
    for table[1] in (2, 3, 2):
        assert f(ints(0)).item() == table[1]
    assert f.record_count == 2 and f.reasons[0].startswith("table[1]: was")


def test_a_default_is_an_input_of_the_body_but_state_of_a_helper():
    settings = Settings()

    def helper(x, settings=settings):
        return add(x, settings.shift)

    direct, indirect = rp.freeze(helper), rp.freeze(lambda x: helper(x))
    for settings.shift in (1, 2):
        assert direct(ints(0)).item() == indirect(ints(0)).item() == settings.shift
    assert (direct.record_count, indirect.record_count) == (1, 2)


def test_a_replaced_constant_or_helper_is_used():
    table, op = rp.constant(ints(1)), add
    f = rp.freeze(lambda x: op(x, table))
    assert f(ints(10)).item() == 11
    table = rp.constant(ints(2))
    assert f(ints(10)).item() == 12
    op = functools.partial(lambda x, y: add(y, y))
    assert f(ints(10)).item() == 4


@dataclasses.dataclass
class Settings:
    shift: int = 1
    unread: int = 0

    @property
    def double(self):
        return 2 * self.shift

    def __rmul__(self, factor):
        return factor * self.shift

    def __int__(self):
        return int(self.shift)


@dataclasses.dataclass(slots=True)
class Slotted:
    shift: int = 1


class Resource:
    """It goes by identity."""

    shift = 1

    def __del__(self):
        pass


def local():
    made = threading.local()
    made.shift = 1
    return made


def assign(state):
    state.shift = 2


def matched(state):
    match state:
        case Settings(shift):
            return shift


def parser():
    made = configparser.ConfigParser()
    made["main"] = {"lr": "1"}
    return made


STATES = {
    "attribute": (Settings, lambda s: s.shift, assign),
    "property": (Settings, lambda s: s.double, assign),
    "slot": (Slotted, lambda s: s.shift, assign),
    "hidden class attribute": (Resource, lambda s: s.shift, assign),
    "class attribute": (lambda: type("Local", (Resource,), {}), lambda s: s.shift, assign),
    "namespace": (lambda: types.SimpleNamespace(shift=1), lambda s: s.shift, assign),
    "thread-local": (local, lambda s: s.shift, assign),
    "dict": (lambda: [{"lr": 1}], lambda s: s[0]["lr"], lambda s: s[0].update(lr=2)),
    "new key": (dict, lambda s: s.get("lr", 1), lambda s: s.update(lr=2)),
    "list": (lambda: [1], sum, lambda s: s.append(1)),
    "getattr": (Settings, lambda s: getattr(s, "shift", 0), assign),
    "operator": (Settings, lambda s: 3 * s, assign),
    "conversion": (Settings, int, assign),
    "vars": (Settings, lambda s: sum(vars(s).values()), assign),
    "fields": (Slotted, lambda s: getattr(s, dataclasses.fields(s)[0].name), assign),
    "match": (Settings, matched, assign),
    "new attribute": (types.SimpleNamespace, lambda s: getattr(s, "shift", 0), assign),
    "chain map": (collections.ChainMap, lambda s: s.get("lr", 1), lambda s: s.update(lr=2)),
    "parser": (parser, lambda s: s.getint("main", "lr"), lambda s: s.set("main", "lr", "2")),
    "set": (set, len, lambda s: s.add(1)),
    "partial": (
        lambda: functools.partial(lambda s: s.shift, Settings()),
        lambda s: s(),
        lambda s: assign(s.args[0]),
    ),
}


@pytest.mark.parametrize("name", STATES)
@pytest.mark.parametrize("passed", [False, True])
def test_changed_state_is_noticed(name, passed):
    make, read, change = STATES[name]
    state = make()
    holder = types.SimpleNamespace(state=state)
    if passed:
        f = rp.freeze(lambda x, holder: add(x, read(holder.state)))
    else:
        f = rp.freeze(lambda x, _: add(x, read(state)))
    for _ in range(2):
        assert f(ints(0), passed and holder).item() == read(state)
    assert f.record_count == 1
    change(state)
    for _ in range(2):
        assert f(ints(0), passed and holder).item() == read(state)
    assert f.record_count <= 2


def test_a_class_attribute_behind_self_and_a_modules_attribute(monkeypatch):
    class Base:
        GAIN = 1

    class Model(Base):
        @rp.freeze
        def forward(self, x):
            return add(add(x, self.GAIN), module.SHIFT)

    module, model = sys.modules[__name__], Model()
    assert model.forward(ints(0)).item() == 2
    Base.GAIN = 10
    assert model.forward(ints(0)).item() == 11
    monkeypatch.setattr(module, "SHIFT", 2)
    assert model.forward(ints(0)).item() == 12
    Model.GAIN = 20
    assert model.forward(ints(0)).item() == 22
    assert model.forward.reasons[1] == "test_surroundings.SHIFT: was 1, now 2"


def test_what_the_body_does_not_read_costs_nothing():
    settings = Settings()
    f = rp.freeze(lambda x: add(x, settings.shift))
    for settings.unread in range(3):
        f(ints(0))
    assert f.record_count == 1


def test_an_entry_that_the_body_made_is_checked():
    shifts = collections.defaultdict(lambda: 1)
    f = rp.freeze(lambda x: add(x, shifts["a"]))
    assert [f(ints(0)).item() for _ in range(3)] == [1, 1, 1]
    shifts["a"] = 2
    assert f(ints(0)).item() == 2
    assert f.record_count == 2


@pytest.mark.parametrize("use", [lambda w: w, rp.copy, rp.asarray, lambda w: w[1:]])
def test_an_array_from_outside_is_an_input(use):
    holder = types.SimpleNamespace(w=ints(1, 2))
    f = rp.freeze(lambda x: rp.reduce(add(use(holder.w), x)))
    for w in (holder.w, np.arange(5000, dtype=np.int32), ints(7, 7)):
        holder.w = w
        for w[-1] in (3, 4):
            assert f(1).item() == (np.asarray(use(w)) + 1).sum()
    assert [each.name for each in f.recordings[0].inputs] == ["x", "holder.w"]
    assert f.record_count == 1


def test_a_saved_recording_has_the_outer_arrays_that_it_only_reads():
    table, total = ints(1, 2), ints(0)
    f = rp.freeze(lambda x: kernel("increment")(total) or add(x, table))
    f(ints(0))
    table[:] = 10, 20
    assert f.recordings[0](ints(1)).numpy().tolist() == [11, 21] and total[0] == 2
    g = rp.loads(f.recordings[0].dumps())
    table[:] = 0
    with pytest.raises(rp.ArgumentError, match="total is missing"):
        g(ints(1))
    assert g(ints(1), total=total).numpy().tolist() == [11, 21] and total[0] == 3


def test_a_constant_is_kept_once_and_comes_back_read_only():
    large, outside = np.ones(1 << 18, np.int32), rp.constant(ints(1))

    @rp.freeze
    def f():
        for _ in range(20):
            total = rp.reduce(rp.constant(large))
        inside = rp.constant([1, 2])
        return total, outside, inside, inside[1:]

    for _ in range(2):
        total, *constants = f()
        assert total.item() == large.size and not total.read_only
        assert constants[0] is outside and all(each.read_only for each in constants)
    assert f.recordings[0].dry_run().constant_bytes < 1.1 * large.nbytes


def test_an_argument_that_is_also_a_global_still_replays():
    state = types.SimpleNamespace(x=ints(0), shift=10, steps=0)

    @rp.freeze
    def f(passed):
        passed.steps += 1
        kernel("increment")(passed.x)
        return add(passed.x, state.shift)

    assert [f(state).item() for _ in range(3)] == [11, 12, 13]
    assert (state.steps, f.record_count) == (3, 1)


def test_watched_state_does_not_keep_a_function_alive():
    def make():
        state = Settings()
        state.f = rp.freeze(lambda x: add(x, state.shift))
        state.f(ints(0))
        return weakref.ref(state)

    state = make()
    gc.collect()
    assert state() is None


def test_a_variable_that_is_gone_is_noticed():
    shift = 1
    f = rp.freeze(lambda x: add(x, shift))  # noqa: F821
    f(ints(0))
    del shift
    with pytest.raises(NameError):
        f(ints(0))


def test_a_table_may_be_read_after_other_arrays_are_written():
    rates, rows = ints(1, 2), np.zeros((2, 2), np.int32)

    @rp.freeze(strict=True)
    def f(a):
        rp.fill(a, 7)
        for index in range(2):
            rp.fill(rows[index], rates[index])

    for _ in range(2):
        f(ints(0))
    assert (rows.tolist(), f.record_count) == ([[1, 1], [2, 2]], 1)
    with pytest.raises(rp.StateError, match="test_surroundings.py:.* reads rates on the host"):
        f(rates[1:])


def test_a_cached_function_tells_alike_arguments_apart():
    first, second = (
        rp.Kernel(f"void f(int a, rp::Out<int> b) {{ b = a + {n}; }}", "f") for n in (1, 2)
    )
    same = functools.cache(lambda value: value)
    f = rp.freeze(lambda x: same(first)(same(second)(x)))
    assert f(ints(0)).item() == f(ints(0)).item() == 3


def test_a_cached_method_is_replayed():
    class Model:
        def __init__(self, name):
            self.name = name

        @functools.cache  # noqa: B019
        def op(self):
            return kernel(self.name)

    f = rp.freeze(lambda model, x: model.op()(x, 2), strict=True)
    for name, expected in [("add", 5), ("add", 5), ("above", True)]:
        assert f(Model(name), ints(3)).item() == expected
    assert f.record_count == 2


def test_a_field_from_outside_is_read_at_each_call():
    lookup = rp.Kernel(
        """struct S { int shift; const int* table; };
           void f(S s, int i, rp::Out<int> y) { y = s.shift + s.table[i]; }""",
        "f",
    )
    table = ints(1, 2)
    fields = rp.Field.value(10, np.int32), rp.Field.pointer(table)
    f = rp.freeze(lambda i: lookup(rp.aggregate(*fields), i), strict=True)
    for table[1] in (3, 4):
        assert f(ints(1)).item() == 10 + table[1]


def test_ravel_gives_a_matrix_one_axis():
    f = rp.freeze(lambda x: add(x.ravel()[4:], len(x.ravel())))
    matrix = np.arange(6, dtype=np.int32).reshape(2, 3)
    for _ in range(2):
        assert f(rp.asarray(matrix)).numpy().tolist() == [10, 11]
    assert f.record_count == 1


def test_a_bound_of_a_slice_may_be_an_array_from_outside():
    start = np.array(0)
    f = rp.freeze(lambda x: rp.reduce(x[start:]))
    for start[...], expected in [(0, 7), (2, 4), (1, 6)]:
        assert f(ints(1, 2, 4)).item() == expected
