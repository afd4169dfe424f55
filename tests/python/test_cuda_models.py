"""The PyTorch back end on a GPU, against eager PyTorch. PyTorch does not run on the simulator.

The GPU bundle gives each test a process, by a word in its name.
"""

import copy
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from cuda_support import GPU, SIMULATED, held_back

import reprise as rp


@pytest.fixture
def torch():
    if SIMULATED:
        pytest.skip("needs a real GPU")
    torch = pytest.importorskip("torch", exc_type=ModuleNotFoundError)
    if not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    from reprise.torch import FallbackWarning

    warnings.simplefilter("error", FallbackWarning)
    torch.manual_seed(0)
    torch.compiler.reset()
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.no_grad():
        yield torch


def block(torch, dtype=None):
    nn = torch.nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.project, self.mix = (
                nn.LayerNorm(64),
                nn.Linear(64, 192),
                nn.Linear(64, 64),
            )

        def forward(self, x):
            parts = self.project(self.norm(x)).unflatten(2, (3, 4, 16)).permute(2, 0, 3, 1, 4)
            heads = nn.functional.scaled_dot_product_attention(*parts.unbind())
            return x + self.mix(heads.transpose(1, 2).flatten(2))

    return Block().to(GPU, dtype).eval()


def compiled(torch, model):
    return torch.compile(model, backend="reprise", dynamic=True)


def tokens(torch, length, dtype=None):
    return torch.randn(2, length, 64, device=GPU, dtype=dtype)


def assert_close(torch, actual, expected):
    tolerance = 2e-2 if expected.dtype == torch.float16 else 1e-4
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("type_name", ["float16", "float32"])
def test_attention_outlasts_the_allocators_cache(torch, type_name):
    dtype = getattr(torch, type_name)
    model = block(torch, dtype)
    run = compiled(torch, model)
    inputs = [tokens(torch, length, dtype) for length in (700, 9, 33, 300, 128)]
    results = [run(x) for x in inputs]
    assert rp.stats().captures > 0
    torch.cuda.empty_cache()
    # These would get the captures' memory, if PyTorch had taken it back.
    bystanders = [torch.ones(1 << shift, device=GPU) for shift in range(8, 23)]
    results += [run(x) for x in inputs]
    for x, result in zip(inputs * 2, results, strict=True):
        assert_close(torch, result, model(x))
    assert all(bool((each == 1).all()) for each in bystanders)

    model.mix.weight.mul_(2)
    assert_close(torch, run(inputs[1]), model(inputs[1]))


def test_convolution(torch):
    nn = torch.nn
    layers = [nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 8, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10)]
    model = nn.Sequential(*layers).to(GPU).eval()
    run = compiled(torch, model)
    for batch in (4, 2, 9, 4):
        x = torch.randn(batch, 3, 32, 32, device=GPU)
        assert_close(torch, run(x), model(x))


def test_decoding_with_caches_that_grow_and_that_are_written(torch):
    def step(query, keys, history):
        keys = torch.cat([keys, query], 2)
        out = torch.nn.functional.scaled_dot_product_attention(query, keys, keys)
        history.mul_(0.5).add_(out)
        return out, keys

    run = compiled(torch, step)
    ours = [torch.randn(1, 4, 5, 16, device=GPU), torch.zeros(1, 4, 1, 16, device=GPU)]
    eager = copy.deepcopy(ours)
    for _ in range(40):
        query = torch.randn(1, 4, 1, 16, device=GPU)
        (result, ours[0]), (expected, eager[0]) = run(query, *ours), step(query, *eager)
        for pair in zip([result, *ours], [expected, *eager], strict=True):
            assert_close(torch, *pair)


def test_streams_are_followed_with_no_wait(torch):
    model = block(torch)
    run = compiled(torch, model)
    x, source, side = tokens(torch, 40), tokens(torch, 40), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        for _ in range(3):
            run(x.copy_(x.clone())).clone()
        with held_back(side.cuda_stream):
            result = run(x.copy_(source)).clone()
    side.synchronize()
    assert_close(torch, result, model(source))


def test_threads_share_a_model(torch):
    model = block(torch)
    run = compiled(torch, model)
    run(tokens(torch, 50))

    def work(first):
        with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
            inputs = [tokens(torch, length) for length in range(first, 200, 7)]
            results = [run(x) for x in inputs]
            for x, result in zip(inputs, results, strict=True):
                assert_close(torch, result, model(x))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(8, 12)))


def test_export_and_save(torch, tmp_path):
    import reprise.torch

    model = block(torch)
    length = torch.export.Dim("length", min=2, max=512)
    exported = reprise.torch.export(model, (tokens(torch, 30),), dynamic_shapes=({1: length},))
    exported.save(tmp_path / "model.rpr")
    loaded = rp.load(tmp_path / "model.rpr")
    for x in (tokens(torch, length) for length in (30, 7, 400)):
        assert_close(torch, exported(x), model(x))
        assert_close(torch, torch.from_dlpack(loaded(x)), model(x))


def test_a_call_may_be_captured(torch):
    model = block(torch)
    run, x, graph = compiled(torch, model), tokens(torch, 24), torch.cuda.CUDAGraph()
    for _ in range(2):
        run(x)
    with torch.cuda.graph(graph):
        result = run(x)
    x.normal_()
    graph.replay()
    assert_close(torch, result, model(x))
