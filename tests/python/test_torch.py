"""PyTorch's CPU tensors. requirements-torch.txt says how to install it."""

import collections
import types
import weakref

import numpy as np
import pytest
from support import add, kernel, values

import reprise as rp

torch = pytest.importorskip("torch", exc_type=ImportError)


@pytest.mark.parametrize(
    "name", "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64".split()
)
def test_every_type_goes_both_ways_without_a_copy(name):
    tensor = torch.ones(2, 3, dtype=getattr(torch, name))[1:]
    x = rp.asarray(tensor)
    back = torch.from_dlpack(x)
    assert (x.dtype, back.dtype, back.shape) == (name, tensor.dtype, (1, 3))
    assert back.data_ptr() == tensor.data_ptr()


def test_a_frozen_optimiser_step_matches_sgd():
    step = rp.freeze(
        lambda ws, gs, rate: [kernel("descend")(w, rate, g) for w, g in zip(ws, gs, strict=True)]
    )
    torch.manual_seed(0)
    model = torch.nn.Linear(3, 2)
    for rate in (0.5, 0.25):
        model.zero_grad()
        model(torch.randn(4, 3)).square().sum().backward()
        parameters = list(model.parameters())
        expected = [p.detach() - rate * p.grad for p in parameters]
        step([p.detach() for p in parameters], [p.grad for p in parameters], rate)
        assert all(map(torch.equal, parameters, expected))
    assert step.record_count == 1


def test_strided_tensors():
    tensor = torch.arange(6, dtype=torch.int32).reshape(2, 3).T
    assert values(add(tensor, 0)) == tensor.tolist()
    assert values(add(tensor[:0], 0)) == []
    kernel("increment")(tensor)
    assert tensor.tolist() == [[1, 4], [2, 5], [3, 6]]
    back = torch.from_dlpack(rp.asarray(tensor)[1:])
    assert (back.stride(), back.data_ptr()) == (tensor.stride(), tensor[1:].data_ptr())


def test_a_tensors_shape_and_views_need_one_recording():
    def body(x):
        h, w = x.shape
        rows = add(x[1:, ::2].transpose(0, 1).unsqueeze(-1), x.size(1) + x.numel() + x.dim())
        return rows, add(x.permute(1, 0).reshape(h, w), x.flatten()[:1]), x[h // 2 :].T

    f = rp.freeze(body, strict=True, warn_after=1)
    for shape in ((2, 3), (5, 4)):
        x = torch.arange(shape[0] * shape[1], dtype=torch.int32).reshape(shape)
        for given in (x, x.T):
            assert [np.asarray(each).tolist() for each in f(given)] == [
                np.asarray(each).tolist() for each in body(given)
            ]


def test_a_view_that_is_made_without_gradients_passes_none_on():
    weight = torch.ones(2, 3, requires_grad=True)

    @rp.freeze
    def f():
        with torch.no_grad():
            return weight[1:]

    with pytest.warns(rp.RecordingWarning, match="gradient mode"):
        assert [f().grad_fn for _ in range(2)] == [None, None]


def test_a_write_through_a_tensors_view_is_replayed():
    f = rp.freeze(lambda x: kernel("increment")(x.view(-1)[1:]), strict=True, warn_after=1)
    for rows in (1, 3):
        f(x := torch.zeros(rows, 2, dtype=torch.int32))
        assert x.flatten().tolist() == [0] + [1] * (2 * rows - 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(1, requires_grad=True), "detach"),
        (lambda: torch.ones(1, dtype=torch.complex64), "complex64"),
        (lambda: torch.ones(1).to_sparse(), "layout"),
    ],
)
def test_unusable_tensors_are_refused(make, message):
    with pytest.raises(rp.TypeMismatchError, match=message):
        rp.asarray(make())


def test_a_tensor_lives_as_long_as_its_array():
    tensor = torch.ones(4)
    storage = weakref.ref(tensor.untyped_storage())
    x = rp.asarray(tensor)
    del tensor
    assert storage() is not None and values(x) == [1] * 4
    del x
    assert storage() is None


def test_a_module_with_parameters_has_frozen_methods():
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(1, 1)
            self.register_buffer("shift", torch.ones(1, dtype=torch.int32))

        @rp.freeze
        def forward(self, x):
            return add(x, self.shift if self.training else 0)

    model, x = Model(), torch.zeros(2, dtype=torch.int32)
    assert values(model(x)) == [1, 1]
    model.shift += 1
    assert values(model(x)) == [2, 2]
    assert values(model.eval()(x)) == [0, 0]
    assert list(model.forward.reasons) == ["self.training: was True, now False"]


class Shift(torch.nn.Module):
    def __init__(self, shift):
        super().__init__()
        self.shift = shift

    def forward(self, x):
        return add(x, self.shift if self.training else 0)


@pytest.mark.parametrize("freeze", [rp.freeze, lambda model: rp.freeze(lambda x: model(x))])
def test_a_modules_state_and_hooks_are_followed(freeze):
    model = torch.nn.Sequential(Shift(1), Shift(10))
    f, x = freeze(model), torch.zeros(1, dtype=torch.int32)
    assert f(x).item() == f(x).item() == 11
    assert f.record_count == 1
    model[1].shift = 20
    assert f(x).item() == 21
    model[0].eval()
    assert f(x).item() == 20
    hook = model[0].register_forward_hook(lambda module, inputs, y: add(y, 100))
    assert f(x).item() == 120
    hook.remove()
    assert f(x).item() == 20


