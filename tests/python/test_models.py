"""reprise.torch on the CPU, against eager PyTorch. Kernels take seconds to build, so tests share
their models, and use operators that need no kernel where they can."""

import concurrent.futures
import copy
import json
import os
import subprocess
import sys
import warnings
import weakref

import numpy as np
import pytest
from interface_support import check_interface
from support import BUILD, ROOT, build_c, run

import reprise as rp

torch = pytest.importorskip("torch", exc_type=ImportError)
pytest.importorskip("sympy")

import torch.nn.functional as F  # noqa: E402
from torch import nn  # noqa: E402
from torch.autograd import forward_ad  # noqa: E402
from torch.export import Dim  # noqa: E402
from torch.testing import assert_close  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

import reprise.torch  # noqa: E402
from reprise.torch import FallbackWarning  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::reprise.torch.FallbackWarning")
TOOL = BUILD / "bin/reprise"
TORCH_LIB = os.path.join(os.path.dirname(torch.__file__), "lib")


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def compiled(function, **options):
    return torch.compile(function, backend="reprise", dynamic=True, **options)


def newest():
    return reprise.torch.report()[-1]


def python_calls(function, *args):
    calls = []
    sys.setprofile(lambda frame, event, arg: calls.append(event) if "call" in event else None)
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return len(calls)


class Transformer(nn.Module):
    def __init__(self, layers=2, width=64):
        super().__init__()
        self.embedding = nn.Embedding(100, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.inner = nn.ModuleList(nn.Linear(width, 3 * width) for _ in range(layers))
        self.outer = nn.ModuleList(nn.Linear(width, width) for _ in range(layers))

    def forward(self, tokens):
        x = self.embedding(tokens)
        for norm, inner, outer in zip(self.norms, self.inner, self.outer, strict=True):
            q, k, v = inner(norm(x)).unflatten(2, (3, 4, -1)).permute(2, 0, 3, 1, 4)
            heads = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = outer(heads.transpose(1, 2).flatten(2))
        return x


def tokens(*shape):
    return torch.randint(100, shape)


@pytest.fixture(scope="module")
def transformer():
    model = Transformer().eval()
    # This example is large enough for Inductor to make its loops parallel.
    fast = compiled(model)
    with torch.no_grad():
        fast(tokens(9, 70))
    return model, fast, newest().name


def report_of(name):
    return next(each for each in reprise.torch.report() if each.name == name)


def test_one_recording_serves_a_transformer_at_every_shape(transformer):
    model, fast, name = transformer
    before, graphs = report_of(name), len(reprise.torch.report())
    for batch, length in [(2, 2), (3, 17), (7, 5), (2, 129), (16, 16)]:
        x = tokens(batch, length)
        assert_close(fast(x), model(x))
    after = report_of(name)
    assert (after.replays - before.replays, after.fallbacks) == (5, 0)
    assert after.recording is before.recording and len(reprise.torch.report()) <= graphs


def test_outputs_are_ordinary_tensors_that_later_calls_leave_alone(transformer):
    _, fast, _ = transformer
    first = fast(tokens(2, 5))
    kept = first.clone()
    fast(tokens(2, 5))
    assert type(first) is torch.Tensor and torch.equal(first, kept)
    assert torch.equal(first.resize_(3, 5, 64)[:2], kept)


def test_changed_weights_are_seen(transformer):
    model, fast, _ = transformer
    x = tokens(2, 5)
    model.inner[0].weight.mul_(0.5)
    model.norms[1].bias.data = torch.randn(64)
    model.outer[1].bias = nn.Parameter(torch.randn(64))
    assert_close(fast(x), model(x))


def test_weights_may_be_misaligned_as_in_a_mapped_file(transformer):
    model, fast, name = transformer
    for weight in model.parameters():
        raw = bytearray(b"odd" + weight.numpy().tobytes())
        weight.data = torch.frombuffer(raw, dtype=torch.float32, offset=3).view_as(weight)
    x = tokens(2, 5)
    result = fast(x)
    for weight in model.parameters():
        weight.data = weight.clone()
    assert_close(result, model(x))
    assert report_of(name).fallbacks == 0


def test_threads_call_one_model_at_once(transformer):
    model, fast, _ = transformer

    @torch.no_grad()
    def work(length):
        x = tokens(3, length)
        expected = model(x)
        for _ in range(20):
            assert_close(fast(x), expected)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4, 12)))


