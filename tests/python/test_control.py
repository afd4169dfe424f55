"""Loops and branches: plain, frozen and saved, against Python's own."""

import collections
import functools
import math
import warnings

import numpy as np
import pytest

import reprise as rp

SOURCE = """
void add(int a, int b, rp::Out<int> y) { y = a + b; }
void accumulate(int a, int& x) { x += a; }
void above(int x, int limit, rp::Out<bool> y) { y = x > limit; }
void pick(uint32_t i, rp::Span<const int> x, rp::Out<int> y) { y = x[i]; }
void collatz(int x, rp::Out<int> y) { y = x % 2 ? 3 * x + 1 : x / 2; }
void drift(float dt, float t, float& x) { x += dt * t; }
void iota(rp::Index i, rp::Out<int> y) { y = int(i); }
"""
add, accumulate, above, pick, collatz, drift, iota = (
    rp.Kernel(SOURCE, name) for name in "add accumulate above pick collatz drift iota".split()
)

pytestmark = pytest.mark.filterwarnings("error")


def ints(*values):
    return np.array(values, np.int32)


def plain(value):
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    return value.numpy().tolist() if isinstance(value, rp.Array) else (type(value), value)


def check(function, *cases):
    """Each case is the arguments, as a function that makes them, and then the result."""
    for first in cases:
        frozen = rp.freeze(function, strict=True)
        frozen(*first[0]())
        loaded = rp.loads(frozen.recordings[0].dumps())
        ways = frozen, loaded, rp.freeze(function, enabled=False), rp.freeze(function, check=True)
        for arguments, expected in cases:
            for way in ways:
                assert plain(way(*arguments())) == expected
        assert frozen.record_count == 1


def test_a_while_loop_runs_until_its_array_says_so():
    def steps(x):
        return rp.while_loop(
            lambda y, _: above(rp.reduce(y), 1), lambda y, n: (collatz(y), n + 1), (x, 0)
        )

    check(
        steps,
        (lambda: [ints(27)], ([1], (int, 111))),
        (lambda: [ints(1)], ([1], (int, 0))),
    )


def test_a_frontier_shrinks_until_it_is_empty():
    def drain(x):
        def lower(y, total):
            rest = add(y, -1)
            return pick(rp.compress(above(rest, 0)), rest), total + y.width

        return rp.while_loop(lambda y, _: y.width, lower, (x, 0))

    check(drain, (lambda: [ints(3, 1, 2)], ([], (int, 6))), (lambda: [ints()], ([], (int, 0))))


def test_repeat_is_not_unrolled_and_writes_in_place():
    @rp.freeze(strict=True)
    def advance(x, steps, dt):
        def step(t):
            drift(dt, t, x)
            return t + dt

        return rp.repeat(steps, step, (0.0,))[0]

    for steps, dt in ((3, 0.5), (0, 1.0), (1000, 0.125)):
        x, want, t = np.zeros(3, np.float32), np.float32(0), 0.0
        for _ in range(steps):
            want, t = want + np.float32(dt) * np.float32(t), t + dt
        assert advance(x, steps, dt) == t and x.tolist() == [want] * 3
    assert advance.record_count == 1


def test_comparisons_in_a_predicate_add_no_guard():
    def count(limit, end):
        return rp.while_loop(
            lambda i, t: (i < limit) & (t < end), lambda i, t: (i + 1, t + 0.5), (np.int32(0), 0.0)
        )

    check(
        count,
        (lambda: [3, 9.0], ((int, 3), (float, 1.5))),
        (lambda: [9, 1.0], ((int, 2), (float, 1.0))),
    )


def test_both_branches_are_recorded():
    def choose(flag, x, n):
        y = rp.cond(flag, lambda x: add(x, 1), lambda x: x[1:], (x,))
        return rp.cond(lambda y: y.width > n, lambda y: (y, 1.5), lambda y: (add(y, y), n / 2), [y])

    check(
        choose,
        (lambda: [np.array([True]), ints(1, 2), 1], ([2, 3], (float, 1.5))),
        (lambda: [np.array([False]), ints(1, 2), 1], ([4], (float, 0.5))),
    )


