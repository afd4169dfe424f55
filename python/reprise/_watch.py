"""One piece of Python state that a recording has built in. src/watch.cpp checks it."""

import enum
import reprlib
from typing import Any, NamedTuple

MISSING = object()
_CHANGED_BY_BODY = object()


class Access(enum.IntEnum):
    ATTRIBUTE = 0
    ITEM = 1  # Of a dict.
    CELL = 2  # Of a closure.
    CONTENTS = 3  # The value is a tuple of what iterating gives.


class Elements(NamedTuple):
    array: Any

    @property
    def data(self) -> Any:
        return self.array.tobytes()


def look_up(access: int, holder: Any, key: Any) -> Any:
    try:
        return dict.get(holder, key, MISSING) if access == Access.ITEM else getattr(holder, key)
    except (AttributeError, ValueError):  # An empty cell raises the latter.
        return MISSING


class Watch(NamedTuple):
    # The extension reads the first four by position.
    access: int
    holder: Any
    key: Any
    value: Any
    name: str

    @staticmethod
    def never(name: str) -> "Watch":
        """For state that the body itself changed, as a replay would not."""
        return Watch(int(Access.ITEM), {}, None, _CHANGED_BY_BODY, name)

    def change(self) -> str:
        if self.value is _CHANGED_BY_BODY:
            return f"{self.name}: the body changed it, which a replay cannot do"
        if self.access == Access.CONTENTS or type(self.holder) is Elements:
            return f"{self.name}: its contents have changed"
        now = look_up(self.access, self.holder, self.key)
        was = reprlib.repr(self.value)
        text = "gone" if now is MISSING else reprlib.repr(now)
        return f"{self.name}: was {was}, now {'another object' if text == was else text}"


def can_hold(watches: tuple[Watch, ...]) -> bool:
    return all(watch.value is not _CHANGED_BY_BODY for watch in watches)
