"""Single kernels and primitives for Numba. Each fills its last argument, and returns it."""

from typing import Any

import numpy as np
from numba_settings import (
    BLOCKS,
    IS_CHECKED,
    Array,
    block,
    compiled,
    contracted,
    inlined,
    inlined_in_order,
    prange,
)

F32, U64 = np.float32, np.uint64


@contracted
def single(x: Array, out: Array) -> Array:
    for i in prange(x.size):
        out[i] = x[i] * F32(0.999) + F32(0.001)
    return out


@contracted
def chain(x: Array, out: Array) -> Array:
    """Ten steps to a pass over a tile, so that the steps of several vectors overlap."""
    for tile in prange((x.size + 1023) // 1024):
        source, y = x[tile * 1024 :][:1024], out[tile * 1024 :][:1024]
        for i in range(y.size):
            y[i] = source[i]
        for _ in range(10):
            for i in range(y.size):
                value = y[i]
                for _ in range(10):
                    value = value * F32(0.999) + F32(0.001)
                y[i] = value
    return out


@compiled
def stencil(x: Array, out: Array) -> Array:
    last, other = x.size - 1, np.empty_like(x)
    for i in range(x.size):
        out[i] = x[i]
    for _ in range(50):
        for i in range(last):
            other[i] = (out[i] + out[i + 1]) * F32(0.5)
        other[last] = out[last]
        for i in range(last):
            out[i] = (other[i] + other[i + 1]) * F32(0.5)
    return out


@compiled
def scale(x: Array, out: Array) -> Array:
    for i in prange(x.size):
        out[i] = x[i] * F32(1.5)
    return out


@compiled
def copy(x: Array, out: Array) -> Array:
    for i in prange(x.size):
        out[i] = x[i]
    return out


@compiled
def escape(cx: Array, cy: Array, out: Array) -> Array:
    for i in prange(out.size):
        x, y, n = F32(0), F32(0), 0
        while n < 256 and x * x + y * y <= F32(4):
            x, y, n = x * x - y * y + cx[i], (x + x) * y + cy[i], n + 1
        out[i] = n
    return out


@compiled
def march(u: Array, v: Array, out: Array) -> Array:
    one = F32(1)
    for i in prange(out.size):
        dz = one / np.sqrt(u[i] * u[i] + v[i] * v[i] + one)
        dx, dy, t = u[i] * dz, v[i] * dz, F32(0)
        for _ in range(96):
            x, y, z = dx * t, dy * t, dz * t - F32(4)
            ring, height = np.sqrt(x * x + z * z) - F32(1.75), y + F32(0.5)
            torus = np.sqrt(ring * ring + height * height) - F32(0.25)
            gap = min(np.sqrt(x * x + y * y + z * z) - one, torus, y + one)
            t += gap
            if gap < F32(1e-3) or t > F32(20):
                break
        out[i] = t
    return out


@compiled
def laplacian(x: Array, out: Array) -> Array:
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            around = x[i, j + 1] + x[i + 2, j + 1] + x[i + 1, j] + x[i + 1, j + 2]
            out[i, j] = around - F32(4) * x[i + 1, j + 1]
    return out


@compiled
def correlate(x: Array, taps: Array, out: Array) -> Array:
    """The number of taps is compiled in."""
    for i in prange(out.size):
        total = F32(0)
        for k in range(9):
            total += taps[k] * x[U64(i) + U64(k)]
        out[i] = total
    return out


@inlined_in_order
def row_product(first: int, end: int, columns: Array, values: Array, x: Array) -> float:
    """With fast math the loop is vectorised, which is slower for rows this short."""
    total = 0.0
    for k in range(first, end):
        total += values[k] * x[columns[k]]
    return total


@inlined_in_order
def checked_row_product(first: int, end: int, columns: Array, values: Array, x: Array) -> float:
    """With the fewest checks that are safe: one for the row, and one for each of its columns."""
    if end > min(columns.size, values.size):
        return np.nan
    total = 0.0
    for k in range(first, end):
        if columns[k] >= x.size:
            return np.nan
        total += values[k] * x[columns[k]]
    return total


@contracted
def sparse(starts: Array, columns: Array, values: Array, x: Array, out: Array) -> Array:
    for row in prange(out.size):
        if IS_CHECKED:
            out[row] = checked_row_product(starts[row], starts[row + 1], columns, values, x)
        else:
            out[row] = row_product(starts[row], starts[row + 1], columns, values, x)
    return out


@inlined
def sum_of(x: Array) -> Any:
    total = x.dtype.type(0)
    for i in range(x.size):
        total += x[i]
    return total


@compiled
def total(x: Array, out: Array) -> Array:
    result = F32(0)
    for i in prange(x.size):
        result += x[i]
    out[0] = result
    return out


@compiled
def sum_axis_0(x: Array, out: Array) -> Array:
    height, width = x.shape
    if width == 4:
        # Sixteen rows at a time fill the vectors.
        wide, sums = x.reshape(-1, 64), np.zeros((BLOCKS, 64), F32)
        for part in prange(BLOCKS):
            own = np.zeros(64, F32)
            for i in range(*block(part, len(wide))):
                for j in range(64):
                    own[j] += wide[i, j]
            for j in range(64):
                sums[part, j] = own[j]
        for j in range(4):
            out[j] = sum_of(sums.reshape(-1)[j::4])
        return out
    tile = min(4096, width // BLOCKS)
    for part in prange(width // tile):
        y = out[part * tile :][:tile]
        for j in range(tile):
            y[j] = 0
        for i in range(height):
            row = x[i][part * tile :]
            for j in range(tile):
                y[j] += row[j]
    return out


@compiled
def sum_axis_1(x: Array, out: Array) -> Array:
    if x.shape[1] == 4:
        flat = x.reshape(-1)
        for i in prange(out.size):
            at = U64(i) * U64(4)
            out[i] = flat[at] + flat[at + U64(1)] + flat[at + U64(2)] + flat[at + U64(3)]
    else:
        for i in prange(out.size):
            out[i] = sum_of(x[i])
    return out


@compiled
def prefix_sum(x: Array, out: Array) -> Array:
    middle, before = x.size // BLOCKS, x.dtype.type(0)
    if BLOCKS == 2:
        for i in prange(middle):
            before += x[i]
    for part in prange(BLOCKS):
        running = before if part else x.dtype.type(0)
        for i in range(*block(part, x.size)):
            running += x[i]
            out[i] = running
    return out


@compiled
def compress(mask: Array, out: Array) -> Array:
    """A false entry is written too, and then overwritten, which saves a branch."""
    counts, before = np.empty(BLOCKS, U64), 0
    if BLOCKS == 2:
        for i in prange(mask.size // 2):
            before += mask[i]
    for part in prange(BLOCKS):
        first, end = block(part, mask.size)
        # A false entry at the end would land in the next part.
        while end > first and not mask[end - U64(1)]:
            end -= U64(1)
        count = U64(before if part else 0)
        for i in range(first, end):
            out[count] = i
            count += U64(mask[i])
        counts[part] = count
    return out[: counts[-1]]


@compiled
def mkperm(keys: Array, buckets: int, out: Array) -> Array:
    # Padded, so that no two threads share a cache line.
    places = np.zeros((BLOCKS, buckets + 32), np.uint32)
    for part in prange(BLOCKS):
        for i in range(*block(part, keys.size)):
            places[part, keys[i]] += 1
    start = 0
    for bucket in range(buckets):
        for each in range(BLOCKS):
            places[each, bucket], start = start, start + places[each, bucket]
    for part in prange(BLOCKS):
        for i in range(*block(part, keys.size)):
            key = keys[i]
            place = places[part, key]
            out[place], places[part, key] = i, place + 1
    return out
