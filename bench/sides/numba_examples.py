"""The programs under examples/, for Numba."""

from typing import Any

import numpy as np
from numba_kernels import checked_row_product, row_product
from numba_settings import BLOCKS, IS_CHECKED, Array, block, compiled, inlined, prange

F32, U32, U64 = np.float32, np.uint32, np.uint64


@compiled
def conjugate_gradient(
    starts: Array, columns: Array, values: Array, b: Array, tolerance: float
) -> Array:
    x, r, p, q = np.zeros_like(b), b.copy(), b.copy(), np.empty_like(b)
    rr = np.sum(b * b)
    enough = rr * tolerance**2
    while rr > enough:
        pq = 0.0
        for row in prange(b.size):
            if IS_CHECKED:
                total = checked_row_product(starts[row], starts[row + 1], columns, values, p)
            else:
                total = row_product(starts[row], starts[row + 1], columns, values, p)
            q[row] = total
            pq += p[row] * total
        alpha, next_rr = rr / pq, 0.0
        for i in prange(b.size):
            x[i] += alpha * p[i]
            r[i] -= alpha * q[i]
            next_rr += r[i] * r[i]
        beta, rr = next_rr / rr, next_rr
        for i in prange(b.size):
            p[i] = r[i] + beta * p[i]
    return x


@compiled
def breadth_first(starts: Array, columns: Array) -> Array:
    distances, queue = np.full(starts.size - 1, -1, np.int32), np.empty_like(starts)
    distances[0] = queue[0] = 0
    one = np.uint64(1)
    taken, added = np.uint64(0), one
    while taken < added:
        node = queue[taken]
        taken += one
        level = distances[node] + 1
        if IS_CHECKED and starts[node + one] > columns.size:
            return distances[:0]
        for k in range(starts[node], starts[node + one]):
            target = columns[k]
            if IS_CHECKED and target >= distances.size:
                return distances[:0]
            if distances[target] < 0:
                distances[target], queue[added] = level, target
                added += one
    return distances


@inlined
def neighbours(at: Any, extent: int) -> Any:
    return max(np.int64(at) - 1, 0), min(np.int64(at) + 1, extent - 1)


@compiled
def project_flow(u: Array, v: Array, is_split: bool) -> Array:
    """A sweep clamps at every cell, or else has a loop for the inside and takes the ends apart."""
    half, quarter = np.float32(0.5), np.float32(0.25)
    height, width = u.shape
    d, p, q = np.empty_like(u), np.zeros_like(u), np.empty_like(u)
    flow = np.empty((2, height, width), np.float32)
    for i in prange(height):
        up, down = neighbours(i, height)
        for j in range(width):
            left, right = neighbours(j, width)
            d[i, j] = half * (u[i, right] - u[i, left] + v[down, j] - v[up, j])
    for _ in range(40):
        for i in prange(height):
            up, down = neighbours(i, height)
            if is_split:
                own, above, below, source, out = p[i], p[up], p[down], d[i], q[i]
                for k in range(width - 2):
                    around = own[k] + own[k + 2] + above[k + 1] + below[k + 1]
                    out[k + 1] = quarter * (around - source[k + 1])
                out[0] = quarter * (own[0] + own[1] + above[0] + below[0] - source[0])
                out[-1] = quarter * (own[-2] + own[-1] + above[-1] + below[-1] - source[-1])
                continue
            for j in range(width):
                left, right = neighbours(j, width)
                q[i, j] = quarter * (p[i, left] + p[i, right] + p[up, j] + p[down, j] - d[i, j])
        p, q = q, p
    for i in prange(height):
        up, down = neighbours(i, height)
        for j in range(width):
            left, right = neighbours(j, width)
            flow[0, i, j] = u[i, j] - half * (p[i, right] - p[i, left])
            flow[1, i, j] = v[i, j] - half * (p[down, j] - p[up, j])
    return flow


@compiled
def adjoint(starts: Array, rate: float, out: Array) -> Array:
    for part in prange(BLOCKS):
        tape = np.empty(64)
        for i in range(*block(part, starts.size)):
            x, size, loss = starts[i], 0, 0.0
            while x < 4:
                tape[U64(size)] = x
                size += 1
                loss += 0.125 * x * x
                x += 0.125 * (rate * x + 1 / (1 + x * x))
            later, by_rate = 0.0, 0.0
            for k in range(size - 1, -1, -1):
                state = tape[U64(k)]
                square = 1 + state * state
                by_rate += later * 0.125 * state
                later = 0.25 * state + later * (1 + 0.125 * (rate - 2 * state / (square * square)))
            out[0, i], out[1, i], out[2, i] = loss, later, by_rate
    return out


