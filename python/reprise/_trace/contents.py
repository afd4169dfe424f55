"""What native code may be shown of containers and their items."""

import collections
import functools
import operator
import types
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from reprise._interpreter import MISSING
from reprise._numbers import is_tracked, read_all
from reprise._steps import items_of
from reprise._trace import arrays, attributes
from reprise._trace.state import CONTAINERS, MAPS, SEQUENCES, SETS, container_base
from reprise._values import is_annotation, is_mutable_class, is_plain_class, is_unique, is_value

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

VIEWS = tuple(
    type(getattr(cls(), name)())
    for cls in (dict, collections.OrderedDict)
    for name in ("keys", "values", "items")
)
KEY_VIEWS, ITEM_VIEWS = VIEWS[::3], VIEWS[2::3]
COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__")


def opened(trace: "Trace", container: Any) -> Any:
    """The container itself if the body made it, and otherwise the body's copy of all of it."""
    state = trace.state
    outer, base = state.outer(container), container_base(type(container))
    if outer is None:
        return container
    if base is None:
        trace.give_up(f"uses {outer.name}, which is a {type(container).__name__}")
    if outer.opened is not None:
        return outer.opened
    length = state.length(outer, whole=True)
    if base is list and (outer.is_argument or not is_value(items_of(list, container))):
        outer.before = {index: state.item(outer, index) for index in range(length)}
        outer.opened = [*outer.before.values(), *outer.appended]
        return outer.opened
    title = f"the {'keys' if base in MAPS else 'items'} of {outer.name}"
    if type(container) is base:
        items = state.call(tuple, (outer,), title)
    else:
        items = state.call(items_of, (base, outer), title)
    if base is collections.deque:
        longest = read_all(trace.call(getattr, container, "maxlen"))
        outer.opened = base([*items, *outer.appended], longest)
    elif base in SEQUENCES:
        outer.before = dict(enumerate(items))
        outer.opened = base([*items, *outer.appended])
    elif base in SETS:
        # The body cannot change it, and a copy might have another order.
        hashable(trace, items)
        outer.opened = container
    else:
        outer.before = {hashable(trace, key): state.item(outer, key) for key in items}
        cls = base if base is collections.OrderedDict else dict
        outer.opened = cls(outer.before | outer.written)
    return outer.opened


def _is_only_itself(trace: "Trace", value: Any, methods: Collection[str]) -> bool:
    """Whether it has `object`'s own of these. If so, replays check which objects are the same."""
    if is_unique(value) or type(value) is types.FunctionType:
        hooks = (getattr(type(value), name) for name in methods)
        is_identity = not is_annotation(value) and all(
            type(each) is not types.FunctionType or each.__module__ == "enum" for each in hooks
        )
    else:
        cls = trace.class_of(value)
        is_identity = all(attributes.in_class(trace, cls, m) is vars(object)[m] for m in methods)
    if is_identity and (outer := trace.state.outer(value)) is not None:
        trace.state.identify(outer)
    return is_identity


def hashable(trace: "Trace", value: Any) -> Any:
    """A key whose hash and equality run no code of the caller's."""
    if is_tracked(value):
        return read_all(value)
    if arrays.is_array(trace, value) and type(value) is not arrays.View:
        # Tensors and Arrays hash by identity.
        arrays.check_identity(trace, value)
        if trace.class_of(value).__module__.partition(".")[0] in ("torch", "reprise"):
            if (outer := trace.state.outer(value)) is not None:
                trace.state.identify(outer)
            return value
    if type(value) is tuple:
        return tuple(hashable(trace, each) for each in value)
    if is_plain_class(type(value)) or _is_only_itself(trace, value, ("__eq__", "__hash__")):
        return value
    hashing: object = type(value).__hash__
    if hashing not in (tuple.__hash__, frozenset.__hash__, None):
        trace.give_up(f"has native code hash a {trace.class_of(value).__name__}")
    return comparable(trace, value)


def comparable(trace: "Trace", value: Any) -> Any:
    """An equal value that native code can compare without running code of the caller's."""
    cls = type(value)
    if is_plain_class(cls) or is_tracked(value) or _is_only_itself(trace, value, COMPARISONS):
        return value
    base = container_base(cls)
    if base is not None and all(
        attributes.in_class(trace, cls, name) is getattr(base, name) for name in COMPARISONS
    ):
        inside = opened(trace, value)
        if base in SETS:
            return inside
        if base in MAPS:
            return type(inside)((key, comparable(trace, each)) for key, each in inside.items())
        items = [comparable(trace, each) for each in base.__iter__(inside)]  # type: ignore[attr-defined]
        return inside if all(map(operator.is_, items, inside)) else base(items)
    if cls in KEY_VIEWS and trace.state.outer(value) is None:
        return value
    return trace.give_up(f"has native code compare a {trace.class_of(value).__name__}")


def is_record(trace: "Trace", value: Any) -> bool:
    """Whether it is an object from outside of a frozen dataclass, which a step can hash."""
    options = attributes.in_class(trace, type(value), "__dataclass_params__")
    return options is not MISSING and options.frozen and trace.state.outer(value) is not None


def matches(trace: "Trace", item: Any, wanted: Any) -> bool:
    """As `in` and `index` compare them."""
    has_identity = not is_value(item) and not is_tracked(item)
    is_same = item is wanted or (has_identity and trace.call(operator.is_, item, wanted))
    return is_same or trace.call(bool, trace.call(operator.eq, item, wanted))


def is_own_iterator(trace: "Trace", value: Any) -> bool:
    """Whether it is a native iterator that the body made, and so over what has been read."""
    cls = type(value)
    return not is_mutable_class(cls) and hasattr(cls, "__next__") and not trace.state.outer(value)


def iterate(trace: "Trace", iterable: Any) -> Iterator[Any]:
    """An iterator that native code may advance."""
    cls = type(iterable)
    if cls in CONTAINERS:
        return iter(opened(trace, iterable))  # type: ignore[no-any-return]
    iterator = trace.call(iter, iterable)
    if is_own_iterator(trace, iterator):
        return iterator  # type: ignore[no-any-return]
    return iter(functools.partial(trace.call, next, iterator, MISSING), _End())


class _End:
    """A sentinel for `iter` that asks nothing of the items."""

    def __eq__(self, other: object) -> bool:
        return other is MISSING


def entries(trace: "Trace", source: Any) -> Iterable[tuple[Any, Any]]:
    """What `dict.update` takes from it. An iterator is advanced only as they are taken."""
    cls = type(source)
    if cls in MAPS:
        return list(opened(trace, source).items())
    if issubclass(cls, dict) and attributes.in_class(trace, cls, "__iter__") is dict.__iter__:
        return list(dict.items(opened(trace, source)))  # Whatever else it overrides.
    keys = MISSING if type(source) is list else trace.call(getattr, source, "keys", MISSING)
    pairs: Iterable[Any]
    if keys is MISSING:
        pairs = (tuple(iterate(trace, each)) for each in iterate(trace, source))
    else:
        listed = list(iterate(trace, trace.call(keys)))
        pairs = [(key, trace.call(operator.getitem, source, key)) for key in listed]
    return ((hashable(trace, key), value) for key, value in pairs)
