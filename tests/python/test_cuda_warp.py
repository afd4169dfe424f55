"""Kernels that Warp generated."""

import dataclasses
import pickle
from typing import Any

import numpy as np
import pytest
from cuda_support import GPU
from foreign_support import F32, I32, reloaded, strictly
from interface_support import check_interface

import reprise as rp

wp = pytest.importorskip("warp")
Kernel = pytest.importorskip("reprise.warp").Kernel


@pytest.fixture(scope="module", autouse=True)
def _own_cache(tmp_path_factory):
    wp.config.kernel_cache_dir = str(tmp_path_factory.mktemp("warp"))


def arrays(*shape, dtype=F32):
    host = np.random.default_rng(sum(shape)).integers(-9, 9, shape).astype(dtype)
    return host, rp.copy(rp.asarray(host, device=GPU))


@wp.kernel
def saxpy(
    a: float, x: wp.array(dtype=float), y: wp.array(dtype=float), bias: wp.array(dtype=float)
):
    i = wp.tid()
    y[i] += a * x[i]
    if bias:
        y[i] += bias[i]


@pytest.fixture(scope="module")
def axpy():
    return Kernel(saxpy)


def test_one_recording_serves_every_size(axpy):
    f = strictly(lambda a, x, y: axpy(a, x, y, None, dim=x.width))
    for n in (3, 1000, 0, 257):
        (host_x, x), (host_y, y) = arrays(n), arrays(1, n)
        f(float(n), x, y[0])
        reloaded(f.recordings[0])(1.0, x, y[0])
        assert np.array_equal(y.numpy(), host_y + (n + 1) * host_x)
    assert f.record_count == 1
    assert [each.written for each in f.recordings[0].inputs if each.name in "xy"] == [False, True]


def test_arrays_may_be_strided_or_the_same_and_go_by_name(axpy):
    (host, m), (host_x, x) = arrays(5, 3), arrays(5)
    pickle.loads(pickle.dumps(axpy))(2.0, m[:, 0], m[:, 2], bias=x, dim=5)
    assert np.array_equal(m.numpy()[:, 2], host[:, 2] + 2 * host[:, 0] + host_x)
    axpy(wp.float32(3), x, x, None, dim=4)
    assert np.array_equal(x.numpy(), host_x * [4, 4, 4, 4, 1])


def test_the_bounds_follow_a_count_in_a_loop(axpy):
    def fold(x):
        half = x.width // 2
        axpy(1.0, x[half:], x[:half], None, dim=half)
        return (x[:half],)

    total = strictly(lambda x: rp.while_loop(lambda x: x.width > 1, fold, (rp.copy(x),))[0])
    for n in (4, 1024, 1):
        host, x = arrays(n)
        assert total(x).numpy().tolist() == [host.sum()]
    assert total.record_count == 1


def test_wrong_arguments_are_refused(axpy):
    (_, x), (_, m), (_, counts) = arrays(4), arrays(2, 2), arrays(4, dtype=I32)
    for args, dim, error, message in [
        ((1.0, m, x, None), 4, rp.TypeMismatchError, r"x takes the shape \(any\) but has \(2, 2\)"),
        ((1.0, counts, x, None), 4, rp.TypeMismatchError, "x.data must hold f32"),
        ((1.0, 2.0, x, None), 4, rp.TypeMismatchError, "x takes an array but is float"),
        ((1.0, x, x), 4, rp.ArgumentError, "parameter bias of saxpy was not given"),
        ((1.0, x, x, None), (-2, -2), rp.GuardError, ">= 0"),
        ((1.0, x, x, None), 2**31, rp.SizeOverflowError, "does not fit in i32"),
        ((1.0, x, x, None), (1,) * 5, rp.ArgumentError, "1 to 4"),
    ]:
        with pytest.raises(error, match=message):
            axpy(*args, dim=dim)


@wp.struct
class Field:
    strength: wp.float16
    pull: wp.vec3
    weights: wp.array2d(dtype=wp.float64)


@wp.struct
class Tally:
    count: int
    last: wp.vec2


@wp.kernel(grid_stride=False)
def move(
    points: wp.array4d(dtype=wp.vec3),
    frames: wp.array3d(dtype=wp.mat33),
    turn: wp.mat33,
    field: Field,
    tallies: wp.array(dtype=Tally),
    total: wp.array(dtype=wp.int64),
):
    i, j, k, m = wp.tid()
    weight = float(field.weights[i, m]) * float(field.strength)
    points[i, j, k, m] = turn @ (frames[i, j, k] @ points[i, j, k, m]) + weight * field.pull
    wp.atomic_add(total, 0, wp.int64(tallies[j].count) + wp.int64(tallies[j].last[1]))


@dataclasses.dataclass
class PlainField:
    strength: float
    pull: Any
    weights: Any


