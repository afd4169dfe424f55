"""Builds one of Inductor's C++ kernels as a shared object that needs no Python, and as a rule no
libtorch. src/backends/cpu/calls/object_call.h says what that exports."""

import dataclasses
import functools
import os
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch._inductor import codecache, cpp_builder, cpu_vec_isa

from reprise.torch._program import Unsupported

_HEADER = "torch/csrc/inductor/cpp_prefix.h"
# The bits of Inductor's vectors for each value of REPRISE_CPU. No vectors have 1.
_VECTOR_BITS = {"x86-64": 1, "x86-64-v2": 1, "x86-64-v3": 256, "x86-64-v4": 512}
# Those that a compiler uses for plain C++ and for ATen's vectors.
_FEATURES = re.compile(
    r"s?sse|avx|amx|fma|f16c|bmi|popcnt|movbe|gfni|asimd|sve|bf16|i8mm|atomics|fphp"
)
_SYSTEM_LIBRARIES = ("libc.", "libm.", "libstdc++.", "libgcc_s.", "libpthread.")

_PRELUDE = f"""#include <{_HEADER}>
#include <exception>
#include <stdexcept>

// An exception that left a parallel loop would end the process.
struct FirstException {{
  void keep() noexcept {{
    if (!is_taken.exchange(true)) exception = std::current_exception();
  }}
  std::atomic<bool> is_taken{{false}};
  std::exception_ptr exception;
}};
"""
# libc10 has these, for the checks in kernels and in ATen's headers.
_CHECKS = """
namespace c10::detail {
void torchCheckFail(const char*, const char*, uint32_t, const std::string& message) {
  throw std::runtime_error(message);
}
void torchCheckFail(const char*, const char*, uint32_t, const char* message) {
  throw std::runtime_error(message);
}
void torchInternalAssertFail(const char*, const char*, uint32_t, const char* text, const char*) {
  throw std::runtime_error(text);
}
void torchInternalAssertFail(const char*, const char*, uint32_t, const char* text,
                             const std::string&) {
  throw std::runtime_error(text);
}
}
"""
# The block that a thread runs for one share of the work. Inductor puts each brace on its own line.
_SHARE = re.compile(
    r"^ *#pragma omp (?:single|for(?! simd)(?: collapse\((?P<depth>\d+)\))?).*\n", re.M
)
_OPENING = re.compile(r"^( *)\{\n", re.M)
_SIGNATURE = re.compile(r'extern "C"[^(]*\bvoid\s+kernel\(')
# A global that points at the running kernel's stack. Without it a division by zero throws at once.
_DIVISION_FLAG = re.compile(r"^ *inductor_cpu_integer_div_error_flag = .*\n", re.M)


@dataclasses.dataclass(frozen=True)
class Object:
    """What a call of "reprise.object" is given."""

    attributes: bytes
    needs: list[str]


def _level() -> str | None:
    level = os.environ.get("REPRISE_CPU")
    return level if level in _VECTOR_BITS else None


def options_for_level() -> dict[str, Any]:
    level = _level()
    return {} if level is None else {"cpp.simdlen": _VECTOR_BITS[level]}


def is_float(declared: str) -> bool:
    return declared.split()[-1] in ("float", "double")


def _catch_in_threads(body: str) -> str:
    for share in reversed(list(_SHARE.finditer(body))):
        position = share.end()
        for _ in range(int(share["depth"] or 1)):
            opening = _OPENING.search(body, position)
            if opening is None:
                raise Unsupported("a kernel has a parallel loop of an unknown form")
            position = opening.end()
        assert opening is not None
        end = body.index(f"\n{opening[1]}}}", position - 1)
        caught = f"try {{\n{body[position:end]}\n}} catch (...) {{ first_exception.keep(); }}"
        body = body[:position] + caught + body[end:]
    return body


def _limit_threads(body: str) -> str:
    """Inductor may size a reduction's arrays by this machine's cores, and yet start any number."""
    counts = [int(each) for each in re.findall(r"_arr\[(\d+)\];", body)]
    if "[tid]" not in body or not counts:
        return body
    limited = f"#pragma omp parallel num_threads({min(counts)})"
    return re.sub(r"#pragma omp parallel$", limited, body, flags=re.M)