def test_loops_nest_and_call_frozen_and_loaded_functions():
    @rp.freeze
    def add_up(x, n):
        return rp.repeat(n, lambda y: add(y, 1), (x,))[0]

    add_up(ints(0), 1)
    loaded = rp.loads(add_up.recordings[0].dumps())

    def triangle(x, n):
        return rp.repeat(n, lambda y, i: (loaded(add_up(y, i), i), i + 1), (x, 1))[0]

    check(triangle, (lambda: [ints(0, 5), 4], [20, 25]), (lambda: [ints(1), 0], [1]))


def test_state_may_grow_to_its_bound():
    def grow(x, n, most):
        return rp.repeat(n, lambda y: iota(width=y.width + 1), (x,), bounds=(most,))[0]

    check(grow, (lambda: [ints(7), 2, 3], [0, 1, 2]), (lambda: [ints(7), 0, 1], [7]))
    frozen = rp.freeze(grow)
    assert frozen(ints(7), 0, 1).width == 1
    assert frozen.recordings[0].dry_run(1, 5, 40).output_widths == {"out": 40}
    for way in (frozen, rp.freeze(grow), rp.freeze(grow, enabled=False)):
        with pytest.raises(rp.DataError, match=r"has width 4 but its bound is 3.*on trip 2"):
            way(ints(7), 5, 3)


def test_a_fault_leaves_what_the_plain_call_does():
    def walk(x, n):
        def step(y, i):
            accumulate(1, y)
            pick(rp.full(1, i, np.uint32), y)
            return y, i + 1

        rp.repeat(n, step, (x, 0), label="walk")

    warm = rp.freeze(walk)
    warm(ints(0), 1)
    for way in (warm, rp.freeze(walk), walk):
        x = ints(0, 0)
        with pytest.raises(rp.DataError, match=r"launch pick.*on trip 2 of .*loop walk"):
            way(x, 9)
        assert x.tolist() == [3, 3]


def test_a_loop_that_does_not_end_is_stopped():
    def forever(n):
        return rp.while_loop(lambda i: i != n, lambda i: i + 2, (0,), max_trips=50)[0]

    frozen = rp.freeze(forever)
    assert frozen(100) == 100
    for way in (frozen, forever):
        with pytest.raises(rp.DataError, match="max_trips is 50"):
            way(7)
    assert frozen(4) == 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda y, i: (y,), "has 2 entries but the body gives 1"),
        (lambda y, i: (y, i / 2), "entry 1 of the state is a"),
        (lambda y, i: (above(y, 0), i), "entry 0 of the state is a"),
        (lambda y, i: (y, "text"), "must be an array or a number, not str"),
        (lambda y, i: (y, None), "must be an array or a number, not NoneType"),
    ],
)
def test_state_that_changes_is_refused(body, message):
    def run(x):
        return rp.repeat(2, body, (x, 0))

    for way in (run, rp.freeze(run)):
        with pytest.raises(rp.TypeMismatchError, match=message):
            way(ints(1))


def test_branches_that_differ_are_refused_whichever_runs():
    for other, message in (
        (lambda x: (x,), "one value but the second a tuple"),
        (lambda x: 1, "size"),
    ):
        with pytest.raises(rp.TypeMismatchError, match=message):
            rp.freeze(lambda x, other=other: rp.cond(x, lambda x: x, other, (x,)))(ints(1))


@pytest.mark.parametrize(
    "read",
    [lambda y, i: y.item(), lambda y, i: int(i), lambda y, i: int(len(y)), lambda y, i: i > 3],
)
def test_a_body_cannot_read_its_state(read):
    @rp.freeze
    def run(x):
        return rp.repeat(2, lambda y, i: (read(y, i), (y, i))[1], (x, 0))

    with pytest.raises(rp.StateError):
        run(ints(1))
    assert add(ints(1), 1).item() == 2


def test_an_array_cannot_escape_its_body():
    @rp.freeze
    def run(x):
        kept = []
        rp.repeat(2, lambda y: (kept.append(add(y, 1)), y)[1], (x,))
        return kept[0]

    with pytest.raises(rp.StateError, match="return it from there"):
        run(ints(1))


class Counter:
    def __init__(self):
        self.count = 0


def _nonlocal(x, n, _):
    count = 0

    def step(y):
        nonlocal count
        count += 1
        return y

    rp.repeat(n, step, (x,))
    return count


def _own_list(x, n, _):
    seen = {"trips": []}
    rp.repeat(n, lambda: seen["trips"].append(1), ())
    return len(seen["trips"])


def _argument(x, n, counter):
    def step():
        counter.count += 1

    counter.count = 0
    rp.repeat(n, step, ())
    return counter.count


