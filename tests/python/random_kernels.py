"""Seeded kernels with nested control flow, and a program that prints what they give.

python random_kernels.py FIRST_SEED COUNT [--reference]
"""

import ctypes
import hashlib
import mmap
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import reprise as rp

WIDTHS = (1, 2, 7, 17, 31, 64, 65, 151, 600)
# A table has three entries for each element and this many more.
SPARE = 24
HEAD = """
void k(rp::Index i, int n, int x, float f, rp::Span<const int> table, rp::Span<const float> line,
       rp::Span<const uint8_t> bytes, rp::Span<int> own, rp::Span<int> counts, rp::Out<int> a,
       rp::Out<double> b) {
  int v0 = x, v1 = n, v2 = int(i), v3 = 0, cells[8] = {}, grid[3][4] = {};
  uint32_t u = x * 2654435761u;
  int64_t w = i;
  float f0 = f, f1 = 0.5f, row[6] = {};
  double d = 1;
  struct Mixed { float real; int8_t small; double wide; } mixed[3] = {};
  struct Pair { float first; int second; } pairs[4] = {};
  rp::Stack<float, 6> stack;
"""
RESULT = "{ a = v0 ^ v1 * 3 ^ v2 * 5 ^ v3 * 7 ^ int(u) ^ int(w >> 3); b = d + f0 + f1; return; }"
# What chance seldom writes, or soon overwrites. A seed below zero has one of these as its body.
CORNERS = (
    # Lanes leave two loops at once, and keep the outer counter.
    """int t = 0;
    for (; t < n + 2; ++t) for (int s = 0; s <= n; ++s) if (table[i + t + s] % 5 == 0) goto found;
    found: v3 = t;""",
    # The step from lane to lane changes with each trip, and with a branch that all lanes take.
    """for (int64_t t = 0, at = 0; t < n % 3 + 1; ++t, at += i) v3 += table[at + t];
    int64_t at = i;
    if (n & 1) { at = 2 * i; own[4 * i] = x; }
    v1 = table[at];""",
    # An index wraps, and a comparison and a quotient change, inside a vector.
    """if (table.size() > 255) v3 = table[uint8_t(i + n + 240)];
    v1 = table[(i + n) & 15]; f0 = line[i < 5 * n ? i : i + 2]; f1 = line[(i + n) / (20 * n)];
    for (int t = 0; t < n; ++t) v2 += table[(i + t + 1) % (3 * n)] * table[(i + t) / (9 * n)];""",
    # Only lanes that are off would divide by zero, store, or be out of bounds.
    """const int zero = counts[5];
    if (x > 5000) v3 = n / zero;
    if (f > 50) own[0] = n;
    if (x > 6000) v1 = table[table.size() + zero];""",
    # Some lanes store, to memory and to their own arrays.
    """for (int t = 0; t < n; ++t) { if (x >> t & 1) cells[t] = x + t; }
    for (int t = 0; t < 8 && table[i + t] % 4 != 0; ++t) cells[t] += table[i + t];
    if (x & 1) own[i] = x;
    pairs[x & 3] = {f, x}; pairs[x >> 2 & 3] = pairs[x & 3];
    f0 = pairs[x >> 4 & 3].first; v1 = pairs[x >> 6 & 3].second;
    for (int t = 0; t <= n; ++t) v3 = v3 * 3 + cells[(t + x) & 7];""",
    # Lanes run backwards, and only a loop's last trips are out of bounds.
    """v1 = table[table.size() - 1 - i];
    for (int t = 0; t < n; ++t) v3 += table[3 * i + 22 + t];""",
    # A gather's index has an odd number of bits.
    """struct __attribute__((packed)) Odd { uint64_t at : 40; } odd[8] = {};
    for (int t = 0; t < (x & 7); ++t) odd[t].at = (x + t) & 15;
    v3 = table[odd[x >> 3 & 7].at];""",
    # Lanes that are off have wild indices, and a narrow member lies beside a wide array.
    """const int far = (x & 7) << 27 | (x >> 3 & 15);
    if (far < 16 + n) v1 = table[far];
    struct Marked { int count; int16_t mark; double at[4]; } marked{x, int16_t(x + 1)};
    marked.at[counts[5] + (x & 1)] = f / 3;
    v2 = marked.count; v3 = marked.mark; d = marked.at[counts[5] + (x >> 1 & 1)];""",
    # Lanes count down from their own starts: to one end, through zero, and to ends that differ.
    """struct Tape { int count; int16_t mark; double at[8]; } tape{0, int16_t(x)};
    while (tape.count < (x & 7)) { tape.at[tape.count & 7] = f * tape.count; ++tape.count; }
    for (int t = tape.count - 1; t >= 0; --t) d = d * 0.5 + tape.at[t] + tape.mark;
    for (int t = 0; t < (x & 3); ++t) stack.push(f + t);
    while (stack.size() > 0) f1 = f1 * 0.5f + stack.pop().primal;
    for (int t = x % 9; t > -n; --t) { v3 = v3 * 3 + table[t + 8]; v1 = t; }
    for (int t = x; (t & 7) != 0; --t) v2 = v2 * 5 + t;""",
)

