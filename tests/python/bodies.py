"""Makes up functions from many kinds of Python state, effect and test of identity.

A program is source text. It is run twice, so that a plain and a frozen function each have a world
of their own, which the same changes are made to.
"""

import dataclasses
import re
import textwrap

PRELUDE = """
import bisect, collections, contextlib, contextvars, copy, dataclasses, enum, functools, io
import itertools, logging, math, operator, os, queue, random, threading, types, typing, weakref
import numpy as np
from support import add, kernel

class Box:
    def __init__(self, v): self.v = v
    def get(self): return self.v
    @property
    def twice(self): return 2 * self.v
    @functools.cached_property
    def first(self): return self.v
    def __pow__(self, n): return self.v ** n
    def __len__(self): return self.v
    def __index__(self): return self.v
    @functools.lru_cache
    def remembered(self, n): return n + 1
    def __iter__(self): yield from range(self.v)
    def __format__(self, spec): return "x" * self.v
    def __lt__(self, other): return self.v < other.v
    def __enter__(self): return self.v
    def __exit__(self, *error): pass

class Child(Box):
    def get(self): return super().get() + 1

class Slotted:
    __slots__ = ("v", "w")
    def __init__(self, v): self.v = v

class Forwarding:
    def __init__(self, v): self.inner = Box(v)
    def __getattr__(self, name): return getattr(self.inner, name)

class Stored:
    def __get__(self, instance, owner): return self.v
    def __set__(self, instance, v): self.v = v

def described(v):
    made = type("Described", (), {"v": Stored()})()
    made.v = v
    return made

@dataclasses.dataclass
class Config:
    v: int = 1

@dataclasses.dataclass(frozen=True)
class Key:
    v: int

Level = enum.Enum("Level", "A B C D")

class Pair(collections.namedtuple("Pair", "a b")): pass

class Doubling(collections.OrderedDict):
    def __setitem__(self, key, v): super().__setitem__(key, 2 * v)

class Table(dict):
    def __getitem__(self, key): return 9

class SlottedTable(dict):
    __slots__ = ("v",)

class Narrow(np.ndarray):
    def __len__(self): return 1

def counting(box):
    try: yield from (1, 2)
    finally: box.v += 1

def finalised():
    box = Box(0)
    box.cls = type("Finalised", (), {"__del__": lambda _: setattr(box, "v", box.v + 1)})
    return box

def comparing(v):
    box = Box(v)
    class Alike(enum.Enum):
        A, B = 1, 2
        def __eq__(self, other): return box.v == 2
        __hash__ = enum.Enum.__hash__
    box.members = tuple(Alike)
    return box

def closure(v):
    def get(): return v
    def put(new):
        nonlocal v
        v = new
    return types.SimpleNamespace(get=get, put=put)

def dispatcher(v):
    function = functools.singledispatch(lambda _: 0)
    function.register(str, lambda _: v)
    return function

def returning(v): return eval(f"lambda: {v}")
def with_default(v): return lambda n=v: n
def module(v):
    made = types.ModuleType("made")
    made.v = v
    return made
def local(v):
    made = threading.local()
    made.v = v
    return made
def variable(v):
    made = contextvars.ContextVar("made")
    made.set(v)
    return made
def kept_view(v):
    table = {"a": v}
    return table, table.values()
def table(rows, order="C"): return ints(*range(2 * rows)).reshape(-1, 2).copy(order)
def ints(*values): return np.array(values, np.int32)
"""


@dataclasses.dataclass(frozen=True)
class Kind:
    """In each piece of source, S is the state and V a number from 1 to 3."""

    make: str
    # Statements that may add to the array `y`, the number `n` or the list `out`.
    use: str
    change: str = "pass"
    # What to compare after each call.
    show: str = "None"
    # Where it can be for the body to be replayed: anywhere, in an argument, or nowhere.
    replays: str = "anywhere"


def reads(make, read, change, **options):
    return Kind(make, f"n += {read}", change, **options)


def boxed(read, make="Box(V)", **options):
    return reads(make, read, "S.v = V", **options)