def _own_numpy(x, n, _):
    total = np.zeros(1)
    rp.repeat(n, lambda: total.__setitem__(0, total[0] + 1), ())
    return int(total[0])


def _iterator(x, n, _):
    numbers = iter(range(1, 100))
    return rp.repeat(n, lambda i: next(numbers), (0,))[0]


def _fresh_copy(x, n, _):
    def step(total):
        y = x.copy()
        accumulate(1, y)
        return add(total, y)

    return rp.count(rp.repeat(n, step, (rp.full(1, 0, np.int32),))[0], 0, 99)


def _factory(x, n, _):
    calls = []
    table = collections.defaultdict(lambda: calls.append(1))
    rp.repeat(n, functools.partial(lambda table: (table[0], table.pop(0))[0], table), ())
    return len(calls)


def _partial_attribute(x, n, _):
    function = functools.partial(add, 1)
    function.count = 0
    rp.repeat(n, lambda: setattr(function, "count", function.count + 1), ())
    return function.count


def _function_name(x, n, _):
    def step():
        step.__name__ += "+"

    rp.repeat(n, step, ())
    return step.__name__.count("+")


def _base_of_a_view(x, n, _):
    view = np.zeros(2)[:1]
    rp.repeat(n, lambda: view.base.__setitem__(1, view.base[1] + 1), ())
    return int(view.base[1])


def _identity(x, n, _):
    first = add(x, 1)
    return rp.repeat(n, lambda y, count: (y, count + (y is first)), (first, 0))[1]


def _membership(x, n, _):
    first = add(x, 1)
    return rp.repeat(n, lambda y, count: (y, count + (y in {first})), (first, 0))[1]


def _raises_if_run(x, n, _):
    return rp.cond(x, lambda: {}["missing"], lambda: n)


@pytest.mark.parametrize(
    "function",
    [
        *(_nonlocal, _own_list, _argument, _own_numpy, _iterator, _fresh_copy, _raises_if_run),
        *(_factory, _partial_attribute, _function_name, _base_of_a_view, _identity, _membership),
    ],
)
def test_python_effects_in_a_body_happen_on_every_trip(function):
    frozen = rp.freeze(function)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [frozen(ints(0), n, Counter()) for n in (3, 0, 5)] == [3, 0, 5]
    assert frozen.record_count == 0 and caught[0].category is rp.RecordingWarning


def test_a_body_that_turns_off_gradients_does_so_only_if_it_runs():
    torch = pytest.importorskip("torch")

    @rp.freeze
    def run(n):
        with torch.enable_grad():
            rp.repeat(n, lambda: (torch.set_grad_enabled(False), None)[1], ())
            return torch.is_grad_enabled()

    with pytest.warns(rp.RecordingWarning, match="returning the new value"):
        assert [run(n) for n in (1, 0)] == [False, True]


def test_a_body_may_read_a_view_of_a_dict():
    def run(x, n):
        terms = {"a": 1, "b": 2}.values()
        return rp.repeat(n, lambda y: add(y, sum(terms)), (x,))[0]

    check(run, (lambda: [ints(1), 2], [7]), (lambda: [ints(1), 0], [1]))


def test_state_and_operands_may_be_made_with_numpy():
    def run(x, n):
        (total,) = rp.repeat(n, lambda y: add(y, x), (np.zeros(2, np.int32),))
        return total, rp.cond(n, lambda y: y[: y.width - 1], lambda y: y, (np.ones(2, np.int32),))

    check(
        run, (lambda: [ints(1, 2), 3], ([3, 6], [1])), (lambda: [ints(1, 2), 0], ([0, 0], [1, 1]))
    )
    frozen = rp.freeze(run)
    for _ in range(3):
        total, _ = frozen(ints(1, 2), 0)
        accumulate(1, total)
        assert plain(total) == [1, 1]


def test_an_exponent_may_be_carried():
    def run(n):
        total, weight, k = rp.repeat(
            n, lambda s, w, k: (s + (-2) ** (k + 1), w * (1 - 0.5 ** (k + 1)), k + 1), (0, 1.0, 0)
        )
        return total, weight, 3**k

    check(
        run,
        (lambda: [3], ((int, -6), (float, 0.5 * 0.75 * 0.875), (int, 27))),
        (lambda: [0], ((int, 0), (float, 1.0), (int, 1))),
    )