# The little of the prelude that these kernels use, for an ordinary compiler.
REFERENCE = """
#include <math.h>
#include <stdint.h>
static bool failed;
namespace rp {
enum Index : int64_t {};
template <class T> using Out = T&;
template <class T> struct Span {
  T* data; int64_t n;
  int64_t size() const { return n; }
  T& operator[](int64_t at) const { failed |= at < 0 || at >= n; return data[failed ? 0 : at]; }
  void atomic_add(int64_t at, T by) const { (*this)[at] += by; }
  void atomic_max(int64_t at, T to) const { if ((*this)[at] < to) (*this)[at] = to; }
};
template <class T, int N> struct Stack {
  struct Entry { T primal; } entries[N]; int n = 0;
  int size() const { return n; }
  void push(T x) { entries[n++] = {x}; }
  Entry pop() { return entries[--n]; }
};
}
template <class A, class B> auto min(A a, B b) { return a < b ? +a : +b; }
template <class A, class B> auto max(A a, B b) { return a < b ? +b : +a; }
%s
extern "C" bool run(int64_t width, int64_t size, int n, void** p) {
  failed = false;
  for (int64_t i = 0; i < width; ++i) {
    k(rp::Index(i), n, ((int*)p[0])[i], ((float*)p[1])[i], {(int*)p[2], size}, {(float*)p[3], size},
      {(uint8_t*)p[4], size}, {(int*)p[5], 4 * width}, {(int*)p[6], 8}, ((int*)p[7])[i],
      ((double*)p[8])[i]);
  }
  return failed;
}
"""


