"""Checks of rp.matmul that hold on every device, against NumPy in float64."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reprise as rp
from reprise._arrays import to_numpy

# By name, the relative error of one rounding.
ROUNDING = {"float16": 2.0**-11, "bfloat16": 2.0**-8, "float32": 2.0**-24, "float64": 2.0**-53}
EVERYTHING = slice(None)


def bfloat16_values(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


class Matrices:
    device = None

    def random(self, shape, dtype="float32", seed=0):
        """An array on the device, and its values."""
        host = np.random.default_rng([seed, *shape]).standard_normal(shape)
        if dtype == "bfloat16":
            bits = host.astype(np.float32).view(np.uint32) >> 16
            host, dtype = bits.astype(np.uint16).view(rp.bfloat16), rp.bfloat16
        array = rp.asarray(host.astype(dtype, copy=False), device=self.device)
        return array, self.values(array)

    def values(self, array):
        if array.dtype == rp.bfloat16:  # .numpy() needs ml_dtypes, which a GPU host may lack.
            return bfloat16_values(to_numpy(array).view(np.uint16)).astype(np.float64)
        return np.asarray(array.numpy()).astype(np.float64)

    def expect(self, result, a, b, bias=0.0, dtype="float32"):
        """Within the bound for sums in any order, and one rounding to a narrower result."""
        exact = np.matmul(a, b) + bias
        assert result.shape == np.shape(exact)
        summing = ROUNDING["float64" if dtype == "float64" else "float32"]
        bound = 2 * (a.shape[-1] + 1) * summing * (np.matmul(abs(a), abs(b)) + abs(bias))
        bound += ROUNDING[dtype] * abs(exact) + (2.0**-25 if dtype == "float16" else 0)
        if self.device != "cpu" and np.any(bias):  # cuBLASLt may round before it adds that.
            bound += ROUNDING[dtype] * abs(exact - bias)
        assert np.all(abs(self.values(result) - exact) <= bound)

    def multiply(self, left, right, bias_shape=None, dtype="float32"):
        (a, x), (b, y) = self.random(left, dtype, 1), self.random(right, dtype, 2)
        bias, z = (None, 0.0) if bias_shape is None else self.random(bias_shape, dtype, 3)
        self.expect(rp.matmul(a, b, bias=bias), x, y, z, dtype)

    def views(self, shape, dtype, seed):
        """Views of that shape, with every kind of stride."""
        rows, columns = shape
        array, host = self.random((2 * rows + 1, 2 * columns + 1), dtype, seed)
        flipped, flipped_host = self.random((columns + 2, rows + 1), dtype, seed)
        for index in (
            np.s_[1 : rows + 1, 1 : columns + 1],
            np.s_[1::2, 1::2],
            np.s_[rows:0:-1, :columns],
        ):
            yield array[index], host[index]
        for index in (np.s_[:columns, 1:], np.s_[:columns, :0:-1]):
            yield flipped[index].T, flipped_host[index].T


class MatmulChecks(Matrices):
    @pytest.mark.parametrize("dtype", ROUNDING)
    def test_vectors_batches_and_broadcasting_follow_numpy(self, dtype):
        for left, right in [
            ((5, 7), (7, 3)),
            ((1, 40), (40, 9)),
            ((17, 33), (33, 1)),
            ((7,), (7, 3)),
            ((5, 7), (7,)),
            ((7,), (7,)),
            ((3, 1), (1, 4)),
            ((4, 2, 5), (5, 3)),
            ((2, 5), (4, 5, 3)),
            ((4, 2, 5), (4, 5, 3)),
            ((3, 1, 2, 5), (4, 5, 3)),
            ((2, 3, 1, 5), (2, 1, 5, 2)),
            ((5,), (2, 3, 5, 4)),
            ((2, 3, 4, 5), (5,)),
            ((2, 1, 2, 1, 2, 1, 2, 3), (2, 1, 2, 1, 2, 3, 2)),
        ]:
            self.multiply(left, right, dtype=dtype)

    @pytest.mark.parametrize("dtype", ROUNDING)
    def test_a_bias_broadcasts_to_the_result(self, dtype):
        for bias in [(4,), (1,), (3, 1), (3, 4), (2, 1, 4), (2, 3, 4), (2, 1, 1)]:
            self.multiply((2, 3, 5), (5, 4), bias, dtype)
            self.multiply((2, 3, 5), (2, 5, 4), bias, dtype)
        self.multiply((3, 5), (5,), (3,), dtype)
        self.multiply((2, 3, 5), (5,), (2, 1), dtype)
        self.multiply((5,), (2, 5, 4), (2, 4), dtype)

    @pytest.mark.parametrize("dtype", ROUNDING)
    @pytest.mark.parametrize("sizes", [(3, 5, 4), (1, 5, 4), (3, 5, 1)], ids=str)
    def test_operands_may_have_any_strides(self, dtype, sizes):
        m, k, n = sizes
        for (a, x), (b, y) in itertools.product(
            self.views((m, k), dtype, 1), self.views((k, n), dtype, 2)
        ):
            self.expect(rp.matmul(a, b), x, y, dtype=dtype)
        (a, x), (b, y) = self.random((m, k), dtype), self.random((k, n), dtype)
        for (out, _), (bias, z) in itertools.product(
            self.views((m, n), dtype, 3), self.views((m, n), dtype, 4)
        ):
            rp.fill(out, np.nan)
            self.expect(rp.matmul(a, b, bias=bias, out=out), x, y, z, dtype)

    def test_only_the_destinations_elements_are_written_and_none_is_read(self):
        (a, x), (b, y) = self.random((2, 3, 5)), self.random((5, 4))
        for index in (np.s_[:2, 1:4, 2:6], np.s_[::-2, ::2, ::2], np.s_[::-2, :3, :4]):
            whole = rp.full((3, 6, 8), np.nan, np.float32, self.device)
            rp.matmul(a, b, out=whole[index])
            self.expect(whole[index], x, y)
            assert np.isnan(whole.numpy()).sum() == whole.width - 24

    def test_batches_may_be_permuted_and_reversed(self):
        (q, x), (k, y) = self.random((2, 5, 3, 4), seed=1), self.random((2, 6, 3, 4), seed=2)
        scores = rp.matmul(q.permute(0, 2, 1, 3), k.permute(0, 2, 3, 1))
        self.expect(scores, x.transpose(0, 2, 1, 3), y.transpose(0, 2, 3, 1))
        self.expect(rp.matmul(q[::-1, ::-1], k[0, 0].T), x[::-1, ::-1], y[0, 0].T)

    @pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
    def test_empty_axes_give_no_elements_or_zeros_or_the_bias(self, dtype):
        for left, right in [((0, 3), (3, 4)), ((2, 3), (3, 0)), ((0, 2, 3), (3, 4)), ((0,), (0,))]:
            self.multiply(left, right, dtype=dtype)
        for bias in (None, (4,), (2, 3, 1)):
            self.multiply((2, 3, 0), (0, 4), bias, dtype)

    def test_infinities_and_nans_spread(self):
        a = rp.asarray(np.float32([[np.inf, 1], [0, 2], [np.nan, 0]]), device=self.device)
        b = rp.asarray(np.float32([[0, 1], [1, 1]]), device=self.device)
        expected = [[np.nan, np.inf], [2, 2], [np.nan, np.nan]]
        np.testing.assert_array_equal(rp.matmul(a, b).numpy(), expected)

    @pytest.mark.parametrize("dtype", ["float16", rp.bfloat16], ids=["float16", "bfloat16"])
    def test_narrow_types_are_summed_in_32_bits(self, dtype):
        """In 16 bits the sum would stop at 2,048 or 256."""
        ones = rp.full((2, 4097), 1.0, dtype, self.device)
        assert (self.values(rp.matmul(ones, ones.T)) == 4096).all()
        if self.device == "cpu":
            bias = rp.full(2, -4096.0, dtype, self.device)
            assert (self.values(rp.matmul(ones, ones.T, bias=bias)) == 1).all()

    def test_float32_keeps_all_its_bits(self):
        a = rp.full((32, 32), 1 + 2.0**-18, np.float32, self.device)
        ones = rp.full((32, 32), 1.0, np.float32, self.device)
        assert set(rp.matmul(a, ones).numpy().flat) == {32 + 2.0**-13}

    def test_bad_arguments_are_refused(self):
        def zeros(*shape, dtype=np.float32):
            return rp.zeros(shape, dtype, self.device)

        for shapes, message in [
            (((2, 3), (4, 5)), r"shape \(2, 3\) but .* shape \(4, 5\), and 3 does not match 4"),
            (((2, 1), (4, 5)), r"shape \(2, 1\) but .* shape \(4, 5\)"),
            (((3,), (4,)), r"shape \(3,\) but .* shape \(4,\)"),
            (((2, 2, 3), (3, 3, 5)), r"shape \(2, 2, 3\) but .* shape \(3, 3, 5\), and 2 does not"),
        ]:
            with pytest.raises(rp.GuardError, match=message):
                rp.matmul(*(zeros(*shape) for shape in shapes))
        a, b = zeros(2, 3), zeros(3, 3)
        for shape in [(2,), (3, 2), (2, 2, 3)]:
            for keyword in ("bias", "out"):
                with pytest.raises(rp.GuardError, match=r"the product has shape \(2, 3\)"):
                    rp.matmul(a, b, **{keyword: zeros(*shape)})
        with pytest.raises(rp.TypeMismatchError, match="must hold f32 but .* holds f64"):
            rp.matmul(a, zeros(3, 3, dtype=np.float64))
        with pytest.raises(rp.TypeMismatchError, match="multiplies f16, bf16, f32 or f64"):
            rp.matmul(zeros(3, dtype=np.int32), zeros(3, dtype=np.int32))
        with pytest.raises(rp.TypeMismatchError, match="has no axes"):
            rp.matmul(a[0, 0], b)
        with pytest.raises(rp.Error, match="overlap"):
            rp.matmul(a, b, out=a)

    def layers(self):
        @rp.freeze
        def run(x, first, second, bias):
            return rp.matmul(rp.matmul(x, first.T, bias=bias), second)

        return run, *(self.random(shape)[0] for shape in [(33, 32), (33, 2), (33,)])

    def test_one_recording_gives_the_direct_bits_at_every_size_and_from_a_file(self):
        run, first, second, bias = self.layers()
        run(self.random((1, 2, 32))[0], first, second, bias)
        loaded = rp.loads(run.recordings[0].dumps())
        for shape in [(1, 1, 32), (2, 5, 32), (1, 30, 32), (3, 0, 32)]:
            x, host = self.random(shape)
            hidden = rp.matmul(x, first.T, bias=bias)
            self.expect(hidden, host, self.values(first).T, self.values(bias))
            direct = rp.matmul(hidden, second).numpy()
            np.testing.assert_array_equal(run(x, first, second, bias).numpy(), direct)
            np.testing.assert_array_equal(loaded(x, first, second, bias).numpy(), direct)
        assert run.record_count == 1

    def test_transposed_and_batched_operands_are_not_copied(self):
        run = rp.freeze(
            lambda q, k, w: rp.matmul(q.permute(0, 2, 1, 3), k.permute(0, 2, 3, 1)) @ w.T
        )
        run(*(self.random(shape)[0] for shape in [(2, 5, 3, 4), (2, 6, 3, 4), (7, 6)]))
        description = run.recordings[0].describe(ops=True)
        assert [op["op"] for op in description["ops"]] == ["call", "call"]
        assert [(call["name"], call["ops"]) for call in description["calls"]] == [
            ("reprise.matmul", 2)
        ]

    def test_the_operator_multiplies_directly_and_in_a_frozen_function(self):
        def product(a, b, c):
            a @= b.T
            return a @ c

        run = rp.freeze(product)
        for rows in (2, 5):
            x, y, z = (
                np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
                for shape in [(rows, 3), (4, 3), (4, 2)]
            )
            arrays = [rp.asarray(each, device=self.device) for each in (x, y, z)]
            for function in (product, run):
                np.testing.assert_array_equal(function(*arrays).numpy(), x @ y.T @ z)
        assert run.record_count == 1
        with pytest.raises(TypeError, match="unsupported operand"):
            arrays[0] @ 2

    def test_a_dry_run_finds_shapes_that_disagree(self):
        run, first, second, bias = self.layers()
        run(self.random((2, 32))[0], first, second, bias)
        shapes = {"x": (100, 64), "first": (4096, 64), "second": (4096, 7), "bias": (4096,)}
        assert run.recordings[0].dry_run(**shapes).output_shapes == {"out": (100, 7)}
        with pytest.raises(rp.GuardError, match=r"x has shape \(100, 65\) but .* \(64, 4096\)"):
            run.recordings[0].dry_run(**shapes | {"x": (100, 65)})

    def test_a_replay_takes_inputs_of_any_strides(self):
        run = rp.freeze(lambda a, b: rp.matmul(a, b))
        run(self.random((2, 2))[0], self.random((2, 2))[0])
        for (a, x), (b, y) in itertools.product(
            self.views((3, 5), "float32", 1), self.views((5, 4), "float32", 2)
        ):
            self.expect(run(a, b), x, y)
        assert run.record_count == 1

    def test_it_runs_in_a_loop_and_in_a_nested_recording(self):
        power = rp.freeze(lambda x, m, n: rp.repeat(n, lambda y: (y @ m,), (x,))[0])
        outer = rp.freeze(lambda x, m: rp.matmul(power(x, m, 3), m))
        step = np.float32([[1, 1], [1, 0]])
        for rows, trips in [(1, 2), (3, 10), (2, 0)]:
            start = np.arange(2 * rows, dtype=np.float32).reshape(rows, 2)
            x, m = (rp.asarray(each, device=self.device) for each in (start, step))
            assert (power(x, m, trips).numpy() == start @ np.linalg.matrix_power(step, trips)).all()
            assert (outer(x, m).numpy() == start @ np.linalg.matrix_power(step, 4)).all()
        assert outer.record_count == 1

    def test_a_run_time_count_may_give_the_rows(self):
        run = rp.freeze(lambda mask, a, b: a[: rp.compress(mask).width] @ b)
        (a, x), (b, y) = self.random((6, 3)), self.random((3, 2))
        for count in (2, 5, 0):
            mask = rp.asarray(np.arange(6) < count, device=self.device)
            self.expect(run(mask, a, b), x[:count], y)
        assert run.record_count == 1

    def test_threads_may_replay_at_once(self):
        run, first, second, bias = self.layers()
        inputs = [self.random((rows, 32))[0] for rows in (1, 3, 9, 12)]
        expected = [run(x, first, second, bias).numpy() for x in inputs]

        def agrees(x, wanted):
            return all((run(x, first, second, bias).numpy() == wanted).all() for _ in range(5))

        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(agrees, inputs, expected))