def test_a_bad_index_in_a_parallel_loop_is_an_error(transformer):
    model, fast, _ = transformer
    x = tokens(9, 70)
    x[8, 69] = 100
    with pytest.raises(rp.DataError, match="index out of bounds"):
        fast(x)
    assert_close(fast(x[:8].clone()), model(x[:8]))


class Chain(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(8, 8) for _ in range(depth)))

    def forward(self, x):
        return self.layers(x).sort()[0]


def test_no_python_runs_for_an_op():
    x = torch.randn(3, 8)
    short, long = (reprise.torch.export(Chain(depth), (x,)) for depth in (1, 12))
    assert long.recording.op_count > short.recording.op_count + 10
    assert python_calls(long, x) == python_calls(short, x) < 20


def test_caches_views_and_numbers():
    def step(cache, x, count, scale):
        cache[: x.shape[0]] += x * scale
        joined = cache[1:] + torch.tensor([1.0, 2, 3] * 4)
        return x, x.T, joined, joined[1:, ::2], joined[:1].expand(count, 12), None, count * 2 + 1

    fast = compiled(step)
    for rows, count, scale in [(3, 5, 0.5), (4, 2, 2.0), (6, 7, -1.0)]:
        cache, x = torch.randn(rows + 6, 12), torch.randn(rows, 12)
        reference, version = cache.clone(), cache._version
        results, expected = fast(cache, x, count, scale), step(reference, x, count, scale)
        assert_close((results, cache), (expected, reference))
        assert results[0] is x and results[1].data_ptr() == x.data_ptr()
        assert results[3].data_ptr() == results[2][1].data_ptr() and results[4].stride(0) == 0
        assert cache._version > version
    assert (newest().replays, newest().fallbacks) == (2, 0)


def test_strided_inputs_are_read_where_they_are():
    fast = compiled(lambda a, b, c: torch.addmm(c, a, b))
    for n in (3, 6, 9):
        a, b = torch.randn(n + 1, 2 * n + 5)[1:, 2 : n + 4], torch.randn(n + 4, n + 2).T
        c = torch.randn(1, n + 4).expand(n, -1)
        assert_close(fast(a, b, c), torch.addmm(c, a, b))
    assert (newest().replays, newest().fallbacks) == (2, 0)


def operators(x, batch):
    return (
        *x.sort(dim=1, descending=True, stable=True),
        torch.topk(x, x.shape[1] // 2)[0],
        x.cumsum(1, dtype=torch.float64),
        torch.linalg.qr(x, mode="reduced")[1],
        torch.baddbmm(x, batch, batch.mT[:, :, :1].expand(-1, -1, x.shape[1]), beta=0.5, alpha=2),
        torch.searchsorted(x.sort()[0], x, side="right"),
    )


def test_operators_with_every_kind_of_argument():
    fast = compiled(operators)
    for rows, columns in [(9, 6), (11, 8), (13, 5)]:
        x, batch = torch.randn(rows, columns), torch.randn(3, rows, 4)
        assert_close(fast(x, batch), operators(x, batch))
    assert (newest().replays, newest().fallbacks) == (2, 0)


def test_random_numbers_follow_the_seed():
    fast = compiled(lambda x: torch.randperm(x.shape[0]))
    for n in (10, 20):
        torch.manual_seed(n)
        drawn = fast(torch.empty(n)), torch.rand(1)
        torch.manual_seed(n)
        again = fast(torch.empty(n)), torch.rand(1)
        assert_close(drawn, again)
        assert sorted(drawn[0].tolist()) == list(range(n))
    assert newest().fallbacks == 0


def test_an_operators_failure_is_pytorchs_exception():
    fast = compiled(lambda weights: torch.multinomial(weights, 1))
    for n in (3, 5):
        with pytest.raises(RuntimeError, match="probability") as raised:
            fast(-torch.eye(n))
        assert not isinstance(raised.value, rp.Error)
        assert fast(torch.eye(n + 1)).ravel().tolist() == list(range(n + 1))
    assert (newest().replays, newest().fallbacks) == (1, 0)


def test_autograd_gives_pytorchs_gradients_and_a_reason():
    a, b = torch.randn(3, 4, requires_grad=True), torch.randn(4, 5)
    with torch.enable_grad(), pytest.warns(FallbackWarning, match="needs gradients"):
        compiled(lambda a, b: a @ b)(a, b).backward(torch.ones(3, 5))
    assert_close(a.grad, torch.ones(3, 5) @ b.T)
    assert (newest().recording, newest().fallbacks) == (None, 1)


@torch.library.custom_op("reprise_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x.nonzero(), "the data decides"),
        (lambda x: torch.fft.rfft(x), "complex64"),
        (lambda x: twice(x), "written in Python"),
    ],
)
def test_what_cannot_be_recorded_gives_pytorchs_result_and_a_reason(function, reason):
    fast, x = compiled(function, fullgraph=True), torch.randn(4, 6)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        with pytest.warns(FallbackWarning, match=reason):
            assert_close(fast(x), function(x))
        assert_close(fast(x + 1), function(x + 1))
    assert newest().fallbacks == 2 and reason in newest().reasons[0]