class Writer:
    """Its expressions are the same for all elements, step with them, or are anything."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        # Another compiler's math library gives other bits.
        self.has_math = seed >= 0 and seed % 4 == 0
        self.may_fail = seed % 3 == 1
        self.counters, self.exits, self.names = [], [], 0
        self.corner = CORNERS[seed] if seed < 0 else ""
        self.room = 0 if self.corner else self.random.choice((4, 10, 25))

    def pick(self, *choices):
        """A choice may be a function, which is called only if it is taken."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def name(self, stem):
        self.names += 1
        return f"{stem}{self.names}"

    def small(self):
        return self.pick(*"01235", "n", *self.counters, *self.counters)

    def index(self):
        step = self.pick("i", "int(i)", "uint32_t(i)")
        safe = (
            lambda: f"{step} + {self.small()}",
            lambda: f"{self.pick(*'23')} * {step} + {self.pick(*'012')}",
            lambda: f"max(int(i) - {self.small()}, 0)",
            lambda: f"min(3 * i + 20 + {self.small()}, table.size() - 1)",
            lambda: f"(i < {self.small()} ? 0 : i - 1 + !i)",
            lambda: f"table.size() - 1 - {step}",
            lambda: f"({step} + {self.small()}) {self.pick('%', '/')} (n * {self.pick(1, 40)})",
            lambda: f"({step} & {self.pick(3, 255)})",
            lambda: f"uint32_t({self.integer(1)}) % uint32_t(table.size())",
            self.small,
        )
        if self.may_fail and self.random.random() < 0.4:
            return self.pick(f"{step} - 1", f"4 * {step}", f"{step} + n * 9 + {self.small()}", "x")
        return self.pick(*safe)

    def local(self, size):
        return self.pick(self.random.randrange(size), f"({self.small()}) % {size}", f"u % {size}")

    def divisor(self):
        return self.pick("n", "(-n - 1)", "7", lambda: f"(({self.integer(0)} & 1023) + 1)")

    def integer(self, depth=2):
        leaves = ("v0", "v1", "v2", "v3", "x", "int(i)", "int(u >> 9)", "int(w)", self.small)
        if depth == 0:
            return self.pick(*leaves)
        a, b = self.integer(depth - 1), self.integer(depth - 1)
        return self.pick(
            a,
            f"({a} {self.pick(*'+-*^&|')} {b})",
            f"({a} {self.pick('<<', '>>')} ({b} & 15))",
            f"{self.pick('min', 'max')}({a}, {b})",
            lambda: f"({a} {self.pick(*'/%')} {self.divisor()})",
            lambda: f"int(uint32_t({a}) {self.pick(*'/%')} uint32_t({self.divisor()}))",
            lambda: f"int((w * {a}) {self.pick(*'/%')} {self.pick('table.size()', self.divisor)})",
            lambda: f"({self.condition(depth - 1)} ? {a} : {b})",
            lambda: f"{self.pick('table', 'table', 'bytes')}[{self.index()}] + 0",
            lambda: f"own[4 * i + {self.local(4)}]",
            lambda: f"cells[{self.local(8)}]",
            lambda: f"grid[{self.local(3)}][{self.local(4)}]",
            lambda: f"int(mixed[{self.local(3)}].small)",
            lambda: f"pairs[{self.local(4)}].second",
        ).join("()")

    def real(self, depth=2):
        if depth == 0:
            return self.pick("f0", "f1", "f", "1.25f", "float(d)", "float(i)", "float(n)")
        a, b = self.real(depth - 1), self.real(depth - 1)
        return self.pick(
            f"({a} {self.pick(*'+-*/')} {b})",
            f"sqrtf(fabsf({a}))",
            f"float({self.pick('sin', 'exp', 'atan')}({self.pick(a, 'd')}))"
            if self.has_math
            else a,
            lambda: f"float({self.integer(depth - 1)})",
            lambda: f"({self.condition(depth - 1)} ? {a} : {b})",
            lambda: f"line[{self.index()}]",
            lambda: f"row[{self.local(6)}]",
            lambda: f"float(mixed[{self.local(3)}].{self.pick('real', 'wide')})",
            lambda: f"pairs[{self.local(4)}].first",
        )

    def condition(self, depth=1):
        relation = self.pick("<", ">", "<=", ">=", "==", "!=")
        simple = (
            lambda: f"({self.integer(depth)} {relation} {self.integer(depth)})",
            lambda: f"({self.real(depth)} {relation} {self.real(0)})",
            lambda: f"({self.integer(depth)} & {self.pick(1, 4, 7)})",
            lambda: f"({self.small()} {relation} {self.small()})",
            lambda: f"(i {relation} {self.small()} * {self.pick(1, 33)})",
        )
        if depth > 0 and self.random.random() < 0.3:
            return f"({self.condition(0)} {self.pick('&&', '||')} {self.pick(*simple)})"
        return self.pick(*simple)

    def assignment(self):
        return self.pick(
            lambda: f"v{self.pick(*'0123')} {self.pick('=', '+=', '^=')} {self.integer()};",
            lambda: f"v{self.pick(*'0123')} += {self.pick('table', 'bytes')}[{self.index()}];",
            lambda: f"{self.pick('f0', 'f1', 'd')} {self.pick('=', '+=')} {self.real()};",
            lambda: f"u = u * 1664525u + {self.integer(1)};",
            lambda: f"w = w * 3 + {self.integer(1)};",
            lambda: f"cells[{self.local(8)}] += {self.integer(1)};",
            lambda: f"grid[{self.local(3)}][{self.local(4)}] = {self.integer(1)};",
            lambda: f"row[{self.local(6)}] = {self.real(1)};",
            lambda: f"mixed[{self.local(3)}] = {{{self.real(1)}, int8_t({self.integer(0)}), d}};",
            lambda: f"pairs[{self.local(4)}] = {{{self.real(1)}, {self.integer(1)}}};",
            lambda: f"pairs[{self.local(4)}] = pairs[{self.local(4)}];",
            lambda: f"if (stack.size() < 6) stack.push({self.real(1)});",
            "if (stack.size() > 0) f1 += stack.pop().primal;",
            lambda: f"own[4 * i + {self.local(4)}] = {self.integer(1)};",
            "for (int c = 0; c < 4; ++c) own[4 * i + c] = v0 + c;",
            lambda: f"counts.atomic_add({self.local(4)}, {self.integer(1)});",
            lambda: f"counts.atomic_max(4 + {self.local(2)}, {self.integer(1)});",
            lambda: f"counts[6 + {self.local(2)}] += v1;",
        )

    def jump(self):
        ways = (
            ["break;", "continue;", *(f"goto {each};" for each in self.exits)] if self.exits else []
        )
        return f"if ({self.condition()}) {self.pick(RESULT, *ways, *ways)}"

    def loop(self, depth):
        """No counter passes 8."""
        counter, label = self.name("t"), self.name("done")
        limit = self.pick(
            "n",
            "3",
            "(x & 7)",
            f"({self.integer(1)} & 7)",
            "int(i % 5)",
            "counts.size()",
            "own[4 * i] & 7",
        )
        bound = self.pick("< counts.size()", "<= n", "< (table[i + 1] & 7)")
        step, while_true = self.pick(1, 2), self.condition()
        self.counters.append(counter)
        self.exits.append(label)
        body = self.block(depth + 1)
        self.counters.pop()
        self.exits.pop()
        return (
            self.pick(
                f"for (int {counter} = 0, end = {limit}; {counter} < end; ++{counter}) {body}",
                f"for (int {counter} = 1; {counter} {bound}; {counter} += {step}) {body}",
                f"for (int {counter} = {limit}; {counter} > 0; --{counter}) {body}",
                f"for (int {counter} = 0; {counter} < 6 && {while_true}; ++{counter}) {body}",
                f"{{ int {counter} = 0; do {body} while (++{counter} < 5 && {while_true}); }}",
            )
            + f"\n{label}:;"
        )

    def switch(self, depth):
        cases = (f"case {k}: {self.assignment()} {self.pick('break;', '')}" for k in range(3))
        body = f"{' '.join(cases)} default: {self.block(depth + 1)}"
        return f"switch ({self.integer(1)} & 3) {{ {body} }}"

    def statement(self, depth):
        self.room -= 1
        if depth == 4 or self.room < 0:
            return self.assignment()
        return self.pick(
            *[self.assignment] * 3,
            *[self.jump] * (1 + bool(self.exits)),
            lambda: f"if ({self.condition()}) {self.block(depth + 1)}",
            lambda: f"if ({self.condition()}) {self.block(depth + 1)} else {self.block(depth + 1)}",
            *[lambda: self.loop(depth)] * 2,
            lambda: self.switch(depth),
        )

    def block(self, depth):
        return "{\n" + "\n".join(self.statement(depth) for _ in range(self.pick(1, 2, 3))) + "\n}"

    def kernel(self):
        statements = [self.corner]
        while self.room > 0:
            statements.append(self.statement(0))
        return HEAD + "\n".join(statements) + f"\n{RESULT}\n}}\n"


