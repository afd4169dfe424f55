"""One recording of a frozen function, with what a call must be like to replay it."""

import contextlib
from typing import Any, NamedTuple

from reprise import _core
from reprise._errors import Error
from reprise._recording import Recording
from reprise._tree import Forest, Node, Token
from reprise._watch import Watch


class Call:
    """A call's arguments, taken apart."""

    def __init__(self, forest: Forest, roots: dict[str, Node]) -> None:
        self.forest = forest
        self.nodes = [entry for name, root in roots.items() for entry in root.walk(name)]
        self.numbers = self._sources(Token.SIZE, Token.SCALAR)
        self.selectors = self._sources(Token.STATIC)
        # The key in words: what each part of the arguments is.
        self.shape = {name: node.describe() for name, node in self.nodes}
        if not self._sources(Token.ARRAY):
            self.shape["the default device"] = forest.device

    def _sources(self, *tokens: Token) -> list[tuple[str, Any]]:
        return [(name, node.source) for name, node in self.nodes if node.token in tokens]


class Variant(NamedTuple):
    # The extension reads the first six by position.
    codes: bytes
    statics: tuple[Any, ...]
    # For each number among the inputs, its class if the body depended on that.
    classes: tuple[type | None, ...]
    watches: tuple[Watch, ...]
    handle: _core.Recording
    recipe: Any
    recording: Recording
    number: int
    shape: dict[str, str]
    selectors: dict[str, Any]

    def differences(self, call: Call) -> list[str]:
        """Why it is not for the call, guards aside. Empty if it is."""
        forest = call.forest
        if self.codes != forest.codes or not all(map(_core.is_same, self.statics, forest.statics)):
            return self._key_differences(call)
        classes = [
            f"{name}: was of class {wanted.__name__}, now {type(number).__name__}"
            for wanted, (name, number) in zip(self.classes, call.numbers, strict=True)
            if wanted is not None and wanted is not type(number)
        ]
        return classes + [watch.change() for watch in self.watches if not _core.holds(watch)]

    def _key_differences(self, call: Call) -> list[str]:
        in_words = [
            f"{name}: was {self.shape[name]}, now {now}"
            for name, now in call.shape.items()
            if self.shape.get(name, now) != now
        ]
        unseen = [
            f"{name}: another object, which prints the same"
            for name, now in call.selectors
            if not _core.is_same(self.selectors.get(name, now), now)
        ]
        return in_words or unseen or ["an argument is another object that prints the same"]

    def serves(self, call: Call, inputs: list[Any]) -> bool:
        if not self.differences(call):
            with contextlib.suppress(Error):
                self.handle.dry_run(tuple(inputs), None)
                return True
        return False
