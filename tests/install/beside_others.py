"""Uses Reprise in one process with the packages that have their own LLVM, OpenMP or BLAS.

The argument, `first` or `last`, says when Reprise is imported and first used.
"""

import sys

import numpy as np


def use_reprise(turn):
    import reprise as rp

    wave = rp.Kernel(f"void wave(float x, rp::Out<float> y) {{ y = sin(x) + {turn}; }}", "wave")
    x = np.linspace(0, 9, 1 << 20, dtype=np.float32)
    np.testing.assert_allclose(rp.freeze(lambda x: wave(x))(x).numpy(), np.sin(x) + turn, atol=1e-6)
    for dtype in (np.float32, np.float64):
        a = np.arange(300 * 300, dtype=dtype).reshape(300, 300) % 7
        for openmp in (False, True):
            np.testing.assert_array_equal(rp.matmul(a, a, openmp=openmp).numpy(), a @ a)
    # An exception that passes between its libraries.
    try:
        rp.Kernel("void broken(", "broken")(x)
    except rp.CompileError:
        return
    raise AssertionError("a broken kernel compiled")


def use_torch(turn):
    import torch

    a = torch.full((300, 300), float(turn))
    assert (a @ a == 300 * turn * turn).all()
    images = torch.ones(8, 16, 32, 32)
    assert (torch.conv2d(images, torch.ones(16, 16, 3, 3)) == 144).all()


def use_triton(turn):
    import triton
    from triton.backends.compiler import GPUTarget

    triton.knobs.compilation.always_compile = True
    globals()["tl"] = triton.language

    @triton.jit
    def mark(x):
        tl.store(x + tl.program_id(0), 1.0)  # noqa: F821

    source = triton.compiler.ASTSource(mark, {"x": "*fp32"})
    assert "st.global" in triton.compile(source, GPUTarget("cuda", 80, 32)).asm["ptx"]


def use_jax(turn):
    import jax

    a = np.ones((64, 64), np.float32)
    assert jax.jit(lambda a: (a @ a).sum() + turn)(a) == 64**3 + turn


def use_numba(turn):
    import numba

    assert numba.njit(parallel=True)(lambda a: (a + turn).sum())(np.zeros(1000)) == 1000 * turn


others = [use_torch, use_triton, use_jax, use_numba]
order = {"first": [use_reprise, *others], "last": [*others, use_reprise]}[sys.argv[1]]
# Each compiles again once all are loaded.
for turn in (1, 2):
    for use in order:
        use(turn)
