"""A kernel's arguments by name."""

from collections.abc import Sequence
from typing import Any, Protocol

from reprise._errors import ArgumentError

# The keywords of a launch itself.
OPTIONS = ("width", "shape", "label")


class Parameter(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...


def bind_arguments(
    kernel: str, params: Sequence[Parameter], args: tuple[Any, ...], named: dict[str, Any]
) -> tuple[Any, ...]:
    """An argument for each parameter, with None for the outputs to allocate."""
    inputs = [place for place, param in enumerate(params) if param.kind != "out"]
    if len(args) > len(inputs):
        raise ArgumentError(
            f"{kernel} has {len(inputs)} inputs but was given {len(args)} by position; "
            "beside keywords, an output goes by its name too"
        )
    bound = dict(zip(inputs, args, strict=False))
    places = {param.name: place for place, param in enumerate(params) if param.name}
    for name, value in named.items():
        if name not in places:
            known = ", ".join(places) or "none with a name"
            raise ArgumentError(f"{kernel} has no parameter {name}; it has {known}")
        if places[name] in bound:
            raise ArgumentError(f"parameter {name} of {kernel} is given by position and by name")
        bound[places[name]] = value
    for place in inputs:
        if place in bound:
            continue
        name = params[place].name
        if not name:
            raise ArgumentError(f"{kernel} has an input with no name, which must go by position")
        hint = f"; {name}= is the launch's own, so pass it by position" if name in OPTIONS else ""
        raise ArgumentError(f"parameter {name} of {kernel} was not given{hint}")
    return tuple(map(bound.get, range(len(params))))