def fenced(array, at_end):
    """A copy that has a page which cannot be touched right before it, or after it."""
    pages = -(-array.nbytes // mmap.PAGESIZE) + 2
    memory = np.frombuffer(mmap.mmap(-1, pages * mmap.PAGESIZE), np.uint8)
    for page in (0, pages - 1):
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    start = memory.size - mmap.PAGESIZE - array.nbytes if at_end else mmap.PAGESIZE
    copy = memory[start : start + array.nbytes].view(array.dtype)
    copy[:] = array
    return copy


def arrays_for(seed, width):
    draw, size = np.random.default_rng([abs(seed), width]), 3 * width + SPARE
    arrays = (
        draw.integers(-50, 1000, width, np.int32),
        draw.standard_normal(width, np.float32),
        draw.integers(-(2**31), 2**31, size, np.int32) >> draw.integers(0, 31, size, np.int32),
        draw.standard_normal(size, np.float32),
        draw.integers(0, 256, size, np.uint8),
        np.arange(4 * width, dtype=np.int32),
        np.zeros(8, np.int32),
        np.zeros(width, np.int32),
        np.zeros(width, np.float64),
    )
    return [fenced(each, width % 3 != 1) for each in arrays]


def in_reprise(source):
    kernel = rp.Kernel(source, "k")

    def run(n, arrays):
        try:
            kernel(n, *arrays, width=len(arrays[0]))
        except rp.DataError as error:
            return f"fails: {error}"
        return None

    return run


def in_plain_cpp(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "k.so")
        flags = "-shared -fPIC -std=c++17 -fwrapv -ffp-contract=off -w -xc++ -".split()
        subprocess.run(["c++", *flags, "-o", path], input=REFERENCE % source, text=True, check=True)
        library = ctypes.CDLL(path)
    library.run.restype = ctypes.c_bool

    def run(n, arrays):
        addresses = (ctypes.c_void_p * len(arrays))(*(each.ctypes.data for each in arrays))
        sizes = (ctypes.c_int64(len(arrays[0])), ctypes.c_int64(len(arrays[2])))
        return "fails" if library.run(*sizes, n, addresses) else None

    return run


def main(first, count, is_reference):
    for seed in range(first, first + count):
        writer = Writer(seed)
        if is_reference and writer.has_math:
            continue
        run = (in_plain_cpp if is_reference else in_reprise)(writer.kernel())
        for width in WIDTHS:
            arrays = arrays_for(seed, width)
            failure = run(1 + (seed + width) % 7, arrays)
            if is_reference:
                arrays[-1][np.isnan(arrays[-1])] = np.nan
            digest = hashlib.sha1(b"".join(each.tobytes() for each in arrays)).hexdigest()
            print(f"seed {seed}, width {width}:", failure or digest, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), "--reference" in sys.argv)
