"""Checks of structs, null pointers, alignment and overlap that hold on every device.

`make(name, params, **options)` gives a kernel of SOURCE. Each function there takes its index last
on the CPU, and the width on CUDA.
"""

import dataclasses
import pickle
import warnings
from typing import NamedTuple

import numpy as np
import pytest

import reprise as rp

SOURCE = """
struct Matrix { const float* data; int rows, columns; };
struct Blend { float weights[3]; struct { short shift; double scale; } last; const float* bias; };
struct Pair { float scale; int shift; };
struct Rows { float* data; long step; };
struct alignas(16) Quad { float x, y, z, w; };

KERNEL(row_sums, Matrix m, float* sums) {
  sums[i] = 0;
  for (int j = 0; j < m.columns; ++j) sums[i] += m.data[i % m.rows * m.columns + j];
} END
KERNEL(blend, const float* x, Blend b, Pair p, Rows out) {
  const float mixed = b.weights[i % 3] * x[i] + b.last.shift + (b.bias ? b.bias[i] : 0);
  out.data[i * out.step] = mixed * b.last.scale * p.scale + p.shift;
} END
KERNEL(add_bias, const float* x, const float* bias, float* y) {
  y[i] = bias ? x[i] + bias[i] : x[i];
} END
KERNEL(add_if, bool has_bias, const float* bias, float* y) {
  if (has_bias) y[i] += bias[i];
} END
KERNEL(swap_quads, const Quad* x, Quad* y) {
  const Quad q = x[i];
  y[i] = {q.w, q.z, q.y, q.x};
} END
KERNEL(odd_from_even, const float* from, float* to) { to[2 * i] = 2 * from[2 * i]; } END
KERNEL(gather_strided, const float* x, long stride, float* y) { y[i] = x[i * stride]; } END
namespace ns {
template <int N, class T> KERNEL(times, const T* x, T* y) { y[i] = N * x[i]; } END
template <unsigned N> KERNEL(plus, float* x) { x[i] += N; } END
}
KERNEL(clear, float* x) { x[i] = 0; } END
KERNEL(clear, int* x) { x[i] = -1; } END
INSTANTIATE(ns::times<16>, const float*, float*);
INSTANTIATE(ns::times<-3>, const int*, int*);
INSTANTIATE(ns::plus<7>, float*);
"""

F32, I32 = np.float32, np.int32
IN, OUT, INOUT = ("in", F32), ("out", F32), ("inout", F32)
MATRIX = rp.ForeignStruct(("span", F32, "data"), ("value", I32, "rows"), ("value", I32, "columns"))
BLEND = [
    IN,
    rp.ForeignStruct(
        ("value", (F32, 3), "weights"),
        rp.ForeignStruct(("value", np.int16, "shift"), ("value", float, "scale"), name="last"),
        ("span", F32, "bias"),
    ),
    ("value", np.dtype([("scale", F32), ("shift", I32)])),
    rp.ForeignStruct(("pointer", F32), ("value", np.int64)),
]
QUADS = [rp.ForeignParam(kind, F32, alignment=16) for kind in ("span", "mutable_span")]


class Last(NamedTuple):
    shift: int
    scale: float


@dataclasses.dataclass
class Blend:
    weights: tuple
    last: Last
    bias: object


def strictly(body):
    return rp.freeze(body, strict=True)


def reloaded(recording):
    return pickle.loads(pickle.dumps(recording))