@inlined
def multiply(a: Array, b: Array, out: Array, rows: int, inner: int, columns: int) -> None:
    """The extents are constants where it is inlined."""
    for i in range(rows):
        for j in range(columns):
            total = 0.0
            for k in range(inner):
                total += a[i, k] * b[k, j]
            out[i, j] = total


@compiled
def hessian(x: Array, inverses: Array, volumes: Array, mu: float, lam: float, out: Array) -> Array:
    for part in prange(BLOCKS):
        shape, f, left, right = (
            np.empty((4, 3)),
            np.empty((3, 3)),
            np.empty((3, 3)),
            np.empty((3, 3)),
        )
        by_f, f_by_x, half = np.empty((9, 9)), np.zeros((9, 12)), np.empty((9, 12))
        for tet in range(*block(part, volumes.size)):
            for j in range(3):
                for e in range(3):
                    shape[e + 1, j] = inverses[tet, e, j]
                shape[0, j] = -(shape[1, j] + shape[2, j] + shape[3, j])
            multiply(x[tet].T, shape, f, 3, 4, 3)
            multiply(f.T, f, right, 3, 3, 3)
            multiply(f, f.T, left, 3, 3, 3)
            pressure = lam * (right[0, 0] + right[1, 1] + right[2, 2] - 3) / 2 - mu
            for i in range(3):
                for j in range(3):
                    for k in range(3):
                        for m in range(3):
                            entry = mu * f[i, m] * f[k, j] + lam * f[i, j] * f[k, m]
                            entry += mu * right[m, j] if i == k else 0.0
                            entry += mu * left[i, k] if j == m else 0.0
                            entry += pressure if i == k and j == m else 0.0
                            by_f[3 * i + j, 3 * k + m] = entry * volumes[tet]
                    for v in range(4):
                        f_by_x[3 * i + j, 3 * v + i] = shape[v, j]
            multiply(by_f, f_by_x, half, 9, 9, 12)
            multiply(f_by_x.T, half, out[tet], 12, 9, 12)
    return out


@compiled
def hessian_traffic(
    x: Array, inverses: Array, volumes: Array, _mu: float, _lam: float, out: Array
) -> Array:
    corners, entries, flat = x.reshape(-1, 12), inverses.reshape(-1, 9), out.reshape(-1, 144)
    for tet in prange(volumes.size):
        total = 0.0
        for k in range(12):
            total += corners[tet, k]
        for k in range(9):
            total += entries[tet, k]
        value = total * volumes[tet]
        for k in range(144):
            flat[tet, k] = value
    return out


@inlined
def uniform(seed: Any, counter: Any) -> Any:
    x: Any = U32(U32(counter) + U32(seed) * U32(0x9E3779B9))
    x = U32((x ^ x >> U32(16)) * U32(0x7FEB352D))
    x = U32((x ^ x >> U32(15)) * U32(0x846CA68B))
    return F32(np.int32((x ^ x >> U32(16)) >> U32(8))) * F32(2**-24)


@inlined
def search(sums: Array, at: Array, count: int, levels: Array) -> None:
    """Takes a batch in step, so that its loads overlap."""
    while count > 1:
        half = count // 2
        for i in range(at.size):
            at[i] += U32(half) * U32(sums[U64(at[i]) + U64(half - 1)] <= levels[i])
        count -= half


