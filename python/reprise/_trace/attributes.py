"""Python's rules for attributes, with each place that they look in watched."""

import functools
import threading
import types
from typing import TYPE_CHECKING, Any

from reprise import _core
from reprise._interpreter import MISSING
from reprise._numbers import is_tracked, read_all
from reprise._steps import Access, Check, Step
from reprise._trace import arrays, views
from reprise._trace.models import models, models_methods
from reprise._values import (
    CACHED_FUNCTION,
    NATIVE_METHODS,
    TUPLE_FIELD,
    is_mutable_class,
    is_plain_class,
    is_value,
)

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

_FIELDS = (types.MemberDescriptorType, types.GetSetDescriptorType)
_BOUND_AS_METHODS = (types.FunctionType, CACHED_FUNCTION, *NATIVE_METHODS, _core.Dispatcher)
# Their fields would show the interpreter.
_MACHINERY = (types.TracebackType, types.FrameType, types.GeneratorType)


def class_of(trace: "Trace", value: Any) -> type:
    """`type(value)`, as the plain call would have it."""
    if is_tracked(value):
        value._class_was_shown = True
        return value.__class__  # type: ignore[no-any-return]
    outer = value.source if type(value) is arrays.View else trace.state.outer(value)
    if outer is None or not outer.is_array:
        return type(value)
    trace.state.require(outer, Check.TYPE, type(outer.value))
    return type(outer.value)


def _constant(trace: "Trace", value: Any, name: str) -> Any:
    """A part of something that never changes."""
    return value if is_value(value) else trace.state.constant(value, name).value


def in_class(trace: "Trace", cls: type, name: str, after: type | None = None) -> Any:
    """What the class or its bases have under that name, or `MISSING`."""
    found = trace.class_attributes.get((cls, name, after), trace)
    if found is not trace:
        return found
    bases, state, found = order_of(trace, cls), trace.state, MISSING
    for base in bases if after is None else bases[bases.index(after) + 1 :]:
        if is_mutable_class(base):
            namespace = state.constant(_core.dict_of(base), base.__name__)
            found = state.item(namespace, name, f"{base.__name__}.{name}")
        elif name in vars(base):
            found = _constant(trace, vars(base)[name], f"{base.__name__}.{name}")
        if found is not MISSING:
            break
    trace.class_attributes[cls, name, after] = found
    return found


def order_of(trace: "Trace", cls: type) -> tuple[type, ...]:
    """The class's `__mro__`."""
    if not is_mutable_class(cls):
        return cls.__mro__
    return trace.state.attribute(trace.state.constant(cls, cls.__name__), "__mro__")  # type: ignore[no-any-return]


def special(trace: "Trace", value: Any, name: str) -> Any:
    """A method that syntax calls, bound to the value, or `MISSING`."""
    cls = class_of(trace, value)
    found = in_class(trace, cls, name)
    return found if found is MISSING else bind(trace, found, arrays.as_found(trace, value), cls)


def field(trace: "Trace", value: Any, name: str) -> Any:
    """An attribute that native code keeps, of an object whose class cannot change."""
    outer = trace.state.outer(value)
    return getattr(value, name) if outer is None else trace.state.attribute(outer, name)


def _read_field(trace: "Trace", descriptor: Any, instance: Any) -> Any:
    name, cls = descriptor.__name__, type(instance)
    if cls in _MACHINERY:
        trace.give_up(f"reads {name} of a {cls.__name__}")
    if name == "__class__":
        return class_of(trace, instance)
    if name == "__dict__" and not isinstance(instance, type):
        return own_dict(trace, instance)
    outer = trace.state.holder(instance)
    if outer is None:
        return trace.natively(descriptor.__get__, instance)
    if name in outer.written and not isinstance(instance, dict):
        return outer.written[name]
    if is_mutable_class(cls) or cls is type:
        # A step must not run a `__getattr__`.
        if name not in outer.seen:
            try:
                found = descriptor.__get__(instance)
            except AttributeError:
                found = MISSING
            step = Step(Access.CALL, descriptor.__get__, (outer.reference,), f"{outer.name}.{name}")
            trace.state.read(outer, name, found, step, outer.is_argument)
        value = outer.seen[name][1]
    else:
        value = trace.state.attribute(outer, name)
    if value is MISSING:
        raise _absent(trace, instance, name)
    return value