class Cases:
    device = None

    def array(self, *shape):
        host = np.random.default_rng(len(shape) + sum(shape)).integers(-9, 9, shape).astype(F32)
        return host, rp.copy(rp.asarray(host, device=self.device))

    def test_a_struct_has_its_address_and_sizes_rebound(self, make):
        row_sums = make("row_sums", [MATRIX, OUT])
        f = strictly(lambda m: row_sums((m, *m.shape), width=m.shape[0]))
        for shape in [(2, 3), (300, 5), (1, 40), (0, 2)]:
            host, m = self.array(*shape)
            assert np.array_equal(f(m).numpy(), host.sum(1))
            assert np.array_equal(reloaded(f.recordings[0])(m).numpy(), host.sum(1))
        assert f.record_count == 1
        with pytest.raises(rp.SizeOverflowError, match="0.columns is 2147483648"):
            f.recordings[0].dry_run((1, 2**31))

    def test_structs_nest_and_take_any_kind_of_object(self, make):
        blend = reloaded(make("blend", BLEND))

        def body(x, settings, pair):
            y = rp.zeros(2 * x.width, F32, device=self.device)
            blend(x, settings, pair, (y, 2))
            return y

        f = strictly(body)
        for n, has_bias in [(5, True), (70, True), (9, False), (300, False)]:
            (host, x), (host_bias, bias) = self.array(n), self.array(1, n)
            weights, pair = (1.0, float(n), 3.0), {"scale": 0.5, "shift": n}
            settings = Blend(weights, Last(-n, 4.0), bias if has_bias else None)
            mixed = np.resize(weights, n) * host - n + host_bias[0] * has_bias
            for run in (body, f):
                y = run(x, settings, pair).numpy()
                assert np.array_equal(y[::2], 2 * mixed + n) and not y[1::2].any()
        assert f.record_count == 2

    def test_a_struct_follows_a_count_in_a_loop(self, make):
        row_sums = make("row_sums", [MATRIX, OUT])

        def halve(x):
            rows = x.width // 2
            return (row_sums((x, rows, 2), width=rows),)

        @strictly
        def total(x):
            return rp.while_loop(lambda x: x.width > 1, halve, (x,))[0]

        for n in (4, 64, 1, 512):
            host, x = self.array(n)
            assert total(x).numpy().tolist() == [host.sum()]
        assert total.record_count == 1

    def test_wrong_structs_are_refused(self, make):
        data, number = ("span", F32), ("value", I32)
        for members, error, message in [
            ([data, number, number, number], rp.TypeMismatchError, "bytes"),
            ([("span", np.float64), number, number], rp.TypeMismatchError, "a buffer of 32-bit"),
            ([data, rp.ForeignParam(*number, offset=4)], rp.ArgumentError, "before it ends at 8"),
            ([("constant", F32, "c")], rp.ArgumentError, "cannot be a struct's member"),
        ]:
            with pytest.raises(error, match=message):
                make("row_sums", [rp.ForeignStruct(*members), OUT])
        with pytest.raises(rp.TypeMismatchError, match="written but is declared as only read"):
            make("blend", [*BLEND[:3], rp.ForeignStruct(data, ("value", np.int64))])
        with pytest.raises(rp.TypeMismatchError, match="a struct"):
            make("blend", [IN, ("struct", np.uint8), *BLEND[2:]])

        row_sums, (_, m) = make("row_sums", [MATRIX, OUT]), self.array(2, 2)
        for argument, message in [
            ((m, 2), "takes 3 items but is given 2"),
            (m, "takes a tuple of 3 items but is an array"),
            ({"data": m, "rows": 2}, "is given no value for columns"),
            ({"data": m, "rows": 2, "columns": 2, "depth": 1}, "has no member depth"),
            ((2, 2, m), "0.data must be a buffer"),
        ]:
            with pytest.raises(rp.TypeMismatchError, match=message):
                row_sums(argument, width=2)

    def test_none_is_a_null_pointer(self, make):
        add_bias = make("add_bias", [IN, ("in", F32, "bias"), OUT])
        f = strictly(lambda x, bias: add_bias(x, bias=bias))
        for n in (3, 300):
            host, x = self.array(n)
            assert np.array_equal(f(x, None).numpy(), host)
            assert np.array_equal(f(x, rp.copy(x)).numpy(), 2 * host)
        without = next(each for each in f.recordings if len(each.inputs) == 1)
        assert np.array_equal(reloaded(without)(x, None).numpy(), host)
        with pytest.raises(rp.ArgumentError, match="parameter 0 is null, but the code uses it"):
            add_bias(None, x)

    def test_a_pointer_that_a_flag_guards_must_be_declared_optional(self, make):
        host, y = self.array(5)
        with pytest.raises(rp.ArgumentError, match="declare it as optional"):
            make("add_if", [("value", bool), IN, INOUT])(False, None, y)
        make("add_if", [("value", bool), rp.ForeignParam(*IN, optional=True), INOUT])(
            False, None, y
        )
        assert np.array_equal(y.numpy(), host)

    def test_a_misaligned_array_is_refused(self, make):
        swap = make("swap_quads", QUADS)

        def body(x, start):
            y = rp.zeros(8, F32, device=self.device)
            swap(x[start:], y, width=2)
            return y

        f, (host, x) = strictly(body), self.array(40)
        for start in (0, 4, 32):
            expected = host[start : start + 8].reshape(2, 4)[:, ::-1].ravel()
            assert np.array_equal(f(x, start).numpy(), expected)
        assert f.record_count == 1
        recording = reloaded(f.recordings[0])
        for run in (body, rp.freeze(body), recording, recording.dry_run):
            for args in [(x, 1), (x[2:], 0)]:
                with pytest.raises(rp.GuardError, match="must be aligned to 16 bytes"):
                    run(*args)
        # What is packed, or empty, has no address that the kernel sees.
        assert np.array_equal(recording(x[1::2], 0).numpy()[:4], host[7:0:-2])
        swap(x[1:1], x[3:3], width=0)

    def test_alignment_holds_through_copies_supplied_outputs_and_loops(self, make):
        swap = make("swap_quads", QUADS)

        def swapped(x):
            y = rp.zeros(x.width, F32, device=self.device)
            swap(x, y, width=x.width // 4)
            return y

        (host, x), (_, room) = self.array(13), self.array(9)
        expected = host[1:9].reshape(2, 4)[:, ::-1].ravel()
        of_copy = strictly(lambda x: swapped(rp.copy(x)))
        of_copy(x[:4])
        assert np.array_equal(of_copy(x[1:9]).numpy(), expected) and of_copy.record_count == 1
        of_copy.recordings[0].replay([x[1:9]], into=[room[1:]])
        assert np.array_equal(room.numpy()[1:], expected)

        thrice = strictly(lambda x: rp.repeat(3, lambda x: (swapped(x),), (x,))[0])
        assert np.array_equal(thrice(rp.copy(x[1:9])).numpy(), expected)
        with pytest.raises(rp.GuardError, match="must be aligned to 16 bytes"):
            thrice.recordings[0](x[1:9])

    def test_arguments_overlap_only_if_declared(self, make):
        params = [("span", F32), ("mutable_span", F32)]
        apart, shares = (make("odd_from_even", params, may_overlap=each) for each in (False, True))
        of_views = strictly(lambda x: shares(x[:-1], x[1:], width=x.width // 2))
        of_inputs = strictly(lambda a, b: shares(a, b, width=a.width // 2 + 1))
        of_inputs(self.array(1)[1], self.array(1)[1])
        for n in (4, 600):
            for run in (
                lambda x: shares(x[:-1], x[1:], width=x.width // 2),
                of_views,
                lambda x: reloaded(of_views.recordings[0])(x),
                lambda x: of_inputs(x[:-1], x[1:]),
                lambda x: of_inputs.recordings[0](x[:-1], x[1:]),
            ):
                host, x = self.array(n)
                run(x)
                assert np.array_equal(x.numpy(), np.outer(host[::2], [1, 2]).ravel())
        with pytest.raises(rp.GuardError, match="overlaps"):
            apart(x[:-1], x[1:], width=2)

    def test_overlap_is_refused_where_it_would_go_wrong(self, make):
        shares = make("odd_from_even", [("span", F32), ("mutable_span", F32)], may_overlap=True)
        _, x = self.array(16)
        with pytest.raises(rp.GuardError, match="overlaps"):
            make("add_bias", [IN, IN, OUT], may_overlap=True)(x, None, x)
        with pytest.raises(rp.GuardError, match="overlaps"):
            shares(x[::2], x, width=2)

        # Nothing would order the sum after the launch.
        @strictly
        def f(a, b):
            shares(a, b, width=2)
            return rp.reduce(a)

        f(x[:8], x[8:])
        with pytest.raises(rp.GuardError, match="overlaps"):
            f.recordings[0](x[:8], x[1:9])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            assert rp.freeze(f.__wrapped__)(x[:8], x[1:9]).item() == x.numpy()[:8].sum()

    def test_a_strided_view_is_passed_as_it_lies(self, make):
        strided = rp.ForeignParam("span", F32, strided=True)
        gather = make("gather_strided", [strided, ("value", np.int64), OUT])
        f = strictly(lambda m, j: gather(m[:, j], m.shape[1], width=m.shape[0]))
        for shape, j in [((3, 4), 1), ((300, 7), 6)]:
            host, m = self.array(*shape)
            assert np.array_equal(f(m, j).numpy(), host[:, j])
        assert f.record_count == 1
        with pytest.raises(rp.GuardError, match="must be contiguous"):
            f.recordings[0](m[::2], 1)

    def test_the_code_shows_which_pointers_it_writes(self, make):
        kernel = make("odd_from_even", [("pointer", F32)] * 2)
        assert [param.kind for param in kernel.params] == ["span", "mutable_span"]

    def test_a_kernel_is_found_by_its_plain_name(self, make):
        host, x = self.array(5)
        assert np.array_equal(make("ns::times<16, float>", [IN, OUT])(x).numpy(), 16 * host)
        integers = rp.asarray(host.astype(I32), device=self.device)
        negated = make("ns::times<-3,int>", [("in", I32), ("out", I32)])(integers)
        assert np.array_equal(negated.numpy(), -3 * host)
        make("ns::plus<7>", [INOUT])(x)
        assert np.array_equal(x.numpy(), host + 7)
        make(f"clear(int*, {self.last_parameter})", [("inout", I32)])(integers)
        assert integers.numpy().tolist() == [-1] * 5
        with pytest.raises(rp.CompileError, match=r"overloaded, so name one of .*clear\(float\*"):
            make("clear", [INOUT])
        with pytest.raises(rp.CompileError, match="it has .*ns::times<16, float>"):
            make("ns::times<17, float>", [IN, OUT])