def _whole_source(types: Sequence[str], source: str) -> str:
    parts = _SIGNATURE.split(_DIVISION_FLAG.sub("", source))
    if len(parts) != 2:
        raise Unsupported("a kernel has a signature of an unknown form")
    head, body = parts
    args = "".join(
        f", static_cast<{each}>(args[{i}])"
        if each.endswith("*")
        else f", *static_cast<{'double' if is_float(each) else 'int64_t'}*>(args[{i}])"
        for i, each in enumerate(types)
    )
    # A template's loops are laid out by hand, and check nothing.
    if "micro_gemm" not in source:
        body = _catch_in_threads(_limit_threads(body))
    return f"""{_PRELUDE}{head}
static void kernel(FirstException& first_exception, {body}
{_CHECKS}
extern "C" __attribute__((visibility("default"))) void rp_run(void* const* args) {{
  FirstException first;
  kernel(first{args});
  if (first.exception) std::rethrow_exception(first.exception);
}}
"""


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise Unsupported(f"a kernel does not build: {done.stderr[:2000]}")
    return done.stdout


@functools.cache
def _features(compiler: tuple[str, ...]) -> bytes:
    """Of those that this processor has, the ones that code from that command may use."""
    macros = _run([*compiler, "-dM", "-E", "-x", "c++", os.devnull])
    enabled = {each.replace("_", "").lower() for each in re.findall(r"#define (\w+)", macros)}
    found = re.search(r"^(?:flags|Features)\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)
    present = filter(_FEATURES.match, found[1].split() if found else ())
    # Only on x86 do the macros have the names of the features.
    used = [each for each in present if each.replace("_", "") in enabled or "x8664" not in enabled]
    return " ".join(used).encode()


class Compiler:
    """Inductor's compiler, with the flags that it has now. Threads may share it."""

    def __init__(self) -> None:
        # These are the settings of Inductor's own kernels, whose precompiled header then serves.
        self._settings = {
            "include_pytorch": False,
            "shared": True,
            "device_type": "cpu",
            "vec_isa": cpu_vec_isa.pick_vec_isa(),
        }
        self._level = [] if _level() is None else [f"-march={_level()}"]
        self._precompiles = torch._inductor.config.cpp_cache_precompile_headers and not self._level
        self._own_command = self._command_line()
        words = shlex.split(self._command_line(compile_only=True))
        self._compile = [each for each in words if each not in ("i", "-o") and each[-3:] != "o.o"]
        self._compile += self._level
        self._compiler = words[0]
        machine = [each for each in self._compile if each.startswith("-m")]
        self._features = _features((self._compiler, *machine))
        self._lock = threading.Lock()

    def build(self, types: Sequence[str], source: str) -> Object:
        key = f"{self._compile} {torch.__version__} {self._features!r}"
        _, path = codecache.write(_whole_source(types, source), "cpp", extra=key)
        library = Path(path).with_suffix(".so")
        if not library.exists():
            with tempfile.TemporaryDirectory(dir=library.parent) as folder:
                _run([*self._compile, *self._header_flags(), path, "-o", f"{folder}/kernel.o"])
                self._link(f"{folder}/kernel.o", f"{folder}/kernel.so")
                os.replace(f"{folder}/kernel.so", library)
        code = library.read_bytes()
        names = re.findall(rb"(?<=\0)lib[\w+-]+\.so[.\d]*(?=\0)", code)
        needs = [
            each for each in map(bytes.decode, names) if not each.startswith(_SYSTEM_LIBRARIES)
        ]
        return Object(self._features + b"\0" + code, needs)

    def _command_line(self, **more: Any) -> str:
        options = cpp_builder.CppTorchDeviceOptions(**self._settings, **more)
        line: str = cpp_builder.CppBuilder("o", "i", options).get_command_line()
        return line

    def _header_flags(self) -> list[str]:
        if not self._precompiles:
            return []
        with self._lock:
            header = codecache._precompile_header(_HEADER, self._own_command, **self._settings)
        return ["-include", header]

    def _link(self, code: str, library: str) -> None:
        link = [self._compiler, "-shared", "-s", "-fopenmp", code, "-o", library]
        link += ["-Wl,--as-needed,-z,defs,-Bsymbolic,--gc-sections"]
        try:
            _run([*link, "-l:libsleef.so.3"])
        except Unsupported:
            # It has a SLEEF too, and the rest of ATen.
            _run([*link, f"-L{Path(torch.__file__).parent / 'lib'}", "-ltorch_cpu", "-lc10"])
