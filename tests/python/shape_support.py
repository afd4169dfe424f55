"""Random views and broadcasts, which are compared with NumPy's on any device."""

import math
import random

import numpy as np
from numpy.testing import assert_array_equal
from support import add

import reprise as rp

EXTENTS = (0, 1, 1, 2, 3, 3, 4, 5)


def counting(*shape):
    return np.arange(math.prod(shape), dtype=np.int32).reshape(shape)


def same(actual, expected):
    assert_array_equal(actual.numpy(), expected, strict=True)


def random_index(choices, shape):
    def part(extent):
        if extent and choices.random() < 0.25:
            return choices.randrange(-extent, extent)
        start, stop = (choices.choice([None, None, choices.randint(-6, 6)]) for _ in range(2))
        return slice(start, stop, choices.choice([None, None, 1, 2, -1, -1, -2, 3]))

    parts = list(map(part, shape))
    first = choices.randint(0, len(parts))
    parts[first : choices.randint(first, len(parts))] = [...]
    if len(shape) < 4 and choices.random() < 0.3:
        parts.insert(choices.randint(0, len(parts)), None)
    return tuple(parts)


def random_views(choices, host):
    """Some indices and orders of axes, to apply in turn."""
    operations = []
    for _ in range(choices.randint(1, 3)):
        order = choices.sample(range(host.ndim), host.ndim)
        operations.append(order if choices.random() < 0.3 else random_index(choices, host.shape))
        host = viewed(host, operations[-1:])
    return operations


def viewed(array, operations):
    for each in operations:
        if type(each) is tuple:
            array = array[each]
        else:
            array = array.permute(each) if type(array) is rp.Array else array.transpose(each)
    return array


def partner_of(choices, shape):
    """An array that broadcasts to the shape, and is in reverse order in memory."""
    extents = [choices.choice([1, extent]) for extent in shape[choices.randint(0, len(shape)) :]]
    return (100 * counting(*extents[::-1] or [1])).reshape(extents[::-1]).T


def check_random_views(seed, device):
    """Reads and writes one view directly, and by a replay that was recorded on other sizes."""
    choices = random.Random(seed)
    shape = [choices.choice(EXTENTS) for _ in range(choices.randint(1, 3))]
    operations = random_views(choices, counting(*shape))
    view_shape = viewed(counting(*shape), operations).shape
    other = partner_of(choices, view_shape)

    def on_device(host):
        """With the same order in memory."""
        if host.flags.c_contiguous:
            return rp.asarray(host.copy(), device=device).reshape(host.shape)
        return rp.asarray(host.T.copy(), device=device).T

    def body(x, y):
        view = viewed(x, operations)
        total, elements = add(view, y), rp.copy(view).ravel()
        view[...] = y
        return view, total, elements

    frozen = rp.freeze(body, strict=True)
    frozen(
        on_device(counting(*(extent + 6 for extent in shape))),
        on_device(np.ones([1] * other.ndim, np.int32)),
    )
    for function in (body, frozen):
        for host in (counting(*shape), counting(*shape[::-1]).T):
            x, expected = on_device(host), viewed(host, operations)
            view, total, elements = function(x, on_device(other))
            same(total, np.asarray(expected + other))
            same(elements, expected.ravel())
            expected[...] = other
            same(view, expected)
            same(x, host)
    assert frozen.record_count == 1, frozen.reasons
