"""Calls of Python functions and of libraries, on the CPU."""

import concurrent.futures
import itertools
import pickle
import warnings

import numpy as np
import pytest
from support import BUILD, ROOT, add, ints, kernel, run_python, values

import reprise as rp

_numbers = itertools.count()


def define(function, **options):
    name = f"test.python{next(_numbers)}"
    rp.register_call(name, function, **options)
    return name


def like(x):
    return rp.empty(x.shape, x.dtype)


@pytest.fixture(autouse=True)
def bodies_are_recorded():
    with warnings.catch_warnings():
        warnings.simplefilter("error", rp.RecordingWarning)
        yield


def test_a_library_function_replays_at_every_shape():
    solve = define(np.linalg.solve)
    f = rp.freeze(lambda a, b: rp.call(solve, a, b, rp.Return(like(b))))
    random = np.random.default_rng(0)
    for n in (3, 1, 8, 20):
        a, b = random.random((n, n)) + n * np.eye(n), random.random(n)
        np.testing.assert_allclose(a.T @ f(a.T, b).numpy(), b)
    assert len(f.recordings) == 1


def test_a_function_gets_every_kind_of_argument():
    seen = []

    def function(x, n, t, nothing, out, total, *, attributes, scratch):
        seen.append((n, t, nothing, attributes, scratch.size, x.flags.writeable))
        out[:] = x[::-1]
        total += n
        return x.sum(keepdims=True, dtype=np.int32), x * 2

    name = define(function, version=2)

    @rp.freeze
    def f(x, t, total):
        out, one, twice = like(x), rp.empty(1, np.int32), like(x)
        written = rp.Write(out), rp.Update(total), rp.Return(one), rp.Return(twice)
        options = {"version": 2, "attributes": b"a\0", "scratch_bytes": 4 * x.width}
        rp.call(name, x, x.width, t, None, *written, **options)
        return out, one, twice

    total = ints(0)
    f(rp.asarray(ints(1)), 0.5, total)
    results = f(rp.asarray(ints(1, 2, 3)), 1.5, total)
    assert [values(each) for each in results] == [[3, 2, 1], [6], [2, 4, 6]]
    assert total.tolist() == [4]
    assert seen == [(1, 0.5, None, b"a\0", 4, False), (3, 1.5, None, b"a\0", 12, False)]
    assert len(f.recordings) == 1


def test_what_a_function_keeps_outlives_the_replay():
    kept = []
    name = define(kept.append)
    f = rp.freeze(lambda x: rp.call(name, add(x, 1)))
    for first in range(3):
        f(ints(first, 5))
    assert [each.tolist() for each in kept] == [[1, 6], [2, 6], [3, 6]]


def test_an_exception_is_the_cause_of_the_replays_error():
    solve = define(np.linalg.solve)
    f = rp.freeze(lambda a, b: rp.call(solve, a, b, rp.Return(like(b))))
    f(np.eye(2), np.ones(2))
    with pytest.raises(rp.CallError, match=f"call {solve}.*LinAlgError: Singular") as caught:
        f(np.zeros((3, 3)), np.ones(3))
    assert isinstance(caught.value.__cause__, np.linalg.LinAlgError)
    assert values(f(np.eye(1), np.ones(1))) == [1]


def test_an_interrupt_in_a_function_stays_one():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rp.call(define(interrupted))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[1:], r"returns int32 of shape \(1,\) for an rp.Return of int32 and shape"),
        (lambda x: x * 0.5, "returns float64"),
        (lambda x: None, "must return 1 of its own arrays"),
        (lambda x: (x, x), "must return 1 of its own arrays"),
        (lambda x: x.fill(0), "read-only"),
    ],
)
def test_a_function_that_breaks_its_declaration_fails(function, message):
    with pytest.raises(rp.CallError, match=message):
        rp.call(define(function), ints(1, 2), rp.Return(ints(0, 0)))


def test_a_function_may_use_reprise_while_its_caller_records():
    inner = rp.freeze(lambda x: add(x, x))
    name = define(lambda x: inner(x).numpy())
    outer = rp.freeze(lambda x: add(rp.call(name, x, rp.Return(like(x))), 1))
    assert values(outer(ints(1))) == [3]
    assert values(outer(ints(2, 3))) == [5, 7]
    assert len(outer.recordings) == len(inner.recordings) == 1


def test_a_function_runs_on_every_trip_of_a_loop():
    roll = define(lambda x: np.roll(x, 1))

    @rp.freeze
    def f(x, n):
        return rp.repeat(n, lambda y: (add(rp.call(roll, y, rp.Return(like(y))), 1),), (x,))[0]

    f(ints(0, 0), 1)
    assert values(f(ints(0, 10, 20, 30), 3)) == [13, 23, 33, 3]
    assert len(f.recordings) == 1


def test_threads_call_a_python_function_at_once():
    name = define(np.flip)
    f = rp.freeze(lambda x: add(rp.call(name, x, rp.Return(like(x))), x))

    def work(width):
        x = np.arange(width, dtype=np.int32)
        return all(values(f(x)) == [width - 1] * width for _ in range(50))

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, (1, 7, 3000, 20_000)))


