"""The objects that existed before the call: what the body has read of them, and written."""

import collections
import dataclasses
import reprlib
import types
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from reprise import _core
from reprise._errors import LimitError
from reprise._interpreter import LAZY_IMPORT, MISSING
from reprise._recipe import make_sequence
from reprise._steps import Access, Call, Check, Slot, Step
from reprise._trace.models import FUNCTIONS
from reprise._values import is_number, is_plain_class, is_unique, is_value, is_warp_vector

if TYPE_CHECKING:
    from reprise._trace.tracer import Trace

# A recording has at most this many inputs.
MOST_ITEMS = 1 << 16
SEQUENCES = (list, tuple, collections.deque)
MAPS = (dict, collections.OrderedDict, collections.defaultdict)
SETS = (set, frozenset)
CONTAINERS = (*SEQUENCES, *MAPS, *SETS)


@dataclasses.dataclass(eq=False, slots=True)
class Outer:
    """An object that the body did not make."""

    value: Any
    # How a step refers to it: by its slot, or as a constant.
    reference: Any
    name: str
    # Numbers in such an object are inputs, and replays repeat assignments to it.
    is_argument: bool
    # What the body has in its place. Only a tuple's differs.
    held: Any
    is_array: bool = False
    # Whether it is an array that a step makes of another, as `x.ravel()` is.
    is_derived: bool = False
    # Whether it is a `__dict__`, whose entries are named as attributes.
    has_attributes: bool = False
    # By key, what was found there and what the body got.
    seen: dict[Any, tuple[Any, Any]] = dataclasses.field(default_factory=dict)
    written: dict[Any, Any] = dataclasses.field(default_factory=dict)
    appended: list[Any] = dataclasses.field(default_factory=list)
    # Once a container has been read whole, the body works on this copy, which first held `before`.
    opened: Any = None
    before: dict[Any, Any] = dataclasses.field(default_factory=dict)
    is_changed: bool = False
    # Whether a result depends on entries other than those in `seen`.
    is_surveyed: bool = False

    def name_of(self, key: Any) -> str:
        is_dotted = self.is_argument or self.has_attributes
        if not is_value(key):
            return f"{self.name}[a {type(key).__name__}]"
        return f"{self.name}.{key}" if is_dotted else f"{self.name}[{reprlib.repr(key)}]"


def container_base(cls: type) -> type | None:
    """The built-in container that the class is or derives from."""
    return next((each for each in cls.__mro__ if each in CONTAINERS), None)


def _holds_numbers(value: Any) -> bool:
    return any(map(_holds_numbers, value)) if type(value) is tuple else is_number(value)


def _signature_of(operand: Any) -> Any:
    """Equal for two operands only if no function can tell them apart."""
    cls = type(operand)
    if cls is tuple or cls is Call:
        return cls, *map(_signature_of, operand)
    return (cls, repr(operand)) if is_plain_class(cls) or cls is slice else id(operand)