def test_any_rank_vectors_matrices_and_structs():
    launch, turn = Kernel(move, block_dim=32), wp.mat33(0, 1, 0, 0, 0, 2, 3, 0, 0)

    @strictly
    def f(points, frames, field, tallies):
        total = rp.zeros(1, np.int64, device=GPU)
        launch(points, frames, turn, field, tallies, total, dim=points.shape[:4])
        return total

    for shape, pull in [((2, 3, 4, 5), (1.0, 2.0, 3.0)), ((3, 1, 2, 7), (0.0, -1.0, 5.0))]:
        (host, points), (host_frames, frames) = arrays(*shape, 3), arrays(*shape[:3], 3, 3)
        host_weights, weights = arrays(shape[0], shape[3], dtype=np.float64)
        tallies = np.zeros(shape[1], Tally.numpy_dtype())
        tallies["count"], tallies["last"] = np.arange(shape[1]), (0, 10)
        field = PlainField(0.5, wp.vec3(*pull), weights)
        total = f(points, frames, field, rp.asarray(tallies, device=GPU))
        turned = np.einsum("ab,ijkbc,ijkmc->ijkma", np.reshape(turn, (3, 3)), host_frames, host)
        assert np.array_equal(
            points.numpy(), turned + host_weights[:, None, None, :, None] / 2 * pull
        )
        assert total.item() == (tallies["count"] + 10).mean() * np.prod(shape)
    assert f.record_count == 1

    # A value that the function finds outside its arguments is seen to change.
    turn[0, 1] = turn[1, 2] = turn[2, 0] = 0
    f(points, frames, PlainField(0.0, wp.vec3(), weights), rp.asarray(tallies, device=GPU))
    assert not points.numpy().any()
    with pytest.raises(rp.TypeMismatchError, match=r"shape \(any, any, any, any, 3\)"):
        launch(points[..., :2], frames, turn, field, None, None, dim=0)


@wp.struct
class Noise:
    seed: int
    scale: wp.vec3


@wp.kernel(module="unique")
def scatter(
    turns: wp.array(dtype=wp.quat), place: wp.transform, noise: Noise, out: wp.array(dtype=wp.vec3)
):
    i = wp.tid()
    point = wp.randf(wp.rand_init(noise.seed, i)) * noise.scale
    out[i] = wp.transform_point(place, wp.quat_rotate(turns[i], point))


def test_warps_own_values_are_inputs_and_it_agrees_with_warp_on_the_cpu():
    launch, noise = Kernel(scatter), Noise()
    assert [each.kind for each in launch.params if each.name == "turns.data"] == ["span"]
    f = strictly(lambda turns, place, noise, out: launch(turns, place, noise, out, dim=len(out)))
    for n in (3, 40):
        (host, turns), (_, out) = arrays(n, 4), arrays(n, 3)
        noise.seed, noise.scale = n, wp.vec3(1, 2, n)
        place = wp.transform(wp.vec3(n, 0, 1), wp.quat(0, 0.6, 0, 0.8))
        f(turns, place, noise, out)
        expected = wp.zeros(n, dtype=wp.vec3, device="cpu")
        given = wp.array(host, dtype=wp.quat, device="cpu")
        wp.launch(scatter, n, [given, place, noise, expected], device="cpu")
        assert np.allclose(out.numpy(), expected.numpy(), rtol=1e-4, atol=1e-2)
    assert f.record_count == 1


@wp.kernel
def row_totals(x: wp.array2d(dtype=Any), totals: wp.array(dtype=Any)):
    i = wp.tid()
    row = wp.tile_load(x[i], shape=96, storage="shared")
    wp.tile_store(totals, wp.tile_sum(row), offset=i)


def test_tiles_and_overloads():
    with pytest.raises(rp.TypeMismatchError, match="row_totals is generic"):
        Kernel(row_totals)
    overload = wp.overload(row_totals, [wp.array2d(dtype=int), wp.array(dtype=int)])
    launch = Kernel(overload, block_dim=64)

    @strictly
    def f(x):
        totals = rp.zeros(x.shape[0], I32, device=GPU)
        launch(x, totals, dim=(x.shape[0], 64))
        return totals

    for shape in [(2, 96), (5, 41)]:
        host, x = arrays(*shape, dtype=I32)
        assert np.array_equal(f(x).numpy(), host.sum(1))
    assert f.record_count == 1


def test_what_cannot_be_passed_is_refused():
    @wp.kernel
    def indexed(x: wp.indexedarray(dtype=float)):
        x[0] = 1.0

    @wp.kernel
    def broken(x: wp.array(dtype=float)):
        x[0] = x

    with pytest.raises(rp.TypeMismatchError, match="x is .*indexedarray"):
        Kernel(indexed)
    with pytest.raises(rp.CompileError, match="Warp cannot compile broken"):
        Kernel(broken)
    with pytest.raises(rp.TypeMismatchError, match="expected a @wp.kernel"):
        Kernel(len)
    with pytest.raises(rp.ArgumentError, match="run on CUDA"):
        Kernel(saxpy, device="cpu")


def test_nothing_released_has_changed():
    check_interface("reprise.warp")
