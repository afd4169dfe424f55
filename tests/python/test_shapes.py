"""Arrays with several axes: views, broadcasting, and one recording for every shape and stride."""

import hashlib
import itertools
import os
import pickle

import numpy as np
import pytest
from shape_support import check_random_views, counting, same
from support import ROOT, add, ints, kernel, values

import reprise as rp

BLUR = rp.Kernel(
    """void blur(rp::Index2 at, rp::View<const int, 2> u, rp::Out<int> v) {
         auto [i, j] = at;
         v = u(i, j + 1) + u(i + 2, j + 1) + u(i + 1, j) + u(i + 1, j + 2);
       }""",
    "blur",
)
# Tables of many shapes and strides, each made anew.
TABLES = [
    lambda: counting(3, 4),
    lambda: counting(6, 2),
    lambda: counting(5, 3).T,
    lambda: counting(8, 9)[::-2, 1::3],
]


def blurred(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def one_recording(body):
    return rp.freeze(body, strict=True, warn_after=1)


@pytest.fixture(params=[np.asarray, rp.asarray], ids=["numpy", "reprise"])
def given(request):
    return request.param


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPRISE_TEST_LAYOUTS", 40))))
def test_random_views_and_broadcasts_follow_numpy(seed):
    check_random_views(seed, "cpu")


def test_an_array_describes_its_axes():
    x = rp.asarray(counting(2, 3, 4))
    assert (x.shape, x.strides, x.ndim, x.width, len(x)) == ((2, 3, 4), (12, 4, 1), 3, 24, 2)
    assert (x.T.shape, x.T.strides) == ((4, 3, 2), (1, 4, 12))
    assert x.permute(1, -1, 0).shape == x.permute([1, 2, 0]).shape == (3, 4, 2)
    assert x.reshape(4, -1).shape == x.reshape((4, 6)).shape == (4, 6)
    assert (x[1, 2, 3].shape, x[1, 2, 3].item()) == ((), 23)
    assert [row.shape for row in x] == [(3, 4)] * 2
    assert values(x.view(5, 2)) == [5, 6]
    assert repr(x[0, :2, :1]) == "Array([[0],\n       [4]], dtype=int32, device='cpu')"


@pytest.mark.parametrize(
    ("use", "error"),
    [
        (lambda x: x[2], IndexError),
        (lambda x: x[0, -4], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[..., ...], IndexError),
        (lambda x: x[::0], ValueError),
        (lambda x: x[0.5], TypeError),
        (lambda x: x[[0]], TypeError),
        (lambda x: x[True], TypeError),
        (lambda x: len(x[0, 0]), TypeError),
        (lambda x: x.permute(0, 0), ValueError),
        (lambda x: x.permute(0), ValueError),
        (lambda x: x.reshape(4, -1), rp.GuardError),
        (lambda x: x[(None,) * 7], rp.LimitError),
        (lambda x: rp.empty((-1, 0), x.dtype), rp.GuardError),
        (lambda x: rp.empty((2**40, 2**40), x.dtype), OverflowError),
        (lambda x: x.__setitem__(0, ints(1, 2)), rp.GuardError),
        (lambda x: x.__setitem__(0, np.float32([1, 2, 3])), TypeError),
    ],
)
def test_bad_indices_and_shapes_are_refused(use, error):
    for function in (use, rp.freeze(use)):
        with pytest.raises(error):
            function(rp.asarray(counting(2, 3)))


def test_too_many_axes_are_refused():
    with pytest.raises(rp.LimitError, match="at most 8 axes"):
        rp.asarray(np.zeros([1] * 9))


def test_reshaping_copies_only_what_is_not_contiguous():
    host = counting(4, 3)
    x = rp.asarray(host)
    for view in (x, x[1:, :], x[2], x[None, ...], x[:, ::1]):
        assert np.shares_memory(view.ravel().numpy(), host)
    same(x.T.reshape(2, 6), host.T.reshape(2, 6))
    assert not np.shares_memory(x.T.ravel().numpy(), host)


def test_new_arrays_take_shapes():
    same(rp.zeros((2, 3), bool), np.zeros((2, 3), bool))
    same(rp.full([2, 0], 1.5, np.float32), np.full((2, 0), 1.5, np.float32))
    same(rp.zeros((), np.float64), np.zeros(()))
    vector = np.dtype((np.float32, 3))
    for zeros in (lambda n: rp.zeros(n, vector), rp.freeze(lambda n: rp.zeros(n, vector))):
        for shape in (2, 5, (4, 1)):
            same(zeros(shape), np.zeros(shape, vector))
    for shape in ((2, -1), (-2, -3), (0, -1)):
        with pytest.raises(rp.GuardError, match="cannot be negative"):
            rp.zeros(shape, np.float32)
    same(rp.constant([[1], [2]]), np.array([[1], [2]]))
    same(rp.constant(counting(2, 3).T), counting(2, 3).T)


def test_shapes_broadcast_or_are_refused_with_both():
    frozen = one_recording(add)
    for function in (add, frozen):
        same(function(counting(6, 1), counting(1, 6)), counting(6, 1) + counting(1, 6))
        same(function(counting(2, 3), counting(2, 3)), 2 * counting(2, 3))
        with pytest.raises(rp.GuardError, match=r"2\D+3\D.*3\D+2"):
            function(counting(2, 3), counting(3, 2))


def test_a_column_shares_its_tables_memory():
    table = counting(3, 2)
    column = rp.asarray(table[:, 0])
    table += 10
    assert values(column) == [10, 12, 14]


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "f2", "u8", "f8"])
def test_assignment_broadcasts_in_any_type(dtype):
    host = np.zeros((2, 3), dtype)
    rp.asarray(host)[:, ::-1] = [1, 0, 0]
    assert host.tolist() == [[0, 0, 1]] * 2