class State:
    """The steps so far, and an `Outer` for each object that they have found."""

    def __init__(self, trace: "Trace") -> None:
        self._trace = trace
        self.steps: list[Step] = []
        # What each step found. Holding these keeps their ids distinct.
        self.found: list[Any] = []
        self.change_count = 0
        self._outers: dict[int, Outer] = {}
        # Tuples are not among those. They go by the id of the original, and of the body's copy.
        self._originals: dict[int, Outer] = {}
        self._tuples: dict[int, Outer] = {}
        self._calls: dict[tuple[Any, ...], Any] = {}
        # Objects whose identity the body has used, as keys or in comparisons.
        self._identified: dict[int, Outer] = {}

    def outer(self, value: Any) -> Outer | None:
        """None if the body made it, or if it is a value that nothing has been read of."""
        return self._outers.get(id(value))

    def holder(self, value: Any) -> Outer | None:
        """`outer` for reading attributes, of which a class or a module has some too."""
        outer = self._outers.get(id(value))
        if outer is None and is_unique(value):
            name = value.__name__ if isinstance(value, type | types.ModuleType) else None
            return self.constant(value, name or f"a {type(value).__name__}")
        return outer

    def origin(self, value: Any) -> Outer | None:
        """`outer`, but also for the body's copy of a tuple."""
        return self._outers.get(id(value)) or self._tuples.get(id(value))

    def outers(self) -> Iterator[Outer]:
        return iter(list(self._outers.values()))

    def constant(self, value: Any, name: str) -> Outer:
        """An object that every call with these steps has the very same one of."""
        outer = self._outers.get(id(value))
        if outer is None:
            outer = self._outers[id(value)] = Outer(value, value, name, False, value)
        elif type(outer.reference) is Slot:
            self.require(outer, Check.IDENTICAL, value)
        return outer

    def require(self, outer: Outer, check: Check, expected: Any) -> None:
        """Asks more of the step that found the object."""
        if type(outer.reference) is Slot and self.steps[outer.reference].check != Check.IDENTICAL:
            step = self.steps[outer.reference]
            step.check, step.expected = check, expected

    def reference(self, value: Any) -> Any:
        """How a step is to refer to the value."""
        outer = self.origin(value)
        return value if outer is None else outer.reference

    def add_step(self, step: Step, found: Any) -> Slot:
        self.steps.append(step)
        self.found.append(found)
        return Slot(len(self.steps) - 1)

    def watch(self, step: Step, found: Any, is_argument: bool) -> Any:
        """Adds the step with a check that fits what it found, and gives that to the body."""
        slot, cls = self.add_step(step, found), type(found)
        known = self._outers.get(id(found)) or self._originals.get(id(found))
        if cls is LAZY_IMPORT:
            step.check, step.expected = Check.IDENTICAL, found
            self._trace.give_up(f"imports {step.name}")
        if is_argument and is_number(found):
            return self._trace.inputs.add_number(slot, found)
        if known is not None:
            step.check, step.expected = Check.IDENTICAL, known.reference
            known.is_argument |= is_argument and type(known.reference) is Slot
            return known.held
        if found is MISSING or (not is_argument and self._goes_by_identity(found)):
            step.check, step.expected = Check.IDENTICAL, found
            if cls is types.FunctionType:
                self.constant(found, step.name)
            return found
        if self._is_value(found, is_argument):
            step.check, step.expected = Check.EQUAL, found
            return found
        outer = Outer(found, slot, step.name, is_argument and cls is not types.FunctionType, found)
        outer.is_array = _core.is_any_array(found) and not is_warp_vector(cls)
        step.check, step.expected = Check.ARRAY if outer.is_array else Check.TYPE, cls
        if cls is tuple or (issubclass(cls, tuple) and hasattr(cls, "_fields")):
            self._copy_tuple(outer)
        else:
            self._outers[id(found)] = outer
        return outer.held

    @staticmethod
    def _goes_by_identity(value: Any) -> bool:
        # A closure may be new at each call, and would keep its owner alive.
        if type(value) is types.FunctionType:
            return value.__closure__ is None
        return type(value) is _core.Array and _core.is_constant(value)

    def _is_value(self, value: Any, is_argument: bool) -> bool:
        if type(value) is types.FunctionType:
            return value in FUNCTIONS
        if is_argument and type(value) is tuple:
            return len(value) <= MOST_ITEMS and is_value(value) and not _holds_numbers(value)
        return is_value(value)

    def _copy_tuple(self, outer: Outer) -> None:
        """The body gets a copy, as the tuple may be one of its own code's constants too."""
        original = outer.value
        names = getattr(type(original), "_fields", ())
        items = [
            self.item(outer, index, f"{outer.name}.{names[index]}" if names else None)
            for index in range(self.length(outer, whole=True))
        ]
        outer.held = make_sequence(type(original), *items)
        self._originals[id(original)] = self._tuples[id(outer.held)] = outer

    def length(self, outer: Outer, *, whole: bool = False) -> int:
        """That of the built-in container. With `whole`, all its entries are about to be read."""
        value = outer.value
        base: Any = container_base(type(value))
        function = len if type(value) is base else base.__len__
        if whole and function(value) > MOST_ITEMS:
            if outer.is_argument:
                raise LimitError(
                    f"{outer.name} has {function(value)} entries, but a recording has at most "
                    f"{MOST_ITEMS} inputs; pass an array"
                )
            self._trace.give_up(f"reads all {function(value)} entries of {outer.name}")
        outer.is_surveyed = True
        return self.call(function, (outer,), f"len({outer.name})")  # type: ignore[no-any-return]

    def call(
        self, function: Any, operands: tuple[Any, ...], name: str, is_argument: bool = False
    ) -> Any:
        """Watches the result of a call that changes nothing. An operand is an Outer or a value."""
        key = _signature_of((function, *operands))
        if key not in self._calls:
            self._calls[key] = self.call_anew(function, operands, name, is_argument)
        return self._calls[key]

    def call_anew(
        self, function: Any, operands: tuple[Any, ...], name: str, is_argument: bool = False
    ) -> Any:
        """`call` for a function that may give a new object each time."""
        references = tuple(each.reference if type(each) is Outer else each for each in operands)
        values = [each.value if type(each) is Outer else each for each in operands]
        step = Step(Access.CALL, function, references, name)
        try:
            found = self._trace.natively(function, *values)
        except Exception:
            self.watch(step, MISSING, False)
            raise
        return self.watch(step, found, is_argument)

    def read(self, outer: Outer, key: Any, found: Any, step: Step, is_argument: bool) -> Any:
        """Watches one place of an object, unless it was read before and is still the same."""
        seen = outer.seen.get(key)
        if seen is None or seen[0] is not found:
            seen = outer.seen[key] = found, self.watch(step, found, is_argument)
        return seen[1]

    def item(self, outer: Outer, key: Any, name: str | None = None) -> Any:
        """An entry of a dict, list or tuple as it was before the call, or `MISSING`."""
        value = outer.value
        if issubclass(type(value), dict):
            found = dict.get(value, key, MISSING)
        else:
            base: Any = list if issubclass(type(value), list) else tuple
            length = base.__len__(value)
            found = base.__getitem__(value, key) if -length <= key < length else MISSING
        seen = outer.seen.get(key)
        if seen is not None and seen[0] is found:
            return seen[1]
        step = Step(Access.ITEM, outer.reference, self.reference(key), name or outer.name_of(key))
        return self.read(outer, key, found, step, outer.is_argument)

    def entry(self, outer: Outer, key: Any, name: str | None = None) -> Any:
        """An entry of a dict as the body has left it so far, or `MISSING`."""
        if outer.opened is not None:
            return outer.opened.get(key, MISSING)
        return outer.written[key] if key in outer.written else self.item(outer, key, name)

    def attribute(self, outer: Outer, name: str) -> Any:
        """One that native code gives without running any Python, or `MISSING`."""
        step = Step(Access.ATTRIBUTE, outer.reference, name, f"{outer.name}.{name}")
        seen = outer.seen.get((name,))
        if seen is not None:  # It may be a new object each time.
            return seen[1]
        return self.read(
            outer, (name,), getattr(outer.value, name, MISSING), step, outer.is_argument
        )

    def change(self, outer: Outer, name: str) -> None:
        """To be called before the body writes to the object."""
        if not outer.is_argument:
            self._trace.give_up(f"changes {name}, which is not part of an argument")
        outer.is_changed = True
        self.change_count += 1

    def identify(self, outer: Outer) -> None:
        """To be called when native code may tell the object from others by its address."""
        self._identified[id(outer)] = outer

    def forget_calls(self) -> None:
        self._calls.clear()

    def add_checks_of_identity(self) -> None:
        """Objects that were distinct must be again, wherever the body could tell."""
        for group in (list(self._identified.values()), self._rivals()):
            if len(group) > 1 and any(type(each.reference) is Slot for each in group):
                names = " and ".join(each.name for each in group[:4])
                self.call(_core.are_distinct, tuple(group), f"whether {names} are distinct")

    def _rivals(self) -> list[Outer]:
        """The changed objects, and those that would show such a change if they were the same."""
        changed = [each for each in self._outers.values() if each.is_changed]
        classes = {type(each.value) for each in changed}
        anywhere = {
            type(each.value) for each in changed if each.opened is not None or each.appended
        }
        places = {key for each in changed for key in each.written}
        return [
            each
            for each in self._outers.values()
            if type(each.value) in classes
            and (
                each.is_changed
                or each.is_surveyed
                or not places.isdisjoint(each.seen)
                or (type(each.value) in anywhere and bool(each.seen))
            )
        ]