STATE = [
    *map(boxed, ["S.v", "S.get()", "S.twice", "S.first", "S ** 1", "len(S)", "sum(S)"]),
    *map(
        boxed,
        ["len(f'{S}')", "getattr(S, 'v')", "vars(S)['v']", "(2 in S)", "max(S, Box(2), key=len).v"],
    ),
    *map(
        boxed,
        ["operator.attrgetter('v')(S)", "functools.partial(Box.get, S)()", "bool(S < Box(2))"],
    ),
    *map(boxed, ["sorted([Box(2), S], key=Box.get)[0].v", "list(map(Box.get, [S]))[0]"]),
    boxed("sorted([Box(2), S])[0].v"),
    boxed("copy.copy(S).v"),
    boxed("copy.copy(S).v", "Slotted(V)"),
    boxed("dataclasses.asdict(S)['v'] + dataclasses.replace(S).v", "Config(V)"),
    boxed("([S] < [Box(2)])", replays="nowhere"),
    boxed("len('{0.v:.>{0.v}}'.format(S))", "type('C', (), {'v': V})", replays="nowhere"),
    boxed("([S.members[0]] == [S.members[1]])", "comparing(V)", replays="nowhere"),
    reads(
        "(b := Box(V)), np.frompyfunc(lambda _, b=b: b.v, 1, 1)",
        "S[1](0)",
        "S[0].v = V",
        replays="nowhere",
    ),
    Kind("Box(V)", "n += len(x[S:]) + len(y[:S])", "S.v = V"),
    Kind("Box(V)", "y = add(y, add(ints(4, 5, 6, 7), 0).view(S, 1))", "S.v = V"),
    reads("Box(V)", "S.remembered(1)", "pass", replays="nowhere"),
    boxed("weakref.ref(S)().v", replays="nowhere"),
    Kind("Box(V)", "with S as v:\n    n += v", "S.v = V"),
    Kind("Config(V)", "match S:\n    case Config(2): n += 5", "S.v = V"),
    boxed("S.get()", "Child(V)"),
    *(boxed("S.v", f"{make}(V)") for make in ["Slotted", "described", "module", "local"]),
    boxed("(S == Config(2))", "Config(V)"),
    boxed("len(repr(S) * S.v)", "Config(V)", replays="nowhere"),
    reads("Forwarding(V)", "S.v", "S.inner.v = V"),
    reads("Box(V)", "S.get()", "S.get = returning(V)"),
    reads("type('C', (Box,), {})(1)", "S.get()", "type(S).get = staticmethod(returning(V))"),
    reads("type('C', (), {'v': V})", "S.v", "S.v = V"),
    reads("Box(V)", "hasattr(S, 'w')", "vars(S).pop('w', 0) if V == 1 else setattr(S, 'w', V)"),
    reads("Slotted(V)", "getattr(S, 'w', 9)", "S.w = V"),
    reads("Box(V)", "isinstance(S, Child)", "S.__class__ = Child if V == 2 else Box"),
    reads("closure(V)", "S.get()", "S.put(V)"),
    reads("returning(V)", "S()", "S.__code__ = returning(V).__code__"),
    reads("with_default(V)", "S()", "S.__defaults__ = (V,)"),
    reads("dispatcher(V)", "S('')", "S.register(str, lambda _, v=V: v)", replays="nowhere"),
    reads("variable(V)", "S.get()", "S.set(V)"),
    reads("[Level.A]", "S[0].value", "S[0] = Level(V)"),
    reads("[V]", "sum(S)", "S.append(V)"),
    reads("[V]", "S[-1]", "S.append(V)"),
    reads("[V, 2]", "S.index(2) + S.count(1) + (3 in S)", "S[0] = V"),
    reads("[[V]]", "(S == [[2]]) + len(str(S))", "S[0][0] = V * V * V"),
    reads("{'a': V}", "S.get('b', S['a'])", "S['ab'[V % 2]] = V"),
    reads("{'a': V}", "sum(v for k, v in S.items() if k < 'c')", "S['abc'[V - 1]] = V"),
    reads("{'v': V}", "Box(**S).v", "S['v'] = V"),
    reads(
        "collections.OrderedDict(a=1, b=2)", "next(iter(S.values()))", "S.move_to_end('ab'[V % 2])"
    ),
    reads("collections.Counter()", "S['a']", "S['a'] = V"),
    reads("collections.ChainMap({}, {'a': 5})", "S['a']", "S['a'] = V"),
    reads("collections.deque([V])", "S[0]", "S.appendleft(V)"),
    reads("{V}", "(2 in S) + len(S)", "S.add(V)"),
    reads("kept_view(V)", "sum(S[1])", "S[0]['a'] = V", replays="nowhere"),
    reads("types.MappingProxyType(vars(b := Box(V))), b", "S[0]['v']", "S[1].v = V"),
    reads("[Key(V), {Key(1): 5, Key(2): 6}]", "S[1].get(S[0], 0)", "S[0] = Key(V)"),
    reads("Table(a=V)", "dict(S)['a'] + S['a']", "S.update(a=V)"),
    reads("{'a': V}", "len(S.keys() - {'b'})", "S['abc'[V - 1]] = V"),
    reads("collections.deque([V], 2)", "len(S + S + S)", "S.append(V)"),
    reads("[1, 2, 4]", "bisect.bisect(S, 3) + [*itertools.accumulate(S)][-1]", "S[1] = V"),
    Kind(
        "set(range(99))",
        "out.append(list(S)[:4])",
        "S.difference_update(set(S) - {1, 8, 33, 64})",
    ),
    reads("[ints(1, 2).view(Narrow)]", "len(S[0])", "pass"),
    reads("[bytearray(3)]", "len(S[0])", "S[0] = bytearray(V)"),
    reads("threading.Event()", "S.is_set()", "S.set() if V == 2 else S.clear()"),
    reads("bytearray([V])", "S[0]", "S[0] = V", replays="nowhere"),
    reads("None", "int(os.getenv('REPRISE_BODY', '0'))", "os.environ['REPRISE_BODY'] = str(V)"),
    reads("np.full(2000, V)", "int(S[1500])", "S[:] = V", replays="nowhere"),
    reads("np.full(3, V)", "int(np.sum(S * 2))", "S[1] = V", replays="nowhere"),
    reads("Box(np.zeros((V, 2)))", "len(S.v) + S.v.shape[0]", "S.v = np.zeros((V, 2))"),
    reads(
        "np.asfortranarray(ints(1, 2, 3, 4).reshape(2, 2))",
        "int(np.copy(S).ravel('K')[1])",
        "S[1, 0] = V",
        replays="nowhere",
    ),
    reads(
        "[ints(V)]", "np.size(S[0]) + np.ndim(S[0]) + S[0][1:].shape[0]", "S[0] = ints(*[1] * V)"
    ),
    Kind("ints(V)", "y = add(y, S)", "S[0] = V"),
    Kind("np.ones(1)", "y = add(y, S.astype(np.int32))", "S[0] = V"),
    Kind("np.ones(1)", "y = add(y, np.asarray(S, np.int32))", "S[0] = V"),
    Kind("[ints(V)]", "y = add(y, S[0][-1:])", "S[0] = ints(*range(V + 1))"),
    Kind("Box(V)", "y = add(y, np.arange(S.v, dtype=np.int32)[-1:])", "S.v = V"),
]