@pytest.fixture(scope="module")
def convolutional():
    model = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, 1)),
        *(nn.Conv2d(8, 4, 3, stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 5)),
    ).eval()
    model[1].running_mean.normal_()
    axes = {0: Dim("batch", max=64), 2: Dim.AUTO, 3: Dim.AUTO}
    return model, reprise.torch.export(model, (torch.randn(2, 3, 20, 24),), dynamic_shapes=[axes])


def test_an_exported_convolutional_net_replays_at_every_shape(convolutional):
    model, exported = convolutional
    before = exported.report().replays
    for shape in [(1, 3, 20, 24), (2, 3, 17, 31), (5, 3, 32, 12)]:
        x = torch.randn(shape)
        assert_close(exported(x), model(x))
        assert_close(exported(x.to(memory_format=torch.channels_last)), model(x))
    assert (exported.report().replays - before, exported.report().fallbacks) == (6, 0)


def test_an_export_refuses_what_its_shapes_rule_out(convolutional):
    _, exported = convolutional
    for shape in [(65, 3, 20, 24), (2, 4, 20, 24), (3, 20, 24)]:
        with pytest.raises(rp.GuardError):
            exported(torch.randn(shape))
    with pytest.raises(rp.ArgumentError):
        exported()


@pytest.fixture(scope="module")
def replay_model(tmp_path_factory):
    return build_c(ROOT / "examples/replay_model.c", tmp_path_factory.mktemp("c") / "replay_model")


def from_c(program, path, x, **environment):
    command = [program, path, *map(str, x.shape)]
    return subprocess.run(
        command, input=x.numpy().tobytes(), capture_output=True, env=os.environ | environment
    )


def needs(path):
    calls = json.loads(run(TOOL, "inspect", path, "--json"))["calls"]
    return " ".join(str(call["needs"]) for call in calls)


def test_a_saved_model_names_libtorch_if_it_needs_it(convolutional, replay_model, tmp_path):
    model, exported = convolutional
    path, x = tmp_path / "net.rpr", torch.randn(3, 3, 21, 18)
    exported.save(path)
    assert "libtorch_cpu.so" in needs(path)
    assert "valid" in run(TOOL, "validate", path, "-i", "input=1..64x3x16..40x16..40")
    refused = from_c(replay_model, path, x)
    assert refused.returncode == 1 and b"cannot load libtorch" in refused.stderr
    folders = f"{TORCH_LIB}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    done = from_c(replay_model, path, x, LD_LIBRARY_PATH=folders)
    assert done.returncode == 0, done.stderr
    assert_close(torch.tensor(np.frombuffer(done.stdout, np.float32)), model(x).ravel())


@pytest.fixture(scope="module")
def perceptron():
    model = nn.Sequential(nn.Linear(16, 32), nn.Tanh(), nn.Linear(32, 4)).eval()
    shapes = [{0: Dim("batch", max=100)}]
    return model, reprise.torch.export(model, (torch.randn(3, 16),), dynamic_shapes=shapes)


def test_products_and_kernels_replay_from_c_without_libtorch(perceptron, replay_model, tmp_path):
    model, exported = perceptron
    path = tmp_path / "mlp.rpr"
    model[0].weight.mul_(2)
    exported.save(path)
    saved = copy.deepcopy(model)
    model[0].weight.mul_(2)
    assert "torch" not in needs(path)
    for batch in (1, 37):
        x = torch.randn(batch, 16)
        done = from_c(replay_model, path, x, LD_DEBUG="files")
        assert done.returncode == 0 and b"libtorch_cpu.so [0];  generating" not in done.stderr
        assert_close(torch.tensor(np.frombuffer(done.stdout, np.float32)), saved(x).ravel())
        assert_close(torch.from_dlpack(rp.load(path)(x)), saved(x))
        assert_close(torch.from_dlpack(exported.recording(x)), model(x))


