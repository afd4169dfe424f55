"""Kernels for warp_python.py. Each is a module of its own, so that it compiles alone."""

# Warp's annotations are calls, which a type checker cannot read.
# mypy: ignore-errors
import warp as wp

f64 = wp.float64
Tape = wp.types.vector(64, f64)
Matrix4x3 = wp.types.matrix((4, 3), f64)
Matrix9x9 = wp.types.matrix((9, 9), f64)
Matrix9x12 = wp.types.matrix((9, 12), f64)
Matrix12x12 = wp.types.matrix((12, 12), f64)
kernel = wp.kernel(module="unique")


@kernel
def step(x: wp.array(dtype=float), y: wp.array(dtype=float)):
    i = wp.tid()
    y[i] = x[i] * 0.999 + 0.001


@kernel
def smooth(x: wp.array(dtype=float), y: wp.array(dtype=float)):
    i = wp.tid()
    y[i] = (x[i] + x[wp.min(i + 1, x.shape[0] - 1)]) * 0.5


@kernel
def resample(
    source: wp.array(dtype=int),
    target: wp.array(dtype=int),
    pick: wp.array(dtype=int),
    field: wp.array(dtype=f64),
    result: wp.array(dtype=f64),
):
    face = wp.tid()
    origin = source[face] * 10
    place = target[face] * 10
    for node in range(10):
        result[place + node] = field[origin + pick[node]]


@kernel
def axpby(x: wp.array(dtype=f64), y: wp.array(dtype=f64), z: wp.array(dtype=f64)):
    i = wp.tid()
    z[i] = f64(0.125) * x[i] + f64(0.875) * y[i]


def hessian(
    corners: wp.array(dtype=Matrix4x3),
    rest_inverses: wp.array(dtype=wp.mat33d),
    volumes: wp.array(dtype=f64),
    mu: f64,
    lam: f64,
    result: wp.array(dtype=Matrix12x12),
):
    tet = wp.tid()
    inverse = rest_inverses[tet]
    shape = Matrix4x3()
    for j in range(3):
        shape[0, j] = -(inverse[0, j] + inverse[1, j] + inverse[2, j])
        for e in range(3):
            shape[e + 1, j] = inverse[e, j]
    f = wp.transpose(corners[tet]) * shape
    right = wp.transpose(f) * f
    left = f * wp.transpose(f)
    pressure = lam * (wp.trace(right) - f64(3)) / f64(2) - mu

    by_f = Matrix9x9()
    f_by_x = Matrix9x12()
    for i in range(3):
        for j in range(3):
            for k in range(3):
                for m in range(3):
                    entry = mu * f[i, m] * f[k, j] + lam * f[i, j] * f[k, m]
                    if i == k:
                        entry += mu * right[m, j]
                    if j == m:
                        entry += mu * left[i, k]
                    by_f[3 * i + j, 3 * k + m] = entry
            by_f[3 * i + j, 3 * i + j] += pressure
            for v in range(4):
                f_by_x[3 * i + j, 3 * v + i] = shape[v, j]
    result[tet] = volumes[tet] * (wp.transpose(f_by_x) * (by_f * f_by_x))


@kernel
def gradient(
    start: wp.array(dtype=f64),
    rate: f64,
    loss: wp.array(dtype=f64),
    by_x: wp.array(dtype=f64),
    by_rate: wp.array(dtype=f64),
):
    i = wp.tid()
    h = f64(0.125)
    one = f64(1)
    x = start[i]
    tape = Tape()
    size = wp.int32(0)
    total = f64(0)
    while x < f64(4):
        tape[size] = x
        size += 1
        total += h * x * x
        x += h * (rate * x + one / (one + x * x))

    later = f64(0)
    rate_adjoint = f64(0)
    while size > 0:
        size -= 1
        state = tape[size]
        square = one + state * state
        rate_adjoint += later * h * state
        later = (h + h) * state + later * (one + h * (rate - (state + state) / (square * square)))
    loss[i] = total
    by_x[i] = later
    by_rate[i] = rate_adjoint