EFFECTS = [
    Kind("ints(0)", "kernel('increment')(S)", show="S"),
    Kind("ints(0)", "n += int(S[0])\nkernel('increment')(S)", show="S", replays="nowhere"),
    Kind("ints(0)", "kernel('increment')(S)\nn += int(S[0])", show="S", replays="nowhere"),
    Kind("ints(0)", "S[0] += 1\ny = add(y, S)", show="S", replays="nowhere"),
    Kind("ints(0)", "S += 1", show="S", replays="nowhere"),
    *(
        Kind("ints(1, 2)", use, show="S", replays="nowhere")
        for use in [
            "np.add.at(S, [0], 1)",
            "with contextlib.suppress(ValueError):\n    np.add(S, 1, out=S)",
            "(part,) = np.split(S, 1)\nkernel('increment')(S)\ny = add(y, part)",
            "part = np.squeeze(S)\nkernel('increment')(S)\ny = add(y, part)",
            "kernel('increment')(S)\ny = add(y, S.copy())",
        ]
    ),
    *(
        Kind("ints(1, 2)", use, show="S")
        for use in [
            "part = np.ravel(S)\nkernel('increment')(S)\ny = add(y, part)",
            "kernel('increment')(S)\ny = add(y, S[::-1])",
            "kernel('increment')(S.ravel())\nkernel('increment')(S.reshape(-1))",
            "a, b = S.flatten(), S.flatten()\nkernel('increment')(a)\ny = add(y, b)",
        ]
    ),
    Kind(
        "ints(1, 2)", "out.append(z := np.ones_like(S))\nkernel('increment')(z)", replays="argument"
    ),
    # A view in one call and a copy in the next.
    Kind(
        "[np.zeros((2, 2), np.int32)]",
        "kernel('increment')(S[0].ravel())\ny = add(y, S[0].ravel()[:2])",
        "S[0] = np.zeros((2, 2), np.int32, 'CCF'[V - 1])",
        "S",
    ),
    # A table that is read after a write, to other memory or to its own.
    Kind(
        "[ints(1, 2), ints(0)]",
        "kernel('increment')(S[1])\ny = add(y, S[0].flatten())",
        "S[1] = S[0][1:] if V == 2 else ints(0)",
        "S",
        "nowhere",
    ),
    *(
        Kind(make, use, show=show, replays="argument")
        for make, use, show in [
            ("Box(0)", "S.v += 1\nn += S.get()", "S.v"),
            ("Slotted(0)", "S.v += 1\nS.w = S.v", "S.v, getattr(S, 'w', None)"),
            ("Box(ints(1))", "S.v = add(S.v, 1)", "S.v"),
            ("Box([1])", "S.v = [S.v[0] + 1, Config(n)]", "S.v"),
            ("[]", "S.append(y)", "S"),
            ("[1, 2]", "S.reverse()\nS[0] += n", "S"),
            ("[1, 2]", "S += [S.pop(0)]", "S"),
            ("{'a': 0, 'b': 0}", "S['a'] = S.pop('a') + 1", "S"),
            ("{}", "S.setdefault('log', []).append(n)", "S"),
            ("collections.defaultdict(int)", "S['a'] += 1", "S"),
            ("collections.Counter()", "S['a'] += 1", "dict(S)"),
            ("collections.deque(maxlen=2)", "S.append(n)\nS.extend([5, 6, 7][n:])", "list(S)"),
            ("[1]", "S += [n]", "S"),
            ("[1, 2]", "S.extend(S)\nS.extend(S[-1] + 1 for _ in 'ab')\ndel S[:-2]", "S"),
            ("{'a': 0}", "S.update((k, S[k] + 1) for k in 'aa')", "S"),
            ("[k := Box(1), {k: 0}]", "S[1][S[0]] += 1", "list(S[1].values())"),
            ("Box(ints(1, 2, 3))", "S.w = S.v[1:][: n % 3]", "repr(getattr(S, 'w', None))"),
            ("Box((1, [2]))", "S.w = S.v", "S.w is S.v if hasattr(S, 'w') else None"),
            ("Box(0)", "S.v = Table(a=n)", "S.v"),
            ("Box(0)", "n += any(counting(S)) + S.v", "S.v"),
        ]
    ),
    *(
        Kind(make, use, show=show, replays="nowhere")
        for make, use, show in [
            ("Box(0)", "del S.v\nS.v = n", "vars(S)"),
            ("collections.deque([1], 2)", "S.append(n)\nn += S.popleft()", "list(S)"),
            ("Doubling()", "S.update(a=1)\nS.setdefault('b', 3)", "dict(S)"),
            ("SlottedTable()", "S.v = n", "dict(S), getattr(S, 'v', None)"),
            ("Box(0)", "S.v = Pair(1, 2)\nS.v.c = n", "getattr(S.v, 'c', None)"),
            ("finalised()", "object.__new__(S.cls)", "S.v"),
            ("set()", "S.add(len(S))", "sorted(S)"),
            ("closure(0)", "S.put(S.get() + 1)", "S.get()"),
            ("type('C', (), {'v': 0})", "S.v += 1", "S.v"),
            ("module(0)", "S.v += 1", "S.v"),
            ("described(0)", "S.v += 1", "S.v"),
            ("io.StringIO()", "print(n, file=S)", "S.getvalue()"),
            ("random.Random(1)", "n += S.sample(range(99), 2)[0]", "None"),
            ("np.random.default_rng(1)", "n += int(S.integers(99))", "None"),
            ("itertools.count()", "n += next(S)", "None"),
            ("(i * i for i in range(99))", "n += next(S)", "None"),
            ("threading.Lock()", "with S:\n    n += S.locked()", "S.locked()"),
            ("queue.Queue()", "S.put(n)", "S.qsize()"),
            ("functools.cache(lambda n: [])", "S(1).append(n)", "S(1)"),
        ]
    ),
    Kind("Box(V)", "if S.v == 2:\n    raise KeyError(n)", "S.v = V", replays="nowhere"),
    Kind(
        "{}",
        "try:\n    n += S['a']\nexcept KeyError:\n    n += 7\nfinally:\n    n += 1",
        "S['a'] = V",
    ),
]