@compiled
def sample(weights: Array, columns: int, seed: int, within: Array, cdf: Array, out: Array) -> Array:
    if columns > 1:
        for row in prange(cdf.size):
            total, source, sums = F32(0), weights[row * columns :], within[row * columns :]
            for j in range(columns):
                total += source[j]
                sums[j] = total
    running = F32(0)
    for k in range(cdf.size):
        running += within[(k + 1) * columns - 1] if columns > 1 else weights[k]
        cdf[k] = running
    # Dividing in f64 keeps fast math from using a rougher reciprocal.
    scale = 1 / np.float64(running)
    for k in prange(cdf.size):
        cdf[k] = cdf[k] * scale
    parts = min(BLOCKS, 1 + out.size // 4096)
    for part in prange(parts):
        levels = np.empty(128, F32)
        end = out.size * (np.int64(part) + 1) // parts
        for first in range(out.size * np.int64(part) // parts, end, 128):
            at = out[first : min(first + 128, end)]
            for i in range(at.size):
                at[i], levels[i] = 0, uniform(seed, first + i)
            search(cdf, at, cdf.size, levels)
            if columns > 1:
                for i in range(at.size):
                    at[i] *= U32(columns)
                    levels[i] = uniform(~seed, first + i) * within[U64(at[i]) + U64(columns - 1)]
                search(within, at, columns, levels)
    return out


@compiled
def resample(
    field: Array, ends: Array, sources: Array, targets: Array, picks: Array, work: Array
) -> Array:
    """The batches lie end to end."""
    opposite, result = work[0], work[1]
    for exchange in range(16):
        before = result if exchange else field
        for batch in range(16):
            first, end, pick = ends[batch], ends[batch + 1], picks[batch]
            source, target = sources[first:end], targets[first:end]
            for face in prange(source.size):
                origin, place = U64(source[face]) * U64(10), U64(target[face]) * U64(10)
                for node in range(10):
                    opposite[place + U64(node)] = before[origin + U64(pick[node])]
        # Two loops, as one whose arrays may be the same would not be vectorised.
        if exchange:
            for i in prange(field.size):
                result[i] = 0.125 * opposite[i] + 0.875 * result[i]
        else:
            for i in prange(field.size):
                result[i] = 0.125 * opposite[i] + 0.875 * field[i]
    return work[1:]


@compiled
def particles(
    x: Array, v: Array, added_x: Array, added_v: Array, world: Array, gravity: Array, cells: int
) -> Array:
    """Sorts into a grid that wraps around, whose side is a power of two."""
    dt, diameter, stiffness, damping = world[0], world[1], world[2], world[3]
    count, mask = len(x), cells - 1
    places, starts = np.empty((count, 3), np.int32), np.zeros(cells**3 + 2, np.int32)
    keys, order = np.empty(count, np.int32), np.empty(count, np.int32)
    for i in range(count):
        for c in range(3):
            places[i, c] = np.floor(x[i, c] / diameter)
        keys[i] = ((places[i, 0] & mask) * cells + (places[i, 1] & mask)) * cells + (
            places[i, 2] & mask
        )
        starts[keys[i] + 2] += 1
    for cell in range(2, starts.size):
        starts[cell] += starts[cell - 1]
    near, moved = np.empty((count, 6), F32), np.empty((count, 6), F32)
    for i in range(count):
        slot = starts[keys[i] + 1]
        starts[keys[i] + 1] += 1
        order[slot] = i
        for c in range(3):
            near[slot, c], near[slot, c + 3] = x[i, c], v[i, c]
    for own in range(U64(count)):
        i = order[own]
        fx, fy, fz = gravity[0], gravity[1], gravity[2]
        for a in range(places[i, 0] - 1, places[i, 0] + 2):
            for b in range(places[i, 1] - 1, places[i, 1] + 2):
                for c in range(places[i, 2] - 1, places[i, 2] + 2):
                    cell = ((a & mask) * cells + (b & mask)) * cells + (c & mask)
                    for j in range(U64(starts[cell]), U64(starts[cell + 1])):
                        dx, dy = near[own, 0] - near[j, 0], near[own, 1] - near[j, 1]
                        dz = near[own, 2] - near[j, 2]
                        square = dx * dx + dy * dy + dz * dz
                        if square < diameter * diameter and j != own:
                            distance = np.sqrt(square)
                            push, overlap = stiffness / distance, diameter - distance
                            fx += (dx * push + (near[j, 3] - near[own, 3]) * damping) * overlap
                            fy += (dy * push + (near[j, 4] - near[own, 4]) * damping) * overlap
                            fz += (dz * push + (near[j, 5] - near[own, 5]) * damping) * overlap
        for c, force in enumerate((fx, fy, fz)):
            moved[i, c + 3] = near[own, c + 3] + force * dt
            moved[i, c] = near[own, c] + moved[i, c + 3] * dt
    kept = 0
    for i in range(count):
        kept += moved[i, 2] > 0
    out, place = np.empty((2, kept + len(added_x), 3), F32), 0
    for i in range(count):
        if moved[i, 2] > 0:
            for c in range(3):
                out[0, place, c], out[1, place, c] = moved[i, c], moved[i, c + 3]
            place += 1
    for i in range(len(added_x)):
        for c in range(3):
            out[0, kept + i, c], out[1, kept + i, c] = added_x[i, c], added_v[i, c]
    return out
