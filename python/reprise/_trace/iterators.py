"""Built-in functions that make or consume iterators."""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from reprise import _core
from reprise._interpreter import MISSING
from reprise._numbers import Size, is_tracked, read_all
from reprise._trace import arrays, contents, pure
from reprise._trace.attributes import name_in_errors, special
from reprise._trace.models import models, models_methods
from reprise._values import is_plain_class

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace


@models(iter)
def _iter(trace: "Trace", _: Any, iterable: Any) -> Any:
    if contents.is_own_iterator(trace, iterable):
        return iterable
    if type(arrays.as_found(trace, iterable)) is _core.Array:
        trace.give_up("loops over an array")
    if (start := special(trace, iterable, "__iter__")) is not MISSING:
        return trace.call(start)
    if special(trace, iterable, "__getitem__") is MISSING:
        name = name_in_errors(trace.class_of(iterable))
        raise trace.as_plain(TypeError(f"{name!r} object is not iterable"))
    return _by_index(trace, iterable)


def _by_index(trace: "Trace", sequence: Any) -> Iterator[Any]:
    index = 0
    while True:
        try:
            item = trace.call(operator.getitem, sequence, index)
        except IndexError:
            return
        yield item
        index += 1


@models(next)
def _next(trace: "Trace", _: Any, iterator: Any, *default: Any) -> Any:
    try:
        return trace.call(trace.special_method(iterator, "__next__"))
    except StopIteration:
        if not default:
            raise
    return default[0]


@models(reversed)
def _reversed(trace: "Trace", _: Any, sequence: Any) -> Any:
    if (method := special(trace, sequence, "__reversed__")) is not MISSING:
        return trace.call(method)
    indices = reversed(range(trace.call(len, sequence)))
    return (trace.call(operator.getitem, sequence, index) for index in indices)


# For each, what its leading parameters are: a function (f), an iterable (i) or kept as it is (k).
# The last letter goes for all the others too, unless it is v for a plain value.
_ITERATOR_TOOLS: dict[Any, str] = {
    **dict.fromkeys((zip, itertools.chain, itertools.product, itertools.cycle), "i"),
    **dict.fromkeys((itertools.zip_longest, itertools.pairwise), "i"),
    **dict.fromkeys((enumerate, itertools.islice, itertools.permutations), "iv"),
    **{itertools.combinations: "iv", itertools.repeat: "kv", map: "fi", functools.reduce: "fik"},
}


@models(*_ITERATOR_TOOLS)
def _iterator_tool(trace: "Trace", function: Any, /, *args: Any, **kwargs: Any) -> Any:
    prepare: dict[str, Callable[[Any], Any]] = {
        "f": lambda called: functools.partial(trace.call, called),
        "i": trace.iterate,
        "k": lambda value: value,
        "v": functools.partial(pure.plain, trace),
    }
    roles = _ITERATOR_TOOLS[function].ljust(len(args), _ITERATOR_TOOLS[function][-1])
    return function(
        *(prepare[role](each) for role, each in zip(roles, args, strict=False)),
        **{
            name: prepare["k" if name == "fillvalue" else "v"](each)
            for name, each in kwargs.items()
        },
    )


@models(itertools.chain.from_iterable)
def _flatten(trace: "Trace", function: Any, iterables: Any) -> Any:
    return function(map(trace.iterate, trace.iterate(iterables)))


@models(filter)
def _filter(trace: "Trace", _: Any, test: Any, iterable: Any) -> Iterator[Any]:
    def passes(item: Any) -> Any:
        return trace.call(bool, item if test is None else trace.call(test, item))

    return filter(passes, trace.iterate(iterable))


@models(itertools.accumulate)
def _accumulate(
    trace: "Trace", function: Any, iterable: Any, func: Any = None, **first: Any
) -> Any:
    combine = functools.partial(trace.call, operator.add if func is None else func)
    return function(trace.iterate(iterable), combine, **first)


@models(itertools.starmap)
def _starmap(trace: "Trace", function: Any, called: Any, iterable: Any) -> Any:
    rows = map(trace.iterate, trace.iterate(iterable))
    return function(functools.partial(trace.call, called), rows)


@models(any, all)
def _quantify(trace: "Trace", function: Any, iterable: Any) -> Any:
    return function(trace.call(bool, each) for each in trace.iterate(iterable))


@models(sum, math.prod)
def _total(trace: "Trace", function: Any, iterable: Any, /, start: Any = MISSING) -> Any:
    is_sum = function is sum
    first = (0 if is_sum else 1) if start is MISSING else start
    items = list(trace.iterate(iterable))
    if all(type(each) is not Size for each in (first, *items)) and all(
        is_tracked(each) or is_plain_class(type(each)) for each in (first, *items)
    ):
        return function(map(read_all, items), start=read_all(first))
    # Python adds floats with extra care.
    if any(isinstance(each, float) for each in items):
        return pure.call(trace, function, items, start=first)
    combine = functools.partial(trace.call, operator.add if is_sum else operator.mul)
    return functools.reduce(combine, items, first)


@models(min, max)
def _extreme(trace: "Trace", function: Any, *args: Any, key: Any = None, **default: Any) -> Any:
    best = best_key = MISSING
    is_better = operator.lt if function is min else operator.gt
    for item in trace.iterate(args[0]) if len(args) == 1 else args:
        value = item if key is None else trace.call(key, item)
        if best is MISSING or trace.call(bool, trace.call(is_better, value, best_key)):
            best, best_key = item, value
    return trace.natively(function, (), **default) if best is MISSING else best


@models(sorted)
def _sorted(trace: "Trace", _: Any, iterable: Any, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(trace.iterate(iterable))
    keys = items if key is None else [trace.call(key, each) for each in items]

    def compare(a: int, b: int) -> int:  # Sorting asks only whether this is negative.
        return -trace.call(bool, trace.call(operator.lt, keys[a], keys[b]))  # type: ignore[no-any-return]

    is_reversed = trace.call(bool, reverse)
    order = sorted(range(len(items)), key=functools.cmp_to_key(compare), reverse=is_reversed)
    return [items[index] for index in order]


@models_methods((list, "sort"))
def _sort(trace: "Trace", _: Any, items: Any, **options: Any) -> None:
    ordered = _sorted(trace, sorted, contents.opened(trace, items), **options)
    trace.call(list.__setitem__, items, slice(None), ordered)