class Total(nn.Module):
    def forward(self, x):
        return x.sum()


def test_a_saved_reduction_runs_on_more_threads_than_it_was_made_for(replay_model, tmp_path):
    x = torch.randint(-9, 9, (1 << 18,)).float()
    reprise.torch.export(Total(), (x,)).save(tmp_path / "sum.rpr")
    done = from_c(replay_model, tmp_path / "sum.rpr", x, OMP_NUM_THREADS=str(os.cpu_count() + 14))
    assert np.frombuffer(done.stdout, np.float32).tolist() == [x.sum().item()], done.stderr


def test_validating_a_model_checks_its_shapes_and_loads_no_code(perceptron, tmp_path):
    path = tmp_path / "mlp.rpr"
    perceptron[1].save(path)

    def validate(shape):
        command = [TOOL, "validate", path, "-i", f"input={shape}"]
        environment = os.environ | {"LD_DEBUG": "files"}
        return subprocess.run(command, capture_output=True, text=True, env=environment)

    done = validate("1..100x16")
    assert done.returncode == 0 and "/proc/self/fd" not in done.stderr
    assert [validate(shape).returncode for shape in ("1..101x16", "4x15", "0x16")] == [1, 1, 1]


def test_an_export_sees_new_weights_and_falls_back_with_a_reason(perceptron):
    model, exported = perceptron
    x = torch.randn(2, 16)
    model[2].bias = nn.Parameter(torch.randn(4))
    assert_close(exported(x), model(x))
    with torch.enable_grad():
        assert not exported(x).requires_grad
        with pytest.warns(FallbackWarning, match="needs gradients"):
            assert exported(x.clone().requires_grad_()).grad_fn is not None
    with pytest.warns(FallbackWarning):
        assert exported(x[:0]).shape == (0, 4)
    model.double()
    with pytest.warns(FallbackWarning, match="lacks the type"):
        assert_close(exported(x.double()), model(x.double()))
    model.float()


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))

    def forward(self, parts, *, rows, negate):
        self.total = self.total + parts["a"].sum(0)
        return {"head": parts["a"][:1], "rest": (parts["b"], rows + 1, None), "negate": negate}


def test_an_export_takes_structures_and_keeps_state():
    model, reference = Counter(), Counter()
    n = Dim("n")
    shapes = {"parts": {"a": {0: n}, "b": {0: 2 * n}}, "rows": Dim.DYNAMIC, "negate": None}

    def parts(n):
        return {"a": torch.randn(n, 4), "b": torch.randn(2 * n)}

    keywords = {"rows": 7, "negate": False}
    exported = reprise.torch.export(model, (parts(5),), keywords, dynamic_shapes=shapes)
    assert not model.total.any()
    for n in (1, 8):
        x = parts(n)
        assert_close(exported(x, negate=False, rows=n), reference(x, rows=n, negate=False))
        assert_close(model.total, reference.total)
    assert [each.name for each in exported.recording.outputs] == ["head", "rest.0", "rest.1"]
    with pytest.raises(rp.GuardError, match="negate is True"):
        exported(x, rows=3, negate=True)
    with pytest.raises(rp.GuardError):
        exported(x | {"b": torch.randn(5)}, rows=3, negate=False)
    assert_close(model.total, reference.total)


class Head(nn.Module):
    def forward(self, x):
        return x[:2].sort()[0]


def test_an_export_is_right_where_pytorch_assumes_two_or_more():
    exported = reprise.torch.export(Head(), (torch.randn(5, 3),), dynamic_shapes=[{0: Dim.AUTO}])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FallbackWarning)
        for rows in (1, 2, 3):
            x = torch.randn(rows, 3)
            assert_close(exported(x), Head()(x))


class Branch(nn.Module):
    def forward(self, x):
        return x.sort(descending=bool(x.shape[0] == 1))[0]


@pytest.mark.parametrize("example", [torch.randn, torch.zeros])
def test_an_export_is_right_where_the_model_treats_one_apart(example):
    exported = reprise.torch.export(Branch(), (example(5, 3),), dynamic_shapes=[{0: Dim("n")}])
    x = torch.randn(1, 3)
    with pytest.warns(FallbackWarning, match=">= 2"):
        assert_close(exported(x), Branch()(x))


class Positives(nn.Module):
    def forward(self, x):
        return x.nonzero()


