"""Inductor's own CUDA code on the simulated driver, against eager PyTorch on the CPU."""

import pytest
from cuda_support import SIMULATED, driver

import reprise as rp

if not SIMULATED:
    pytest.skip("a GPU runs test_cuda_models.py", allow_module_level=True)
pytest.importorskip("triton")
torch = pytest.importorskip("torch")
from inductor_support import OnSimulator  # noqa: E402
from torch.nn import functional  # noqa: E402

from reprise.torch._program import Launch, Product, Unsupported, Zero  # noqa: E402


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def check(run, function, args, tolerance=1e-4):
    copies = [each.clone() for each in args]
    for pair in zip([*run(*args), *args], [*function(*copies), *copies], strict=True):
        torch.testing.assert_close(*pair, atol=tolerance, rtol=tolerance)


def encoder(ids, table, project, bias, mix):
    x = functional.layer_norm(functional.embedding(ids, table), table.shape[1:])
    parts = functional.linear(x, project, bias).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4)
    queries, keys, values = parts.unbind()
    heads = (queries @ keys.mT / 4).softmax(-1) @ values
    x = x + functional.gelu(functional.linear(heads.transpose(1, 2).flatten(2), mix))
    return x, x.mean(1)


def test_a_transformer_is_one_graph_launch_at_any_shape():
    weights = [torch.randn(shape) / 4 for shape in [(50, 32), (96, 32), (96,), (32, 32)]]
    run = OnSimulator(encoder, [torch.randint(50, (3, 7)), *weights], static=weights)
    assert {type(step) for step in run.program.steps} == {Launch, Product}
    for shape in [(2, 19), (3, 7), (2, 2), (4, 3)]:
        check(run, encoder, [torch.randint(50, shape), *weights])

    weights[1] *= 2
    compiles, launches = rp.stats().compiles, driver.rpsim_call_count(b"cuGraphLaunch")
    check(run, encoder, [torch.randint(50, (2, 11)), *weights])
    assert driver.rpsim_call_count(b"cuGraphLaunch") == launches + 1
    assert rp.stats().compiles == compiles

    # The rows of the first and last products are rounded up, so only the two batched ones differ.
    captures = rp.stats().captures
    check(run, encoder, [torch.randint(50, (2, 13)), *weights])
    assert rp.stats().captures == captures + 2

    run.recording = rp.loads(run.recording.dumps())
    check(run, encoder, [torch.randint(50, (2, 5)), *weights])


def step(cache, x, total):
    # The parts of the result are views of one buffer, at offsets that follow the sizes.
    grown = torch.cat([cache.sort(1).values, x.softmax(1)], 0)
    total += x.sum(0)
    return grown, (x.T > 0).contiguous()


def test_views_of_one_buffer_and_a_written_input():
    def arguments(old, new):
        return [torch.randn(old, 16), torch.randn(new, 16), torch.randn(16)]

    example = arguments(5, 3)
    run = OnSimulator(step, example, static=example[2:])
    assert [each.written for each in run.recording.inputs if each.kind == "array"] == [0, 0, 1]
    for sizes in [(2, 40), (33, 2)]:
        check(run, step, arguments(*sizes))


def decode(queries, keys, values, mask):
    return (functional.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True),)


def test_attention_with_one_query_is_all_kernels():
    def arguments(length):
        made = [torch.randn(3, heads, n, 8).half() for heads, n in [(4, 1), *[(2, length)] * 2]]
        mask = torch.rand(3, 1, 1, length) < 0.7
        mask[0] = False
        return [*made, mask]

    run = OnSimulator(decode, arguments(9))
    assert {type(step) for step in run.program.steps} == {Launch}
    for length in (10, 70):
        check(run, decode, arguments(length), tolerance=2e-3)


def test_a_kernel_with_a_workspace():
    def scan(x):
        return (x.cumsum(0),)

    # One block scans these. Several would need to start in order, which CUDA does not promise.
    small, large = (torch.randint(9, (n,), dtype=torch.int32) for n in (100, 100_000))
    run = OnSimulator(scan, [small], compiled_for=[large])
    assert [type(step) for step in run.program.steps] == [Zero, Launch]
    check(run, scan, [small[:77]])


def test_random_numbers_are_left_to_pytorch():
    with pytest.raises(Unsupported, match="random"):
        OnSimulator(lambda x: (x + torch.rand_like(x),), [torch.ones(5)])