def shaped(use, **options):
    """The table changes its shape, its order in memory and its class."""
    change = "S[0] = [table(2), table(3, 'F'), add(table(4), 0)[::-1]][V - 1]"
    return Kind("[table(2)]", use, change, "S", **options)


SHAPES = [
    shaped("h, w = S[0].shape\nn += h * w + len(S[0]) + S[0].ndim"),
    reads("[table(1)]", "np.shape(S[0])[0] + S[0].size + S[0].strides[0]", "S[0] = table(V, 'F')"),
    shaped("y = add(y, S[0][-1])"),
    shaped("y = add(y, S[0].T[::-1, n % 2])"),
    shaped("y = add(y, S[0][1:].reshape(len(S[0]) - 1, -1)[0])"),
    shaped("out.append(add(S[0][..., None], y))"),
    shaped("out.append(S[0][n % 2 :, ::-1])", replays="argument"),
    shaped("S[0][1:, :] = y\nS[0][:, 0] = n"),
    shaped("kernel('increment')(S[0][:, 1])\ny = add(y, S[0][0])"),
    shaped("kernel('increment')(S[0].T.reshape(-1))", replays="nowhere"),
    shaped("kernel('increment')(S[0][:, :1].reshape(-1))", replays="nowhere"),
    shaped("S.append(S.pop().T.T)", replays="argument"),
    Kind("table(2)", "y = add(y, S[1].astype(np.int8).astype(np.int32))", "S[1] = V"),
    Kind("table(2)", "n += int(S[1][0]) + sum(S.T[1])", "S[1] = V", replays="nowhere"),
    Kind("table(2)", "kernel('increment')(S.squeeze())", show="S"),
    Kind(
        "[table(2)]",
        "out.append(add(S[0][0], 0))",
        "S[0] = table(V).view(np.matrix)",
        replays="nowhere",
    ),
    reads("[ints(1, 2)]", "len(S[0])", "S[0] = ints(1, 2).view(Narrow if V == 2 else np.ndarray)"),
    reads("[ints(1)]", "len(S[0].shape)", "S[0] = np.ones([1] * (V - 1), np.int32)"),
]