def test_an_export_that_cannot_be_recorded_runs_the_model_and_says_why(tmp_path):
    x = torch.randn(5).relu()
    exported = reprise.torch.export(Positives(), (x,))
    with pytest.warns(FallbackWarning, match="the data decides"):
        assert_close(exported(x), x.nonzero())
    with pytest.raises(rp.UnavailableError, match="the data decides"):
        exported.save(tmp_path / "never.rpr")


@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="its code needs AVX2"
)
def test_the_golden_file_of_a_model_still_replays():
    taps, mix = torch.tensor([[[1.0, 2, 1]]]), torch.arange(1.0, 9).reshape(4, 2)
    x = torch.randn(5, 4)
    mixed = F.conv1d(x[:, None], taps, padding=1)[:, 0].relu() @ mix
    y = rp.load(ROOT / "tests/golden/model.rpr")(x)
    assert_close(torch.from_dlpack(y), torch.sort(mixed, dim=0, descending=True).values)


def test_code_for_another_processor_is_not_loaded():
    with pytest.raises(rp.UnavailableError, match="a processor with avx9000"):
        rp.call("reprise.object", 1, version=1, attributes=b"avx9000\0\x7fELF")
    with pytest.raises(rp.UnavailableError, match="cannot load its code"):
        rp.call("reprise.object", 1, version=1, attributes=b"\0\x7fELF")


@pytest.mark.parametrize("words", ["t7", "n0 ?", "[2 i1", "s1g", "r0", "i1 -> t0", "? " * 9 + "i0"])
def test_a_malformed_operator_is_refused(words):
    with pytest.raises(rp.CallError, match="malformed"):
        attributes = f"aten::relu default {words}".encode()
        rp.call("reprise.aten", np.zeros(2, np.float32), version=1, attributes=attributes)


@pytest.mark.skipif("REPRISE_TEST_HUB" not in os.environ, reason="set REPRISE_TEST_HUB to download")
def test_the_hubs_models_replay_with_no_fallback():
    command = [sys.executable, ROOT / "examples/hub_models.py"]
    lines = subprocess.check_output(command, text=True).splitlines()
    graphs = [line for line in lines if " replays, " in line]
    assert graphs and all(line.endswith(" 0 fallbacks") for line in graphs)


def test_reprise_does_not_import_pytorch():
    run(sys.executable, "-c", "import reprise, sys; assert 'torch' not in sys.modules")


def test_an_export_falls_back_while_tied_weights_differ():
    model = nn.Sequential(nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False))
    model[1].weight = model[0].weight
    x = torch.randn(3, 4)
    exported = reprise.torch.export(model, (x,))
    for layer in model:
        layer.weight = nn.Parameter(torch.randn(4, 4))
    with pytest.warns(FallbackWarning, match="tied"):
        assert_close(exported(x), model(x))
    with pytest.raises(rp.UnavailableError, match="tied"):
        _ = exported.recording
    model[1].weight = nn.Parameter(model[0].weight.detach())
    assert_close(exported(x), model(x))
    assert exported.report().replays == 1


def test_an_export_follows_autocast_and_forward_gradients():
    model, x = nn.Linear(4, 4, bias=False), torch.randn(3, 4)
    exported = reprise.torch.export(model, (x,))
    with torch.autocast("cpu"), pytest.warns(FallbackWarning, match="autocast"):
        assert_close(exported(x), model(x))
    with forward_ad.dual_level(), pytest.warns(FallbackWarning, match="forward-mode"):
        dual = exported(forward_ad.make_dual(x, x))
        assert_close(forward_ad.unpack_dual(dual).tangent, model(x))


def test_a_weight_that_is_replaced_during_a_replay_outlives_it():
    class Model(nn.Linear):
        def forward(self, x):
            return super().forward(x.cumsum(1))

    class Replacing(TorchDispatchMode):
        """It runs inside the replay, as another thread would."""

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if op == torch.ops.aten.cumsum.default:
                model.weight = other
                was_alive.append(old() is not None)
            return op(*args, **(kwargs or {}))

    model, x, was_alive = Model(4, 4), torch.randn(3, 4), []
    exported = reprise.torch.export(model, (x,))
    other, model.weight = model.weight, nn.Parameter(torch.randn(4, 4))
    old, expected = weakref.ref(model.weight), model(x)
    with Replacing():
        result = exported(x)
    assert_close(result, expected)
    assert was_alive == [True] and old() is None


def test_nothing_released_has_changed():
    check_interface("reprise.torch")