def bind(trace: "Trace", found: Any, instance: Any, cls: type) -> Any:
    """What a class's attribute gives for an instance, or for the class if that is `MISSING`."""
    kind = type(found)
    if issubclass(kind, _BOUND_AS_METHODS):
        return found if instance is MISSING else types.MethodType(found, instance)
    getter = in_class(trace, class_of(trace, found), "__get__")
    if getter is MISSING:
        return found
    if type(getter) not in NATIVE_METHODS:
        return trace.call(getter, found, None if instance is MISSING else instance, cls)
    if issubclass(kind, staticmethod | classmethod):
        function = _constant(trace, found.__func__, getattr(found, "__name__", "a method"))
        return function if issubclass(kind, staticmethod) else types.MethodType(function, cls)
    if kind is types.ClassMethodDescriptorType:
        return found.__get__(None, cls)
    if instance is MISSING and issubclass(kind, (property, TUPLE_FIELD, *_FIELDS)):
        return found
    if issubclass(kind, property) and found.fget is not None:
        return trace.call(_constant(trace, found.fget, "a property"), instance)
    if kind in _FIELDS:
        return _read_field(trace, found, instance)
    if kind is TUPLE_FIELD and trace.state.outer(instance) is None:
        return found.__get__(instance)
    return trace.give_up(f"uses a {kind.__name__} of {cls.__name__}")


def _intercepts(trace: "Trace", found: Any) -> bool:
    """Whether a class's attribute comes before the instance's own."""
    cls = class_of(trace, found)
    return any(in_class(trace, cls, name) is not MISSING for name in ("__set__", "__delete__"))


def own_dict(trace: "Trace", instance: Any) -> Any:
    """The instance's `__dict__`, or None."""
    if not type(instance).__dictoffset__:
        return None
    state, entries = trace.state, _core.dict_of(instance)
    outer = state.holder(instance) or state.origin(instance)
    if outer is None:
        return entries
    if outer.held is not outer.value:
        entries = _core.dict_of(outer.value)
    if isinstance(instance, types.ModuleType):
        inner = state.constant(entries, outer.name)
    else:
        step = Step(Access.DICT, outer.reference, None, f"{outer.name}.__dict__")
        state.read(outer, Access.DICT, entries, step, outer.is_argument)
        inner = state.outer(entries) or state.constant(entries, outer.name)
    inner.name, inner.has_attributes = outer.name, True
    return entries


def _own_attribute(trace: "Trace", instance: Any, name: str) -> Any:
    entries = own_dict(trace, instance)
    if entries is None:
        return MISSING
    outer = trace.state.outer(entries)
    return entries.get(name, MISSING) if outer is None else trace.state.entry(outer, name)


def _absent(trace: "Trace", instance: Any, name: str) -> BaseException:
    if issubclass(type(instance), type):
        holder = f"type object {name_in_errors(instance)!r}"
    elif issubclass(type(instance), types.ModuleType):
        holder = f"module {instance.__name__!r}"
    else:
        holder = f"{name_in_errors(class_of(trace, instance))!r} object"
    return trace.as_plain(AttributeError(f"{holder} has no attribute {name!r}", name=name))


def name_in_errors(cls: type) -> str:
    """What CPython's messages call the class."""
    is_short = is_mutable_class(cls) or cls.__module__ == "builtins"
    return cls.__name__ if is_short else f"{cls.__module__}.{cls.__name__}"


def _look_up(trace: "Trace", instance: Any, name: str) -> Any:
    """What `object.__getattribute__` and `type.__getattribute__` do, or `MISSING`."""
    cls = class_of(trace, instance)
    found = in_class(trace, cls, name)
    if found is not MISSING and _intercepts(trace, found):
        return bind(trace, found, instance, cls)
    if issubclass(cls, type):
        if (own := in_class(trace, instance, name)) is not MISSING:
            return bind(trace, own, MISSING, instance)
    elif (own := _own_attribute(trace, instance, name)) is not MISSING:
        return own
    return found if found is MISSING else bind(trace, found, instance, cls)


@models_methods("__getattribute__")
def _get_natively(trace: "Trace", method: Any, instance: Any, name: str) -> Any:
    owner, outer = method.__objclass__, trace.state.outer(instance)
    if owner is super and outer is None:
        cls, receiver = instance.__self_class__, instance.__self__
        value = in_class(trace, cls, name, instance.__thisclass__)
        if value is not MISSING:
            value = bind(trace, value, MISSING if receiver is cls else receiver, cls)
    elif owner is threading.local and outer and in_class(trace, type(instance), name) is MISSING:
        value = trace.state.attribute(outer, name)
    elif owner in (type, types.ModuleType, types.MethodType) or _core.has_plain_attributes(
        owner, False
    ):
        value = _look_up(trace, instance, name)
    else:
        trace.give_up(f"reads {name} of a {type(instance).__name__}")
    if value is MISSING and owner is types.MethodType:
        return get(trace, getattr, field(trace, instance, "__func__"), name)
    if value is MISSING and owner is types.ModuleType:
        if (fallback := _own_attribute(trace, instance, "__getattr__")) is not MISSING:
            return trace.call(fallback, name)
    if value is MISSING:
        raise _absent(trace, instance, name)
    return value