def test_bfloat16_is_assigned_as_a_number():
    x = rp.zeros((2, 2), rp.bfloat16)
    x[:, ::-1] = [1, 2]
    x[0, 0] = 1.5
    assert [each.item() for each in x.ravel()] == [1.5, 1, 2, 1]


def test_assignment_follows_numpy_also_where_the_sides_overlap(given):
    def body(u, row):
        u[1:] = u[:-1]
        u[:, -1] = row
        u[0] = u[::-1][:1]
        u[1:, :] = u[1:, :1]

    frozen = one_recording(body)
    for make, function in itertools.product(TABLES, (body, frozen)):
        host, expected = make(), make()
        function(given(host), len(host))
        body(expected, len(host))
        assert host.tolist() == expected.tolist()


def test_an_element_takes_a_sum():
    x = rp.zeros(2, np.int32)
    x[-1] = rp.reduce(ints(1, 2))
    assert values(x) == [0, 3]


def test_one_recording_serves_every_shape_and_stride(given):
    @one_recording
    def f(u):
        h, w = u.shape
        return BLUR(u, shape=(h - 2, w - 2)), add(u[1:].T, len(u) * u.ndim), 1 / len(u)

    for make in TABLES:
        inside, turned, share = f(given(u := make()))
        same(inside, blurred(u))
        same(turned, u[1:].T + 2 * len(u))
        assert share == 1 / len(u)
    assert [each.name for each in f.recordings[0].inputs] == ["u"]
    assert BLUR.params[0] == rp.Param("view", np.int32, "u", 2)


def test_rank_selects_a_variant_and_the_class_does_not():
    f = rp.freeze(lambda x: add(x[1:], x.shape[0]))
    for host in (counting(3), counting(2, 3), counting(4), counting(3, 2).T):
        for x in (host, rp.asarray(host)):
            same(f(x), host[1:] + len(host))
    assert list(f.reasons) == ["x: ndim was 1, now 2"]


def test_indices_and_steps_may_be_sizes(given):
    f = one_recording(lambda u, i, a, b, step: (rp.copy(u[i, a:b:step]), rp.copy(u[::step, i])))
    host = counting(3, 5)
    for i, a, b, step in itertools.product((1, -3), (-9, -2, 0, 3), (-9, -1, 2, 9), (1, -1, 2, -3)):
        row, column = f(given(host), i, a, b, step)
        same(row, host[i, a:b:step])
        same(column, host[::step, i])
    for i, step in ((3, 1), (-4, 1), (0, 0)):
        with pytest.raises(rp.GuardError):
            f(given(host), i, 0, 0, step)


def test_reshaping_needs_no_guard(given):
    f = one_recording(lambda u: add(u.reshape(u.shape[1], -1), u.ravel()[-1:]))
    for make in TABLES:
        u = make()
        same(f(given(u)), u.reshape(u.shape[1], -1) + u[-1, -1])