def handled(attempt, error, make="None", change="pass", **options):
    use = f"try:\n    n += {attempt}\nexcept {error} as error:\n    out.append(str(error))"
    return Kind(make, use, change, **options)


# What the body's own handlers catch.
ERRORS = [
    handled("[1, 2, 1].index(1, 1)", "TypeError", replays="nowhere"),
    handled("len(list(iter([0, 2].pop, 0)))", "TypeError", replays="nowhere"),
    handled("Box(1) + 1", "TypeError", replays="nowhere"),
    handled("len(S[0])", "TypeError", "[1.5]", "S[0] = [1.5, 'ab', None][V - 1]"),
    handled("S.index(2)", "ValueError", "[V]", "S[0] = V"),
    handled("S[0].v", "AttributeError", "[1]", "S[0] = [1, Box(2), ints(1)][V - 1]"),
    Kind(
        "contextvars.ContextVar('v')",
        "with contextlib.suppress(LookupError):\n    n += S.get()",
        "S.set(V)",
    ),
    handled("6 // (S[0] - 2)", "ZeroDivisionError", "[V]", "S[0] = V", replays="nowhere"),
    handled("int(S[0][1])", "IndexError", "[ints(1)]", "S[0] = ints(*[4] * V)", replays="nowhere"),
]

# These have no state, but a model of their own.
IDIOMS = [
    Kind("None", use)
    for use in [
        "items = iter([1, 2, 3])\nout += [2 in items, list(items)]",
        "own = []\nown.extend(v for v in (1, 1, 2) if v not in own)\nout.append(own)",
        "def inner(a: list[int] | None, b: typing.Optional[Box] = None): return a\nn = inner(n)",
        "n = typing.cast(typing.Dict[str, typing.Callable[[int], int]], n)",
        "with contextlib.ExitStack() as stack:\n    n += stack.enter_context(Box(2))",
        "logging.getLogger('bodies').debug('%d', n)",
        "n += sum(itertools.starmap(Box.__pow__, [(Box(2), 3)]))",
    ]
]