@models(getattr)
def get(trace: "Trace", _: Any, instance: Any, name: str, *default: Any) -> Any:
    if default:
        try:
            return get(trace, getattr, instance, name)
        except AttributeError:
            return default[0]
    if is_tracked(instance):
        if name == "__class__":
            return class_of(trace, instance)
        if not hasattr(instance.__class__, name):
            raise _absent(trace, instance, name)
        instance = read_all(instance)
    if arrays.is_array(trace, instance):
        for find in (views.attribute, arrays.attribute):
            if (value := find(trace, instance, name)) is not MISSING:
                return value
        instance = arrays.as_found(trace, instance)
    cls = class_of(trace, instance)
    try:
        return trace.call(in_class(trace, cls, "__getattribute__"), instance, name)
    except AttributeError as error:
        if (fallback := special(trace, instance, "__getattr__")) is MISSING:
            trace.as_plain(error)
            raise
    return trace.call(fallback, name)


@models(hasattr)
def _has(trace: "Trace", _: Any, instance: Any, name: str) -> bool:
    if name in arrays.ARRAY_ATTRIBUTES and arrays.is_array(trace, instance):
        # The class answers, as in a plain call.
        return in_class(trace, class_of(trace, instance), name) is not MISSING
    return get(trace, getattr, instance, name, MISSING) is not MISSING


@models(setattr, delattr)
def _change(trace: "Trace", function: Any, instance: Any, name: str, *value: Any) -> None:
    trace.call(special(trace, instance, f"__{function.__name__}__"), name, *value)


@models_methods("__setattr__", "__delattr__")
def _change_natively(trace: "Trace", method: Any, instance: Any, name: str, *value: Any) -> None:
    cls, outer = class_of(trace, instance), trace.state.holder(instance)
    title = f"{outer.name if outer else cls.__name__}.{name}"
    if not _core.has_plain_attributes(method.__objclass__, True) or is_plain_class(cls):
        trace.give_up(f"changes {title}")
    found = in_class(trace, cls, name)
    if found is not MISSING and _intercepts(trace, found):
        return _change_through(trace, found, instance, title, value)
    entries = own_dict(trace, instance)
    if entries is None or (not value and _own_attribute(trace, instance, name) is MISSING):
        raise _absent(trace, instance, name)
    if (inner := trace.state.outer(entries)) is not None:
        trace.state.change(inner, title)
    trace.call(dict.__setitem__ if value else dict.__delitem__, entries, name, *value)
    return None


def _change_through(
    trace: "Trace", descriptor: Any, instance: Any, title: str, value: tuple[Any, ...]
) -> None:
    hook = in_class(trace, type(descriptor), "__set__" if value else "__delete__")
    outer = trace.state.holder(instance)
    is_slot = type(descriptor) is types.MemberDescriptorType and is_mutable_class(
        descriptor.__objclass__
    )
    if hook is not MISSING and type(hook) not in NATIVE_METHODS:
        trace.call(hook, descriptor, instance, *value)
    elif isinstance(descriptor, property) and (
        function := descriptor.fset if value else descriptor.fdel
    ):
        trace.call(_constant(trace, function, title), instance, *value)
    elif outer is None and (is_slot or type(instance) is types.FunctionType):
        trace.natively(hook, descriptor, instance, *value)
    elif outer is not None and is_slot and value and not isinstance(instance, list | dict):
        trace.state.change(outer, title)
        outer.written[descriptor.__name__] = value[0]
    else:
        trace.give_up(f"changes {title}")


@models_methods(*((each, "__get__") for each in (types.FunctionType, property, *_FIELDS)))
def _bind_explicitly(
    trace: "Trace", _: Any, descriptor: Any, instance: Any, cls: Any = None
) -> Any:
    if type(descriptor) not in (types.FunctionType, property, *_FIELDS):
        trace.give_up(f"uses a {type(descriptor).__name__}")  # `bind` would call its override.
    return bind(trace, descriptor, MISSING if instance is None else instance, cls or type(instance))


@models(vars)
def _vars(trace: "Trace", _: Any, instance: Any) -> Any:
    return get(trace, getattr, instance, "__dict__")


@models_methods((functools.partial, "__call__"))
def _call_partial(trace: "Trace", _: Any, partial: Any, /, *args: Any, **kwargs: Any) -> Any:
    function, first, keywords = (
        field(trace, partial, name) for name in ("func", "args", "keywords")
    )
    return trace.call(function, *first, *args, **trace.call(dict, keywords) | kwargs)