def test_arguments_that_overlap_do_so_in_the_function():
    def shift(head, tail, backwards):
        head[0] = 7
        tail[0] = backwards[-1] + 1
        head[2] = head[1] + 1

    x = ints(0, 1, 2, 3)
    args = rp.Update(x[:3]), rp.Update(x[1:]), x[::-1]
    rp.call(define(shift), *args, may_overlap=True, takes_strides=True)
    assert x.tolist() == [7, 8, 9, 3]


def test_nothing_hangs_on_a_function_that_is_running():
    printed = run_python("""
        import os, signal, threading, warnings
        from support import *
        warnings.simplefilter("ignore", DeprecationWarning)
        signal.alarm(120)
        stream, inside, may_return = rp.Stream(), threading.Event(), threading.Event()
        rp.register_call("own", stream.wait)
        rp.register_call("block", lambda: inside.set() or may_return.wait() and None)

        def block():
            with stream:
                rp.call("block")

        def start():
            inside.clear()
            may_return.clear()
            threading.Thread(target=block, daemon=True).start()
            inside.wait()

        try:
            with stream:
                rp.call("own")
        except rp.CallError as error:
            print(error.__cause__)

        start()
        if (child := os.fork()) == 0:
            os._exit(values(rp.copy(ints(3)))[0])
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        threading.Timer(0.05, may_return.set).start()
        stream.wait()

        # This one is still running at the exit.
        stream = rp.Stream()
        start()
    """)
    assert printed == "a function cannot use the stream that is calling it\n3\n"


def test_ctrl_c_stops_a_replay_after_its_function_has_returned():
    printed = run_python("""
        import os, signal, threading
        from support import *
        signal.alarm(120)
        interrupt = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT])
        rp.register_call("start", lambda x, n: (n > 1 and interrupt.start()) or x)

        @rp.freeze
        def f(x, n):
            y = rp.call("start", x, n, rp.Return(rp.empty(x.shape, x.dtype)))
            return rp.repeat(n, lambda y: (add(y, 0),), (y,))[0]

        f(ints(0), 1)
        try:
            f(ints(0), 1 << 60)
        except KeyboardInterrupt:
            print("stopped")
    """)
    assert printed == "stopped\n"


def test_a_saved_recording_names_the_function_that_it_lacks(tmp_path):
    name = define(np.flip)
    f = rp.freeze(lambda x: rp.call(name, x, rp.Return(like(x)), needs=["numpy"]))
    f(ints(1))
    assert values(pickle.loads(pickle.dumps(f.recordings[0]))(ints(1, 2))) == [2, 1]
    f.recordings[0].save(tmp_path / "f.rpr")
    printed = run_python(f"""
        import numpy as np
        import reprise as rp
        f, x = rp.load("{tmp_path}/f.rpr"), np.arange(3, dtype=np.int32)
        f.dry_run(x)
        try:
            f(x)
        except rp.UnavailableError as error:
            print(error)
        rp.register_call("{name}", np.flip)
        print(f(x).numpy())
    """)
    assert printed.endswith(f'"{name}" is not registered for cpu; it needs numpy\n[2 1 0]\n')


def test_a_library_of_calls_is_loaded_by_its_path(tmp_path):
    with pytest.raises(rp.UnavailableError, match="No such file"):
        rp.load_calls(tmp_path / "absent.so")
    for _ in range(2):
        rp.load_calls(BUILD / "lib/libwindow_calls.so")
    f = rp.load(ROOT / "tests/golden/calls.rpr")
    assert values(f(x=ints(1, 2, 4), factor=1)["sums"]) == [3, 9]
    with pytest.raises(rp.DataError, match="the factor is 0"):
        f(x=ints(1, 2), factor=0)


def test_a_name_keeps_its_first_function():
    name = define(np.flip)
    rp.register_call(name, np.flip)
    with pytest.raises(rp.StateError, match="has another function"):
        rp.register_call(name, np.sort)
    rp.register_call(name, np.sort, version=1)
    assert values(rp.call(name, ints(1, 3, 2), rp.Return(ints(0, 0, 0)), version=1)) == [1, 2, 3]


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: rp.register_call("a\0b", print),
        lambda: rp.register_call("f", print, version=-1),
        lambda: rp.register_call("f", print, platform="tpu"),
        lambda: rp.register_call("f", 3),
        lambda: rp.call("f", attributes="text"),
        lambda: rp.call("f", rp.Write(1)),
        lambda: rp.call("f", "text"),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises((rp.ArgumentError, rp.TypeMismatchError)):
        misuse()


def test_free_strides_are_those_of_numpy():
    @rp.freeze
    def windows(x, n):
        return rp.copy(x.as_strided((x.width - n + 1, n), strides=[1, 1]))

    for width, n in ((4, 2), (9, 5), (3, 3)):
        x = np.arange(width, dtype=np.int32)
        expected = np.lib.stride_tricks.sliding_window_view(x, n)
        np.testing.assert_array_equal(windows(rp.asarray(x), n).numpy(), expected)
    assert len(windows.recordings) == 1
    with pytest.raises(rp.ArgumentError, match="read-only"):
        kernel("increment")(rp.asarray(x).as_strided((2, 2), (1, 1)))