def test_a_returned_view_is_of_the_callers_class_and_memory(given):
    f = one_recording(lambda u: u[len(u) // 2 :, ::-1].T)
    for make in TABLES:
        u = make()
        view, expected = f(given(u)), u[len(u) // 2 :, ::-1].T
        assert type(view) is type(given(u))
        assert np.asarray(view).__array_interface__ == expected.__array_interface__


def test_a_view_that_is_all_of_a_strided_input_has_its_strides():
    f, g = one_recording(lambda u: u.T.T), one_recording(lambda u: add(u.T.T, 1))
    for make in TABLES:
        u = make()
        same(g(u), u + 1)
        assert f(rp.asarray(u)).numpy().__array_interface__ == u.__array_interface__


def test_records_are_viewed_and_assigned():
    host = np.zeros((2, 2), "i4, 2f4")
    host["f0"] = counting(2, 2)
    x = rp.asarray(host.T)
    x[0] = x[1, ::-1]
    assert host["f0"].tolist() == [[3, 1], [1, 3]]
    assert rp.copy(x).numpy()["f0"].tolist() == [[3, 1], [1, 3]]
    with pytest.raises(rp.ArgumentError, match="not broadcast"):
        x[...] = x[0]


def test_a_method_swaps_two_tables(given):
    class Pair:
        @rp.freeze(strict=True)
        def swap(self):
            self.a, self.b = self.b, add(self.a, 1)

    pair = Pair()
    pair.a, pair.b = given(counting(2, 2)), given(counting(2, 2).T)
    for _ in range(4):
        pair.swap()
    same(pair.a, counting(2, 2) + 2)
    same(pair.b, counting(2, 2).T + 2)


def test_interleaved_arguments_may_be_written():
    f = one_recording(lambda a, b: rp.prefix_reduce(a, out=b))
    for rows in (2, 4):
        u = counting(rows, 2)
        f(u[:, 0], u[:, 1])
        assert u[:, 1].tolist() == np.cumsum(u[:, 0]).tolist()


def test_a_write_through_a_reshape_is_as_in_the_plain_call():
    f = rp.freeze(lambda u: kernel("increment")(u.ravel()))
    for _ in range(2):
        f(rp.asarray(host := counting(2, 3)))
        assert host.tolist() == (counting(2, 3) + 1).tolist()
    with pytest.warns(rp.RecordingWarning, match="strided"):
        for _ in range(5):
            f(rp.asarray(host := counting(2, 3)).T)
            assert host.tolist() == counting(2, 3).tolist()
    assert f.record_count == 1


def test_two_reshapes_of_a_strided_input_are_two_copies():
    f = rp.freeze(lambda u: (u.ravel(), u.reshape(-1, 2)))
    assert np.shares_memory(*(each.numpy() for each in f(rp.asarray(counting(2, 3)))))
    with pytest.raises(rp.GuardError, match="gives several reshapes"):
        f.recordings[0].replay([rp.asarray(counting(2, 3)).T])
    with pytest.warns(rp.RecordingWarning):
        for _ in range(5):
            flat, pairs = (each.numpy() for each in f(rp.asarray(counting(2, 3)).T))
            assert flat.tolist() == pairs.ravel().tolist() == counting(2, 3).T.ravel().tolist()
            assert not np.shares_memory(flat, pairs)


def test_a_write_through_a_reshape_is_not_lost_after_a_call_on_a_read_only_array():
    f = rp.freeze(lambda u: kernel("increment")(u.T.ravel()))
    with pytest.warns(rp.RecordingWarning, match="which an op writes"):
        f(np.broadcast_to(counting(3), (2, 3)))  # NumPy copies this one.
    f((host := counting(2, 3)).T)
    assert host.tolist() == (counting(2, 3) + 1).tolist()


def test_a_transpose_of_one_element_is_not_taken_for_its_array():
    def bump(u, turned):
        kernel("increment")(turned.ravel())  # A copy.
        return add(u, 0)

    x = rp.asarray(counting(1, 1))
    with pytest.warns(rp.RecordingWarning):
        assert rp.freeze(bump)(x, x.T).item() == bump(x, x.T).item() == counting(1, 1).item()


def test_a_reshape_that_may_or_may_not_copy_is_refused():
    def bump(u, step):
        kernel("increment")(u[::step].ravel())

    bump(rp.asarray(host := counting(2, 3)), 1)
    assert host.tolist() == (counting(2, 3) + 1).tolist()
    with pytest.raises(rp.StateError, match="copy it first"):
        rp.freeze(bump)(rp.asarray(host), 1)


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_numpy_slice_that_happens_to_be_contiguous_is_written_through_its_ravel(in_loop):
    def bump(part):
        kernel("increment")(rp.asarray(part).ravel())
        return (part,)

    f = rp.freeze(lambda u, n: rp.repeat(1, bump, (u[:, :n],)) if in_loop else bump(u[:, :n]))
    with pytest.warns(rp.RecordingWarning, match="may or may not copy"):
        f(host := counting(2, 3), 3)
    assert host.tolist() == (counting(2, 3) + 1).tolist()


def test_a_recording_that_reshapes_writes_such_a_slice_too():
    inner = rp.freeze(lambda u: kernel("increment")(u.ravel()))
    inner(rp.asarray(counting(2, 2)))
    recording = inner.recordings[0]
    f = rp.freeze(lambda u, n: recording.replay([u[:, :n]]))
    with pytest.warns(rp.RecordingWarning, match="may or may not copy"):
        f(host := counting(2, 3), 3)
    assert host.tolist() == (counting(2, 3) + 1).tolist()


ACCUMULATE = "void accumulate(int& a, int b) { a += b; }"


def test_columns_that_interleave_may_be_written_at_any_width():
    accumulate = rp.Kernel(ACCUMULATE, "accumulate")

    def sweep(u):
        accumulate(u[:, 1::2], u[:, :-1:2])

    f = one_recording(sweep)
    for call, width in itertools.product((sweep, f), (4, 5, 7, 2)):
        call(rp.asarray(host := counting(3, width)))
        expected = counting(3, width)
        expected[:, 1::2] += expected[:, :-1:2]
        assert host.tolist() == expected.tolist()


def test_views_that_share_an_element_are_always_refused():
    accumulate = rp.Kernel(ACCUMULATE, "accumulate")
    random = np.random.default_rng(0)
    host = counting(7, 9)
    accepted = 0
    for _ in range(3000):
        rows, columns = random.integers(1, 4, 2)
        views = []
        for _ in range(2):
            (i, j), (down, across) = random.integers(0, 3, 2), random.choice([-2, -1, 1, 2, 3], 2)
            views.append(host[::down, ::across][i : i + rows, j : j + columns])
        a, b = views
        if a.shape != b.shape or a.__array_interface__ == b.__array_interface__ or a.size < 2:
            continue
        before = b.copy(), a + b
        try:
            accumulate(rp.asarray(a), rp.asarray(b))
        except rp.GuardError:
            continue
        accepted += 1
        is_same = a.ctypes.data == b.ctypes.data and np.array_equal(b, before[1])
        assert is_same or not np.shares_memory(a, b)
        assert np.array_equal(a, before[1])
        host %= 1000
    assert accepted > 500


def test_a_strided_numpy_array_is_read_as_it_was_before_the_launch():
    x = counting(4)
    rp.Kernel(ACCUMULATE, "accumulate")(x, x[::-1])
    assert x.tolist() == (counting(4) + counting(4)[::-1]).tolist()


def test_a_struct_may_refer_to_a_strided_array_that_it_reads():
    source = """struct S { rp::Ref<const int> table; };
    void look_up(const S& s, int i, rp::Out<int> y) { y = s.table[i]; }"""
    look_up = rp.Kernel(source, "look_up")
    f = one_recording(lambda table, i: look_up({"table": table}, i))
    for table in (counting(8)[::2], counting(4), counting(8)[::-2]):
        assert f(table, np.int32([3, 1])).numpy().tolist() == table[[3, 1]].tolist()


def test_strides_are_those_of_each_call():
    f = rp.freeze(lambda u: u.strides)
    with pytest.warns(rp.RecordingWarning, match="strided"):
        for make in TABLES * 2:
            assert f(rp.asarray(make())) == tuple(each // 4 for each in make().strides)
    assert f(counting(2, 3)) == (12, 4)


def test_a_loop_carries_tables(given):
    def body(u, trips):
        return rp.repeat(trips, lambda a, b: (add(b, a[:1]), a), (u, rp.zeros(u.shape, np.int32)))

    frozen = one_recording(body)
    for make, function, trips in itertools.product(TABLES, (body, frozen), (0, 3)):
        a, b = make(), np.zeros_like(make())
        for _ in range(trips):
            a, b = b + a[:1], a
        for actual, expected in zip(function(given(make()), trips), (a, b), strict=True):
            same(actual, expected)


def test_a_loop_may_index_by_its_count():
    @one_recording
    def running(u):
        def next_row(i):
            u[i] = add(u[i], u[i - 1])
            return i + 1

        rp.repeat(len(u) - 1, next_row, (1,))

    for make in TABLES:
        running(u := make())
        assert u.tolist() == make().cumsum(axis=0).tolist()


@pytest.mark.parametrize(
    ("change", "error"),
    [(lambda a: a.ravel(), rp.TypeMismatchError), (lambda a: a.T, rp.DataError)],
)
def test_a_loop_may_change_only_the_first_extent(change, error):
    def body(u, change):
        return rp.repeat(2, change, (u,))[0]

    for function in (body, rp.freeze(body)):
        same(function(counting(3, 2), lambda a: a[1:]), counting(3, 2)[2:])
        with pytest.raises(error, match="entry 0"):
            function(counting(3, 2), change)


def test_a_saved_recording_keeps_ranks_and_dry_runs_shapes():
    f = rp.freeze(lambda u: BLUR(u, shape=[extent - 2 for extent in u.shape]))
    f(counting(3, 3))
    g = rp.loads(f.recordings[0].dumps())
    assert (g.inputs[0].ndim, g.outputs[0].ndim) == (2, 2)
    same(g(rp.asarray(counting(6, 4).T)), blurred(counting(6, 4).T))
    report = g.dry_run(u=(480, 640))
    assert report.output_shapes == {"out": (478, 638)}
    assert (report.output_widths, report.input_bytes) == ({"out": 478 * 638}, 4 * 480 * 640)
    assert g.dry_run(counting(3, 5)).output_shapes == {"out": (1, 3)}
    for call in (lambda: g(counting(9)), lambda: g.dry_run(9), lambda: g.dry_run((3, 0.5))):
        with pytest.raises(rp.TypeMismatchError):
            call()
    with pytest.raises(rp.GuardError):
        g.dry_run((1, 5))


def test_a_saved_recording_returns_a_view_of_the_callers_table():
    f = rp.freeze(lambda u, n: u[n:, ..., None].T)
    f(counting(2, 2), 1)
    view = rp.loads(f.recordings[0].dumps())(u := counting(4, 3), 2)
    assert view.tolist() == u[2:, ..., None].T.tolist() and np.shares_memory(view, u)


def test_an_input_of_a_format_1_file_has_no_rank():
    inputs = rp.load(ROOT / "tests/golden/primitives.rpr").inputs
    assert {each.ndim for each in inputs} == {None}


def test_another_librarys_array_of_no_axes_has_one_element_on_one_axis():
    total = np.zeros((), np.int32)
    assert rp.asarray(total).shape == rp.asarray(2.5).shape == add(total, 1).shape == (1,)
    rp.reduce(ints(1, 2), out=total)
    f = rp.freeze(lambda x: (x.shape, add(x, 1).shape))
    assert (f(ints(0)), f(total), total) == (((1,), (1,)), ((), (1,)), 3)


@pytest.mark.parametrize("index", [np.s_[...], np.s_[::-1, 1:], np.s_[:0], np.s_[1, 2, ...]])
def test_views_leave_with_their_shapes_and_strides(index):
    host = counting(3, 4)
    x, expected = rp.asarray(host)[index].T, host[index].T
    for back in (x.numpy(), np.from_dlpack(x), np.asarray(memoryview(x))):
        assert (back.shape, back.tolist()) == (expected.shape, expected.tolist())
        assert not back.size or back.__array_interface__ == expected.__array_interface__
    same(pickle.loads(pickle.dumps(x)), expected)


def test_a_consumer_of_plain_bytes_gets_only_a_contiguous_array():
    x = rp.asarray(host := counting(2, 3))
    assert hashlib.sha256(x).digest() == hashlib.sha256(host).digest()
    with pytest.raises(BufferError, match="not contiguous"):
        hashlib.sha256(x.T)