def test_an_exponent_from_outside_may_be_negative():
    def run(digits):
        return rp.while_loop(lambda t: t > 10**-digits, lambda t: t / 4, (1.0,))[0]

    check(run, (lambda: [1], (float, 1 / 16)), (lambda: [2], (float, 1 / 256)))


def test_arithmetic_that_fails_in_a_replay_names_its_trip():
    @rp.freeze
    def run(n):
        return rp.repeat(n, lambda total, k: (total + 1 / k, k - 1), (0.0, 2))[0]

    assert run(2) == 1.5
    with pytest.raises(rp.DataError, match=r"divides by zero.*on trip 2"):
        run(3)


@pytest.mark.parametrize("function", [lambda k: 2 // k, lambda k: 2 / k, math.log, rp.log])
def test_a_body_may_handle_an_error_of_its_arithmetic(function):
    def step(total, k):
        try:
            return total + function(k), k - 1
        except (ZeroDivisionError, ValueError):
            return total + 100, k - 1

    frozen = rp.freeze(lambda n: rp.repeat(n, step, (0.0, 1))[0])
    assert [frozen(1), frozen(2)] == [function(1), function(1) + 100]
    assert frozen.record_count == 1


def test_the_advice_for_a_number_with_no_value_works():
    def refused(n):
        return rp.repeat(n, lambda i: rp.cond(i % 2 == 0, lambda: i + 1, lambda: i + 3), (0,))

    with pytest.raises(rp.StateError, match=r"give rp\.cond a function that compares"):
        rp.freeze(refused)(2)

    def advised(n):
        def step(i, t, done):
            dt = rp.cond(lambda: i * 1.0 < 1.5, lambda: i * 1.0, lambda: 1.5)
            done = rp.cond(lambda: (math.trunc(t) > 2) ^ (i >= n), lambda: True, lambda: False)
            return i + 1, t + dt, done

        return rp.while_loop(lambda i, t, done: done == 0, step, (0, 0.0, False))[:2]

    check(advised, (lambda: [1], ((int, 2), (float, 1.0))), (lambda: [9], ((int, 5), (float, 5.5))))


def test_a_paused_block_cannot_read_the_state():
    @rp.freeze
    def run(x):
        def step(y):
            with rp.paused():
                y.numpy()
            return y

        return rp.repeat(2, step, (x,))

    with pytest.raises(BufferError, match="has no value"):
        run(ints(1))


def test_an_int_that_outgrows_the_state_is_refused():
    with pytest.raises(rp.DataError, match=r"entry 0 .* does not fit in 64 bits, on trip 1"):
        rp.repeat(2, lambda i: i << 40, (1,))


def test_a_trace_that_ends_late_undoes_the_writes_of_its_loops(capsys):
    @rp.freeze
    def run(a, b):
        def step(x, y):
            accumulate(1, x[1:])
            return y, x

        rp.repeat(3, step, (a, b))
        print("done")

    a, b = ints(0, 0), ints(0, 0)
    with pytest.warns(rp.RecordingWarning):
        run(a, b)
    assert (a.tolist(), b.tolist(), capsys.readouterr().out) == ([0, 2], [0, 1], "done\n")


def test_state_that_is_only_read_may_be_read_only():
    def run(x, total):
        return rp.repeat(3, lambda x, total: (x, add(total, x)), (x, total))[1]

    check(run, (lambda: [np.frombuffer(ints(2).tobytes(), np.int32), ints(1)], [7]))


def test_nesting_has_a_limit():
    def nest(depth):
        return rp.repeat(1, lambda i: nest(depth - 1) + i, (1,))[0] if depth else 0

    for way in (lambda: nest(8), rp.freeze(lambda: nest(8))):
        assert way() == 8
    for way in (lambda: nest(9), rp.freeze(lambda: nest(9))):
        with pytest.raises(rp.LimitError, match="at most 8 deep"):
            way()


def test_the_profile_counts_trips():
    @rp.freeze
    def run(x, n):
        return rp.repeat(n, lambda y: add(y, 1), (x,))[0]

    run(ints(0), 1)
    with rp.Profile() as profile:
        run(ints(0, 0), 7)
    calls = {step.label: step.calls for step in profile.steps}
    assert calls == {"loop": 1, "loop test": 8, "launch add": 7, "loop end": 7, "memcpy": 1}
    assert next(each for each in profile.steps if each.label == "launch add").bytes_read == 56