def test_a_gradient_that_appears_later_is_not_skipped():
    weight = torch.zeros(1, requires_grad=True)

    @rp.freeze
    def step(optimiser):
        for each in optimiser.parameters:
            if each.grad is not None:
                kernel("descend")(each.detach(), 1.0, each.grad)

    optimiser = types.SimpleNamespace(parameters=[weight])
    step(optimiser)
    weight.grad = torch.ones(1)
    for _ in range(3):
        step(optimiser)
    assert (weight.item(), step.record_count) == (-3, 2)


def within_no_grad(function):
    def call(x):
        with torch.no_grad():
            return function(x)

    return call


@pytest.mark.parametrize(
    "make",
    [
        lambda layer: within_no_grad(rp.freeze(lambda x: rp.copy(layer.weight))),
        lambda layer: rp.freeze(within_no_grad(lambda x: rp.copy(layer.weight))),
        lambda layer: rp.freeze(torch.no_grad()(lambda x: rp.copy(layer.weight))),
        lambda layer: rp.freeze(lambda x: rp.copy(layer.weight.detach())),
        lambda layer: rp.freeze(lambda x: rp.copy(layer.weight.data.view(-1))),
    ],
)
def test_parameters_are_inputs(make):
    layer = torch.nn.Linear(2, 1, bias=False)
    f = make(layer)
    for weights in ([1.0, 2.0], [3.0, 4.0], [5.0, 6.0]):
        layer.load_state_dict({"weight": torch.tensor([weights])}, assign=weights[0] == 5)
        assert values(f(None).ravel()) == weights
    assert torch.is_grad_enabled()
    with pytest.raises(rp.TypeMismatchError, match="no_grad"):
        rp.freeze(lambda x: rp.copy(layer.weight))(None)


def test_a_tensors_element_and_dtype_are_what_the_plain_call_sees():
    gain = torch.tensor(2)

    def body(x):
        return rp.full(x.shape[0], gain.item(), x.dtype), x.dtype == torch.int32, len(x)

    f, x = rp.freeze(body), torch.zeros(3, 2, dtype=torch.int32)
    for value in (2, 3, 3):
        gain.fill_(value)
        result, *rest = f(x)
        assert (values(result), rest) == ([value] * 3, [True, 3])
    assert f.record_count == 2


def test_a_lazy_negation_is_applied():
    negated = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    frozen = rp.freeze(lambda x: rp.copy(x))
    for copy in (rp.copy, frozen, frozen):
        assert values(copy(negated)) == [-2, -4] and values(copy(negated[:1])) == [-2]
    with pytest.raises(rp.ArgumentError, match="read-only"):
        rp.fill(negated[:1], 0)


CLEAR = rp.Kernel("struct S { float* p; }; void clear(rp::Index i, S s) { s.p[i] = 0; }", "clear")
frozen_fill = rp.freeze(lambda x: rp.fill(x, 1.0))


@pytest.mark.parametrize(
    "write",
    [
        lambda x: kernel("descend")(x, 1.0, 1.0),
        lambda x: rp.fill(rp.asarray(x)[1:], 1.0),
        lambda x: rp.prefix_reduce(x, out=x),
        lambda x: CLEAR(rp.aggregate(rp.Field.pointer(x, mutable=True)), width=2),
        frozen_fill,
        frozen_fill,
    ],
)
def test_backward_notices_a_write_to_what_it_needs(write):
    w, x = torch.ones(2, requires_grad=True), torch.tensor([2.0, 3.0])
    loss = (w * x).sum()
    rp.reduce(x)
    loss.backward(retain_graph=True)
    write(x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


class Momentum(torch.optim.Optimizer):
    def __init__(self, parameters):
        # The base class's `__init__` imports the compiler, and its requirements.
        state = collections.defaultdict(dict)
        groups = [{"params": list(parameters), "lr": 0.5}]
        self.__setstate__({"defaults": {}, "state": state, "param_groups": groups})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for each in group["params"]:
                state = self.state[each]
                if not state:
                    state["velocity"] = torch.zeros_like(each)
                kernel("descend")(state["velocity"], -1.0, each.grad)
                kernel("descend")(each.reshape(-1), group["lr"], state["velocity"].flatten())


def test_an_optimiser_is_replayed():
    model = torch.nn.Linear(2, 2)
    for each in model.parameters():
        each.data.zero_()
        each.grad = torch.ones_like(each)
    optimiser = Momentum(model.parameters())
    step = rp.freeze(optimiser.step, strict=True)
    for optimiser.param_groups[0]["lr"] in (1.0, 0.5, 0.25):
        step()
    assert model.bias.tolist() == model.weight[0].tolist() == [-2.75] * 2
    assert step.record_count == 2


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_tensors_that_the_body_derives_are_made_in_its_mode(mode):
    weight = torch.ones(2, requires_grad=True)

    @rp.freeze(strict=True)
    def f(x):
        with mode():
            y = torch.empty_like(x)
            kernel("add")(x, x.numel(), y)
            kernel("descend")(moved := weight.clone(), 1.0, x.float())
        return y, moved

    for width in (2, 1, 2):
        y, moved = f(torch.ones(width, dtype=torch.int32))
        assert (y.tolist(), moved.tolist()) == ([1 + width] * width, [0, 0])
        assert not moved.requires_grad and weight.tolist() == [1, 1]
    assert torch.is_grad_enabled() and f.record_count == 1


def test_a_slice_of_a_module_list_is_replayed():
    layers = torch.nn.ModuleList([Shift(1), Shift(10), Shift(100)])
    f = rp.freeze(lambda x: [each(x) for each in layers[1:]], strict=True)
    assert [each.item() for each in f(torch.zeros(1, dtype=torch.int32))] == [10, 100]