IDENTITY = [
    reads("[Box(1), Box(1)]", "(S[0] is S[1])", "S[1] = S[0] if V == 2 else Box(1)"),
    reads("[Box(1), Box(1)]", "(S[0] in S[1:])", "S[1] = S[0] if V == 2 else Box(1)"),
    reads("[Box(1), Box(1)]", "len({*S})", "S[1] = S[0] if V == 2 else Box(1)"),
    reads("[b := Box(1), {b: 5}]", "S[1].get(S[0], 0)", "S[0] = [*S[1]][0] if V == 2 else Box(1)"),
    reads("[ints(1), ints(1)]", "(S[0] is S[1])", "S[1] = S[0] if V == 2 else ints(1)"),
    reads("[ints(1)]", "(S[0] is x)", "S[0] = x if V == 2 else ints(1)"),
    reads("[[1], [1]]", "(id(S[0]) == id(S[1]))", "S[1] = S[0] if V == 2 else [1]"),
    reads(
        "['a b', 'a b']",
        "(S[0] is S[1])",
        "S[1] = S[0] if V == 2 else ' '.join('ab')",
        replays="nowhere",
    ),
    reads("[ints(1)]", "isinstance(S[0], np.ndarray)", "S[0] = [add(x, 1), ints(1), 1][V - 1]"),
    reads("[ints(1)]", "len(type(S[0][:1]).__name__)", "S[0] = add(x, 1) if V == 2 else ints(1)"),
    reads("[ints(1)]", "hasattr(S[0], 'flags')", "S[0] = add(x, 1) if V == 2 else ints(1)"),
    reads("[1]", "(type(S[0]) is int) + (S[0] is True)", "S[0] = [1, True, np.int8(1)][V - 1]"),
    reads("[1]", "len(f'{S[0]!r} {S}')", "S[0] = [1, 1.5, np.int8(1)][V - 1]"),
    reads("[ints(1)]", "len(f'{S[0]}')", "S[0] = ints(V**4)", replays="nowhere"),
    reads(
        "[type('C', (), {}), collections.abc.Sized.register(type('C', (), {}))]",
        "sum(issubclass(each, collections.abc.Sized) for each in S)",
        "pass",
    ),
    Kind("Box(1)", "out.append(S)", "S.v = V"),
    Kind(
        "[Box(0), Box(0)]",
        "S[0].v += 1\nn += S[1].v",
        "S[1] = S[0] if V == 2 else Box(0)",
        "S[0].v",
        "argument",
    ),
    Kind(
        "[[], []]",
        "S[0].append(1)\nn += bool(S[1])",
        "S[1] = S[0] if V == 2 else []",
        "S",
        "argument",
    ),
]

KINDS = [*STATE, *EFFECTS, *ERRORS, *SHAPES, *IDIOMS, *IDENTITY]
PLACES = ("global", "closure", "argument", "attribute", "default of a helper")


@dataclasses.dataclass(frozen=True)
class Use:
    kind: Kind
    place: str

    def replays(self):
        is_in_argument = self.place in ("argument", "attribute")
        return self.kind.replays == "anywhere" or (
            self.kind.replays == "argument" and is_in_argument
        )


def _filled(source, state, number=None):
    source = re.sub(r"\bS\b", state, source)
    return re.sub(r"\bV\b", str(number), source)


def source_of(uses):
    """It defines `body`, `call(function)`, `change(index, number)` and `show()`."""
    lines = {name: [] for name in ("top", "closure", "body", "parameters")}
    for index, use in enumerate(uses):
        name = f"s{index}"
        lines["top"].append(f"{name} = {_filled(use.kind.make, name, 1)}")
        if use.place == "closure":
            lines["closure"].append(f"c{index} = {name}")
        elif use.place == "argument":
            lines["parameters"].append(name)
        elif use.place == "attribute":
            lines["top"].append(f"holder.{name} = {name}")
        elif use.place != "global":
            lines["top"].append(f"def get{index}(state={name}): return state")
        found = {
            "closure": f"c{index}",
            "attribute": f"self.{name}",
            "default of a helper": f"get{index}()",
        }
        lines["body"] += [f"state = {found.get(use.place, name)}", _filled(use.kind.use, "state")]

    def block(name, depth):
        return textwrap.indent("\n".join(lines[name]), "    " * depth)

    parameters = ", ".join(["x", "n", *lines["parameters"]])
    changes = [_filled(use.kind.change, f"s{index}", "number") for index, use in enumerate(uses)]
    shown = [_filled(use.kind.show, f"s{index}") for index, use in enumerate(uses)]
    return f"""
holder, x = types.SimpleNamespace(), ints(1, 2)
{block("top", 0)}
def make():
{block("closure", 1)}
    def body(self, {parameters}):
        y, out = add(x, 0), []
{block("body", 2)}
        return add(y, n), n, out
    return body
body = make()
def call(function, n): return function(holder, {parameters})
def change(index, number): exec({changes!r}[index], globals(), {{"number": number}})
def show(): return [{", ".join(f"({each})" for each in shown)}]
"""
